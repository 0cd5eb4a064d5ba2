// Lens correction through a map that is close to the identity. The crafted map reads the image by columns.
#include "../../kernels/harness.h"
__global__ void undistort(const int* map, const int* image, int* out, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, from = map[i];
    out[i] = (image[from] + image[from + 1] + image[from + width] + image[from + width + 1]) / 4;
}
// The lines, 1 KiB apart, of the sets of one slice of L2 that get more of the image than their 16 ways.
// A line's set is its number modulo x^6 + x + 1, and the image starts at 0xC0004000.
std::vector<int> overfull_lines() {
    std::vector<int> sets[64], lines;
    for (int line = 0; line < 1026; line++) {
        int set = (0xC0004000u >> 10) + line;
        for (int bit = 31; bit >= 6; bit--) set ^= (set >> bit & 1) * (0x43 << (bit - 6));
        sets[set].push_back(line);
    }
    for (auto& set : sets) if (set.size() > 16) lines.insert(lines.end(), set.begin(), set.end());
    return lines;
}
int main() {
    const int width = 512, count = 4096;
    auto map = random_ints(count, 3);
    for (int i = 0; i < count; i++) map[i] = worst_case() ? i % 1024 * 256 + i / 1024 * 8 : i + map[i];
    auto lines = overfull_lines();
    for (int i = 0; i < count && slowest_case(); i++) {
        int sm = i / 256 % 4, turn = i / 1024 * 256 + i % 256 + sm * lines.size() / 4;
        map[i] = lines[turn % lines.size()] * 256 + (sm < 2 ? sm : 2) * 8 + 7;
    }
    undistort<<<16, 256>>>(upload(map), zeros(width * (width + 2)), zeros(count), width);
    return finish();
}
