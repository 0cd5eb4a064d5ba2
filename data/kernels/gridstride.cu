// A grid-stride loop with the compiler's default unrolling and a varying length.
#include "harness.h"

__global__ void gridstride(int n, const int* __restrict__ x, const int* __restrict__ y, int* __restrict__ out) {
    int sum = 0, stride = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) sum += x[i] * y[i];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

int main() {
    int n = 2500 + next_random() % 2500;
    gridstride<<<4, 64>>>(n, upload(random_ints(5000, 99)), upload(random_ints(5000, 99)), zeros(256));
    return finish();
}
