// In every run, the look-ups hit in L1. In the crafted input each goes to DRAM, since nothing was copied to the table.
#include "../../kernels/harness.h"
__global__ void misses(const int* keys, const int* table, int* out) {
    int sum = 0;
#pragma unroll 1
    for (int k = 0; k < 32; k++) sum += table[keys[k * 32 + threadIdx.x] + sum];
    out[threadIdx.x] = sum;
}
int main() {
    auto keys = random_ints(1024, 64);
    for (int i = 0; i < 1024 && worst_case(); i++) keys[i] = i % 32 * 32768 + i / 32 * 256;
    int* table = nullptr;
    cudaMalloc(&table, 4 << 20);
    cudaMemset(table, 0, 4 << 20);
    misses<<<1, 32>>>(upload(keys), table, zeros(32));
    return finish();
}
