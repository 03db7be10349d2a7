/* The type and modifiers of an instruction on f16 or bf16, as formulas.h takes them. */
#ifndef EMU_SIMD_HALF_MODE_H
#define EMU_SIMD_HALF_MODE_H

#include "ptx_parser/forms.h"

enum { HALF_IS_BFLOAT = 1, HALF_FTZ = 2, HALF_SAT = 4, HALF_RELU = 8, HALF_KEEPS_NAN = 16 };

#ifndef GENERATED_CODE
static inline uint32_t half_mode_of(const struct ptx_instruction *ptx)
{
    return (ptx->type == PTX_BF16 ? HALF_IS_BFLOAT : 0) | (ptx_has(ptx, M_FTZ) ? HALF_FTZ : 0) |
           (ptx_has(ptx, M_SAT) ? HALF_SAT : 0) | (ptx_has(ptx, M_RELU) ? HALF_RELU : 0) |
           (ptx_has(ptx, M_NAN) ? HALF_KEEPS_NAN : 0);
}
#endif

#endif
