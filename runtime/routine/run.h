/* One run of a routine, and the memory that it has reached so far. */
#ifndef RUNTIME_ROUTINE_RUN_H
#define RUNTIME_ROUTINE_RUN_H

#include "emu/work.h"
#include "runtime/abi/routine.h"
#include "runtime/process/context.h"

typedef ARRAY(struct emu_rows) rows_list;

/* Those of the bytes whose mask is not 0. */
struct unwritten_bytes {
    uint64_t address, size;
    const uint8_t *mask;
};

struct routine_run {
    const char *call;
    const struct host_stack *caller;
    struct context *context;
    enum emu_status status;
    rows_list reads, writes;                 /* kept only if something looks at them */
    ARRAY(struct unwritten_bytes) unwritten; /* which it has copied from unwritten memory */
    ARRAY(void *) scratch;
    struct operation *turn; /* if a thread of the program's computes it */
};

/* Adds items of an operand, which lie in one buffer and `distance` bytes apart, to the reads and writes. */
void run_note_items(struct routine_run *run, const struct routine_operand *operand, uint64_t lowest,
                    uint64_t count, uint64_t distance);

/* The same for a tensor, whose name is immortal. `access` is routine_access bits. */
void run_note_tensor(struct routine_run *run, const char *name, uint64_t address,
                     const struct finding_tensor *layout, uint32_t access);

#endif
