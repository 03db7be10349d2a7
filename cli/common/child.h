/* Runs another program as if it had taken our place, but leaves us there to tidy up. */
#ifndef CLI_COMMON_CHILD_H
#define CLI_COMMON_CHILD_H

#include <stdbool.h>

#include "base/arena.h"

/* Runs the file at `path` with `output` as its stdout, passes on the signals that we are sent, and gives its
 * status as waitpid does. Complains and returns false if it cannot be started. */
bool child_run(const char *path, char *const *argv, int output, int *wait_status);

/* A debugger that wants to trace a program from its start sets this for `ptxemu run`, to the number of a
 * socket. The child writes its process id there, and waits for a byte before it becomes the program. */
#define CHILD_GATE_VARIABLE "PTXEMU_INTERNAL_GATE"

/* Takes the variable away, and holds the next child at that gate. */
void child_take_gate(void);

/* Its stdout; or NULL if it fails. */
char *child_output(struct arena *arena, const char *path, char *const *argv);

/* Something of ours on the terminal while the child runs. */
struct child_display {
    void (*update)(struct child_display *display); /* a few times a second */
    void (*hide)(struct child_display *display);   /* before Ctrl-Z stops us */
};

/* As child_run. `display` may be NULL. */
bool child_run_with_display(const char *path, char *const *argv, int output, struct child_display *display,
                            int *wait_status);

/* The child's exit status. If a signal ended it, this ends us with the same one, so that our caller sees it.
 */
int child_pass_on_status(int wait_status);

#endif
