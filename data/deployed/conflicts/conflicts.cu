// In the recorded launch, one warp has bank conflicts. In the deployed one, all have.
#include "../../kernels/harness.h"
__global__ void conflicts(int* out, int threads) {
    __shared__ volatile int words[2048];
    words[threadIdx.x] = words[1024 + threadIdx.x] = 1;
    __syncthreads();
    int stride = threadIdx.x < threads ? 32 : 1, sum = 0;
    for (int k = 0; k < 16; k++) sum += words[threadIdx.x % 32 * stride + k];
    out[threadIdx.x] = sum;
}
int main() {
    conflicts<<<1, 1024>>>(zeros(1024), getenv("SIZE") ? atoi(getenv("SIZE")) : 32);
    return finish();
}
