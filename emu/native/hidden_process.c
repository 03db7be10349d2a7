#include "emu/native/hidden_process.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"

/* The clones have the thread-local storage of the thread that made them, and may outlive it. So they make
 * nothing but system calls, and sanitizers must keep out. */
#define IN_CLONE __attribute__((no_sanitize("address", "thread", "undefined")))

/* The C library's name for clone that sanitizers do not take for a fork. */
int __clone(int (*run)(void *), void *stack, int flags, void *self,
            ...); // NOLINT(bugprone-reserved-identifier,cert-*)

enum { STACK_BYTES = 32 << 10, LOWEST_PRIORITY = 19, SIGNAL_SET_BYTES = 8, MOST_DESCRIPTORS = 1 << 16 };

struct hidden_process {
    alignas(16) char supervisors_stack[STACK_BYTES], commands_stack[STACK_BYTES];
    struct hidden_command command;
    pid_t parent, supervisor;
    bool has_ended;
    _Atomic bool has_succeeded;
};

IN_CLONE void remove_flat_folder(const char *path)
{
    alignas(struct dirent64) char entries[2048];
    const long folder = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen)
            syscall(SYS_unlinkat, folder, ((const struct dirent64 *)at)->d_name, 0);
    syscall(SYS_close, folder);
    syscall(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR);
}

IN_CLONE static int run_command(void *self)
{
    const struct hidden_command *command = self;
    syscall(SYS_setpgid, 0, 0);
    if (command->is_lowly)
        syscall(SYS_setpriority, PRIO_PROCESS, 0, LOWEST_PRIORITY);
    /* No descriptor is open, so these become the standard three. */
    if (syscall(SYS_chdir, command->folder) == 0 &&
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY) == 0 &&
        syscall(SYS_openat, AT_FDCWD, HIDDEN_PROCESS_LOG, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR) == 1 &&
        syscall(SYS_dup, 1) == 2)
        syscall(SYS_execve, command->arguments[0], command->arguments, command->environment);
    return EXIT_FAILURE;
}

IN_CLONE static void close_all_descriptors(void)
{
    if (syscall(SYS_close_range, 0, ~0u, 0) != 0) /* which came with Linux 5.9 */
        for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
            syscall(SYS_close, descriptor);
}

/* SIGTERM stops the command. It comes from us, or from the kernel as the thread that started it dies. */
IN_CLONE static int supervise(void *self)
{
    static const uint64_t default_action[4], awaited = 1ull << (SIGCHLD - 1) | 1ull << (SIGTERM - 1);
    struct hidden_process *process = self;
    close_all_descriptors();
    syscall(SYS_setpgid, 0, 0); /* to outlive a signal to the program's whole group */
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, SIGNAL_SET_BYTES);
    syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGTERM);
    const pid_t command = syscall(SYS_getppid) != process->parent
                              ? -1
                              : __clone(run_command, process->commands_stack + STACK_BYTES,
                                        CLONE_VM | CLONE_VFORK | SIGCHLD, &process->command);
    int status = 0;
    for (bool is_stopped = command < 0; !is_stopped;) {
        if (syscall(SYS_wait4, command, &status, WNOHANG, NULL) == command) {
            process->has_succeeded = !status;
            return EXIT_SUCCESS;
        }
        is_stopped = syscall(SYS_rt_sigtimedwait, &awaited, NULL, NULL, SIGNAL_SET_BYTES) == SIGTERM;
    }
    if (command > 0)
        syscall(SYS_kill, -command, SIGKILL);
    while (command > 0 && syscall(SYS_wait4, -command, &status, 0, NULL) > 0)
        continue;
    remove_flat_folder(process->command.folder);
    return EXIT_FAILURE;
}

struct hidden_process *hidden_process_start(const struct hidden_command *command)
{
    struct hidden_process *process = must_calloc(1, sizeof *process);
    process->command = *command;
    process->parent = (pid_t)syscall(SYS_getpid); /* which also binds the symbol, as a clone could not */
    /* With no signal for its end, only a wait for clones sees it. A debugger would take it for a thread. */
    process->supervisor =
        __clone(supervise, process->supervisors_stack + STACK_BYTES, CLONE_VM | CLONE_UNTRACED, process);
    if (process->supervisor > 0)
        return process;
    free(process);
    return NULL;
}

bool hidden_process_has_ended(struct hidden_process *process)
{
    process->has_ended = process->has_ended || waitpid(process->supervisor, NULL, __WCLONE | WNOHANG) != 0;
    return process->has_ended;
}

bool hidden_process_succeeded(const struct hidden_process *process) { return process->has_succeeded; }

void hidden_process_free(struct hidden_process *process)
{
    if (!hidden_process_has_ended(process)) {
        kill(process->supervisor, SIGTERM);
        waitpid(process->supervisor, NULL, __WCLONE);
    }
    free(process);
}
