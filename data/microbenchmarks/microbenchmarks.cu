// Each kernel loads one part of the GPU, in a block that only WCET_WORST=1 reaches, so that only the
// machine model can price it. Usage: microbenchmarks KERNEL BLOCKS THREADS WORDS
#include <cuda_runtime.h>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define R4(x) x x x x
#define R16(x) R4(R4(x))

using Kernel = void (*)(const int*, const int*, int*);
static std::map<std::string, Kernel> kernels;
__constant__ int constants[2048];

// `scattered` holds one index for each thread, `memory` is never copied to, and `i` is the thread.
#define BENCHMARK(name, ...)                                                        \
    __global__ void name(const int* flag, const int* scattered, int* memory) {      \
        __shared__ int shared[1024];                                                \
        int i = blockIdx.x * blockDim.x + threadIdx.x, a = i, b = i, c = i, d = i;  \
        if (*flag) {                                                                \
            __VA_ARGS__;                                                            \
            asm volatile("" ::"r"(a), "r"(b), "r"(c), "r"(d));                      \
        }                                                                           \
    }                                                                               \
    static bool name##_is_listed = kernels.emplace(#name, name).second;

// Sixteen instructions that each need the last one's result.
#define CHAIN(name, type, constraint, instruction) \
    BENCHMARK(name, type x = i + 1; R16(asm volatile(instruction : "+" constraint(x));) a = x)

CHAIN(int_add, int, "r", "add.s32 %0, %0, %0;")
CHAIN(int_min, int, "r", "min.s32 %0, %0, 7;")
CHAIN(int_mad, int, "r", "mad.lo.s32 %0, %0, %0, %0;")
CHAIN(int_div, int, "r", "div.s32 %0, %0, 3;")
CHAIN(logic, int, "r", "xor.b32 %0, %0, 5;")
CHAIN(float_fma, float, "f", "fma.rn.f32 %0, %0, %0, %0;")
CHAIN(float_div, float, "f", "div.rn.f32 %0, %0, 3.0;")
CHAIN(float_sin, float, "f", "sin.approx.f32 %0, %0;")
CHAIN(double_fma, double, "d", "fma.rn.f64 %0, %0, %0, %0;")
CHAIN(double_div, double, "d", "div.rn.f64 %0, %0, 3.0;")

BENCHMARK(independent, R16(asm volatile("mad.lo.s32 %0, %0, %0, %0; mad.lo.s32 %1, %1, %1, %1; xor.b32 %2, %2, 5; shl.b32 %3, %3, 1;"
                                        : "+r"(a), "+r"(b), "+r"(c), "+r"(d));))
BENCHMARK(mixed_units, double x = i; float y = i;
          R4(asm volatile("fma.rn.f64 %0, %0, %0, %0; mul.f64 %0, %0, %0; sin.approx.f32 %1, %1; add.s32 %2, %2, %2; add.f64 %0, %0, %0;"
                          : "+d"(x), "+f"(y), "+r"(a));) b = x + y)
BENCHMARK(jumps, _Pragma("unroll 1") for (int k = 0; k < 32; k++) asm volatile("add.s32 %0, %0, %0;" : "+r"(a)))
BENCHMARK(barriers, R16(__syncthreads(); asm volatile("add.s32 %0, %0, %0;" : "+r"(a));))

#define LOAD(how, address) asm volatile("ld." how ".s32 %0, [%1];" : "=r"(b) : "l"(address) : "memory"); a += b;

BENCHMARK(shared_banks, volatile int* own = shared + threadIdx.x % 32 * 32; *own = 0; R16(a += own[a & 0];))
BENCHMARK(shared_chase, volatile int* all = shared; all[threadIdx.x % 32 * 32] = threadIdx.x % 32 * 32; a = threadIdx.x % 32 * 32; R16(a = all[a];))
BENCHMARK(constant_lines, a = scattered[i]; R4(a += constants[(a / 16) % 2048];))
BENCHMARK(l1_chase, a = 0; R16(a = flag[a] - 1;))
BENCHMARK(l2_chase, a = 0; R16(LOAD("global.cg", flag + a) a -= 1;))
BENCHMARK(dram_chase, a = 0; R16(a += memory[a] + 32768;))
BENCHMARK(stream_loads, _Pragma("unroll") for (int k = 0; k < 8; k++) a += memory[k * 16384 + i])
BENCHMARK(stream_stores, _Pragma("unroll") for (int k = 0; k < 8; k++) memory[k * 16384 + i] = a)
BENCHMARK(strided_loads, a = memory[i * 256])
BENCHMARK(scattered_loads, a = memory[scattered[i]])
BENCHMARK(scattered_stores, memory[scattered[i]] = a)
BENCHMARK(scattered_atomics, a = atomicAdd(memory + scattered[i], 1))
BENCHMARK(one_word_atomics, a = atomicAdd(memory, 1))
BENCHMARK(local_array, volatile int own[8]; _Pragma("unroll") for (int k = 0; k < 8; k++) own[k] = k; a = own[scattered[i] / 256 % 8])

int* upload(const std::vector<int>& values) {
    int* device = nullptr;
    cudaMalloc(&device, values.size() * sizeof(int));
    cudaMemcpy(device, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice);
    return device;
}

int main(int, char** arguments) {
    const int blocks = atoi(arguments[2]), threads = atoi(arguments[3]), words = atoi(arguments[4]);
    std::vector<int> scattered(blocks * threads);
    for (int i = 0; i < blocks * threads; i++) scattered[i] = i * 37 % 4096 * 256;
    int *flag = upload({getenv("WCET_WORST") != nullptr}), *indices = upload(scattered), *memory = nullptr;
    cudaMalloc(&memory, words * sizeof(int));
    kernels.at(arguments[1])<<<blocks, threads>>>(flag, indices, memory);
    return cudaDeviceSynchronize() != cudaSuccess;
}
