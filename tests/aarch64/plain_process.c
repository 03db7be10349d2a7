/* Stands in for emu/native/hidden_process.c, whose clone qemu-user refuses. It runs the command to its end.
 */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "emu/native/hidden_process.h"

struct hidden_process {
    bool has_succeeded;
};

struct hidden_process *hidden_process_start(const struct hidden_command *command)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, command->folder);
    struct hidden_process *process = malloc(sizeof *process);
    pid_t child;
    int status;
    process->has_succeeded = posix_spawn(&child, command->arguments[0], &actions, NULL,
                                         (char **)command->arguments, (char **)command->environment) == 0 &&
                             waitpid(child, &status, 0) == child && status == 0;
    posix_spawn_file_actions_destroy(&actions);
    return process;
}

bool hidden_process_has_ended(__attribute__((unused)) struct hidden_process *process) { return true; }
bool hidden_process_succeeded(const struct hidden_process *process) { return process->has_succeeded; }
void hidden_process_free(struct hidden_process *process) { free(process); }

/* tests/aarch64/run removes the whole cache. */
void remove_flat_folder(__attribute__((unused)) const char *path) {}
