/* What the handlers of all floating-point types share. */
#ifndef EMU_SIMD_FLOATS_H
#define EMU_SIMD_FLOATS_H

#include "emu/simd/formulas.h"
#include "ptx_parser/float_format.h"

INLINE bool none_is_nan(const u32v a[CHUNKS])
{
#ifdef VECTOR_AVX2
    const __m256 found = _mm256_or_ps(_mm256_cmp_ps((__m256)a[0], (__m256)a[1], _CMP_UNORD_Q),
                                      _mm256_cmp_ps((__m256)a[2], (__m256)a[3], _CMP_UNORD_Q));
    return _mm256_testz_ps(found, found);
#else
    i32v found = {0};
    EACH_CHUNK (i)
        found |= (f32v)a[i] != (f32v)a[i]; /* NOLINT(misc-redundant-expression): true of NaN */
    return all_zero((u32v)found);
#endif
}

/* A comparison that holds for NaN is inverted so that it does not. */
#define RELATES(x, y)                                                     \
    ((((x) < (y)) & -(int32_t)(op->compare.relations & PTX_LESS)) |       \
     (((x) == (y)) & -(int32_t)(op->compare.relations / PTX_EQUAL & 1)) | \
     (((x) > (y)) & -(int32_t)(op->compare.relations / PTX_GREATER & 1)))

/* As use_fast_form, on op->insn as if it rounded to nearest. */
bool VARIANT(vectorize_doubles)(struct op *op, const struct ptx_instruction *nearest);
bool VARIANT(vectorize_halves)(struct op *op, const struct ptx_instruction *nearest);

#endif
