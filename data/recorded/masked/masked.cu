// Masking turns a stride of 33 words into one of 32, so all lanes hit one bank.
#include "../cold.h"
__global__ void k(const int* f, int* out) {
    __shared__ volatile int s[1056];
    int t = threadIdx.x, at = ((t & 31) * 33) & ~31;
    if (*f) { R16(s[at] = t;) }
    out[t] = t;
}
int main() { k<<<1, 1024>>>(flag(), room(1024)); return finish(); }
