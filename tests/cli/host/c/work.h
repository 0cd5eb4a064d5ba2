/* Work whose counts are known. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Causes one page fault for each page. */
static inline void touch(long pages) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (size_t)pages * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page) ((volatile char *)memory)[at] = 1;
    munmap(memory, size);
}

static inline long cpu_microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Uses this much processor time, nearly all of it in this function. */
__attribute__((noinline, unused)) static void spin(long milliseconds) {
    long end = cpu_microseconds() + 1000 * milliseconds;
    while (cpu_microseconds() < end)
        for (volatile int step = 0; step < 100000; step++) continue;
}
