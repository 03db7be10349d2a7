/* What `ptxemu record` shares with the processes that it records. */
#ifndef VALIDATION_CAPTURE_CONTROL_H
#define VALIDATION_CAPTURE_CONTROL_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* The first names the file that holds a struct capture_control; the second has the text of --kernel. */
#define CAPTURE_VARIABLE "PTXEMU_INTERNAL_RECORDING"
#define CAPTURE_KERNEL_VARIABLE "PTXEMU_INTERNAL_RECORDED_KERNEL"

struct capture_control {
    char draft[PATH_MAX];
    uint64_t first, last;         /* of the launches to record, from 1 */
    _Atomic uint64_t launches;    /* so far, of the chosen kernels */
    _Atomic uint64_t without_ptx; /* launches of libraries' own kernels, which are left out */
    _Atomic uint32_t processes;   /* that have taken a file */
    _Atomic bool failed;          /* one of them could not write it */
};

/* Each process has a file of its own, until the command joins them. */
static inline const char *capture_file(struct arena *arena, const struct capture_control *control,
                                       uint32_t process)
{
    return process ? arena_printf(arena, "%s.%u", control->draft, process) : control->draft;
}

/* Creates the file if need be. NULL, with errno set, on failure. */
struct capture_control *capture_control_map(const char *path);

#endif
