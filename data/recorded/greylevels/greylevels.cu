// A shared-memory histogram of a noisy image. The crafted input is a flat image.
#include "../../kernels/harness.h"
__global__ void greylevels(const int* pixels, int* bins) {
    __shared__ int local[256];
    local[threadIdx.x] = 0;
    __syncthreads();
    for (int k = 0; k < 8; k++) atomicAdd(&local[pixels[(blockIdx.x * 8 + k) * 256 + threadIdx.x] & 255], 1);
    __syncthreads();
    atomicAdd(bins + threadIdx.x, local[threadIdx.x]);
}
int main() {
    auto pixels = random_ints(4 * 8 * 256, 256);
    if (worst_case()) for (int i = 0; i < (int)pixels.size(); i++) pixels[i] = (i % 8) * 32;
    greylevels<<<4, 256>>>(upload(pixels), zeros(256));
    return finish();
}
