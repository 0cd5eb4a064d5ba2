// Waves of blocks limited by shared memory; seeds make one block slow, the crafted input all of them.
#include "harness.h"

__global__ void tiles(const int* dirty, const int* in, int* out) {
    __shared__ int tile[10000];
    int i = blockIdx.x * 32 + threadIdx.x;
    if (!dirty[blockIdx.x]) return;
    tile[threadIdx.x] = in[i];
    __syncthreads();
    out[i] = in[1024 + i + (tile[31 - threadIdx.x] & 1) * 1024];
}
int main() {
    std::vector<int> dirty(24, worst_case());
    dirty[next_random() % 24] = 1;
    tiles<<<24, 32>>>(upload(dirty), zeros(3072), zeros(768));
    return finish();
}
