// Kernels that are built to defeat what a launch's arguments prove. Usage: traps CASE N
#include "../kernels/harness.h"
#include <string>

// The argument chooses the bank conflicts.
__global__ void banks(int* out, int n) {
    __shared__ volatile int tile[1056];
    for (int k = 0; k < 16; k++) tile[threadIdx.x * n + k] = k;
    out[threadIdx.x] = tile[threadIdx.x * n];
}

// The argument of the first kernel chooses which loads of the second hit.
__global__ void warm(int* table, int n) {
#pragma unroll 1
    for (int k = 0; k < n; k++) table[k * 32 + threadIdx.x] = k;
}

__global__ void reader(const int* table, int* out) {
    int sum = 0;
#pragma unroll 1
    for (int k = 0; k < 32; k++) sum += table[k * 32 + threadIdx.x];
    out[threadIdx.x] = sum;
}

// The argument and data end one loop together.
__global__ void both(const int* in, int* out, int n) {
    int sum = 0;
#pragma unroll 1
    for (int k = 0; k < n + in[1] * in[2]; k++) sum += in[k * 32 + threadIdx.x];
    out[threadIdx.x] = sum;
}

// A test and a mask as unrolling leaves them, around a loop that is not unrolled.
__global__ void mask(const int* in, int* out) {
    int n = in[0], sum = 0;
    if (n & 1) out[32] = 1;
#pragma unroll 1
    for (int k = 1; k != n; k++) sum += in[k * 32 + threadIdx.x];
    out[threadIdx.x] = sum;
}

// An unrolled loop whose counter has a stride.
__global__ void strided(const int* in, int* out) {
    int sum = 0;
    for (int i = in[1] + threadIdx.x, end = 32 * in[0]; i < end; i += 32) sum += in[i];
    out[threadIdx.x] = sum;
}

// Branches on results that the simulator works out otherwise than PTX says.
__global__ void quirks(volatile int* out, long long wide, signed char narrow) {
    if (threadIdx.x < 0.5 * wide) out[0] = 1;
    if ((wide + threadIdx.x) % 3 == 0) out[1] = 1;
    if ((int)threadIdx.x < narrow * 3) out[2] = 1;
    if (__uni_sync(~0u, threadIdx.x & 1)) out[3] = 1;
}

// A word of shared memory that it has not written steers it.
__global__ void unwritten(volatile int* out) {
    __shared__ volatile int tile[33];
    tile[threadIdx.x] = 0;
    if (tile[threadIdx.x + 1]) out[0] = 1;
}

int main(int, char** arguments) {
    std::string name = arguments[1];
    std::vector<int> values(1024);
    int n = values[0] = atoi(arguments[2]);
    int *in = upload(values), *out = zeros(64), *cold = nullptr;
    cudaMalloc(&cold, 4096);
    if (name == "banks") banks<<<1, 32>>>(out, n);
    if (name == "warm") warm<<<1, 32>>>(cold, n);
    if (name == "warm") reader<<<1, 32>>>(cold, out);
    if (name == "both") both<<<1, 32>>>(in, out, n);
    if (name == "mask") mask<<<1, 32>>>(in, out);
    if (name == "strided") strided<<<1, 32>>>(in, out);
    if (name == "quirks") quirks<<<1, 32>>>(out, n, -1);
    if (name == "unwritten") unwritten<<<1, 32>>>(out);
    return finish();
}
