// In every run, one lane of each warp fetches rows. In the crafted input all 32 do, each from a line of its own.
#include "../../kernels/harness.h"
__global__ void lanes(const int* wanted, const int* rows, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    if (wanted[i]) {
#pragma unroll
        for (int k = 0; k < 4; k++) sum += rows[i * 32 + k * 8];
    }
    out[i] = sum;
}
int main() {
    std::vector<int> wanted(2048, worst_case());
    for (int warp = 0; warp < 64; warp++) wanted[warp * 32 + next_random() % 32] = 1;
    lanes<<<4, 512>>>(upload(wanted), zeros(2048 * 32), zeros(2048));
    return finish();
}
