// Convolution whose radius is a parameter, with a bounds check inside the loop.
#include "harness.h"

__global__ void convolve(const int* in, const int* taps, int* out, int n, int radius) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    if (i >= n) return;
    for (int k = -radius; k <= radius; k++)
        if (i + k >= 0 && i + k < n) sum += in[i + k] * taps[k + radius];
    out[i] = sum;
}
int main() { convolve<<<2, 64>>>(upload(random_ints(120, 100)), upload(random_ints(7, 9)), zeros(120), 120, 3); return finish(); }
