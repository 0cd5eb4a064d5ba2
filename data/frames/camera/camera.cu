// Each picture of a camera is made grey, smoothed twice and halved. Usage: camera WIDTH HEIGHT [FRAMES]
#include "../../kernels/harness.h"
__global__ void grey(const int* colour, int* out, int pixels) {
    int at = blockIdx.x * 256 + threadIdx.x;
    if (at < pixels) out[at] = ((colour[at] & 255) + (colour[at] >> 7 & 510) + (colour[at] >> 16 & 255)) / 4;
}
__global__ void smooth(const int* in, int* out, int pixels, int step) {
    int at = blockIdx.x * 256 + threadIdx.x;
    if (at >= step && at < pixels - step) out[at] = (in[at - step] + 2 * in[at] + in[at + step]) / 4;
}
__global__ void halve(const int* in, int* out, int width) {
    int x = blockIdx.x * 256 + threadIdx.x, y = blockIdx.y;
    if (x < width / 2) out[y * (width / 2) + x] = in[2 * y * width + 2 * x];
}
int main(int count, char** words) {
    if (count < 3) return 2;
    int width = atoi(words[1]), height = atoi(words[2]), pixels = width * height, blocks = (pixels + 255) / 256;
    int *colour = zeros(pixels), *a = zeros(pixels), *b = zeros(pixels);
    for (int frame = 0; frame < (count > 3 ? atoi(words[3]) : 1); frame++) {
        cudaMemcpy(colour, random_ints(pixels, 1 << 24).data(), pixels * sizeof(int), cudaMemcpyHostToDevice);
        grey<<<blocks, 256>>>(colour, a, pixels);
        smooth<<<blocks, 256>>>(a, b, pixels, 1);
        smooth<<<blocks, 256>>>(b, a, pixels, width);
        halve<<<dim3((width / 2 + 255) / 256, height / 2), 256>>>(a, b, width);
        std::vector<int> result(pixels / 4);
        cudaMemcpy(result.data(), b, result.size() * sizeof(int), cudaMemcpyDeviceToHost);
    }
    return finish();
}
