/* Measures the same work with markers and with libpapi, and writes libpapi's counts to a file.
 * Without a file, it only prints why libpapi cannot count on this machine, if it cannot. */
#include "work.h"
#include <papi.h>
#include <stdio.h>
#include <wcet.h>

int main(int count, char **words) {
    int set = PAPI_NULL;
    long long before[2], after[2];
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) return 1;
    if (count < 2) {
        /* libpapi disables the whole component, software events too, on a processor that libpfm4 does not know. */
        const PAPI_component_info_t *component = PAPI_get_component_info(PAPI_get_component_index("perf_event"));
        return !component || (component->disabled && printf("%s\n", component->disabled_reason) < 0);
    }
    if (PAPI_create_eventset(&set) || PAPI_add_named_event(set, "perf::TASK-CLOCK") ||
        PAPI_add_named_event(set, "perf::PAGE-FAULTS") || PAPI_start(set))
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
