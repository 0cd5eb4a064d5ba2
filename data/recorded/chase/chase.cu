// Six steps through a table that stays in the cache. The crafted table leaves it at every step.
#include "../../kernels/harness.h"
__global__ void chase(const int* next, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, at = next[i / 32];
    for (int k = 0; k < 6; k++) at = next[at];
    out[i] = at;
}
int main() {
    auto next = random_ints(65536, 8);
    if (worst_case()) for (int i = 0; i < 65536; i++) next[i] = (i * 512 + 4096 + i / 64) % 65536;
    chase<<<2, 64>>>(upload(next), zeros(128));
    return finish();
}
