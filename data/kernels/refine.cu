// A rare double-precision arm with 32 warps on an SM; the crafted input sends all warps down it at once.
#include "harness.h"

__global__ void refine(const int* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i];
    float result = rsqrtf(v + 2.0f);
    if (v < 4) {
        double x = v + 2.0, y = result;
        for (int k = 0; k < 3; ++k) y = y * (1.5 - 0.5 * x * y * y);
        result = y / (x + y);
    }
    out[i] = result;
}

int main() {
    refine<<<2, 1024>>>(upload(random_ints(2048, worst_case() ? 4 : 8000)), reinterpret_cast<float*>(zeros(2048)));
    return finish();
}
