// Compaction: about one score in twelve passes. In the crafted input all do.
#include "../../kernels/harness.h"
__global__ void corners(const int* score, int* count, int* list, int threshold) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (score[i] >= threshold) {
        int slot = atomicAdd(count + (score[i] & 1), 1);
        list[slot * 8] = i;
        list[slot * 8 + 16384] = score[i];
    }
}
int main() {
    auto score = random_ints(2048, 120);
    if (worst_case()) for (int& s : score) s = 118;
    corners<<<8, 256>>>(upload(score), zeros(2), zeros(32768), 110);
    return finish();
}
