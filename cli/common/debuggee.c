#include "cli/common/debuggee.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/child.h"
#include "cli/common/complain.h"
#include "cli/common/program.h"
#include "cli/common/scratch.h"
#include "gdbstub/socket.h"

bool debuggee_is_launch(const struct command_line *line)
{
    return line->operands.count && strcmp(line->operands.items[0], "launch") == 0 && !line->has_separator;
}

const char *debuggee_find_gdbserver(struct arena *arena)
{
    const char *gdb = program_search(arena, "gdb");
    const char *beside = gdb ? arena_printf(arena, "%sserver", gdb) : NULL;
    return beside && access(beside, X_OK) == 0 ? beside : program_search(arena, "gdbserver");
}

/* In a child, since a seccomp filter may kill whoever tries. */
static bool may_trace(void)
{
    int status;
    signal(SIGCHLD, SIG_DFL);
    const pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

const char *debuggee_host_obstacle(struct arena *arena)
{
    if (!may_trace())
        return "this system forbids tracing (ptrace); in a container, add --cap-add=SYS_PTRACE";
    return debuggee_find_gdbserver(arena) ? NULL
                                          : "there is no gdbserver on PATH; install the gdbserver package";
}

/* The options reach it through their variables. */
static _Noreturn void become_program(struct debuggee *debuggee, const struct command_line *line)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGINT, SIG_IGN); /* Ctrl-C is the debugger's */
    setenv(SETTINGS_ARRANGED_VARIABLE, debuggee->socket, true);
    word_list words = {0};
    if (!debuggee_is_launch(line)) {
        ARRAY_PUSH(words, "run");
        ARRAY_PUSH(words, "--");
    }
    for (size_t i = 0; i <= line->operands.count; i++)
        ARRAY_PUSH(words, line->operands.items[i]);
    const int status = command_main(command_named(words.items[0]), (int)words.count - 1, words.items);
    fflush(NULL);
    _exit(status);
}

int debuggee_connect(const struct debuggee *debuggee) { return socket_connect(debuggee->socket, 0); }

static bool is_listening(const struct debuggee *debuggee)
{
    const int file = debuggee_connect(debuggee);
    return file >= 0 && close(file) == 0;
}

bool debuggee_start(struct debuggee *debuggee, const struct command_line *line)
{
    enum { POLL_MICROSECONDS = 5000 };
    if (!(debuggee->folder = scratch_create(&debuggee->arena)))
        return false;
    debuggee->socket = arena_printf(&debuggee->arena, "%s/stub", debuggee->folder);
    signal(SIGCHLD, SIG_DFL);
    debuggee->process = fork();
    if (debuggee->process == 0)
        become_program(debuggee, line);
    if (debuggee->process < 0)
        return complain("cannot start the program: %s", strerror(errno));
    while (!is_listening(debuggee)) {
        debuggee->ended = waitpid(debuggee->process, &debuggee->wait_status, WNOHANG) == debuggee->process;
        if (debuggee->ended && WIFEXITED(debuggee->wait_status) &&
            WEXITSTATUS(debuggee->wait_status) == STATUS_WRONG_CALL)
            return false;
        if (debuggee->ended)
            return complain("'%s' ended before it used the device, so there is nothing to debug",
                            line->operands.items[0]);
        usleep(POLL_MICROSECONDS);
    }
    return true;
}

int debuggee_finish(struct debuggee *debuggee, int status)
{
    /* A debugger that never connected leaves it waiting. */
    const bool abandoned = debuggee->process > 0 && !debuggee->ended && is_listening(debuggee);
    if (abandoned)
        kill(debuggee->process, SIGTERM);
    signal(SIGINT, SIG_DFL);
    while (debuggee->process > 0 && !debuggee->ended)
        debuggee->ended = waitpid(debuggee->process, &debuggee->wait_status, 0) >= 0 || errno != EINTR;
    scratch_remove(debuggee->folder);
    arena_free(&debuggee->arena);
    const int ending = debuggee->wait_status;
    const bool killed = abandoned || (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL);
    return killed || !ending ? status : child_pass_on_status(ending);
}
