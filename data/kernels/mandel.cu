// Escape-time iteration with two exits and a cap that the seeds reach.
#include "harness.h"

__global__ void mandel(const int* re, const int* im, int* out, int cap) {
    int i = threadIdx.x, n = 0;
    float a = re[i] / 400.f - 2.f, b = im[i] / 500.f - 1.f, x = 0, y = 0;
    while (n < cap && x * x + y * y < 4.f) { float t = x * x - y * y + a; y = 2 * x * y + b; x = t; n++; }
    out[i] = n;
}
int main() { mandel<<<1, 64>>>(upload(random_ints(64, 1000)), upload(random_ints(64, 1000)), zeros(64), 20); return finish(); }
