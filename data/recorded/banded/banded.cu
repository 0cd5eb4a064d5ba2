// A sparse product with eight entries a row, near the diagonal. The crafted input scatters the columns.
#include "../../kernels/harness.h"
__global__ void banded(const int* column, const int* value, const int* x, int* y, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int k = 0; k < 8; k++) sum += value[k * rows + row] * x[column[k * rows + row]];
    y[row] = sum;
}
int main() {
    const int rows = 1024;
    auto column = random_ints(8 * rows, 16);
    for (int i = 0; i < 8 * rows; i++) column[i] = worst_case() ? i % 1024 * 256 + i / 1024 * 8 : i % rows + column[i];
    // A sweep through all sectors of one channel of DRAM, in the order in which they were copied.
    for (int turn = 0; turn < 8 * rows && slowest_case(); turn++) {
        int warp = turn / 128 % 8, thread = (turn % 4 + warp / 4 * 4) * 128 + warp % 4 * 32 + turn / 4 % 32;
        column[turn / 1024 * rows + thread] = turn / 8 * 256 + turn % 8 * 8;
    }
    banded<<<8, 128>>>(upload(column), upload(random_ints(8 * rows, 9)), zeros(262144), zeros(rows), rows);
    return finish();
}
