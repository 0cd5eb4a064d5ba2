/* The host side of `axpy`, as nvcc would compile it. Each argument names one thing to do. */
#include "cudart.h"
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

extern pthread_barrier_t *copies_meet;

static const dim3 GRID = {4, 1, 1}, BLOCK = {128, 1, 1};
static char kernel, table[64], host[2048], stream, event;
static char *x, *y;
static int n = 490, a = 3;
static void *values[] = {&n, &a, &x, &y};

static void require(int condition) {
    if (!condition) abort();
}

/* `<<<grid, BLOCK, 16, &stream>>>`. The simulator leaves the stub's configuration as it was. */
static void chevrons(dim3 grid) {
    dim3 unset = {7, 7, 7};
    size_t shared = 7;
    void *unset_stream = NULL;
    __cudaPushCallConfiguration(grid, BLOCK, 16, &stream);
    __cudaPopCallConfiguration(&unset, &unset, &shared, &unset_stream);
    cudaLaunchKernel(&kernel, unset, unset, values, shared, unset_stream);
}

static void launch(void) { chevrons(GRID); }
static void empty(void) { chevrons((dim3){0, 1, 1}); }
static void wider(void) { chevrons((dim3){5, 1, 1}); }
static void square(void) { chevrons((dim3){2, 2, 1}); }
static void direct(void) { cudaLaunchKernel(&kernel, GRID, BLOCK, values, 16, &stream); }
static void per_thread(void) { cudaLaunchKernel_ptsz(&kernel, GRID, BLOCK, values, 16, NULL); }
static void graph(void) { cudaGraphLaunch(NULL, NULL); }

static void result(void) { cudaMemcpy(host, y, 16, INFERRED); }

/* A launch that no log has. */
static void large(void) {
    if (n != 65536) {
        n = 65536;
        cudaMalloc(&x, 4 * n);
        cudaMalloc(&y, 4 * n);
    }
    chevrons((dim3){512, 1, 1});
}

static void old(void) {
    cudaConfigureCall(GRID, BLOCK, 16, &stream);
    cudaSetupArgument(&n, 4, 0);
    cudaSetupArgument(&a, 4, 4);
    cudaSetupArgument(&x, 8, 8);
    cudaSetupArgument(&y, 8, 16);
    cudaLaunch(&kernel);
}

/* The last argument becomes a structure that ends where readable memory does. */
static void structure(void) {
    struct view { char *inside; long count; char *end; } view = {x + 40, 9, y + 1000};
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    values[3] = memcpy(pages + page - sizeof view, &view, sizeof view);
}

static void copies(void) {
    char *rows;
    size_t pitch;
    void *array;
    require(cudaMalloc(&rows, (size_t)1 << 40) == 2);
    cudaMemcpy(x, host, 2048, TO_DEVICE);
    cudaMemcpy(host, y + 8, 16, INFERRED);
    cudaMemcpyAsync(y, x, 32, ON_DEVICE, &stream);
    cudaMemcpyToSymbol(table, host, 8, 4, TO_DEVICE);
    cudaMemset_ptds(y, 0, 1000);
    cudaMallocPitch(&rows, &pitch, 40, 2);
    cudaMemcpy2D(rows, pitch, host, 40, 40, 2, TO_DEVICE);
    cudaMemcpy2D(rows, pitch, host, 100, 64, 2, TO_DEVICE);
    cudaMallocArray(&array, (int[]){32, 0, 0, 0, 0}, 8, 2, 0);
    copy3d volume = {.from.pointer = {host, 32, 32, 2}, .to.array = array, .extent = {8, 2, 1}, .kind = TO_DEVICE};
    cudaMemcpy3D(&volume);
    cudaFree(NULL);
    cudaFree(rows);
}

static void waits(void) {
    cudaEventRecord(&event, &stream);
    cudaEventSynchronize(&event);
    cudaStreamDestroy(&stream);
    cudaStreamSynchronize(&stream);
    cudaStreamSynchronize(NULL);
    cudaThreadSynchronize();
    errno = EDOM;
    require(cudaDeviceSynchronize() == 0 && errno == EDOM);
}

static void *upload(void *unused) {
    cudaMemcpy(x, host, 4, TO_DEVICE);
    return unused;
}

static void thread(void) {
    pthread_t other;
    require(pthread_create(&other, NULL, upload, NULL) == 0);
    if (copies_meet) upload(NULL);
    pthread_join(other, NULL);
}

static void meet(void) {
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    copies_meet = &barrier;
}

static void child(void) {
    if (fork() == 0) {
        upload(NULL);
        _exit(0);
    }
    wait(NULL);
}

/* Its environment, its folder and its descriptors are the application's to change. */
static void tidy(void) {
    unsetenv("WCET_CALLS");
    require(chdir("/") == 0);
    for (int descriptor = 3; descriptor < 64; descriptor++) close(descriptor);
}

/* One call is made with no descriptor to spare. */
static void starve(void) {
    int first = dup(0), last = first;
    for (int next = first; next >= 0; next = dup(0)) last = next;
    upload(NULL);
    while (last >= first) close(last--);
}

static void hang(void) { pause(); }

#define STEP(name) {#name, name}
static const struct { const char *name; void (*run)(void); } STEPS[] = {
    STEP(launch), STEP(empty), STEP(wider), STEP(direct), STEP(per_thread), STEP(graph), STEP(old), STEP(structure),
    STEP(copies), STEP(waits), STEP(thread), STEP(meet), STEP(child), STEP(tidy), STEP(starve), STEP(hang), STEP(abort),
    STEP(result), STEP(large), STEP(square),
};

int main(int count, char **words) {
    void *module = __cudaRegisterFatBinary(NULL);
    __cudaRegisterFunction(module, &kernel, "_Z4axpyiiPKiPi", "_Z4axpyiiPKiPi", -1, NULL, NULL, NULL, NULL, NULL);
    __cudaRegisterVar(module, table, "table", "table", 0, sizeof table, 1, 0);
    cudaMalloc(&x, 2048);
    cudaMalloc(&y, 1000);
    for (int word = 1; word < count; word++) {
        size_t step = 0;
        while (strcmp(STEPS[step].name, words[word]) != 0) require(++step < sizeof STEPS / sizeof *STEPS);
        STEPS[step].run();
    }
    return 0;
}
