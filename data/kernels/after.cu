// A regular kernel after one whose data decides only how long it takes.
#include "harness.h"

__global__ void steps(const int* in, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    for (int v = in[i]; v > 1; count++) v = v & 1 ? 3 * v + 1 : v / 2;
    out[i] = count;
}

__global__ void columns(const int* table, int* out, int rows) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int row = 0; row < rows; row++) sum += table[row * 1024 + i];
    out[i] = sum;
}

int main() {
    int* table = nullptr;
    cudaMalloc(&table, 8 * 1024 * sizeof(int));
    int* out = zeros(1024);
    steps<<<3, 32>>>(upload(random_ints(96, 300)), out);
    columns<<<8, 128>>>(table, out, 8);
    return finish();
}
