// One local address is a different word in each lane: a v4 store is 16 sectors, not 1.
#include "../cold.h"
__global__ void k(const int* f, int* out, int n) {
    int a[64], t = threadIdx.x;
    if (*f) {
#pragma unroll
        for (int i = 0; i < 64; i++) a[i] = t;
        out[t] = a[n];
    }
}
int main() { k<<<1, 1024>>>(flag(), room(1024), 3); return finish(); }
