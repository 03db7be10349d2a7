/* For a host of the engine that waits on memory by itself, and wants proof that the wait cannot end. */
#ifndef EMU_QUIESCENCE_H
#define EMU_QUIESCENCE_H

#include <stdbool.h>
#include <stdint.h>

/* This thread is in exit. Once it waits for the device, the host has gone: the program's other threads and
 * its signal handlers count for nothing, so a kernel that waits for them is proved endless, and reported as
 * incomplete. */
void emu_note_exiting_thread(void);
bool emu_host_has_gone(void);

/* Counts the times that work has looked as if it might wait for the host. That proves nothing. */
void emu_note_stall(void);
uint64_t emu_stall_count(void);

/* Whether the memory at this address changes only through the kernels and calls of this process. */
bool emu_sees_every_write(uint64_t address);

/* 0 unless a host thread waits for the device, and every thread but the caller, the engine's included, sleeps
 * until another wakes it. Otherwise a number that is the same later only if none has run in between. */
uint64_t emu_quiescence_digest(void);

/* Whether the caller is the only thread of the program's that can run, until it wakes another; and no
 * debugger traces it. Not for two threads at once. */
bool emu_runs_alone(void);

#endif
