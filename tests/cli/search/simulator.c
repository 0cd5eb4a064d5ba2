/* A stand-in for the simulator, with device memory. With tracing on it replays a log. Otherwise a launch of
   `branches` takes SLOWNESS cycles more for each multiple of 64 in its first buffer. */
#include "../launch_records/cudart.h"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static char *memory;
static uintptr_t heap = 0xc0000000;

static int succeeds(const char *command) { return system(command) == 0; }

void *__cudaRegisterFatBinary(void *binary) {
    memory = mmap(NULL, 1ul << 32, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || !succeeds("cp \"$T/recordings/\"*.ptx .")) abort();
    return binary;
}

void __cudaRegisterFunction(void *module, const void *function, const char *name, const char *device_name, int limit,
                            void *thread, void *block, void *block_size, void *grid_size, void *warp_size) {}

int cudaMalloc(char **address, size_t bytes) {
    *address = (char *)heap;
    heap += bytes;
    return 0;
}

int cudaMemcpy(void *to, const void *from, size_t bytes, int kind) {
    memcpy(kind == TO_HOST ? (char *)to : memory + (uintptr_t)to,
           kind == TO_DEVICE ? (const char *)from : memory + (uintptr_t)from, bytes);
    return 0;
}

int cudaDeviceSynchronize(void) { return 0; }

int cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **values, size_t shared, void *stream) {
    if (succeeds("grep -q 'trace_enabled 1' gpgpusim.config")) return !succeeds("cat \"$T/recordings/log\"");
    if (!succeeds("sh \"$T/trial\"")) abort();
    const int *in = (const int *)(void *)(memory + *(uintptr_t *)values[0]);
    const char *slowness = getenv("SLOWNESS");
    int cycles = 1900;
    for (int i = 0; i < 256; i++) cycles += in[i] % 64 == 0 ? (slowness ? atoi(slowness) : 1) : 0;
    printf("gpu_sim_cycle = %d\n", cycles);
    return 0;
}
