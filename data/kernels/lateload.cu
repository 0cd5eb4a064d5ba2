// A rare arm's load is consumed after the join; the crafted input takes the arm in every iteration.
#include "harness.h"

__global__ void lateload(const int* code, const int* escapes, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, word = code[i], sum = 0;
#pragma unroll 1
    for (int k = 0; k < 8; ++k) {
        int v = (word >> (4 * k)) & 15;
        if (v == 15) v = escapes[k * 128 + i];
        out[128 + k * 128 + i] = sum;
        sum = sum * 3 + v;
    }
    out[i] = sum;
}

int main() {
    std::vector<int> code(128);
    for (int& word : code)
        for (int k = 0; k < 8; ++k) word |= (worst_case() || next_random() % 1500 == 0 ? 15 : next_random() % 15) << (4 * k);
    lateload<<<2, 64>>>(upload(code), upload(random_ints(1024, 1000)), zeros(1152));
    return finish();
}
