/* Barriers in shared memory that count arrivals and bytes. */
#ifndef EMU_ISA_ASYNC_MBARRIER_H
#define EMU_ISA_ASYNC_MBARRIER_H

#include "emu/isa/async/transfer.h"

/* An mbarrier's 64 bits, which are also the token that an arrival returns. The pending count is lowest. */
enum { MBARRIER_COUNT_BITS = 20, MBARRIER_PHASE_BIT = 63 };

/* The sources: a generic address, then those that each handler names. */
enum { MBARRIER_ADDRESS, MBARRIER_COUNT = 2, MBARRIER_DROPPED, MBARRIER_BYTES, MBARRIER_PARITY = 2 };

handler exec_mbarrier_init;   /* COUNT */
handler exec_mbarrier_inval;  /* none */
handler exec_mbarrier_update; /* COUNT, DROPPED, BYTES; gives the token */
handler exec_mbarrier_test;   /* PARITY; gives a predicate */
handler exec_mbarrier_track;  /* COUNT, by which the pending count rises until the lane's copies arrive */

/* For a copy that will signal the mbarrier at this address. NULL after a fault. */
struct tracker *mbarrier_tracker(struct warp *warp, const struct op *op, uint32_t lane, uint64_t address);

/* Whether it is valid, and only an instruction other than a test could change its phase, which this gives. */
bool mbarrier_is_quiescent(const struct warp *warp, uint64_t address, uint32_t *phase);

/* Names the mbarrier that the warp has just tested, its phase, and what that still waits for. */
void mbarrier_describe_wait(struct text *out, const struct warp *warp, uint64_t address);

#endif
