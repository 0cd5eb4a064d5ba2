// A regular kernel in many waves, with a guard at the edges. No input changes its path.
#include "../../kernels/harness.h"
__global__ void blur(const int* in, int* out, int width, int height) {
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int sum = 0;
    for (int dy = -1; dy <= 1; dy++) for (int dx = -1; dx <= 1; dx++) sum += in[(y + dy) * width + x + dx];
    out[y * width + x] = sum / 9;
}
int main() {
    int side = getenv("SIZE") ? atoi(getenv("SIZE")) : 160;
    blur<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(upload(random_ints(side * side, 256)), zeros(side * side), side, side);
    return finish();
}
