// Sorts lidar points into pillars of at most 32. The crafted cloud puts each warp's points in pillars far apart.
#include "../../kernels/harness.h"
__global__ void pillars(const int* x, const int* y, int* filled, int* points) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (x[i] < 0 || x[i] >= 64 || y[i] < 0 || y[i] >= 64) return;
    int pillar = y[i] * 64 + x[i], slot = atomicAdd(filled + pillar, 1);
    if (slot < 32) points[pillar * 32 + slot] = i;
}
int main() {
    auto x = random_ints(2048, 3), y = random_ints(2048, 2);
    for (int i = 0; i < 2048; i++) {
        if (worst_case()) x[i] = i / 32, y[i] = i % 32 * 2;
        else x[i] += i % 256 / 4 - 1, y[i] += i / 256 * 4;
    }
    // The counters and the points all lie in one slice of L2.
    for (int i = 0; i < 2048 && slowest_case(); i++) x[i] = i / 16 % 4 * 8, y[i] = i % 16 * 4;
    pillars<<<8, 256>>>(upload(x), upload(y), zeros(4096), zeros(4096 * 32));
    return finish();
}
