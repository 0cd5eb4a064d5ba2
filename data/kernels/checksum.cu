// A table-driven checksum: one loop of 200 to 299 iterations.
#include "harness.h"

__global__ void checksum(int length, const int* text, const int* table, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned sum = i;
#pragma unroll 1
    for (int k = 0; k < length; ++k) sum = table[(sum ^ text[k]) & 255] ^ (sum >> 8);
    out[i] = sum;
}

int main() {
    int length = 200 + next_random() % 100;
    int *text = upload(random_ints(300, 256)), *table = upload(random_ints(256, 1 << 30));
    checksum<<<1, 32>>>(length, text, table, zeros(32));
    return finish();
}
