// A long regular part between two short ones that data selects, which share no buffer with its loads.
#include "../../kernels/harness.h"

__global__ void spike(const int* in, const int* weights, int* out, int* marks, int rows) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int own = in[i];
    if (own > 990) marks[i] = own;
    int sum = 0;
    for (int row = 0; row < rows; row++) sum += weights[row * 512 + i] * (row + 1);
    if (own < 5) marks[i + 512] = own + sum;
    out[i] = sum;
}

int main() {
    std::vector<int> in = random_ints(512, 1000);
    if (worst_case())
        for (int i = 0; i < 512; i++) in[i] = i % 2 ? 999 : 0;
    spike<<<4, 128>>>(upload(in), zeros(512 * 96), zeros(512), zeros(1024), 96);
    return finish();
}
