/* The program under `ptxemu gdb` or `ptxemu debug`: a `ptxemu run` or `ptxemu launch` in a child process,
 * with its stub on a private socket. */
#ifndef CLI_COMMON_DEBUGGEE_H
#define CLI_COMMON_DEBUGGEE_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"
#include "cli/common/commands.h"

struct debuggee {
    const char *folder, *socket;
    pid_t process;
    int wait_status;
    bool ended;
    struct arena arena;
};

/* The operands are a program; or a launch, if they begin with that word and no "--" precedes it. */
bool debuggee_is_launch(const struct command_line *line);

/* The gdbserver beside gdb, or else on PATH; or NULL. */
const char *debuggee_find_gdbserver(struct arena *arena);
/* Why host code cannot be debugged here, with the remedy; or NULL. */
const char *debuggee_host_obstacle(struct arena *arena);

/* Returns at the first CUDA call. False, after a complaint, if the program ends before that. */
bool debuggee_start(struct debuggee *debuggee, const struct command_line *line);

/* A connection to its stub, or -1. */
int debuggee_connect(const struct debuggee *debuggee);

/* Waits for the program, and gives the exit status. That of a program which the debugger killed is `status`.
 */
int debuggee_finish(struct debuggee *debuggee, int status);

#endif
