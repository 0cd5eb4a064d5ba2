// Half of the warps run a double-precision block in the seeds, and all of them in the crafted input.
#include "harness.h"

__global__ void halfwarps(const int* in, int* out) {
    int v = in[threadIdx.x];
    if (v >= 1000) { double x = v;
#pragma unroll
        for (int k = 0; k < 8; k++) x = x * x + 0.5;
        v = x; }
    out[threadIdx.x] = v;
}
int main() {
    std::vector<int> in = random_ints(512, 1000);
    for (int i = 0; i < (worst_case() ? 512 : 256); i++) in[i] += 1000;
    halfwarps<<<1, 512>>>(upload(in), zeros(512));
    return finish();
}
