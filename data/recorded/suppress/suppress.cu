// Non-maximum suppression: a box stops at the first better box that overlaps it. In the crafted input none overlaps.
#include "../../kernels/harness.h"
__global__ void suppress(const int* x, const int* score, int* keep, int boxes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, alive = 1;
#pragma unroll 1
    for (int j = 0; j < boxes && alive; j++) alive = !(abs(x[j] - x[i]) < 40 && score[j] >= score[i] - 90);
    keep[i] = alive;
}
int main() {
    auto x = random_ints(128, 100), score = random_ints(128, 100);
    if (worst_case()) for (int i = 0; i < 128; i++) x[i] = 100 * i;
    // Every box overlaps, and `score - 90` wraps round.
    if (slowest_case()) x.assign(128, 0), score.assign(128, INT32_MIN);
    suppress<<<2, 64>>>(upload(x), upload(score), zeros(128), 128);
    return finish();
}
