// An unreached block in which every lane of several blocks adds to one counter.
#include "harness.h"

__global__ void coldatom(const int* in, int* count, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i];
    if (v >= 1000) v = atomicAdd(count, v);
    out[i] = v;
}
int main() {
    std::vector<int> in = random_ints(1024, 1000);
    if (worst_case()) for (int& v : in) v += 1000;
    coldatom<<<4, 256>>>(upload(in), zeros(1), zeros(1024));
    return finish();
}
