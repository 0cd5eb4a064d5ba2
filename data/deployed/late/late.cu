// One load is coalesced at first, and scattered only in late iterations, which a sample may not reach.
#include "../../kernels/harness.h"
__global__ void late(const int* in, int* out, int rounds, int early) {
    int i = blockIdx.x * 1024 + threadIdx.x, sum = 0;
#pragma unroll 1
    for (int k = 0; k < rounds; k++) sum += in[k < early ? i : i * 32 + k - early];
    out[i] = sum;
}
int main() {
    int early = getenv("SIZE") ? atoi(getenv("SIZE")) : 4;
    late<<<4, 1024>>>(zeros(4096 * 33), zeros(4096), getenv("SIZE") ? early + 64 : early, early);
    return finish();
}
