// A vector load that hits in L1, which the simulator counts once for each register. No input is crafted.
#include "../kernels/harness.h"
__global__ void vechit(const int4* table, int* out) {
    int4 a = table[threadIdx.x], b = table[a.x % 32];
    out[threadIdx.x] = a.y + a.z + a.w + b.x + b.y + b.z + b.w;
}
int main() {
    vechit<<<1, 32>>>((int4*)upload(random_ints(128, 32)), zeros(32));
    return finish();
}
