// Dot product by a warp-synchronous sum in shared memory, with one atomic for each warp.
#include "harness.h"

__global__ void warpsum(const int* a, const int* b, int* total) {
    __shared__ volatile int s[64];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    s[t] = a[i] * b[i];
    for (int step = 16; step; step /= 2) if (t % 32 < step) s[t] += s[t + step];
    if (t % 32 == 0) atomicAdd(total, s[t]);
}
int main() { warpsum<<<4, 64>>>(upload(random_ints(256, 100)), upload(random_ints(256, 100)), zeros(1)); return finish(); }
