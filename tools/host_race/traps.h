/* Sees one thread's accesses to chosen buffers, by protecting their pages, without the program's noticing.
 *
 * An access faults, is passed on, and is then run by a single step with its page open. A protected page would
 * fail a system call, and the program may want SIGSEGV for itself. So the thread's system calls are caught
 * too (Linux's syscall user dispatch): a plain one is made with the pages open, and any other ends the watch.
 * Other threads cannot be covered like that, so a watch starts only while they all sleep.
 *
 * There is one watch in a process, as there is one action for a signal. Calls need the listener's lock. */
#ifndef TOOLS_HOST_RACE_TRAPS_H
#define TOOLS_HOST_RACE_TRAPS_H

#include "emu/api/tool.h"

/* How many bytes from an access on can be shown otherwise than they are, or compared after a write. */
enum { TRAP_BYTES = 64 };

/* Its functions are called with the lock held, mostly from a signal handler. */
struct trap_listener {
    void *self;
    pthread_mutex_t *lock;
    /* For a read, `seen` has the bytes from the address on, and a change to them is shown to this access. */
    void (*on_access)(void *self, uint64_t address, bool writes, uint8_t *seen, size_t size);
    /* The write that was last passed on has left the memory as it was. */
    void (*on_no_change)(void *self);
    /* The watch has ended by itself; with `is_fatal`, because the process seems about to. */
    void (*on_lapse)(void *self, bool is_fatal);
};

/* Starts to watch the calling thread, or goes on doing so. False if that would not be safe. */
bool traps_start(const struct trap_listener *listener);
/* Whether it is the calling thread that has started one, and not stopped it. */
bool traps_are_own(void);
/* Any thread may open the pages. If it is their own, it gets its signals and system calls back too. */
void traps_stop(void);

/* By the buffer's start. It must have an alias (buffer_has_alias). */
void traps_add(uint64_t start);
void traps_remove(uint64_t start);

/* Around our own code, whose system calls need no care. These are called without the lock. */
void traps_let_calls_through(void);
void traps_catch_calls(void);
/* Hold back the calling thread's signals, except those that its own instructions cause. They do not nest. */
void traps_defer_signals(void);
void traps_resume_signals(void);

#endif
