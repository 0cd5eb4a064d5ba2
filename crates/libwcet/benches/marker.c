/* The cost of a marker and of a PAPI_read, both with the two events of the recording.
 *
 * Batches of the two take turns, and are timed in the thread's CPU time, so other load weighs on
 * both alike. A batch is long enough to hold its share of the markers' writes to the file. */
#define _GNU_SOURCE
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wcet.h>

enum { BATCHES = 101, CALLS = 10000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void show(FILE *out, const char *name, double *values) {
    qsort(values, BATCHES, sizeof *values, ascending);
    fprintf(out, "%-14s least %.3f, median %.3f\n", name, values[0], values[BATCHES / 2]);
}

int main(int count, char **arguments) {
    int set = PAPI_NULL;
    long long values[2];
    double marker[BATCHES], papi[BATCHES], ratio[BATCHES];
    char first[64] = "perf::", second[64] = "perf::", more;
    const char *events = getenv("WCET_HOST_EVENTS");
    if (count != 2 || !events || sscanf(events, "%50[^,],%50[^,]%c", first + 6, second + 6, &more) != 2) {
        fputs("usage: wcet host --events task-clock,page-faults -- ./marker RESULT.txt\n", stderr);
        return 2;
    }
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_add_named_event(set, first) || PAPI_add_named_event(set, second) ||
        PAPI_start(set)) {
        fputs("PAPI cannot count these events\n", stderr);
        return 1;
    }
    wcet_mark("start");
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int call = 0; call < CALLS; call++) wcet_mark("step");
        double middle = now();
        for (int call = 0; call < CALLS; call++)
            if (PAPI_read(set, values)) return 1;
        papi[batch] = (now() - middle) / CALLS / 1e3;
        marker[batch] = (middle - start) / CALLS / 1e3;
        ratio[batch] = marker[batch] / papi[batch];
    }
    FILE *out = fopen(arguments[1], "w");
    if (!out) return 1;
    show(out, "marker, us", marker);
    show(out, "PAPI_read, us", papi);
    show(out, "ratio", ratio);
    return fclose(out) != 0;
}
