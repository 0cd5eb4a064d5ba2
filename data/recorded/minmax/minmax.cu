// min/max have their own latency and interval (field 1 of the int and fp lists).
#include "../cold.h"
__global__ void k(const int* f, int* out) {
    float a = threadIdx.x, b = blockIdx.x;
    if (*f) { R64(R4(asm volatile("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));)) }
    out[threadIdx.x] = a;
}
int main() { k<<<1, getenv("THREADS") ? atoi(getenv("THREADS")) : 32>>>(flag(), room(1024)); return finish(); }
