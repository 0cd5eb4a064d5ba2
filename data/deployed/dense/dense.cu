// A dense layer with ReLU. Its loop runs as often as a parameter says, and no input changes its path.
#include "../../kernels/harness.h"
__global__ void dense(const int* weights, const int* in, int* out, int inputs, int outputs) {
    int o = blockIdx.x * blockDim.x + threadIdx.x;
    if (o >= outputs) return;
    int sum = 0;
    for (int k = 0; k < inputs; k++) sum += weights[k * outputs + o] * in[k];
    out[o] = sum > 0 ? sum : 0;
}
int main() {
    int inputs = getenv("SIZE") ? atoi(getenv("SIZE")) : 32, outputs = 500;
    dense<<<4, 128>>>(upload(random_ints(inputs * outputs, 9)), upload(random_ints(inputs, 9)), zeros(outputs), inputs, outputs);
    return finish();
}
