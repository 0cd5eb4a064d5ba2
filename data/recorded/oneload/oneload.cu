// Sweeps a column that just fills one set of L1. The crafted input adds one load before each sweep, and LRU then loses every line in turn.
#include "../../kernels/harness.h"
__global__ void oneload(const int* in, const int* table, const int* extra, int* out) {
    int t = threadIdx.x, sum = 0, wanted = __ldcg(in + t);
#pragma unroll 1
    for (int pass = 0; pass < 6; pass++) {
        if (wanted >> pass & 1) sum += extra[t];
#pragma unroll 1
        for (int i = 0; i < 128; i++) sum += table[i * 128 + t];
    }
    out[t] = sum;
}
int main() {
    int *in = upload(std::vector<int>(128, worst_case() ? -1 : 0)), *table = upload(random_ints(16384, 100));
    int* extra = zeros(128);
    oneload<<<1, 32>>>(in, table, extra, zeros(128));
    return finish();
}
