// Two thread blocks each iterate and then write rows, and a second kernel reads those of the first. The crafted input has that one finish first, so L2 loses its rows.
#include "../../kernels/harness.h"
__global__ void produce(const int* steps, int* matrix) {
    int n = min(steps[blockIdx.x], 400), x = threadIdx.x;
#pragma unroll 1
    for (int i = 0; i < n; i++) x = x * x + i;
#pragma unroll
    for (int k = 0; k < 32; k++) matrix[(blockIdx.x * 1024 + k * 32 + threadIdx.x / 8) * 256 + threadIdx.x % 8] = x;
}
__global__ void consume(const int* matrix, int* out) {
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < 64; i++) sum += matrix[(512 + i) * 256];
    out[threadIdx.x] = sum;
}
int main() {
    auto steps = random_ints(2, 20);
    steps[worst_case() ? 1 : 0] += 300;
    int* matrix;
    cudaMalloc(&matrix, 2 << 20);
    int *in = upload(steps), *out = zeros(32);
    produce<<<2, 256>>>(in, matrix);
    consume<<<1, 32>>>(matrix, out);
    return finish();
}
