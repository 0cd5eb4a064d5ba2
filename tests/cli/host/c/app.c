/* An application that does what its arguments say, in order. */
#include "work.h"
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <wcet.h>

static pthread_barrier_t marked;

static void *worker(void *stays) {
    wcet_mark("worker");
    wcet_mark("worked");
    pthread_barrier_wait(&marked);
    while (stays) pause();
    return NULL;
}

static void start_worker(void *stays) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker, stays)) abort();
    pthread_barrier_wait(&marked);
    if (!stays) pthread_join(thread, NULL);
}

static void *task(void *milliseconds) {
    wcet_mark("task");
    usleep(1000 * (unsigned)*(long *)milliseconds);
    wcet_mark("task done");
    return NULL;
}

static void run_task(long milliseconds) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, task, &milliseconds) || pthread_join(thread, NULL)) abort();
}

/* The cancellation is due all the time, and may act only after the markers. */
static void *cancelled(void *unused) {
    pthread_cancel(pthread_self());
    for (int count = 0; count < 5000; count++) wcet_mark("cancelled");
    pthread_testcancel();
    return unused;
}

static void cancel_worker(void) {
    pthread_t thread;
    void *result;
    if (pthread_create(&thread, NULL, cancelled, NULL) || pthread_join(thread, &result) || result != PTHREAD_CANCELED)
        abort();
}

static void run_child(void) {
    if (fork() == 0) {
        wcet_mark("child");
        wcet_mark("child done");
        exit(0);
    }
    wait(NULL);
}

static void late(void) { wcet_mark("late"); }

int main(int count, char **words) {
    pthread_barrier_init(&marked, NULL, 2);
    for (int at = 1; at + 1 < count; at += 2) {
        const char *verb = words[at], *text = words[at + 1];
        long number = atol(text);
        if (!strcmp(verb, "mark")) {
            errno = EDOM;
            wcet_mark(text);
            if (errno != EDOM) abort();
        } else if (!strcmp(verb, "begin")) wcet_kernel_begin(text);
        else if (!strcmp(verb, "end")) wcet_kernel_end(text);
        else if (!strcmp(verb, "null")) wcet_mark(NULL);
        else if (!strcmp(verb, "loop")) while (number--) wcet_mark("loop");
        else if (!strcmp(verb, "touch")) touch(number);
        else if (!strcmp(verb, "spin")) spin(number);
        else if (!strcmp(verb, "sleep")) usleep(1000 * (unsigned)number);
        else if (!strcmp(verb, "thread")) start_worker(number ? &marked : NULL);
        else if (!strcmp(verb, "task")) run_task(number);
        else if (!strcmp(verb, "cancel")) cancel_worker();
        else if (!strcmp(verb, "fork")) run_child();
        else if (!strcmp(verb, "atexit")) atexit(late);
        else if (!strcmp(verb, "print")) puts(text);
        else if (!strcmp(verb, "exit")) exit((int)number);
        else if (!strcmp(verb, "_exit")) _exit((int)number);
        else abort();
    }
    return 0;
}
