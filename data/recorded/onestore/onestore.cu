// Sweeps a column that just fills one set of L1. The crafted input raises an alarm first, whose one written line stays in that set.
#include "../../kernels/harness.h"
__global__ void onestore(const int* in, const int* table, int* alarm, int* out) {
    int t = threadIdx.x, sum = 0;
    if (in[t] > 1000) alarm[t] = 1;
#pragma unroll 1
    for (int i = 0; i < 128 * 6; i++) sum += table[i % 128 * 128 + t];
    out[t] = sum;
}
int main() {
    auto in = random_ints(128, 1000);
    if (worst_case()) in.assign(128, 2000);
    onestore<<<1, 32>>>(upload(in), upload(random_ints(16384, 100)), zeros(128), zeros(128));
    return finish();
}
