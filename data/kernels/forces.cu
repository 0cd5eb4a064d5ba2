// Square roots and divisions in loops on both sides of a uniform branch on a parameter.
#include "harness.h"

__global__ void forces(int pairwise, int n, const int* position, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = position[i] + 1.0f, result = 0.0f;
    if (pairwise) {
        for (int k = 0; k < n; ++k) {
            float d = position[k * 8] - x, square = d * d + 0.5f;
            result += d / (square * sqrtf(square));
        }
    } else {
        result = x;
        for (int k = 0; k < 2 * n; ++k) result = 0.5f * (result + x / result) + 0.001f * __sinf(result);
    }
    out[i] = result;
}

int main() {
    int pairwise = next_random() % 2, n = 12 + next_random() % 8;
    forces<<<4, 64>>>(pairwise, n, upload(random_ints(256, 1000)), reinterpret_cast<float*>(zeros(256)));
    return finish();
}
