/* A stand-in for the simulator's libcudart. It writes its PTX at the first call, and replays a log at exit. */
#include "cudart.h"
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

/* Parameters go unused here as they do in the simulator. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* If the application sets it, each copy waits here for another thread's. */
pthread_barrier_t *copies_meet;

static uintptr_t heap = 0xc0000000;

static void shell(const char *command) {
    if (system(command) != 0) abort();
}

static void replay(void) { shell("cat \"$T/recordings/log\""); }

static char *allocate(size_t bytes) {
    uintptr_t address = heap;
    heap += (bytes + 255) / 256 * 256;
    return (char *)address;
}

void *__cudaRegisterFatBinary(void *binary) {
    if (!getenv("KEEP_PTX")) shell("cp \"$T/recordings/\"*.ptx .");
    atexit(replay);
    return binary;
}

void __cudaRegisterFunction(void *module, const void *function, const char *name, const char *device_name, int limit,
                            void *thread, void *block, void *block_size, void *grid_size, void *warp_size) {}
void __cudaRegisterVar(void *module, void *variable, const char *address, const char *name, int is_external,
                       size_t bytes, int is_constant, int is_global) {}

int cudaMalloc(char **address, size_t bytes) {
    if (bytes >> 32) return 2;
    *address = allocate(bytes);
    return 0;
}

/* It calls an exported function, as a runtime may. */
int cudaMallocPitch(char **address, size_t *pitch, size_t width, size_t height) {
    *pitch = (width + 63) / 64 * 64;
    return cudaMalloc(address, *pitch * height);
}

int cudaMallocArray(void **array, const int *channels, size_t width, size_t height, unsigned flags) {
    *array = &heap;
    return 0;
}

/* A plan must not get as far as a copy or a launch. */
static int work(void) {
    if (getenv("FORBID_WORK")) abort();
    return 0;
}

int cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **values, size_t shared, void *stream) {
    return work();
}

int cudaMemcpy(void *to, const void *from, size_t bytes, int kind) {
    if (copies_meet) pthread_barrier_wait(copies_meet);
    return work();
}

#define SUCCEEDS(name, ...) int name(__VA_ARGS__) { return 0; }
SUCCEEDS(__cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared, void *stream)
SUCCEEDS(__cudaPopCallConfiguration, dim3 *grid, dim3 *block, size_t *shared, void *stream)
SUCCEEDS(cudaLaunchKernel_ptsz, const void *function, dim3 grid, dim3 block, void **values, size_t shared, void *stream)
SUCCEEDS(cudaConfigureCall, dim3 grid, dim3 block, size_t shared, void *stream)
SUCCEEDS(cudaSetupArgument, const void *value, size_t size, size_t offset)
SUCCEEDS(cudaLaunch, const void *function)
SUCCEEDS(cudaFree, void *address)
SUCCEEDS(cudaMemcpyAsync, void *to, const void *from, size_t bytes, int kind, void *stream)
SUCCEEDS(cudaMemcpy2D, void *to, size_t to_pitch, const void *from, size_t pitch, size_t width, size_t height, int kind)
SUCCEEDS(cudaMemcpy3D, const copy3d *parameters)
SUCCEEDS(cudaMemcpyToSymbol, const void *variable, const void *from, size_t bytes, size_t offset, int kind)
SUCCEEDS(cudaMemset_ptds, void *to, int value, size_t bytes)
SUCCEEDS(cudaEventRecord, void *event, void *stream)
SUCCEEDS(cudaEventSynchronize, void *event)
SUCCEEDS(cudaStreamSynchronize, void *stream)
SUCCEEDS(cudaStreamDestroy, void *stream)
SUCCEEDS(cudaThreadSynchronize, void)
SUCCEEDS(cudaDeviceSynchronize, void)
SUCCEEDS(cudaGraphLaunch, void *graph, void *stream)
