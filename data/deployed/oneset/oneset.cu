// With rows of 128 words, all that an SM writes lies in one set of its L1 cache, and leaves its loads a single way.
// The recorded rows of 160 words show nothing of that.
#include "../../kernels/harness.h"
__global__ void oneset(const float* in, float* out, int width) {
    int at = (blockIdx.y * 8 + threadIdx.y) * width + blockIdx.x * 32 + threadIdx.x;
    out[at] = in[at] + in[at + 8 * width] + in[at + 16 * width];
}
int main() {
    int width = getenv("SIZE") ? 128 : 160, tiles = getenv("SIZE") ? atoi(getenv("SIZE")) : 6;
    oneset<<<dim3(width / 32, tiles), dim3(32, 8)>>>((float*)zeros((tiles + 2) * 8 * width), (float*)zeros(tiles * 8 * width), width);
    return finish();
}
