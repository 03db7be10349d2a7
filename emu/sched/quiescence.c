#include "emu/sched/quiescence.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"
#include "emu/emu.h"
#include "emu/quiescence.h"
#include "emu/sched/signal_hook.h"
#include "emu/state/host_exit.h"
#include "report/live_process.h"

#define TASKS "/proc/self/task"

enum { FILE_BYTES = 8192 };

/* Of the whole process, as its threads are. */
static _Atomic uint64_t waiting_hosts, host_events;

void emu_note_host_wait(bool waiting)
{
    if (waiting)
        host_exit_note_wait();
    host_events++;
    waiting_hosts += waiting ? 1 : UINT64_MAX;
}

bool host_waits_for_device(void) { return waiting_hosts; }

/* Empty if it cannot be read. */
static const char *read_file(const char *path, char text[FILE_BYTES])
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, FILE_BYTES - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

static const char *read_about(const char *task, const char *name, char text[FILE_BYTES])
{
    snprintf(text, FILE_BYTES, TASKS "/%s/%s", task, name);
    return read_file(text, text);
}

/* Signals */

/* What the program's signal handlers could do, from least to most. */
enum handler_reach {
    HANDLERS_NONE,
    /* They are for signals that only a person or a supervisor would send, most often to end the program, as
     * Python's is. Such a handler is taken to keep to what POSIX allows it, which can wake only a semaphore.
     */
    HANDLERS_WAKE_SEMAPHORES,
    /* The same, but a timer or a child may have raised one that a thread is about to handle. */
    HANDLERS_MAY_BE_RUNNING,
    HANDLERS_DO_ANYTHING,
};

static enum handler_reach reach_of_timer(int which)
{
    struct itimerval timer;
    return getitimer(which, &timer) != 0 || timerisset(&timer.it_value) ? HANDLERS_DO_ANYTHING
                                                                        : HANDLERS_MAY_BE_RUNNING;
}

static bool has_children(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static enum handler_reach reach_of_handler(int number)
{
    switch (number) {
    /* A sleeping thread causes none of these. */
    case SIGSEGV:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGTRAP:
    case SIGSYS:
    case SIGABRT:
    case SIGPIPE:
    case SIGXFSZ: return HANDLERS_NONE;
    case SIGINT:
    case SIGTERM:
    case SIGQUIT:
    case SIGHUP:
    case SIGWINCH:
    case SIGTSTP:
    case SIGCONT: return HANDLERS_WAKE_SEMAPHORES;
    case SIGALRM: return reach_of_timer(ITIMER_REAL);
    case SIGVTALRM: return reach_of_timer(ITIMER_VIRTUAL);
    case SIGPROF: return reach_of_timer(ITIMER_PROF);
    case SIGCHLD: return has_children() ? HANDLERS_DO_ANYTHING : HANDLERS_MAY_BE_RUNNING;
    default: return HANDLERS_DO_ANYTHING;
    }
}

static enum handler_reach reach_of_handlers(void)
{
    enum handler_reach reach = HANDLERS_NONE;
    for (int number = 1; number <= SIGRTMAX && !emu_host_has_gone(); number++)
        if (program_handles_signal(number))
            reach = (enum handler_reach)max_u64(reach, reach_of_handler(number));
    /* timer_create can send any signal. */
    char text[FILE_BYTES];
    return reach != HANDLERS_NONE && *read_file("/proc/self/timers", text) ? HANDLERS_DO_ANYTHING : reach;
}

/* Threads */

/* The C library's semaphore is its value, on which threads sleep, and then their count. Taking another futex
 * for one only forgoes a proof. */
static bool may_be_semaphore(uint64_t futex)
{
    enum { MOST_SLEEPERS = 1 << 16 };
    uint32_t words[2];
    const struct iovec to = {words, sizeof words}, from = {(void *)(uintptr_t)futex, sizeof words};
    if (futex % _Alignof(sem_t))
        return false;
    /* The memory is the program's, and may have been freed. */
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != sizeof words)
        return true;
    return !words[0] && words[1] && words[1] < MOST_SLEEPERS;
}

struct thread_census {
    uint64_t digest; /* 0 once a thread is found that can run */
    uint64_t on_semaphores;
};

/* Mutexes, condition variables and semaphores wait on a futex of the process's own. A join waits on a shared
 * one that holds the other thread's id. Returns that futex's address, or 0 if the thread may wake by itself.
 */
static uint64_t untimed_futex_of(const char *task)
{
    enum { NUMBER, ADDRESS, OPERATION, VALUE, TIME_LIMIT, FIELDS };
    char text[FILE_BYTES], *next = text;
    unsigned long long call[FIELDS];
    read_about(task, "syscall", text);
    for (size_t i = 0; i < FIELDS; i++)
        call[i] = strtoull(next, &next, 0);
    const int command = (int)call[OPERATION] & FUTEX_CMD_MASK;
    if (call[NUMBER] != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) ||
        call[TIME_LIMIT])
        return 0;
    snprintf(text, sizeof text, TASKS "/%llu", call[VALUE]);
    return (call[OPERATION] & FUTEX_PRIVATE_FLAG) || access(text, F_OK) == 0 ? call[ADDRESS] : 0;
}

