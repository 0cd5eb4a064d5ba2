// A branch in a loop that seeds rarely split; the crafted input splits it in every iteration.
#include "harness.h"

__global__ void loopsplit(const int* side, const int* left, const int* right, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = i;
#pragma unroll 1
    for (int k = 0; k < 10; ++k) {
        if (side[k * 128 + i]) v = left[k * 128 + (v & 127)] / (k + 1) + i;
        else out[128 + i] = v = right[k * 128 + (v & 127)] % (k + 50) + i;
    }
    out[i] = v;
}

int main() {
    std::vector<int> side(1280), by_warp = random_ints(40, 2);
    for (int i = 0; i < 1280; ++i) side[i] = worst_case() ? i % 2 : by_warp[i / 32] ^ (next_random() % 4000 == 0);
    int *left = upload(random_ints(1280, 1000)), *right = upload(random_ints(1280, 1000));
    loopsplit<<<2, 64>>>(upload(side), left, right, zeros(256));
    return finish();
}
