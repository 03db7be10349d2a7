/* Runs a command from inside the user's process, where the program cannot notice it: no SIGCHLD comes, wait()
 * does not see it, it holds none of the program's descriptors, and it ends when the program does.
 *
 * posix_spawn cannot do that, because exec makes any child an ordinary one. So the command is the child of a
 * supervisor, a clone that shares our memory and never execs. */
#ifndef EMU_NATIVE_HIDDEN_PROCESS_H
#define EMU_NATIVE_HIDDEN_PROCESS_H

#include <stdbool.h>

/* In the command's folder: all that it prints. */
#define HIDDEN_PROCESS_LOG "log"

/* What these point to must last until the process is freed. */
struct hidden_command {
    const char *const *arguments, *const *environment;
    const char *folder; /* that it runs in; removed with its files if the command is stopped */
    bool is_lowly;      /* it has the lowest priority */
};

/* The calling thread must have every signal blocked, and must outlive the process. NULL if it cannot start.
 */
struct hidden_process *hidden_process_start(const struct hidden_command *command);
bool hidden_process_has_ended(struct hidden_process *process);
bool hidden_process_succeeded(const struct hidden_process *process);
/* Stops it, and all that it started, if it has not ended. */
void hidden_process_free(struct hidden_process *process);

/* And the files in it. */
void remove_flat_folder(const char *path);

#endif
