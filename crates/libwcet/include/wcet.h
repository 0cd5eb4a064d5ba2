/* Markers for the host code that `wcet host` bounds. Link with -lwcet.
 *
 * A marker reads the monotonic clock and the calling thread's counters. Outside a recording it does
 * nothing. Any thread may call these functions. They copy the name and leave errno as it was. They
 * are not async-signal-safe. */
#ifndef WCET_H
#define WCET_H

#ifdef __cplusplus
extern "C" {
#endif

/* Ends one segment of the calling thread and starts the next. Equal names are one node. */
void wcet_mark(const char *name);

/* Goes just before one launch of the kernel with this plain or mangled name. */
void wcet_kernel_begin(const char *kernel);

/* Goes just after the thread has waited for that launch. */
void wcet_kernel_end(const char *kernel);

#ifdef __cplusplus
}
#endif

#endif
