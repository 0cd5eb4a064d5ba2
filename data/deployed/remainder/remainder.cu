// The four loads of an unrolled iteration overlap and those of the remainder do not, so 7 rows take longer than 8.
#include "../../kernels/harness.h"
__global__ void gather(const int* in, int* out, int n) {
    int sum = 0, k = 0;
    in += threadIdx.x;
#pragma unroll 1
    for (; k + 4 <= n; k += 4) {
        int a = in[k * 64], b = in[k * 64 + 64], c = in[k * 64 + 128], d = in[k * 64 + 192];
        sum += a * b + c * d;
    }
#pragma unroll 1
    for (; k < n; k++) sum += in[k * 64];
    out[threadIdx.x] = sum;
}
int main() {
    gather<<<1, 64>>>(zeros(8 * 64), zeros(64), getenv("SIZE") ? atoi(getenv("SIZE")) : 8);
    return finish();
}
