// The tail: an unreached last block leaves strided stores in flight, where seeds end on one coalesced store.
#include "harness.h"

__global__ void spray(const int* in, int* out, int* log) {
    int i = threadIdx.x, v = in[i];
    out[i] = v;
    if (v >= 1000) {
#pragma unroll
        for (int k = 0; k < 4; k++) log[i * 128 + k * 32] = v + k;
    }
}
int main() {
    std::vector<int> in = random_ints(128, 1000);
    if (worst_case()) for (int& v : in) v += 1000;
    spray<<<1, 128>>>(upload(in), zeros(128), zeros(128 * 128));
    return finish();
}
