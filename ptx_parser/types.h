/* PTX's types and state spaces. */
#ifndef PTX_PARSER_TYPES_H
#define PTX_PARSER_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ptx_type_class { PTX_OPAQUE, PTX_PREDICATE, PTX_BITS, PTX_UNSIGNED, PTX_SIGNED, PTX_FLOAT };

/* enumerator, spelling, bits, class */
#define PTX_TYPES(X)                          \
    X(PTX_NO_TYPE, "", 0, PTX_OPAQUE)         \
    X(PTX_PRED, "pred", 1, PTX_PREDICATE)     \
    X(PTX_B8, "b8", 8, PTX_BITS)              \
    X(PTX_B16, "b16", 16, PTX_BITS)           \
    X(PTX_B32, "b32", 32, PTX_BITS)           \
    X(PTX_B64, "b64", 64, PTX_BITS)           \
    X(PTX_B128, "b128", 128, PTX_BITS)        \
    X(PTX_U8, "u8", 8, PTX_UNSIGNED)          \
    X(PTX_U16, "u16", 16, PTX_UNSIGNED)       \
    X(PTX_U32, "u32", 32, PTX_UNSIGNED)       \
    X(PTX_U64, "u64", 64, PTX_UNSIGNED)       \
    X(PTX_U16X2, "u16x2", 32, PTX_UNSIGNED)   \
    X(PTX_S8, "s8", 8, PTX_SIGNED)            \
    X(PTX_S16, "s16", 16, PTX_SIGNED)         \
    X(PTX_S32, "s32", 32, PTX_SIGNED)         \
    X(PTX_S64, "s64", 64, PTX_SIGNED)         \
    X(PTX_S16X2, "s16x2", 32, PTX_SIGNED)     \
    X(PTX_F16, "f16", 16, PTX_FLOAT)          \
    X(PTX_F16X2, "f16x2", 32, PTX_FLOAT)      \
    X(PTX_BF16, "bf16", 16, PTX_FLOAT)        \
    X(PTX_BF16X2, "bf16x2", 32, PTX_FLOAT)    \
    X(PTX_TF32, "tf32", 32, PTX_FLOAT)        \
    X(PTX_F32, "f32", 32, PTX_FLOAT)          \
    X(PTX_F32X2, "f32x2", 64, PTX_FLOAT)      \
    X(PTX_F64, "f64", 64, PTX_FLOAT)          \
    X(PTX_E4M3X2, "e4m3x2", 16, PTX_FLOAT)    \
    X(PTX_E5M2X2, "e5m2x2", 16, PTX_FLOAT)    \
    X(PTX_E4M3, "e4m3", 8, PTX_FLOAT)         \
    X(PTX_E5M2, "e5m2", 8, PTX_FLOAT)         \
    X(PTX_E4M3X4, "e4m3x4", 32, PTX_FLOAT)    \
    X(PTX_E5M2X4, "e5m2x4", 32, PTX_FLOAT)    \
    X(PTX_E2M3X2, "e2m3x2", 16, PTX_FLOAT)    \
    X(PTX_E3M2X2, "e3m2x2", 16, PTX_FLOAT)    \
    X(PTX_E2M3X4, "e2m3x4", 32, PTX_FLOAT)    \
    X(PTX_E3M2X4, "e3m2x4", 32, PTX_FLOAT)    \
    X(PTX_E2M1X2, "e2m1x2", 8, PTX_FLOAT)     \
    X(PTX_E2M1X4, "e2m1x4", 16, PTX_FLOAT)    \
    X(PTX_UE8M0X2, "ue8m0x2", 16, PTX_FLOAT)  \
    X(PTX_S2F6X2, "s2f6x2", 16, PTX_FLOAT)    \
    X(PTX_U4, "u4", 4, PTX_UNSIGNED)          \
    X(PTX_S4, "s4", 4, PTX_SIGNED)            \
    X(PTX_U2, "u2", 2, PTX_UNSIGNED)          \
    X(PTX_S2, "s2", 2, PTX_SIGNED)            \
    X(PTX_TEXREF, "texref", 64, PTX_OPAQUE)   \
    X(PTX_SURFREF, "surfref", 64, PTX_OPAQUE) \
    X(PTX_SAMPLERREF, "samplerref", 64, PTX_OPAQUE)

enum ptx_type {
#define X(type, ...) type,
    PTX_TYPES(X)
#undef X
        PTX_TYPE_COUNT
};

enum ptx_space { PTX_GENERIC, PTX_GLOBAL, PTX_CONST, PTX_SHARED, PTX_LOCAL, PTX_PARAM, PTX_REG, PTX_TEX };

static inline uint32_t ptx_type_bits(enum ptx_type type)
{
#define X(type, name, bits, class) bits,
    static const uint8_t widths[] = {PTX_TYPES(X)};
#undef X
    return widths[type];
}

static inline enum ptx_type_class ptx_type_class(enum ptx_type type)
{
#define X(type, name, bits, class) class,
    static const uint8_t classes[] = {PTX_TYPES(X)};
#undef X
    return (enum ptx_type_class)classes[type];
}

/* Names carry no leading dot. An unknown one gives PTX_NO_TYPE. */
enum ptx_type ptx_type_named(const char *name, size_t length);
const char *ptx_type_name(enum ptx_type type);
const char *ptx_space_name(enum ptx_space space);

#endif
