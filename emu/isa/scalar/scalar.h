/* The plain meaning of each pure instruction, for one lane. Vector handlers are tested against these. */
#ifndef EMU_ISA_SCALAR_SCALAR_H
#define EMU_ISA_SCALAR_SCALAR_H

#include "emu/state/warp.h"

/* The sources in order. Bits above a source's type are unspecified, and ignored in a result. */
struct operands {
    uint64_t a, b, c, e;
};

typedef uint64_t lane_function(const struct ptx_instruction *in, struct operands x);

#define ON_LANE_FUNCTION(opcode, function) \
    lane_function function; // NOLINT(readability-redundant-declaration)
#include "ptx_parser/forms.def"
lane_function eval_carry_out;

/* For an INSN_COMPUTE or INSN_CARRY. */
lane_function *lane_function_of(const struct insn *insn);
handler exec_scalar;

/* fesetround's name for a PTX rounding mode. */
int host_rounding(enum ptx_round round);

static inline bool is_signed(enum ptx_type type) { return ptx_type_class(type) == PTX_SIGNED; }

static inline uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (1ull << count) - 1; }

static inline uint64_t extend(uint64_t value, uint32_t bits, bool is_signed)
{
    const uint64_t sign = is_signed && bits ? 1ull << (bits - 1) : 0;
    return ((value & low_bits(bits)) ^ sign) - sign;
}

static inline uint64_t widen(enum ptx_type type, uint64_t value)
{
    return extend(value, ptx_type_bits(type), is_signed(type));
}

static inline bool is_less(enum ptx_type type, uint64_t a, uint64_t b)
{
    return is_signed(type) ? (int64_t)widen(type, a) < (int64_t)widen(type, b)
                           : widen(type, a) < widen(type, b);
}

enum { UE8M0_BIAS = 127 };
double scale_value(uint64_t ue8m0);

/* The lesser or the greater of two f32, as a reduction with these modifiers takes it. */
uint64_t extreme_of_floats(const struct ptx_modifiers *modifiers, uint64_t a, uint64_t b);

/* Of two integers, for atomics and reductions. */
uint64_t combine_integers(enum ptx_operation operation, enum ptx_type type, uint64_t a, uint64_t b);

#endif
