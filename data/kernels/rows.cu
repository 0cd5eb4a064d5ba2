// Rows so short that no run enters the unrolled copy of their loop.
#include "harness.h"

__global__ void rows(const int* lengths, const int* values, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int sum = 0;
    for (int k = 0; k < lengths[i]; k++) sum += values[k * 64 + i];
    out[i] = sum;
}

int main() {
    rows<<<1, 64>>>(upload(random_ints(64, 3)), zeros(64 * 16), zeros(64));
    return finish();
}
