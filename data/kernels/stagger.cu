// Each thread has one long row of eight: the same row in the seeds, different rows in the crafted input.
#include "harness.h"

__global__ void stagger(const int* length, int* out, int rows) {
    int v = threadIdx.x;
#pragma unroll 1
    for (int r = 0; r < rows; r++) {
        int n = length[r * 32 + threadIdx.x];
#pragma unroll 1
        for (int k = 0; k < n; k++) v = v * v + k;
    }
    out[threadIdx.x] = v;
}
int main() {
    std::vector<int> length(256, 1);
    int row = next_random() % 8;
    for (int i = 0; i < 32; i++) length[(worst_case() ? i % 8 : row) * 32 + i] = 30;
    stagger<<<1, 32>>>(upload(length), zeros(32), 8);
    return finish();
}
