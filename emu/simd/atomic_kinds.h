/* The atomics that the vector handlers and compiled code do themselves. Generated code includes this file. */
#ifndef EMU_SIMD_ATOMIC_KINDS_H
#define EMU_SIMD_ATOMIC_KINDS_H

#include "ptx_parser/forms.h"

/* clang-format off */
#define EACH_UPDATE(f) \
    f(UPDATE_ADD) f(UPDATE_ADD_FLOAT) f(UPDATE_MIN) f(UPDATE_MAX) f(UPDATE_MIN_SIGNED) f(UPDATE_MAX_SIGNED) \
    f(UPDATE_AND) f(UPDATE_OR) f(UPDATE_XOR) f(UPDATE_EXCHANGE) f(UPDATE_SWAP_IF_EQUAL) f(UPDATE_INCREMENT) \
    f(UPDATE_DECREMENT)
/* clang-format on */
#define LIST_UPDATE(name) name,

enum update { EACH_UPDATE(LIST_UPDATE) UPDATE_OTHER };

#ifndef GENERATED_CODE
static inline enum update update_of(const struct ptx_instruction *ptx)
{
    const enum ptx_operation operation = ptx->modifiers.operation;
    if (ptx->modifiers.vector || !ptx_type_in(ptx->type, T_INT32 | T_INT64 | T(B32) | T(B64) | T_FLOAT))
        return UPDATE_OTHER;
    if (ptx_type_in(ptx->type, T_FLOAT))
        return operation == PTX_ADD ? UPDATE_ADD_FLOAT : UPDATE_OTHER;
    switch (operation) {
    case PTX_MIN: return ptx_type_in(ptx->type, T_SIGNED) ? UPDATE_MIN_SIGNED : UPDATE_MIN;
    case PTX_MAX: return ptx_type_in(ptx->type, T_SIGNED) ? UPDATE_MAX_SIGNED : UPDATE_MAX;
    case PTX_AND: return UPDATE_AND;
    case PTX_OR: return UPDATE_OR;
    case PTX_XOR: return UPDATE_XOR;
    case PTX_EXCH: return UPDATE_EXCHANGE;
    case PTX_CAS: return UPDATE_SWAP_IF_EQUAL;
    case PTX_INC: return UPDATE_INCREMENT;
    case PTX_DEC: return UPDATE_DECREMENT;
    default: return UPDATE_ADD;
    }
}
#endif

#endif
