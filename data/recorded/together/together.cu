// Each warp sums a list, then works in shared memory. The runs' lists differ in length, so the warps take turns there. In the crafted input all are the longest.
#include "../../kernels/harness.h"
__global__ void together(const int* length, const int* list, int* out) {
    __shared__ volatile int tile[1024];
    int t = threadIdx.x, n = min(length[t / 32], 96), sum = 0;
    for (int i = t; i < 1024; i += 512) tile[i] = i;
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < n; i++) sum += __ldcg(list + i);
    int own[32];
#pragma unroll
    for (int k = 0; k < 32; k++) own[k] = tile[t % 32 * 32 + k];
#pragma unroll
    for (int k = 0; k < 32; k++) sum += own[k];
    out[t] = sum;
}
int main() {
    auto length = random_ints(16, 2);
    for (int w = 0; w < 16; w++) length[w] = worst_case() ? 96 : 6 * w + 5 + length[w];
    together<<<1, 512>>>(upload(length), zeros(96), zeros(512));
    return finish();
}
