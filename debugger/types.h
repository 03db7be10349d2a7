/* C types, read from DWARF, and values of them in words. */
#ifndef DEBUGGER_TYPES_H
#define DEBUGGER_TYPES_H

#include "debugger/target.h"

enum type_kind {
    TYPE_VOID,
    TYPE_ARRAY,
    TYPE_STRUCTURE,
    /* Scalars. */
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_BOOL,
    TYPE_ENUM,
    TYPE_SIGNED,
    TYPE_UNSIGNED,
};

struct debug_type {
    enum type_kind kind;
    uint64_t size;
    const struct debug_type *target; /* what it points at, or its element */
    const struct dwarf_entry *entry; /* NULL for one of ours */
};

/* The format of a structure that is a half, a bfloat16 or an fp8, and so a TYPE_FLOAT; or else PTX_B8. */
enum ptx_type small_float_of(const struct dwarf_entry *entry);

extern const struct debug_type type_bool, type_int, type_unsigned, type_long, type_unsigned_long, type_float,
    type_double, type_vector;

/* The type that a variable, member or function has. Never NULL. */
const struct debug_type *type_of_entry(struct arena *arena, const struct dwarf_entry *entry);
const struct debug_type *type_of_register(struct arena *arena, enum ptx_type type);
const struct debug_type *pointer_to(struct arena *arena, const struct debug_type *target);
const struct debug_type *array_of(struct arena *arena, const struct debug_type *element, uint64_t count);

struct member {
    const char *name; /* NULL for a base class or an anonymous member */
    const struct debug_type *type;
    uint64_t offset;
    uint32_t shift, bits; /* of a bit-field */
};

/* nvcc describes a base class as a member with a mangled name. */
bool is_base_class(const struct dwarf_entry *entry);

/* False after the last. */
bool type_member(struct arena *arena, const struct debug_type *type, size_t index, struct member *member);

struct debug_value {
    const struct debug_type *type;
    bool in_memory;
    uint64_t address;
    uint32_t shift, bits;
    uint64_t integer; /* a scalar's, once loaded; extended as its type asks */
    double real;
};

struct debug_value member_of(const struct debug_value *structure, const struct member *member);
/* Reads a scalar that is in memory. */
bool value_load(struct debug_target *target, struct debug_thread thread, struct debug_value *value);
/* Converts a loaded scalar as an assignment would. */
struct debug_value value_convert(const struct debug_value *value, const struct debug_type *type);
bool value_store(struct debug_target *target, struct debug_thread thread, const struct debug_value *to,
                 const struct debug_value *from);

/* As gdb would print it. `format` is 'x' for hexadecimal integers. */
void value_print(struct debug_target *target, struct debug_thread thread, struct debug_value value,
                 char format, struct text *out);

#endif
