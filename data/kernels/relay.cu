// Warps take turns between barriers; seeds give slow work to one warp, the crafted input to each in its turn.
#include "harness.h"

__global__ void relay(const int* flag, const int* next, int* out, int turns) {
    int i = threadIdx.x, v = i, slow = flag[i];
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        if (slow == turn) { v = next[v]; v = next[v + 128]; v = next[v + 256]; }
        __syncthreads();
    }
    out[i] = v;
}
int main() {
    std::vector<int> flag(128), next(384);
    int chosen = next_random() % 4;
    for (int i = 0; i < 384; i++) next[i] = i % 128;
    for (int i = 0; i < 128; i++) flag[i] = worst_case() || i / 32 == chosen ? i / 32 : -1;
    relay<<<1, 128>>>(upload(flag), upload(next), zeros(128), 4);
    return finish();
}
