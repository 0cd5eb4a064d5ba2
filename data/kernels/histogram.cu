// Shared and global atomics whose conflicts depend on the input's skew.
#include "harness.h"

__global__ void histogram(int n, const int* in, int* bins) {
    __shared__ int local[64];
    int t = threadIdx.x;
    if (t < 64) local[t] = 0;
    __syncthreads();
    for (int k = 0; k < 3; ++k) {
        int i = (blockIdx.x * 3 + k) * blockDim.x + t;
        if (i < n) atomicAdd(local + in[i], 1);
    }
    __syncthreads();
    if (t < 64 && local[t] != 0) atomicAdd(bins + t, local[t]);
}

int main() {
    int n = 2000 + next_random() % 304, spread = 8 + next_random() % 57;
    histogram<<<6, 128>>>(n, upload(random_ints(2304, spread)), zeros(64));
    return finish();
}
