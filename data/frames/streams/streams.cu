// Two streams, whose kernels share the SMs and the memory.
#include "../../kernels/harness.h"
__global__ void total(const int* in, int* out, int rows) {
    int at = blockIdx.x * 128 + threadIdx.x, sum = 0;
    for (int row = 0; row < rows; row++) sum += in[row * 256 + at];
    out[at] = sum;
}
__global__ void twice(int* values) { values[blockIdx.x * 256 + threadIdx.x] *= 2; }
int main() {
    int *in = upload(random_ints(48 * 256, 9)), *out = zeros(256), *values = upload(random_ints(40 * 256, 9));
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    for (int round = 0; round < 2; round++) {
        total<<<2, 128, 0, first>>>(in, out, 48);
        twice<<<40, 256, 0, second>>>(values);
    }
    return finish();
}
