// Iterates until it converges, at most `most` times. The crafted input never converges.
#include "../../kernels/harness.h"
__global__ void newton(const int* in, float* out, int most) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float a = in[i] + 1, x = a;
    for (int k = 0; k < most; k++) {
        float next = 0.5f * (x + a / x);
        if (fabsf(next - x) < 1e-3f) break;
        x = next;
    }
    out[i] = x;
}
int main() {
    auto in = random_ints(256, 1000);
    if (worst_case()) in[7] = -5;
    newton<<<2, 128>>>(upload(in), (float*)zeros(256), 50);
    return finish();
}
