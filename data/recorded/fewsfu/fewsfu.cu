// With fewer SFUs than schedulers (Fermi 1:2, Kepler 2:4), all warps share them.
#include "../cold.h"
__global__ void k(const int* f, int* out) {
    double a = threadIdx.x + 1;
    if (*f) { R4(asm volatile("div.rn.f64 %0, %0, %0;" : "+d"(a));) }
    out[threadIdx.x] = a;
}
int main() { k<<<1, 1024>>>(flag(), room(1024)); return finish(); }
