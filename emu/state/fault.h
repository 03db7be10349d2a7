/* Turns what a thread did wrong into a finding, with its place, stack and operands. */
#ifndef EMU_STATE_FAULT_H
#define EMU_STATE_FAULT_H

#include "emu/state/warp.h"

/* Each takes a finding with its kind, message and any detail or address, and fills in the rest for the
 * first of `lanes`. */

/* Stops the warp and fails the launch. Returns NULL, for a handler to return. */
const struct op *warp_fault(struct warp *warp, const struct op *op, uint32_t lanes, enum emu_status status,
                            const struct finding *finding);
/* Reports now what would be a fault, each time that it happens. Returns `op`. */
const struct op *warp_carry_on(struct warp *warp, const struct op *op, uint32_t lanes, enum emu_status status,
                               const struct finding *finding);
/* Reports once for the instruction and kind, and lets the kernel go on. */
void warp_report(struct warp *warp, const struct op *op, uint32_t lanes, const struct finding *finding);

/* Fills in a finding that may be reported later, when even the program is gone. */
struct finding warp_describe(struct arena *arena, const struct warp *warp, const struct insn *insn,
                             uint32_t lanes, const struct finding *finding);

/* With no message, fails the launch without a finding. */
void fault_without_thread(struct launch *launch, enum emu_status status, const char *message);

/* Reports the fault that ended the launch, if one did. */
enum emu_status fault_conclude(struct launch *launch);

/* The instructions at which a lane's calls stand, from `insn` outward. Returns how many were written. */
size_t lane_call_stack(const struct warp *warp, uint32_t lane, const struct insn *insn,
                       const struct insn **calls, size_t capacity);

enum { MOST_LANE_FRAMES = 128 };
/* The same as source frames, innermost first. */
size_t lane_frames(const struct warp *warp, uint32_t lane, const struct insn *insn,
                   struct finding_frame frames[MOST_LANE_FRAMES]);

/* "file:line" in the user's code, for the first of some lanes that are at this instruction. */
void describe_place(struct text *out, const struct warp *warp, uint32_t lanes, const struct insn *insn);
/* The same, and then " from file:line" for each caller. */
void describe_calls(struct text *out, const struct warp *warp, uint32_t lanes, const struct insn *insn);

#endif
