/* A stand-in for libcuda.so.1, whose answers come from the environment. */
#include <stdlib.h>

static int answer(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

int cuInit(unsigned flags) { return flags ? 1 : answer("DRIVER_STATUS"); }

int cuDriverGetVersion(int *version) {
    *version = answer("DRIVER_VERSION");
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = 2;
    return 0;
}
