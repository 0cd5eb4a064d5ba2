// An unreached block of shared accesses whose data-dependent addresses all fall in one bank.
#include "harness.h"

__global__ void coldbank(const int* in, int* out) {
    __shared__ volatile int s[1024];
    int v = in[threadIdx.x];
    if (v >= 1024) {
#pragma unroll
        for (int k = 0; k < 8; k++) s[(v + k) & 1023] += k;
    }
    out[threadIdx.x] = v;
}
int main() {
    std::vector<int> in = random_ints(128, 1000);
    if (worst_case()) for (int i = 0; i < 128; i++) in[i] = 1024 + 32 * i;
    coldbank<<<1, 128>>>(upload(in), zeros(128));
    return finish();
}
