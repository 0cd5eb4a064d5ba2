// A scatter, then a kernel that only clears a buffer. The crafted scatter leaves written lines of one DRAM bank, which the clearing has to write back.
#include "../../kernels/harness.h"
__global__ void scatter(const int* where, int* grid) { grid[where[blockIdx.x * blockDim.x + threadIdx.x]] = 1; }
__global__ void clear(int* rows) { rows[(blockIdx.x * blockDim.x + threadIdx.x) * 32] = 0; }
int main() {
    auto where = random_ints(1024, 4096);
    if (worst_case()) for (int i = 0; i < 1024; i++) where[i] = i * 32768;
    int *grid, *rows;
    cudaMalloc(&grid, 128 << 20);
    cudaMalloc(&rows, 1 << 20);
    scatter<<<4, 256>>>(upload(where), grid);
    clear<<<32, 256>>>(rows);
    return finish();
}
