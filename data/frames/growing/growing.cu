// Data decides how many launches there are, and each takes longer than the one before.
#include "../../kernels/harness.h"
__global__ void step(float* values, int round) {
    float value = threadIdx.x;
    for (int k = 0; k < round * 100; k++) value = value * 1.5f + k;
    values[threadIdx.x] = value;
}
int main() {
    int *rounds = upload({worst_case() ? 12 : 3}), *values = zeros(32);
    for (int round = 1, last = 1; round <= last; round++) {
        step<<<1, 32>>>((float*)values, round);
        cudaMemcpy(&last, rounds, sizeof(int), cudaMemcpyDeviceToHost);
    }
    return finish();
}
