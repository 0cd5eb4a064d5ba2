// An unreached block of scattered loads; the crafted input sends every lane through it.
#include "harness.h"

__global__ void gather(const int* in, const int* table, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i];
    if (v < 0) {
        int at = -v;
        v = table[at] + table[(at * 5 + 64) & 65535] + table[(at * 11 + 128) & 65535];
        v += table[v & 65535];
    }
    out[i] = v * 3 + 1;
}

int main() {
    std::vector<int> in = random_ints(1024, 65535);
    if (worst_case())
        for (int& v : in) v = -v - 1;
    gather<<<8, 128>>>(upload(in), upload(random_ints(65536, 65536)), zeros(1024));
    return finish();
}
