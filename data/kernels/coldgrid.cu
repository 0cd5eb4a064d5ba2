// An unreached block of strided loads, run on all four SMs at once.
#include "harness.h"

__global__ void coldgrid(const int* in, const int* table, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i];
    if (v >= 1000) v = table[i * 256] + table[i * 256 + 32];
    out[i] = v;
}
int main() {
    std::vector<int> in = random_ints(512, 1000);
    if (worst_case()) for (int& v : in) v += 1000;
    coldgrid<<<4, 128>>>(upload(in), zeros(512 * 256), zeros(512));
    return finish();
}
