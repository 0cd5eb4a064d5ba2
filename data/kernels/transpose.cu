// Tiled transpose through shared memory: one barrier, several blocks, no data-dependent control.
#include "harness.h"

__global__ void transpose(const int* in, int* out, int n) {
    __shared__ int tile[8][9];
    tile[threadIdx.y][threadIdx.x] = in[(blockIdx.y * 8 + threadIdx.y) * n + blockIdx.x * 8 + threadIdx.x];
    __syncthreads();
    out[(blockIdx.x * 8 + threadIdx.y) * n + blockIdx.y * 8 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
int main() { transpose<<<dim3(3, 3), dim3(8, 8)>>>(upload(random_ints(576, 100)), zeros(576), 24); return finish(); }
