// A tree reduction in shared memory, in several waves. No input changes its path.
#include "../../kernels/harness.h"
__global__ void treesum(const int* in, int* out, int n) {
    extern __shared__ int part[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int s = 1; s < blockDim.x; s *= 2) {
        if (t % (2 * s) == 0) part[t] += part[t + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = part[0];
}
int main() {
    int n = getenv("SIZE") ? atoi(getenv("SIZE")) : 9000, blocks = (n + 255) / 256;
    treesum<<<blocks, 256, 1024>>>(upload(random_ints(n, 100)), zeros(blocks), n);
    return finish();
}
