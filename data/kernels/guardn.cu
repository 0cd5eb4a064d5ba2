// A bounds check on a parameter admits one warp in the seeds, and all of them in the crafted input.
#include "harness.h"

__global__ void guardn(const int* in, int* out, int n) {
    if (threadIdx.x >= n) return;
    double x = in[threadIdx.x];
#pragma unroll
    for (int k = 0; k < 8; k++) x = x * x + 0.5;
    out[threadIdx.x] = x;
}
int main() { guardn<<<1, 512>>>(upload(random_ints(512, 9)), zeros(512), worst_case() ? 512 : 1 + next_random() % 64); return finish(); }
