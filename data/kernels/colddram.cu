// An unreached chain of loads from memory that no copy has put in the L2 cache.
#include "harness.h"

__device__ int table[65536];
__global__ void colddram(const int* in, int* big, int* out) {
    int v = in[threadIdx.x];
    if (v >= 1000) {
#pragma unroll
        for (int k = 0; k < 6; k++) v = big[k * 8192 + threadIdx.x + (v & 1)];
    }
    out[threadIdx.x] = v;
}
int main() {
    std::vector<int> in = random_ints(32, 1000);
    if (worst_case()) for (int& v : in) v += 1000;
    int* big; cudaMalloc(&big, 1 << 18);
    colddram<<<1, 32>>>(upload(in), big, zeros(32));
    return finish();
}
