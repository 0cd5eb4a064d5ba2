/* Prints a log from standard input with the calls that the simulator makes, and then some output of its own. */
#include <stdio.h>
#include <string.h>

#define WARP "Warp (warp_id %u, dynamic_warp_id %u) "

static void prefix(unsigned long long cycle, int core, int scheduler) {
    printf("GPGPU-Sim Cycle %llu: %s - Core %d - Scheduler %d - ", cycle, "WARP_SCHEDULER", core, scheduler);
}

static void print(char *line) {
    unsigned long long cycle;
    int core, scheduler, body = 0, text = 0;
    unsigned warp, dynamic_warp, count;
    sscanf(line, "GPGPU-Sim Cycle %llu: WARP_SCHEDULER - Core %d - Scheduler %d - %n", &cycle, &core, &scheduler, &body);
    if (!body) {
        printf("%s\n", line);
        return;
    }
    prefix(cycle, core, scheduler);
    printf("a record without arguments\n");
    prefix(cycle, core, scheduler);
    sscanf(line + body, WARP "has valid instruction (%n", &warp, &dynamic_warp, &text);
    if (text) {
        line[strlen(line) - 1] = 0;
        printf(WARP "has valid instruction (%s)\n", warp, dynamic_warp, line + body + text);
    } else if (sscanf(line + body, WARP "issued %u", &warp, &dynamic_warp, &count) == 3) {
        printf(WARP "issued %u instructions\n", warp, dynamic_warp, count);
    } else {
        printf("another record: %s\n", line + body);
    }
}

int main(void) {
    static char line[1 << 16];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        print(line);
    }
    /* Both kinds of argument overflow from registers to the stack. */
    int length = printf("%d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g %Lg\n", 1, 2, 3, 4, 5, 6, 7, .1, .2, .3, .4, .5,
                        .6, .7, .8, .9, 1.5L);
    printf("%d bytes\n", length);
    return 0;
}
