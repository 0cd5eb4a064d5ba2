// A regular kernel after one whose data decides whether the caches hold its input.
#include "harness.h"

__global__ void visit(const int* index, const int* table, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = table[index[i]];
}

__global__ void total(const int* table, int* out, int rows) {
    int sum = 0;
#pragma unroll 1
    for (int row = 0; row < rows; row++) sum += table[row * 64 + threadIdx.x];
    out[threadIdx.x] = sum;
}

int main() {
    int* table = nullptr;
    cudaMalloc(&table, 1024 * sizeof(int));
    int* out = zeros(256);
    visit<<<2, 128>>>(upload(random_ints(256, worst_case() ? 1 : 1024)), table, out);
    total<<<1, 64>>>(table, out, 16);
    return finish();
}
