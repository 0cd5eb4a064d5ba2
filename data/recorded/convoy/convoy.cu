// Data delays each warp a little before its double-precision work. The crafted input has the schedulers
// take turns: one's instructions fill its operand collectors, and hold up those of the others.
#include "../../kernels/harness.h"

template <int count> __device__ __forceinline__ void stir(int& a) {
#pragma unroll
    for (int k = 0; k < count; k++) asm volatile("xor.b32 %0, %0, 5;" : "+r"(a));
}

__global__ void convoy(const int* delay, double* out) {
    int own = delay[threadIdx.x / 32], a = own;
    double x = threadIdx.x;
    if (own & 1) stir<8>(a);
    if (own & 2) stir<16>(a);
    if (own & 4) stir<32>(a);
    if (own & 8) stir<64>(a);
#pragma unroll
    for (int k = 0; k < 12; k++) asm volatile("fma.rn.f64 %0, %0, %0, %0;" : "+d"(x));
    out[threadIdx.x] = x;
}

int main() {
    auto delay = random_ints(32, 2);
    if (worst_case()) for (int warp = 0; warp < 32; warp++) delay[warp] = warp % 4 * 4 + (warp >= 28 ? 3 : 0);
    convoy<<<1, 1024>>>(upload(delay), reinterpret_cast<double*>(zeros(2048)));
    return finish();
}
