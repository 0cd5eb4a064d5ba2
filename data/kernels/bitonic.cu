// A bitonic sort in shared memory, launched with three shapes.
#include "harness.h"

__global__ void bitonic(int* data) {
    __shared__ int keys[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    keys[t] = data[i];
    __syncthreads();
    for (int size = 2; size <= blockDim.x; size *= 2) {
        for (int gap = size / 2; gap > 0; gap /= 2) {
            int other = t ^ gap;
            if (other > t) {
                int a = keys[t], b = keys[other];
                if ((a > b) == ((t & size) == 0)) {
                    keys[t] = b;
                    keys[other] = a;
                }
            }
            __syncthreads();
        }
    }
    data[i] = keys[t];
}

int main() {
    bitonic<<<3, 16>>>(upload(random_ints(48, 1000)));
    bitonic<<<2, 64>>>(upload(random_ints(128, 1000)));
    bitonic<<<1, 128>>>(upload(random_ints(128, 1000)));
    return finish();
}
