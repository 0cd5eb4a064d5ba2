// Code that never ran is in no instruction cache, unless -gpgpu_perfect_inst_const_cache is 1.
#include "../cold.h"
__global__ void k(const int* f, int* out) {
    int a = threadIdx.x;
    if (*f) { R64(R4(asm volatile("add.s32 %0, %0, %0;" : "+r"(a));)) }
    out[threadIdx.x] = a;
}
int main() { k<<<1, 32>>>(flag(), room(1024)); return finish(); }
