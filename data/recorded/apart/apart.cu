// Each warp sums a short list, then all read the same columns. In the runs they stay in step and share each miss. The crafted lengths pull them apart.
#include "../../kernels/harness.h"
__global__ void apart(const int* length, const int* list, const int* table, int* out) {
    int t = threadIdx.x, n = min(length[t / 32], 60), sum = t;
#pragma unroll 1
    for (int i = 0; i < n; i++) sum += __ldcg(list + i);
#pragma unroll 1
    for (int i = 0; i < 96; i++) sum += table[(i % 16 * 32 + t % 32) * 256 + t % 4 * 8];
    out[blockIdx.x * blockDim.x + t] = sum;
}
int main() {
    auto length = std::vector<int>(16, next_random() % 3);
    if (worst_case()) for (int w = 0; w < 16; w++) length[w] = 4 * w;
    apart<<<4, 512>>>(upload(length), zeros(64), zeros(131072), zeros(2048));
    return finish();
}
