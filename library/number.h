/* The types of scalars and of buffers' elements, and their values as bytes and as text. */
#ifndef LIBRARY_NUMBER_H
#define LIBRARY_NUMBER_H

#include "base/text.h"
#include "ptx_parser/types.h"

enum number_kind { NUMBER_BOOL, NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_FLOAT };

/* There is one of each, so they are compared by address. */
struct number_type {
    const char *name; /* "f32" */
    enum number_kind kind;
    uint32_t size;
    enum ptx_type format; /* of a float */
};

/* Holds every value of every type exactly. */
typedef long double number;

#define NUMBER_TYPE_NAMES "bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64 e4m3 e5m2"

/* These give NULL if there is none. By size, a float is IEEE's. */
const struct number_type *number_type_named(const char *name);
const struct number_type *number_type_of(enum number_kind kind, uint64_t size);

number number_load(const struct number_type *type, const uint8_t *bytes);
/* A float rounds to nearest. Anything else must fit. */
void number_store(const struct number_type *type, number value, uint8_t *bytes);
/* What storing and loading would give. */
number number_round(const struct number_type *type, number value);
/* Whether the type holds the value: exactly, or for a float without overflow. */
bool number_fits(const struct number_type *type, number value);

/* Decimal or hexadecimal, inf, nan, true or false. `type` may be NULL; it only decides how to round. */
bool number_parse(const struct number_type *type, const char *text, number *value);
/* With no more digits than it takes to read the value back. */
void number_print(const struct number_type *type, number value, struct text *out);

#endif