/* Mixes in how often the thread has been switched out. That is read last, so that it includes the sleep that
 * was seen. */
static void count_thread(struct thread_census *census, const char *task, bool is_programs)
{
    char text[FILE_BYTES];
    const uint64_t futex = untimed_futex_of(task);
    const char *switches = futex ? strstr(read_about(task, "status", text), "voluntary_ctxt_switches") : NULL;
    census->digest = switches ? (31 * census->digest + hash_bytes(switches, strlen(switches))) | 1 : 0;
    census->on_semaphores += is_programs && futex && may_be_semaphore(futex);
}

enum thread_owner { THREAD_WORKER, THREAD_COMPILER, THREAD_OURS, THREAD_PROGRAMS };

/* Workers are named "ptxemu", and our other threads "ptxemu-" and more. */
static enum thread_owner owner_of(const char *task)
{
    char name[FILE_BYTES];
    read_about(task, "comm", name);
    if (strtol(task, NULL, 10) != getpid() && !strcmp(name, "ptxemu\n"))
        return THREAD_WORKER;
    if (!strcmp(name, NATIVE_THREAD_NAME "\n"))
        return THREAD_COMPILER;
    return strncmp(name, "ptxemu-", strlen("ptxemu-")) == 0 ? THREAD_OURS : THREAD_PROGRAMS;
}

static void count_threads(struct thread_census *census, bool with_workers)
{
    DIR *tasks = opendir(TASKS);
    if (!tasks)
        census->digest = 0;
    for (const struct dirent *task; census->digest && (task = readdir(tasks));) {
        const long id = strtol(task->d_name, NULL, 10);
        if (!id || id == syscall(SYS_gettid))
            continue;
        const enum thread_owner owner = owner_of(task->d_name);
        if (owner == THREAD_COMPILER) /* which changes nothing but the speed of kernels */
            continue;
        if (owner == THREAD_WORKER ? with_workers : owner == THREAD_OURS || !emu_host_has_gone())
            count_thread(census, task->d_name, owner == THREAD_PROGRAMS);
    }
    if (tasks)
        closedir(tasks);
}

/* Handlers are asked about first: a timer that expires afterwards wakes a thread, which is then seen. */
static uint64_t digest_of_threads(enum handler_reach reach, bool with_workers)
{
    struct thread_census census = {
        .digest = waiting_hosts && reach != HANDLERS_DO_ANYTHING ? 2 * host_events + 1 : 0};
    if (census.digest)
        count_threads(&census, with_workers);
    /* A wait for the device is on a semaphore too, but on one that no handler knows. */
    return reach != HANDLERS_NONE && census.on_semaphores > waiting_hosts ? 0 : census.digest;
}

uint64_t host_quiescence_digest(uint32_t workers)
{
    const uint64_t digest = 2 * host_events + 1;
    const enum handler_reach reach = waiting_hosts ? reach_of_handlers() : HANDLERS_DO_ANYTHING;
    struct stat status; /* it has a link for each thread, and two more */
    const bool all_wait = stat(TASKS, &status) == 0 && status.st_nlink == 2ull + workers + waiting_hosts;
    return all_wait && reach <= HANDLERS_WAKE_SEMAPHORES ? digest : digest_of_threads(reach, false);
}

uint64_t emu_quiescence_digest(void) { return digest_of_threads(reach_of_handlers(), true); }

static bool is_traced(void)
{
    char text[FILE_BYTES];
    return !strstr(read_file("/proc/self/status", text), "TracerPid:\t0\n");
}

bool emu_runs_alone(void)
{
    static uint64_t our_threads; /* as last counted, of the kinds that do not end */
    struct stat status;          /* it has a link for each thread, and two more */
    if (is_traced() || stat(TASKS, &status) != 0)
        return false;
    if (status.st_nlink == 2 + our_threads + 1)
        return true;
    DIR *tasks = opendir(TASKS);
    if (!tasks)
        return false;
    bool others_sleep = true;
    our_threads = 0;
    for (const struct dirent *task; others_sleep && (task = readdir(tasks));) {
        const long id = strtol(task->d_name, NULL, 10);
        if (!id || id == syscall(SYS_gettid))
            continue;
        const enum thread_owner owner = owner_of(task->d_name);
        if (owner == THREAD_PROGRAMS)
            others_sleep = untimed_futex_of(task->d_name) != 0;
        else if (owner != THREAD_COMPILER)
            our_threads++;
    }
    closedir(tasks);
    return others_sleep;
}
