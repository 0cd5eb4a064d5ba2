// One counter for each warp: all 32 lanes hit one word, so each atomic is 32 transactions.
#include "../cold.h"
__global__ void k(const int* f, int* out) {
    if (*f) atomicAdd(&out[threadIdx.x >> 5], 1);
}
int main() { k<<<4, 1024>>>(flag(), room(1024)); return finish(); }
