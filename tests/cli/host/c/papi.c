/* Measures the same work with markers and with libpapi, and writes libpapi's counts to a file. */
#include "work.h"
#include <papi.h>
#include <stdio.h>
#include <wcet.h>

int main(int count, char **words) {
    int set = PAPI_NULL;
    long long before[2], after[2];
    if (count != 2 || PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_add_named_event(set, "perf::TASK-CLOCK") || PAPI_add_named_event(set, "perf::PAGE-FAULTS") ||
        PAPI_start(set))
        return 1;
    /* The first round brings in the code of both, which only the outer one would count. */
    for (int round = 0; round < 2; round++) {
        wcet_mark(round ? "before" : "warm up");
        if (PAPI_read(set, before)) return 1;
        touch(round ? 1234 : 1);
        spin(round ? 200 : 1);
        if (PAPI_read(set, after)) return 1;
        wcet_mark(round ? "after" : "warm");
    }
    FILE *out = fopen(words[1], "w");
    return !out || fprintf(out, "%lld %lld", after[0] - before[0], after[1] - before[1]) < 0 || fclose(out);
}
