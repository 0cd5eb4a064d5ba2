// A five-point stencil with a shared tile, halo loads and masked cells.
#include "harness.h"

__global__ void stencil(int width, int height, const int* in, const int* mask, int* out) {
    __shared__ int tile[10][18];
    int tx = threadIdx.x + 1, ty = threadIdx.y + 1;
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, i = y * width + x;
    tile[ty][tx] = in[i];
    if (tx == 1) tile[ty][0] = x > 0 ? in[i - 1] : 0;
    if (tx == 16) tile[ty][17] = x < width - 1 ? in[i + 1] : 0;
    if (ty == 1) tile[0][tx] = y > 0 ? in[i - width] : 0;
    if (ty == 8) tile[9][tx] = y < height - 1 ? in[i + width] : 0;
    __syncthreads();
    if (mask[i] == 0) return;
    int v = 4 * tile[ty][tx] - tile[ty - 1][tx] - tile[ty + 1][tx] - tile[ty][tx - 1] - tile[ty][tx + 1];
    if (v > 300) atomicAdd(out + width * height, 1);
    out[i] = v;
}

int main() {
    int *in = upload(random_ints(1152, 100)), *mask = upload(random_ints(1152, 4));
    stencil<<<dim3(3, 3), dim3(16, 8)>>>(48, 24, in, mask, zeros(1153));
    return finish();
}
