/* What is known of a tcgen05 instruction before it runs. */
#ifndef EMU_ISA_TCGEN05_PLAN_H
#define EMU_ISA_TCGEN05_PLAN_H

#include "ptx_parser/keywords.h"

struct tcgen05_plan {
    struct ptx_keywords keywords;
    uint32_t words;       /* of ld and st: in each thread */
    uint32_t split;       /* the columns between the halves of the shape 16x32bx2 */
    uint32_t d_shift;     /* of mma: D counts, divided by this power of two */
    bool a_is_descriptor; /* or else an address in tensor memory */
};

#endif
