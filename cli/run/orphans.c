#include "cli/run/orphans.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/progress.h"

/* Reaps those that have ended. */
static bool has_children(void)
{
    pid_t ended;
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return ended == 0;
}

static bool contains(const process_list *list, pid_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].id == id)
            return true;
    return false;
}

static void list_descendants(process_list *found, const process_list *left_out)
{
    found->count = 0;
    glob_t paths;
    if (!has_children() || glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &paths) != 0)
        return;
    process_list all = {0};
    struct live_process process;
    for (size_t i = 0; i < paths.gl_pathc; i++)
        if (live_process_read((pid_t)strtol(basename(paths.gl_pathv[i]), NULL, 10), &process) &&
            !contains(left_out, process.id))
            ARRAY_PUSH(all, process);
    globfree(&paths);
    for (size_t next = 0; next <= found->count; next++) {
        const pid_t parent = next ? found->items[next - 1].id : getpid();
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].parent == parent)
                ARRAY_PUSH(*found, all.items[i]);
    }
    free(all.items);
}

/* Our own compiler is killed as the program ends, but with its low priority a busy host can take seconds to
 * finish it off. Parents come before their children in the list. */
static void leave_out_compilers(process_list *list)
{
    process_list compilers = {0};
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct live_process process = list->items[i];
        if (strcmp(process.name, NATIVE_THREAD_NAME) == 0 || contains(&compilers, process.parent))
            ARRAY_PUSH(compilers, process);
        else
            list->items[kept++] = process;
    }
    list->count = kept;
    free(compilers.items);
}

void orphans_adopt(struct orphans *orphans)
{
    *orphans = (struct orphans){0};
    list_descendants(&orphans->strangers, &(process_list){0});
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void orphans_wait(struct orphans *orphans, unsigned milliseconds)
{
    sigset_t awaited, before;
    sigemptyset(&awaited);
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&awaited, signals[i]);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    signal(SIGCHLD, SIG_DFL);
    for (uint64_t deadline = progress_now_ms() + milliseconds;;) {
        list_descendants(&orphans->remaining, &orphans->strangers);
        /* One that forked and ended during the listing may have hidden its child. */
        if (!orphans->remaining.count)
            list_descendants(&orphans->remaining, &orphans->strangers);
        const uint64_t now = progress_now_ms(), left = deadline - now;
        if (!orphans->remaining.count || now >= deadline)
            break;
        const struct timespec patience = {(time_t)(left / 1000), (long)(left % 1000) * 1000000};
        const int number = sigtimedwait(&awaited, NULL, &patience);
        if (number > 0 && number != SIGCHLD)
            deadline = 0;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    leave_out_compilers(&orphans->remaining);
}

void orphans_free(struct orphans *orphans)
{
    free(orphans->strangers.items);
    free(orphans->remaining.items);
}
