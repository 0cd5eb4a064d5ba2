// Seeds store nothing; the crafted input ends every warp on an unreached block of scattered stores.
#include "harness.h"

__global__ void spill(const int* in, const int* limit, int* log) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i];
    if (v <= limit[v & 255]) return;
    int* record = log + (v & 1023) * 64;
    record[0] = i;
    record[16] = v;
    record[32] = blockIdx.x;
    record[48] = v * v;
}

int main() {
    std::vector<int> in = random_ints(768, 4096), limit = random_ints(256, 100);
    for (int& v : limit) v += 4096;
    if (worst_case())
        for (int& v : in) v += 8192;
    spill<<<6, 128>>>(upload(in), upload(limit), zeros(65536));
    return finish();
}
