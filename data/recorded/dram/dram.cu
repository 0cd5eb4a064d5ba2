// Coalesced loads that miss the L2 in all SMs at once are limited by DRAM bandwidth.
#include "../cold.h"
__global__ void k(const int* f, const int4* in, int* out) {
    int i = blockIdx.x * 1024 + threadIdx.x, s = 0;
    if (*f) {
#pragma unroll
        for (int j = 0; j < 4; j++) { int4 v = in[i + j * 30720]; s += v.x + v.y + v.z + v.w; }
    }
    if (s == 12345) *out = s;
}
int main() { k<<<30, 1024>>>(flag(), (int4*)room(30720 * 16), room(1)); return finish(); }
