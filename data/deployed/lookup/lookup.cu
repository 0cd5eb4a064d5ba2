// Data chooses the addresses. The recorded table fits into L2, and the deployed one does not.
#include "../../kernels/harness.h"
__global__ void lookup(const int* index, const int* table, int* out) {
    int i = blockIdx.x * 128 + threadIdx.x;
    out[i] = table[index[i]];
}
int main() {
    int blocks = getenv("SIZE") ? atoi(getenv("SIZE")) : 2, words = blocks << 16;
    std::vector<int> index = random_ints(blocks * 128, words);
    for (size_t i = 0; i < index.size() && worst_case(); i++) index[i] = i * 65536 % words + i / blocks * 32;
    lookup<<<blocks, 128>>>(upload(index), zeros(words), zeros(blocks * 128));
    return finish();
}
