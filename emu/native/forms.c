#include "emu/native/forms.h"

#define T_WORD (T_INT32 | T(B32))
#define T_PAIR (T_INT64 | T(B64))
#define T_HALVES (T(F16) | T(BF16))
#define M_DIRECTED (M_RZ | M_RM_RP)

/* clang-format off */
#define WORD(op, of, ...) {OP_##op, of, 0, 0, 0, GIVES_WORDS, __VA_ARGS__}
#define BOTH(op, of, text) WORD(op, of, text, .scalar = text)
#define WORD_WITH(op, of, modifiers, ...) {OP_##op, of, 0, modifiers, 0, GIVES_WORDS, __VA_ARGS__}
#define LOGIC(op, text) {OP_##op, T(PRED), 0, 0, 0, GIVES_BITS, .scalar = text}
#define SINGLE(op, needs, may, ...) {OP_##op, T(F32), 0, needs, (may) | M_FTZ, GIVES_FLOAT, .vector = __VA_ARGS__}
#define DIRECTED(op, text) \
    {OP_##op, T(F32), 0, M_RZ, M_FTZ, GIVES_FLOAT, text, .needs_avx512 = true}, \
    {OP_##op, T(F32), 0, M_RM_RP, M_FTZ, GIVES_FLOAT, text, .needs_avx512 = true}
#define DOUBLE(op, needs, may, ...) {OP_##op, T(F64), 0, needs, may, GIVES_DOUBLE, .vector = __VA_ARGS__}
#define HALF(op, needs, may, text) {OP_##op, T_HALVES, 0, needs, may, GIVES_HALF, .vector = text}
#define CONVERT(op, to, from, needs, may, gives, ...) {OP_cvt_##op, to, from, needs, may, gives, .vector = __VA_ARGS__}

#define COUNT_OR_WRAP(count) "($k ? min_unsigned(" count ", splat(32)) : " count " & 31)"

static const struct native_form forms[] = {
    LOGIC(mov, "$a"), LOGIC(not, "~$a"), LOGIC(and, "$a & $b"), LOGIC(or, "$a | $b"), LOGIC(xor, "$a ^ $b"),

    BOTH(mov, T(B32), "$a"),
    BOTH(add, T_WORD, "$a + $b"),
    BOTH(sub, T_WORD, "$a - $b"),
    BOTH(mul_lo, T_WORD, "$a * $b"),
    BOTH(mad_lo, T_WORD, "$a * $b + $c"),
    BOTH(neg, T(S32), "-$a"),
    BOTH(and, T(B32), "$a & $b"),
    BOTH(or, T(B32), "$a | $b"),
    BOTH(xor, T(B32), "$a ^ $b"),
    BOTH(not, T(B32), "~$a"),
    WORD(selp, T(B32), "in_lanes($p, #, $a, $b)", .scalar = "$c ? $a : $b", .needs_avx512 = true),
    WORD(selp, T(B32), "where($c, $a, $b)", .scalar = "$c ? $a : $b"),
    WORD(mul_hi, T(S32), "multiply_high($a, $b, true)", .scalar = "(int64_t)(int32_t)$a * (int32_t)$b >> 32"),
    WORD(mul_hi, T(U32), "multiply_high($a, $b, false)", .scalar = "$A * $B >> 32"),
    WORD(mad_hi, T_INT32, .vector = "multiply_high($a, $b, $s) + $c"),
    WORD(div, T(S32), "divide_signed($a, $b)", .scalar = "signed_quotient((int32_t)$a, (int32_t)$b)"),
    WORD(div, T(U32), "divide_unsigned($a, $b)", .scalar = "unsigned_quotient($a, $b)"),
    WORD(rem, T(S32), "($a - divide_signed($a, $b) * $b) | (u32v)($b == 0)", .scalar = "signed_remainder((int32_t)$a, (int32_t)$b)"),
    WORD(rem, T(U32), "($a - divide_unsigned($a, $b) * $b) | (u32v)($b == 0)", .scalar = "unsigned_remainder($a, $b)"),
    WORD(abs, T(S32), "max_signed($a, -$a)", .scalar = "(int32_t)$a < 0 ? -$a : $a"),
    WORD(min, T(S32), "min_signed($a, $b)", .scalar = "(int32_t)$a < (int32_t)$b ? $a : $b"),
    WORD(min, T(U32), "min_unsigned($a, $b)", .scalar = "$a < $b ? $a : $b"),
    WORD(max, T(S32), "max_signed($a, $b)", .scalar = "(int32_t)$a < (int32_t)$b ? $b : $a"),
    WORD(max, T(U32), "max_unsigned($a, $b)", .scalar = "$a < $b ? $b : $a"),
    WORD(sad, T(S32), .vector = "max_signed($a, $b) - min_signed($a, $b) + $c"),
    WORD(sad, T(U32), .vector = "max_unsigned($a, $b) - min_unsigned($a, $b) + $c"),
    WORD(dp4a, T_INT32, .vector = "dot_product($a, $b, $s, $t) + $c"),
    WORD_WITH(mul24, T(S32), M_HALF, .vector = "sign_extended($a, 24) * sign_extended($b, 24)"),
    WORD_WITH(mul24, T(U32), M_HALF, .vector = "($a & 0xffffff) * ($b & 0xffffff)"),
    WORD_WITH(mad24, T(S32), M_HALF, .vector = "sign_extended($a, 24) * sign_extended($b, 24) + $c"),
    WORD_WITH(mad24, T(U32), M_HALF, .vector = "($a & 0xffffff) * ($b & 0xffffff) + $c"),
    WORD(shl, T(B32), "shift_left($a, $b)", .scalar = "shift_word_left($a, $b)"),
    WORD(shr, T(B32) | T(U32), "shift_right($a, $b)", .scalar = "shift_word_right($a, $b)"),
    WORD(shr, T(S32), "shift_right_signed($a, $b)", .scalar = "shift_signed_word_right((int32_t)$a, $b)"),
    WORD_WITH(shf_l, T(B32), M_CLAMP, .vector = "funnel_right($a, $b, 32 - " COUNT_OR_WRAP("$c") ")"),
    WORD_WITH(shf_r, T(B32), M_CLAMP, .vector = "funnel_right($a, $b, " COUNT_OR_WRAP("$c") ")"),
    WORD_WITH(bmsk, T(B32), M_CLAMP, .vector = "shift_left(low_mask(" COUNT_OR_WRAP("$b") "), " COUNT_OR_WRAP("$a") ")"),
    WORD(bfe, T(U32), .vector = "shift_right($a, $b & 0xff) & low_mask($c & 0xff)"),
    WORD(bfe, T(S32), .vector = "signed_field($a, $b & 0xff, $c & 0xff)"),
    WORD(bfi, T(B32), .vector = "insert_field($a, $b, $c & 0xff, $d & 0xff)"),
    WORD(popc, T(B32), "count_bits($a)", .scalar = "__builtin_popcount($a)"),
    WORD(clz, T(B32), "32 - bit_length($a)", .scalar = "$a ? __builtin_clz($a) : 32"),
    WORD(bfind, T(U32), .vector = "bit_length($a) - 1"),
    WORD_WITH(bfind, T(U32), M_SHIFTAMT, .vector = "(32 - bit_length($a)) | (u32v)($a == 0)"),
    WORD(brev, T(B32), .vector = "reverse_bits($a)"),
    WORD(prmt, T(B32), .vector = "permute_bytes($a, $b, $c)"),
    WORD(lop3, T(B32), .vector = "look_up($a, $b, $c, $d)"),

    /* A comparison's truth is minus one. */
    WORD(add, T_PAIR, "$a + $c", "$b + $d - is_below($a + $c, $a)", .scalar = "$A + $B"),
    WORD(sub, T_PAIR, "$a - $c", "$b - $d + is_below($a, $c)", .scalar = "$A - $B"),
    WORD(neg, T(S64), "-$a", "~$b - (u32v)($a == 0)", .scalar = "-$A"),
    WORD(abs, T(S64), "choose($b, -$a, $a)", .high = "choose($b, ~$b - (u32v)($a == 0), $b)"),
    WORD(mul_lo, T_PAIR, "$a * $c", "multiply_high($a, $c, false) + $a * $d + $b * $c", .scalar = "$A * $B"),
    WORD(mad_lo, T_PAIR, "$a * $c + $e", "wide_mad_high($a, $c, $e, $f, false) + $a * $d + $b * $c", .scalar = "$A * $B + $C"),
    WORD(mul_wide, T(S32), "$a * $b", "multiply_high($a, $b, true)", .scalar = "(int64_t)(int32_t)$a * (int32_t)$b"),
    WORD(mul_wide, T(U32), "$a * $b", "multiply_high($a, $b, false)", .scalar = "$A * $B"),
    WORD(mad_wide, T(S32), "$a * $b + $c", "wide_mad_high($a, $b, $c, $d, true)", .scalar = "(int64_t)(int32_t)$a * (int32_t)$b + $C"),
    WORD(mad_wide, T(U32), "$a * $b + $c", "wide_mad_high($a, $b, $c, $d, false)", .scalar = "$A * $B + $C"),
    WORD(shl_wide, T(S32), "$a << $b", "(i32v)$a >> (i32v)(32 - $b)", .scalar = "(uint64_t)(int32_t)$a << $b"),
    WORD(shl_wide, T(U32), "$a << $b", "$a >> (32 - $b)", .scalar = "$A << $b"),
    WORD(shl, T(B64), "shift_left($a, $c)", "shift_left($b, $c) | shift_right($a, 32 - $c) | shift_left($a, $c - 32)",
         .scalar = "shift_word_left($A, $c)"),
    WORD(shr, T(B64) | T(U64), "funnel_right($a, $b, $c) | shift_right($b, $c - 32)", "shift_right($b, $c)",
         .scalar = "shift_word_right($A, $c)"),
    WORD(shr, T(S64), "signed_shift_low($a, $b, $c)", "shift_right_signed($b, $c)", .scalar = "shift_signed_word_right($A, $c)"),
    WORD(min, T(S64), "where(pair_is_less($a, $b, $c, $d, true), $a, $c)", "min_signed($b, $d)", .scalar = "(int64_t)$A < (int64_t)$B ? $A : $B"),
    WORD(min, T(U64), "where(pair_is_less($a, $b, $c, $d, false), $a, $c)", "min_unsigned($b, $d)", .scalar = "$A < $B ? $A : $B"),
    WORD(max, T(S64), "where(pair_is_less($a, $b, $c, $d, true), $c, $a)", "max_signed($b, $d)", .scalar = "(int64_t)$A < (int64_t)$B ? $B : $A"),
    WORD(max, T(U64), "where(pair_is_less($a, $b, $c, $d, false), $c, $a)", "max_unsigned($b, $d)", .scalar = "$A < $B ? $B : $A"),
    WORD(popc, T(B64), .vector = "count_bits($a) + count_bits($b)"),
    WORD(clz, T(B64), .vector = "where((u32v)($b == 0), 64 - bit_length($a), 32 - bit_length($b))"),
    WORD(div, T(S64), .scalar = "signed_quotient($A, $B)"),
    WORD(div, T(U64), .scalar = "unsigned_quotient($A, $B)"),
    WORD(rem, T(S64), .scalar = "signed_remainder($A, $B)"),
    WORD(rem, T(U64), .scalar = "unsigned_remainder($A, $B)"),
    WORD(mul_hi, T(U64), .scalar = "(unsigned __int128)$A * $B >> 64"),
    WORD(mul_hi, T(S64), .scalar = "(__int128)(int64_t)$A * (int64_t)$B >> 64"),

    SINGLE(fadd, 0, M_RN, "$x + $y", .scalar = "$x + $y"),
    SINGLE(fsub, 0, M_RN, "$x - $y", .scalar = "$x - $y"),
    SINGLE(fmul, 0, M_RN, "$x * $y", .scalar = "$x * $y"),
    SINGLE(fma, 0, M_RN, "fma_f32($x, $y, $z)", .scalar = "__builtin_fmaf($x, $y, $z)"),
    DIRECTED(fadd, "ROUNDED(\"vaddps\", $x, $y, $r)"),
    DIRECTED(fsub, "ROUNDED(\"vsubps\", $x, $y, $r)"),
    DIRECTED(fmul, "ROUNDED(\"vmulps\", $x, $y, $r)"),
    DIRECTED(fma, "FMA_ROUNDED($x, $y, $z, $r)"),
    SINGLE(fdiv, 0, M_RN, "$x / $y", .scalar = "$x / $y"),
    SINGLE(fdiv_approx, 0, 0, "$x * division_scale($y, false) * scaled_reciprocal($y, false)"),
    SINGLE(fdiv_full, 0, 0, "$x * division_scale($y, true) * scaled_reciprocal($y, true)"),
    SINGLE(div_dividend, M_APPROX, 0, "$x * division_scale($y, false)"),
    SINGLE(div_dividend, 0, 0, "$x * division_scale($y, true)"),
    SINGLE(div_reciprocal, M_APPROX, 0, "scaled_reciprocal($x, false)"),
    SINGLE(div_reciprocal, 0, 0, "scaled_reciprocal($x, true)"),
    SINGLE(rcp, 0, M_RN | M_APPROX, "1 / $x"),
    SINGLE(sqrt, 0, M_RN | M_APPROX, "sqrt_f32($x)"),
    SINGLE(rsqrt, 0, M_APPROX, "1 / sqrt_f32($x)"),
    SINGLE(fabs, 0, 0, "(u32v)$x & ~SIGN", .scalar = "__builtin_fabsf($x)"),
    SINGLE(fneg, 0, 0, "(u32v)$x ^ SIGN", .scalar = "-$x"),
    SINGLE(fmin, 0, 0, "extreme($x, $y, true)"),
    SINGLE(fmax, 0, 0, "extreme($x, $y, false)"),
    SINGLE(ex2, 0, M_APPROX, "ex2_f32($x)"),
    SINGLE(lg2, 0, M_APPROX, "lg2_f32($x)"),
    SINGLE(sin, 0, M_APPROX, "sin_f32($x)"),
    SINGLE(cos, 0, M_APPROX, "cos_f32($x)"),
    SINGLE(tanh, 0, M_APPROX, "tanh_f32($x)"),
    WORD(copysign, T(F32), .vector = "($a & SIGN) | ($b & ~SIGN)"),
    CONVERT(float, T(F32), T(F32), M_SAT, M_FTZ, GIVES_FLOAT, "saturate($x)"),
    CONVERT(float, T(F32), T(F32), M_ROUND_INT, M_FTZ, GIVES_FLOAT, "integral_f32($x, $r)"),
    CONVERT(float, T(F32), T(F32), 0, M_FTZ, GIVES_FLOAT, "$x"),
    CONVERT(to_int, T(S32), T(F32), M_ROUND_INT, M_FTZ | M_SAT, GIVES_WORDS, "to_signed(integral_f32($x, $r))"),
    CONVERT(to_int, T(U32), T(F32), M_ROUND_INT, M_FTZ | M_SAT, GIVES_WORDS, "to_unsigned(integral_f32($x, $r))"),
    CONVERT(to_int, T(S8) | T(S16) | T(U8) | T(U16), T(F32), M_ROUND_INT, M_FTZ | M_SAT, GIVES_WORDS,
            "clamped(to_signed(integral_f32($x, $r)), -($s << ($w - 1)), (1 << ($w - $s)) - 1)"),
    CONVERT(from_int, T(F32), T(S8) | T(S16), 0, M_ROUND | M_FTZ, GIVES_WORDS, "__builtin_convertvector((i32v)sign_extended($a, $v), f32v)"),
    CONVERT(from_int, T(F32), T(U8) | T(U16), 0, M_ROUND | M_FTZ, GIVES_WORDS, "__builtin_convertvector((i32v)($a & ((1 << $v) - 1)), f32v)"),
    CONVERT(from_int, T(F32), T(S32), M_RN, M_FTZ, GIVES_WORDS, "__builtin_convertvector((i32v)$a, f32v)",
            .scalar = "REINTERPRET(float, uint32_t, (int32_t)$a)"),
    CONVERT(from_int, T(F32), T(U32), M_RN, M_FTZ, GIVES_WORDS, "unsigned_to_float($a)"),
    CONVERT(from_int, T(F32), T_INT64, M_RN, M_FTZ, GIVES_WORDS, "pair_to_float($a, $b, $t)"),

    DOUBLE(fadd, 0, M_RN, "add_f64($X, $Y)", .scalar = "$X + $Y"),
    DOUBLE(fsub, 0, M_RN, "subtract_f64($X, $Y)", .scalar = "$X - $Y"),
    DOUBLE(fmul, 0, M_RN, "multiply_f64($X, $Y)", .scalar = "$X * $Y"),
    DOUBLE(fma, 0, M_RN, "fma_f64($X, $Y, $Z)", .scalar = "__builtin_fma($X, $Y, $Z)"),
    DOUBLE(fdiv, 0, M_RN, "divide_f64($X, $Y)", .scalar = "$X / $Y"),
    DOUBLE(rcp, 0, M_RN, "divide_f64(all_of(1), $X)"),
    DOUBLE(sqrt, 0, M_RN, "sqrt_f64($X)"),
    DOUBLE(rsqrt, M_APPROX, 0, "divide_f64(all_of(1), sqrt_f64($X))"),
    DOUBLE(rcp_gross, M_FTZ, 0, "gross_result(1 / gross($X))"),
    DOUBLE(rsqrt_gross, M_FTZ, 0, "gross_result(1 / sqrt_f64(gross($X)))"),
    DOUBLE(fmin, 0, 0, "extreme_double($X, $Y, true)"),
    DOUBLE(fmax, 0, 0, "extreme_double($X, $Y, false)"),
    DOUBLE(fabs, 0, 0, "(u64v)$X & ~((u64v)($X == $X) & DOUBLE_SIGN)"),
    DOUBLE(fneg, 0, 0, "(u64v)$X ^ ((u64v)($X == $X) & DOUBLE_SIGN)"),
    WORD(copysign, T(F64), "$c", .high = "($b & SIGN) | ($d & ~SIGN)"),
    CONVERT(float, T(F64), T(F64), M_ROUND_INT, 0, GIVES_DOUBLE, "integral_f64($X, $r)"),
    CONVERT(float, T(F64), T(F32), 0, 0, GIVES_DOUBLE, "to_doubles((f32v)reordered($a), $h)", .scalar = "$x"),
    CONVERT(float, T(F32), T(F64), M_RN, 0, GIVES_WORDS, "reordered((u32v)to_singles($1, $2))"),
    CONVERT(from_int, T(F64), T(S32), 0, M_ROUND, GIVES_DOUBLE, "signed_to_doubles(reordered($a), $h)", .scalar = "(int32_t)$a"),
    CONVERT(from_int, T(F64), T(U32), 0, M_RN, GIVES_DOUBLE, "unsigned_to_doubles(reordered($a), $h)"),
    CONVERT(from_int, T(F64), T(S64), M_RN, 0, GIVES_DOUBLE, "signed_to_doubles(reordered($b), $h) * 0x1p32 + unsigned_to_doubles(reordered($a), $h)"),
    CONVERT(from_int, T(F64), T(U64), M_RN, 0, GIVES_DOUBLE, "unsigned_to_doubles(reordered($b), $h) * 0x1p32 + unsigned_to_doubles(reordered($a), $h)"),
    CONVERT(to_int, T(S32), T(F64), M_ROUND_INT, M_SAT, GIVES_WORDS,
            "reordered(doubles_to_signed(within_signed(integral_f64($1, $r)), within_signed(integral_f64($2, $r))))"),

    CONVERT(float, T(F32), T(F16), 0, 0, GIVES_FLOAT, "$x"),
    CONVERT(float, T(F32), T(BF16), 0, 0, GIVES_WORDS, "$a << 16"),
    CONVERT(float, T_HALVES, T(F32), M_RN, 0, GIVES_HALF, "$x"),
    HALF(fadd, 0, M_RN | M_FTZ | M_SAT, "$x + $y"),
    HALF(fsub, 0, M_RN | M_FTZ | M_SAT, "$x - $y"),
    HALF(fmul, 0, M_RN | M_FTZ | M_SAT, "$x * $y"),
    /* A product that is no longer than a half can be added as one. */
    {OP_fma, T(F16), 0, 0, M_RN | M_FTZ | M_SAT | M_RELU, GIVES_HALF, .vector = "$n ? $x * $y + $z : half_fma($x, $y, $z)"},
    {OP_fma, T(BF16), 0, 0, M_RN | M_RELU, GIVES_HALF, "half_fma($x, $y, $z)", .unless = "product_may_be_inexact($x, $y)"},
    HALF(fabs, 0, M_FTZ, "(u32v)$x & ~SIGN"),
    HALF(fneg, 0, M_FTZ, "(u32v)$x ^ SIGN"),
    HALF(fmin, 0, M_FTZ | M_NAN, "half_extreme($m, $x, $y, true)"),
    HALF(fmax, 0, M_FTZ | M_NAN, "half_extreme($m, $x, $y, false)"),
    HALF(ex2, M_APPROX, M_FTZ, "HALF_IN_DOUBLES($x, approximate_ex2)"),
    HALF(tanh, M_APPROX, 0, "HALF_IN_DOUBLES($x, approximate_tanh)"),
};
/* clang-format on */

const struct native_form *native_form_of(const struct insn *insn, bool has_avx512)
{
    const struct ptx_instruction *ptx = &insn->ptx;
    if (insn->kind != INSN_COMPUTE || ptx->modifiers.mode == PTX_HI)
        return NULL;
    for (const struct native_form *form = forms; form < forms + COUNT_OF(forms); form++)
        if (form->opcode == ptx->opcode && ptx_type_in(ptx->type, form->types) &&
            (!form->second_types || ptx_type_in(ptx->second_type, form->second_types)) &&
            (ptx->modifiers.classes & ~form->allowed) == form->required &&
            (has_avx512 || !form->needs_avx512))
            return form;
    return NULL;
}
