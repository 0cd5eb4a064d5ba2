/* Loads the metric plugin and calls it in the order in which Score-P does.
 *
 * The plugin is used through the offsets that Score-P's headers give on 64-bit systems, so this
 * does not repeat a mistake in the plugin's own declarations. */
#include "work.h"
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "%d: %s\n", __LINE__, #condition), exit(1)))
#define FIELD(type, base, offset) (*(__typeof__(type) *)((char *)(base) + (offset)))
#define PLUGIN_VERSION FIELD(uint32_t, &info, 0)
#define RUN_PER FIELD(int, &info, 4)
#define SYNC FIELD(int, &info, 8)
#define INITIALIZE FIELD(int32_t (*)(void), &info, 24)
#define FINALIZE FIELD(void (*)(void), &info, 32)
#define GET_EVENT_INFO FIELD(void *(*)(const char *), &info, 40)
#define ADD_COUNTER FIELD(int32_t (*)(const char *), &info, 48)
#define GET_CURRENT_VALUE FIELD(uint64_t (*)(int32_t), &info, 56)
#define SYNCHRONIZE FIELD(void *, &info, 88)
#define NAME(array, index) FIELD(char *, array, 48 * (index))

enum { THREADS = 4, CLOCK = 0, FAULTS = 1, EVENTS = 2 };
typedef struct { uint64_t words[832 / 8]; } Info;

static Info info;
static void *properties[EVENTS];
static pthread_barrier_t step;
static int32_t fault_ids[THREADS];

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void *location(void *argument) {
    long own = (long)argument, pages = 100 * (own + 1);
    int32_t clock = ADD_COUNTER(NAME(properties[CLOCK], 0)), faults = ADD_COUNTER(NAME(properties[FAULTS], 0));
    CHECK(clock >= 0 && faults >= 0 && clock != faults && ADD_COUNTER("page-faults") == faults);
    fault_ids[own] = faults;
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    for (int round = 0; round < 4; round++) {
        uint64_t time = GET_CURRENT_VALUE(clock), count = GET_CURRENT_VALUE(faults);
        touch(pages);
        spin(2);
        /* The first round also brings code into memory. */
        CHECK(round == 0 || GET_CURRENT_VALUE(faults) - count == (uint64_t)pages);
        CHECK(GET_CURRENT_VALUE(clock) - time > 1000000 && count >= (uint64_t)(round * pages));
    }
    return NULL;
}

int main(void) {
    int at_start = descriptors();
    void *library = dlopen("libwcet.so", RTLD_NOW);
    CHECK(library);
    Info (*get_info)(void) = (Info (*)(void))dlsym(library, "SCOREP_MetricPlugin_wcet_get_info");
    CHECK(get_info);
    info = get_info();
    CHECK(PLUGIN_VERSION == 1 && RUN_PER == 0 && SYNC == 0 && !SYNCHRONIZE && INITIALIZE() == 0);

    const char *strangers[] = {"task", "task-clock2", "TASK-CLOCK", "", "\xff", NULL};
    for (size_t at = 0; at < sizeof strangers / sizeof *strangers; at++) {
        void *none = GET_EVENT_INFO(strangers[at]);
        CHECK(none && !NAME(none, 0) && ADD_COUNTER(strangers[at]) < 0);
        free(none);
    }
    CHECK(GET_CURRENT_VALUE(-1) == 0 && GET_CURRENT_VALUE(1000) == 0);
    for (int event = 0; event < EVENTS; event++) {
        const char *name = event == CLOCK ? "task-clock" : "page-faults";
        void *own = properties[event] = GET_EVENT_INFO(name);
        CHECK(own && NAME(own, 0) && NAME(own, 0) != name && !strcmp(NAME(own, 0), name) && !NAME(own, 1));
        /* Accumulated from the start, unsigned and decimal. */
        CHECK(FIELD(int, own, 16) == 0 && FIELD(int, own, 20) == 1 && FIELD(int, own, 24) == 1);
        CHECK(FIELD(int64_t, own, 32) == (event == CLOCK ? -9 : 0));
        CHECK(!strcmp(FIELD(char *, own, 40), event == CLOCK ? "s" : "#") && ADD_COUNTER(name) >= 0);
    }
    CHECK(descriptors() == at_start + EVENTS);

    pthread_t threads[THREADS];
    pthread_barrier_init(&step, NULL, THREADS + 1);
    for (long own = 0; own < THREADS; own++) CHECK(!pthread_create(&threads[own], NULL, location, (void *)own));
    pthread_barrier_wait(&step);
    CHECK(descriptors() == at_start + EVENTS * (THREADS + 1));
    pthread_barrier_wait(&step);
    for (int own = 0; own < THREADS; own++) {
        pthread_join(threads[own], NULL);
        CHECK(GET_CURRENT_VALUE(fault_ids[own]) >= 400 * (uint64_t)(own + 1));
    }
    CHECK(descriptors() == at_start + EVENTS);

    FINALIZE();
    for (int event = 0; event < EVENTS; event++) {
        free(NAME(properties[event], 0));
        free(properties[event]);
    }
    CHECK(dlclose(library) == 0 && descriptors() == at_start);
    puts("all checks passed");
    return 0;
}
