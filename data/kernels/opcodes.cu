// A four-way switch in a loop, whose arms load one register; seeds give each warp one arm, the crafted input all four.
#include "harness.h"

__global__ void opcodes(const int* ops, const int* data, int* out, int steps) {
    int i = threadIdx.x, v = i;
#pragma unroll 1
    for (int s = 0; s < steps; s++) {
        const int* row = data + s * 512 + i;
        switch (ops[s * 64 + i]) {
        case 0: v += row[0]; break;
        case 1: v ^= row[64] * 3; break;
        case 2: v = v * row[128] + row[192]; break;
        default: v = max(v, row[256]) - 1;
        }
    }
    out[i] = v;
}
int main() {
    std::vector<int> pick = random_ints(10, 4), ops(320);
    for (int i = 0; i < 320; i++) ops[i] = worst_case() ? i % 4 : pick[i / 32];
    opcodes<<<1, 64>>>(upload(ops), upload(random_ints(2560, 100)), zeros(64), 5);
    return finish();
}
