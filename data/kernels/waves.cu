// Five waves of blocks with uneven work; the crafted input gives every block the slow path at full length.
#include "harness.h"

__global__ void waves(const int* work, const int* table, int* out) {
    __shared__ int stage[7000];  // Two blocks fit on an SM.
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, rounds = work[blockIdx.x], v = t;
#pragma unroll 1
    for (int k = 0; k < rounds; ++k) v += table[(blockIdx.x * 5 + k) * 64 + (v & 63)];
    stage[t] = v;
    __syncthreads();
    out[i] = stage[t ^ 32];
}

int main() {
    std::vector<int> work(40);
    for (int& rounds : work) rounds = worst_case() ? 5 : next_random() % 4 == 0 ? 1 + next_random() % 5 : 0;
    waves<<<40, 64>>>(upload(work), upload(random_ints(12800, 1000)), zeros(2560));
    return finish();
}
