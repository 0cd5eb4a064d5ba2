// One offload with markers: prepare the input, copy it, run a kernel twice, copy back and sum up.
#include <cuda_runtime.h>
#include <wcet.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

__global__ void axpy(int n, int a, const int* x, int* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

int main() {
    srand(getenv("WCET_SEED") ? atoi(getenv("WCET_SEED")) : 1);
    const int n = 400 + rand() % 100;
    const size_t bytes = n * sizeof(int);
    std::vector<int> values(n);
    int *x, *y;
    if (cudaMalloc(&x, bytes) || cudaMalloc(&y, bytes)) return 1;

    wcet_mark("start");
    for (int& value : values) value = rand() % 99;
    wcet_mark("prepared");
    cudaMemcpy(x, values.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(y, values.data(), bytes, cudaMemcpyHostToDevice);
    for (int pass = 0; pass < 2; pass++) {
        wcet_kernel_begin("axpy");
        axpy<<<4, 128>>>(n, 3, x, y);
        cudaError_t status = cudaDeviceSynchronize();
        wcet_kernel_end("axpy");
        if (status) return 1;
    }
    if (cudaMemcpy(values.data(), y, bytes, cudaMemcpyDeviceToHost)) return 1;
    wcet_mark("copied");
    int sum = std::accumulate(values.begin(), values.end(), 0);
    wcet_mark("done");
    printf("sum %d\n", sum);
}
