// Unreached loads whose address is strided by threadIdx.y, in a block one thread wide.
#include "harness.h"

__global__ void tidy(const int* in, const int* table, int* out) {
    int i = threadIdx.y, v = in[i];
    if (v >= 1000) v = table[i * 64] + table[i * 64 + 32];
    out[i] = v;
}
int main() {
    std::vector<int> in = random_ints(256, 1000);
    if (worst_case()) for (int& v : in) v += 1000;
    tidy<<<1, dim3(1, 256)>>>(upload(in), zeros(256 * 64), zeros(256));
    return finish();
}
