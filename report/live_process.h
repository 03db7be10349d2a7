/* A process of this machine, as /proc shows it. */
#ifndef REPORT_LIVE_PROCESS_H
#define REPORT_LIVE_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* Of the thread that builds native code, and so of the process that supervises its compiler. */
#define NATIVE_THREAD_NAME "ptxemu-native"

struct live_process {
    pid_t id, parent;
    char name[16];
};

/* False if it has ended. */
bool live_process_read(pid_t id, struct live_process *process);

#endif
