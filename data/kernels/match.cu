// String match with a return in one arm, so split lanes stay apart; the crafted input makes 16 groups.
#include "harness.h"

__global__ void match(const int* text, const int* pattern, const int* folded, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, score = 0;
#pragma unroll 1
    for (int k = 0; k < 8; ++k) {
        int c = text[k * 128 + i];
        if (c >= 128) {
            c = folded[c - 128];
            if (c == 0) {
                atomicAdd(out + 128, k);
                return;
            }
        }
        score += c == pattern[k];
    }
    out[i] = score;
}

int main() {
    std::vector<int> text = random_ints(1024, 128), folded(128);
    for (int c = 0; c < 128; ++c) folded[c] = c % 8;
    for (int i = 0; i < 1024; ++i) {
        if (!worst_case()) text[i] += next_random() % 200 == 0 ? 128 : 0;
        else if (i < 512 && (i >> (i / 128) & 1)) text[i] = 129;
    }
    match<<<2, 64>>>(upload(text), upload(random_ints(8, 8)), upload(folded), zeros(129));
    return finish();
}
