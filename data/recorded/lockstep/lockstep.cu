// Each thread block writes a tile whose rows lie in one set of L1. If all blocks take equally long, each SM gets
// tiles of the same set for ever, and their written lines leave its loads a single way.
#include "../../kernels/harness.h"
__global__ void lockstep(const float* in, float* out, int width) {
    int at = (blockIdx.y * 8 + threadIdx.y) * width + blockIdx.x * 32 + threadIdx.x;
    float sum = in[at] + in[at + 8 * width] + in[at + 16 * width];
    if (sum == 0) for (int k = 0; k < 40; k++) sum = sum * sum + 1;
    out[at] = sum;
}
int main() {
    int width = 128, tiles = 48;
    std::vector<int> in((tiles + 2) * 8 * width), marks = random_ints((tiles + 2) * 4, 4);
    for (size_t at = 0; at < in.size() && !worst_case(); at++) in[at] = marks[at / (8 * width) * 4 + at % width / 32] ? 0 : 1 << 30;
    lockstep<<<dim3(4, tiles), dim3(32, 8)>>>((float*)upload(in), (float*)zeros(tiles * 8 * width), width);
    return finish();
}
