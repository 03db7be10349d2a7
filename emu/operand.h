/* Memory that the host reaches on a device's behalf, and so with the rights of its kernels. */
#ifndef EMU_OPERAND_H
#define EMU_OPERAND_H

#include "emu/emu.h"

/* A size that has overflowed. */
#define EMU_BOUNDLESS UINT64_MAX

struct emu_operand {
    uint64_t address, size, align;
    bool write;
};

/* Where the host has it; or NULL, with no report. */
uint8_t *emu_reach_operand(const struct emu_device *device, const struct emu_operand *operand);

/* Whether it is in memory that no device knows of. */
bool emu_is_pageable(uint64_t address);

struct emu_operand_words {
    const char *name, *call;
    const struct host_stack *caller;
    const char *extent;              /* a line on how its size comes about */
    const char *host_pointer_advice; /* or NULL */
    bool may_be_pageable;
};

/* Reports why it cannot be reached, and returns the fault that a kernel would have. */
enum emu_status emu_report_operand(const struct emu_device *device, const struct emu_operand *operand,
                                   const struct emu_operand_words *words);

/* For findings about the buffer that starts here, if one does. `tensor` is immortal. */
void emu_describe_tensor(uint64_t address, const struct finding_tensor *tensor);

/* For an operator that only moves data, and passes on which bytes have no value. Each takes a range of one
 * buffer and a byte of `mask` for each of its own; without the init check every byte has a value. The first
 * returns whether any has none, and sets the mask, which may be NULL, to 1 there. */
bool emu_find_unwritten(uint64_t address, uint64_t size, uint8_t *mask);
void emu_mark_unwritten(uint64_t address, uint64_t size, const uint8_t *mask);

/* Work that is no kernel has faulted. */
void emu_note_fault(struct emu_device *device, enum emu_status status);
/* Whether any tool listens to host operations. */
bool emu_observes_host_operations(const struct emu_engine *engine);

#endif
