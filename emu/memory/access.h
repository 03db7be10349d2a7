/* One lane's access to memory, checked to the byte. The vector handlers come here for all that is unusual. */
#ifndef EMU_MEMORY_ACCESS_H
#define EMU_MEMORY_ACCESS_H

#include "base/text.h"
#include "emu/memory/address_space.h"
#include "emu/state/address.h"
#include "emu/state/warp.h"

/* Where the host has it. Local memory is interleaved across lanes, so words may be a row apart. */
struct location {
    uint8_t *bytes;       /* NULL if the access is not allowed */
    uint32_t word_stride; /* 0 for what stands in for a refused access */
};

/* `space` is the one that the instruction names. */
struct location locate(const struct warp *warp, uint32_t lane, uint64_t address, uint32_t size,
                       enum intent intent, enum ptx_space space);

/* Locates the access for all running lanes; or stops the warp, by a fault or until its next turn, and returns
 * false. */
bool locate_lanes(struct warp *warp, const struct op *op, struct location locations[WARP_SIZE]);

/* Where the host has them, or NULL. */
uint8_t *locate_extent(const struct warp *warp, const struct extent *extent);
/* The same, but observers see the access, and this lane faults if it may not reach them. It may
 * also leave by a side exit, so an instruction with results must reach what it reads before it writes them.
 */
uint8_t *reach_extent(struct warp *warp, const struct op *op, uint32_t lane, const struct extent *extent);

/* Adds to a finding the memory that a lane's access is in. It may then point at `buffer`. */
void describe_access(const struct warp *warp, uint32_t lane, const struct extent *extent,
                     struct finding *finding, struct finding_buffer *buffer);
/* Adds to a finding where the first of `lanes` is about to make its access, and reports it. */
void report_access(struct warp *warp, const struct op *op, uint32_t lanes, const struct extent *extent,
                   struct finding finding);

/* Such as "'tile' + 8". */
void describe_shared_address(struct text *out, const struct warp *warp, uint64_t address);

/* Explains why they were refused, and faults. */
const struct op *fault_extent(struct warp *warp, const struct op *op, uint32_t lanes,
                              const struct extent *extent);

/* Explains why locate refused the first of `lanes` at this address, and faults. */
const struct op *fault_access(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t address,
                              uint32_t size, enum intent intent, enum ptx_space space);

#endif
