// Stream compaction by a prefix scan with barriers; 32 warps on an SM.
#include "harness.h"

__global__ void scan(int threshold, const int* in, int* out) {
    __shared__ int sums[1024];
    int t = threadIdx.x, v = in[blockIdx.x * blockDim.x + t], keep = v < threshold;
    sums[t] = keep;
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        int before = t >= step ? sums[t - step] : 0;
        __syncthreads();
        sums[t] += before;
        __syncthreads();
    }
    if (keep) out[blockIdx.x * blockDim.x + sums[t] - 1] = v;
}

int main() {
    int threshold = 1 + next_random() % 100;
    scan<<<1, 1024>>>(threshold, upload(random_ints(1024, 100)), zeros(1024));
    return finish();
}
