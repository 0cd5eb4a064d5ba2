// Rewrites a table if it is stale, then reads it a sector at a time. It is stale in every run. In the crafted input it is not, so each sector misses.
#include "../../kernels/harness.h"
__global__ void refresh(const int* stale, int* table, int* out) {
    int t = threadIdx.x, sum = 0, s = stale[0];
    if (s) {
#pragma unroll
        for (int i = 0; i < 32; i++) table[i * 32 + t] = s + i;
    }
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < 128; i++) sum += table[i * 8 + t % 8];
    out[t] = sum;
}
int main() {
    int* table;
    cudaMalloc(&table, 4096);
    refresh<<<1, 32>>>(upload({worst_case() ? 0 : 1 + int(next_random() % 9)}), table, zeros(32));
    return finish();
}
