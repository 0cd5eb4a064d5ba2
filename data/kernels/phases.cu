// One warp works while the rest wait at a barrier; the crafted input has a different slow warp in each phase.
#include "harness.h"

__global__ void phases(const int* owner, const int* table, int* out) {
    __shared__ int board[128];
    int t = threadIdx.x, v = t;
    board[t] = t;
    __syncthreads();
#pragma unroll 1
    for (int phase = 0; phase < 4; ++phase) {
        if (owner[blockIdx.x * 4 + phase] == t / 32) {
            const int* part = table + (blockIdx.x * 4 + phase) * 192;
#pragma unroll 1
            for (int k = 0; k < 6; ++k) v += part[k * 32 + (v & 31)];
            board[t] = v;
        }
        __syncthreads();
        v += board[(t + 32) & 127];
        __syncthreads();
    }
    out[blockIdx.x * blockDim.x + t] = v;
}

int main() {
    std::vector<int> owner(8, -1);
    for (int block = 0; block < 2; ++block) {
        int phase = next_random() % 4;
        owner[block * 4 + phase] = next_random() % 4;
    }
    if (worst_case())
        for (int i = 0; i < 8; ++i) owner[i] = i % 4;
    phases<<<2, 128>>>(upload(owner), upload(random_ints(1536, 1000)), zeros(256));
    return finish();
}
