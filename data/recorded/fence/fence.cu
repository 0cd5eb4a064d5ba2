// One warp filters with a small table while another publishes its hits behind a fence. Only the crafted input has hits, and each fence empties L1.
#include "../../kernels/harness.h"
__global__ void fence(const int* in, const int* table, int* out) {
    int t = threadIdx.x, sum = 0;
    if (t < 32) {
#pragma unroll 1
        for (int i = 0; i < 64; i++) sum += table[i % 2 * 32 + t];
    } else {
        unsigned hits = in[t];
#pragma unroll 1
        for (int i = 0; i < 128; i++) {
            if (hits >> (i % 32) & 1) __threadfence();
            sum = sum * 3 + i;
        }
    }
    out[t] = sum;
}
int main() {
    auto in = random_ints(64, 1);
    if (worst_case()) in.assign(64, -1);
    fence<<<1, 64>>>(upload(in), upload(random_ints(64, 100)), zeros(64));
    return finish();
}
