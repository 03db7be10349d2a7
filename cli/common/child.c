#include "cli/common/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/common/complain.h"

/* What the child is to inherit, and we to go back to. */
struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

static void hold_signals(sigset_t *held, bool with_stop, struct signal_state *before)
{
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGABRT};
    sigemptyset(held);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(held, signals[i]);
    if (with_stop)
        sigaddset(held, SIGTSTP);
    sigprocmask(SIG_BLOCK, held, &before->mask);
    /* Were SIGCHLD ignored, the kernel would throw the child's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &before->on_child);
}

static void restore_signals(const struct signal_state *before)
{
    sigaction(SIGCHLD, &before->on_child, NULL);
    sigprocmask(SIG_SETMASK, &before->mask, NULL);
}

static int gate = -1;

void child_take_gate(void)
{
    const char *number = getenv(CHILD_GATE_VARIABLE);
    gate = number ? (int)strtol(number, NULL, 10) : -1;
    unsetenv(CHILD_GATE_VARIABLE);
}

/* Some systems let a process be traced only by its ancestors, or by one that it names and their children. */
static void pass_gate(void)
{
    const pid_t self = getpid();
    struct ucred debugger;
    if (getsockopt(gate, SOL_SOCKET, SO_PEERCRED, &debugger, &(socklen_t){sizeof debugger}) == 0)
        prctl(PR_SET_PTRACER, debugger.pid);
    if (write(gate, &self, sizeof self) < 0 || TEMP_FAILURE_RETRY(read(gate, &(char){0}, 1)) != 1)
        _exit(EXIT_FAILURE);
    close(gate);
}

/* The child's process id; or -1, with errno. */
static pid_t start(const char *path, char *const *argv, int output, const struct signal_state *signals)
{
    int failure[2]; /* closed by a successful exec */
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    const pid_t child = fork();
    int error = errno;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that we cannot pass on */
        restore_signals(signals);
        dup2(output, STDOUT_FILENO);
        if (gate >= 0)
            pass_gate();
        execvp(path, argv);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0);
    }
    close(failure[1]);
    if (gate >= 0)
        close(gate);
    gate = -1;
    const bool started = child > 0 && read(failure[0], &error, sizeof error) == 0;
    close(failure[0]);
    if (child > 0 && !started)
        waitpid(child, NULL, 0);
    errno = error;
    return started ? child : -1;
}

static bool child_has_it_already(const siginfo_t *signal, pid_t child)
{
    const bool from_keyboard =
        signal->si_code == SI_KERNEL && (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT);
    return from_keyboard || signal->si_pid == child;
}

/* The shell is about to get the terminal, which must be as it was. */
static void stop_tidily(struct child_display *display)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    display->hide(display);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* Reaps the orphans that we have adopted too, or a program that waits for one to vanish would wait for ever.
 */
static bool has_ended(pid_t child, int *status)
{
    int is_adopting = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_adopting);
    pid_t ended;
    while ((ended = waitpid(is_adopting ? -1 : child, status, WNOHANG)) > 0 && ended != child)
        continue;
    return ended == child;
}

static int wait_and_forward(pid_t child, const sigset_t *held, struct child_display *display)
{
    static const struct timespec tick = {.tv_nsec = 250L * 1000 * 1000};
    for (;;) {
        siginfo_t signal;
        int status;
        const int number = sigtimedwait(held, &signal, display ? &tick : NULL);
        if (number == SIGCHLD && has_ended(child, &status))
            return status;
        if (display && number == SIGTSTP)
            stop_tidily(display);
        else if (display && number < 0)
            display->update(display);
        else if (number > 0 && number != SIGCHLD && !child_has_it_already(&signal, child))
            kill(child, number);
    }
}

bool child_run_with_display(const char *path, char *const *argv, int output, struct child_display *display,
                            int *wait_status)
{
    sigset_t held;
    struct signal_state before;
    hold_signals(&held, display != NULL, &before);
    const pid_t child = start(path, argv, output, &before);
    if (child > 0)
        *wait_status = wait_and_forward(child, &held, display);
    else if (errno == ENOENT)
        complain("cannot run '%s': its interpreter does not exist", path);
    else
        complain("cannot run '%s': %s", path, strerror(errno));
    /* A signal to the whole group may have ended the child first; it must not cost us the report. */
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0)
        continue;
    restore_signals(&before);
    return child > 0;
}

bool child_run(const char *path, char *const *argv, int output, int *wait_status)
{
    return child_run_with_display(path, argv, output, NULL, wait_status);
}

char *child_output(struct arena *arena, const char *path, char *const *argv)
{
    const int file = memfd_create("ptxemu-output", MFD_CLOEXEC);
    int status;
    const bool succeeded = file >= 0 && child_run(path, argv, file, &status) && status == 0;
    const off_t size = succeeded ? lseek(file, 0, SEEK_END) : -1;
    char *output = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1);
    if (output && pread(file, output, (size_t)size, 0) != size)
        output = NULL;
    close(file);
    return output;
}

int child_pass_on_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    const int number = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the child's */
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
