// A loop that just fits into Fermi's instruction cache, with a rare correction. The crafted input needs it in each trip, and then every line misses.
#include "../../kernels/harness.h"
__global__ void icache(const int* in, int* out) {
    unsigned flags = in[threadIdx.x], x = threadIdx.x;
#pragma unroll 1
    for (int i = 0; i < 32; i++) {
        if (flags >> i & 1) {
#pragma unroll
            for (int k = 0; k < 56; k++) x = x * x + 5;
        }
#pragma unroll
        for (int k = 0; k < 224; k++) x = x * x + i;
    }
    out[threadIdx.x] = x;
}
int main() {
    icache<<<1, 32>>>(upload(std::vector<int>(32, worst_case() ? -1 : 0)), zeros(32));
    return finish();
}
