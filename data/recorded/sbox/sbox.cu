// Ten rounds of look-ups in a shared table. The crafted input keeps every lane in one bank.
#include "../../kernels/harness.h"
__global__ void sbox(const int* table, const int* in, int* out) {
    __shared__ int box[1024];
    for (int k = 0; k < 4; k++) box[k * 256 + threadIdx.x] = table[k * 256 + threadIdx.x];
    __syncthreads();
    int i = blockIdx.x * 256 + threadIdx.x, state = in[i];
    for (int round = 0; round < 10; round++) state = box[state & 1023];
    out[i] = state;
}
int main() {
    auto table = random_ints(1024, 1024), in = random_ints(1024, 1024);
    if (worst_case()) for (int i = 0; i < 1024; i++) table[i] = (i + 32) % 1024, in[i] = i % 32 * 32;
    sbox<<<4, 256>>>(upload(table), upload(in), zeros(1024));
    return finish();
}
