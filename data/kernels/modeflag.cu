// A uniform branch whose other side never ran; that side makes dependent, strided loads.
#include "harness.h"

__global__ void modeflag(const int* in, const int* table, int* out, int mode) {
    int i = threadIdx.x, v = in[i];
    if (mode) {
        v = table[i * 64 + (v & 1)];
        v = table[2048 * 2 + i * 64 + (v & 1)];
        v = table[2048 * 4 + i * 64 + (v & 1)];
    } else v = v * 3 + 1;
    out[i] = v;
}
int main() { modeflag<<<1, 64>>>(upload(random_ints(64, 100)), zeros(12288), zeros(64), worst_case()); return finish(); }
