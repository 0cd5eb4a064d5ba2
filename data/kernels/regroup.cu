// Lane groups repeat a loop whose trip count is a parameter; no seed splits the warp.
#include "harness.h"

__global__ void regroup(const int* in, int* out, int steps) {
    int i = threadIdx.x, v = i;
#pragma unroll 1
    for (int s = 0; s < steps; s++) {
        int x = in[s * 32 + i];
        if (x & 1) { v = v * v + x; if (in[256 + x] < 0) { out[32 + i] = v; return; } }
        v = v * 3 + s;
    }
    out[i] = v;
}
int main() {
    std::vector<int> pick = random_ints(8, 2), in(512);
    for (int i = 0; i < 256; i++) in[i] = worst_case() ? (i < 160 ? i % 32 >> i / 32 & 1 : 1) : pick[i / 32];
    regroup<<<1, 32>>>(upload(in), zeros(64), 8);
    return finish();
}
