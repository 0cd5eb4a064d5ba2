/* Launches `branches` as its log has it, and leaves a mark if it gets any further. */
#include "../launch_records/cudart.h"
#include <stdlib.h>

static void go_on(void) {
    if (system("echo application >>\"$T/went-on\"") != 0) abort();
}

int main(void) {
    static const char kernel[] = "_Z8branchesPKiPiS1_";
    __cudaRegisterFunction(__cudaRegisterFatBinary(NULL), kernel, kernel, kernel, -1, NULL, NULL, NULL, NULL, NULL);
    int in[256];
    for (int i = 0; i < 256; i++) in[i] = i * 37 + 1;
    char *buffers[3];
    for (int i = 0; i < 3; i++) cudaMalloc(&buffers[i], i == 2 ? 2 * sizeof in : sizeof in);
    cudaMemcpy(buffers[0], in, sizeof in, TO_DEVICE);
    atexit(go_on);
    void *arguments[] = {&buffers[0], &buffers[1], &buffers[2]};
    return cudaLaunchKernel(kernel, (dim3){4, 1, 1}, (dim3){64, 1, 1}, arguments, 0, NULL);
}
