// Each thread votes for a cell in global memory. The crafted input votes for one cell.
#include "../../kernels/harness.h"
__global__ void votes(const int* cell, int* tally, int* place) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    place[i] = atomicAdd(tally + cell[i], 1);
}
int main() {
    auto cell = random_ints(2048, 4096);
    if (worst_case()) cell.assign(2048, 0);
    votes<<<8, 256>>>(upload(cell), zeros(32768), zeros(2048));
    return finish();
}
