// All SMs ask for the same sectors at once, and none is in L2. Enough of them stop a slice until DRAM has answered.
#include "../../kernels/harness.h"
__global__ void broadcast(const int* table, int* out, int rows) {
    int sum = 0;
    for (int row = 0; row < rows; row++) sum += table[row * 32 + threadIdx.x];
    out[blockIdx.x * 32 + threadIdx.x] = sum;
}
int main() {
    int blocks = getenv("SIZE") ? atoi(getenv("SIZE")) : 2, rows = 256, *table;
    cudaMalloc(&table, rows * 128);
    broadcast<<<blocks, 32>>>(table, zeros(blocks * 32), rows);
    return finish();
}
