// A narrow picture leaves work only to warps that share one scheduler. The recorded one is wide and low.
#include "../../kernels/harness.h"
__global__ void narrow(float* out, int width, int height) {
    int x = blockIdx.x * 128 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
    if (x >= width || y >= height) return;
    float a = x, b = y, c = x + y, d = x - y;
    for (int k = 0; k < 64; k++) a = __sinf(a), b = __sinf(b), c = __sinf(c), d = __sinf(d);
    out[y * width + x] = a + b + c + d;
}
int main() {
    int width = getenv("SIZE") ? 32 : 512, height = getenv("SIZE") ? atoi(getenv("SIZE")) : 2;
    narrow<<<dim3((width + 127) / 128, (height + 7) / 8), dim3(128, 8)>>>((float*)zeros(width * height), width, height);
    return finish();
}
