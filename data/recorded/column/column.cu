// A regular kernel writes the left edge of a wide matrix, and a second clears a buffer on request. Only the crafted input asks, and the clearing evicts lines of one DRAM bank.
#include "../../kernels/harness.h"
__global__ void edge(int* matrix) { matrix[(blockIdx.x * 32 + threadIdx.x / 32) * 32768 + threadIdx.x % 32] = 1; }
__global__ void clear(const int* wanted, int4* buffer) {
    if (!wanted[0]) return;
#pragma unroll
    for (int k = 0; k < 12; k++) buffer[(blockIdx.x * 12 + k) * 1024 + threadIdx.x] = make_int4(0, 0, 0, 0);
}
int main() {
    int *matrix, *wanted = upload({worst_case()});
    int4* buffer;
    cudaMalloc(&matrix, 128 << 20);
    cudaMalloc(&buffer, 768 << 10);
    edge<<<32, 1024>>>(matrix);
    clear<<<4, 1024>>>(wanted, buffer);
    return finish();
}
