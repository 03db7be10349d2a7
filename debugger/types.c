#include "debugger/types.h"

#include <dwarf.h>
#include <string.h>

enum { LONGEST_CHAIN = 64 };

const struct debug_type type_bool = {.kind = TYPE_BOOL, .size = 1},
                        type_int = {.kind = TYPE_SIGNED, .size = 4},
                        type_unsigned = {.kind = TYPE_UNSIGNED, .size = 4},
                        type_long = {.kind = TYPE_SIGNED, .size = 8},
                        type_unsigned_long = {.kind = TYPE_UNSIGNED, .size = 8},
                        type_float = {.kind = TYPE_FLOAT, .size = 4},
                        type_double = {.kind = TYPE_FLOAT, .size = 8},
                        type_vector = {.kind = TYPE_STRUCTURE, .size = DEBUG_VECTOR_BYTES};

static const struct debug_type type_void = {.kind = TYPE_VOID, .size = 1};

static const struct debug_type *new_type(struct arena *arena, struct debug_type type)
{
    return arena_copy(arena, &type, sizeof type);
}

const struct debug_type *pointer_to(struct arena *arena, const struct debug_type *target)
{
    return new_type(arena, (struct debug_type){TYPE_POINTER, 8, target, NULL});
}

const struct debug_type *array_of(struct arena *arena, const struct debug_type *element, uint64_t count)
{
    return new_type(arena, (struct debug_type){TYPE_ARRAY, element->size * count, element, NULL});
}

static const struct debug_type *read_array(struct arena *arena, const struct dwarf_entry *range,
                                           const struct debug_type *element, uint32_t depth)
{
    if (!range || depth == LONGEST_CHAIN)
        return element;
    const struct dwarf_attribute *upper = dwarf_find(range, DW_AT_upper_bound, DWARF_NUMBER);
    element = read_array(arena, range->next_sibling, element, depth + 1);
    const uint64_t count = upper ? upper->value + 1 : dwarf_find_number(range, DW_AT_count);
    return new_type(arena, (struct debug_type){TYPE_ARRAY, element->size * count, element, range->parent});
}

static enum type_kind kind_of_base(const struct dwarf_entry *entry)
{
    switch (dwarf_find_number(entry, DW_AT_encoding)) {
    case DW_ATE_boolean: return TYPE_BOOL;
    case DW_ATE_float: return TYPE_FLOAT;
    case DW_ATE_signed:
    case DW_ATE_signed_char: return TYPE_SIGNED;
    default: return TYPE_UNSIGNED;
    }
}

enum ptx_type small_float_of(const struct dwarf_entry *entry)
{
    /* nvcc leaves out the namespaces of PyTorch's and CUTLASS's. */
    static const struct {
        const char *name;
        enum ptx_type type;
    } formats[] = {{"__half", PTX_F16},          {"half", PTX_F16},           {"Half", PTX_F16},
                   {"half_t", PTX_F16},          {"__nv_bfloat16", PTX_BF16}, {"nv_bfloat16", PTX_BF16},
                   {"BFloat16", PTX_BF16},       {"bfloat16_t", PTX_BF16},    {"__nv_fp8_e4m3", PTX_E4M3X2},
                   {"__nv_fp8_e5m2", PTX_E5M2X2}};
    const struct dwarf_attribute *name = dwarf_find(entry, DW_AT_name, DWARF_STRING);
    const struct dwarf_entry *child = entry->first_child;
    if (!name || (entry->tag != DW_TAG_structure_type && entry->tag != DW_TAG_class_type) ||
        (child && (child->tag != DW_TAG_member || child->next_sibling)))
        return PTX_B8;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const bool is_byte = formats[i].type == PTX_E4M3X2 || formats[i].type == PTX_E5M2X2;
        if (!strcmp(name->string, formats[i].name) &&
            dwarf_find_number(entry, DW_AT_byte_size) == 2u - is_byte)
            return formats[i].type;
    }
    return PTX_B8;
}

static const struct debug_type *read_type_of(struct arena *arena, const struct dwarf_entry *user,
                                             uint32_t depth)
{
    const struct dwarf_attribute *reference = dwarf_find_inherited(user, DW_AT_type, DWARF_REFERENCE);
    const struct dwarf_entry *entry = reference && depth < LONGEST_CHAIN ? reference->entry : NULL;
    if (!entry)
        return &type_void;
    const uint64_t size = dwarf_find_number(entry, DW_AT_byte_size);
    switch (entry->tag) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        if (!size || size > sizeof(uint64_t))
            return array_of(arena, &type_unsigned_long, size / sizeof(uint64_t));
        return new_type(arena,
                        (struct debug_type){entry->tag == DW_TAG_base_type ? kind_of_base(entry) : TYPE_ENUM,
                                            size, NULL, entry});
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return new_type(arena,
                        (struct debug_type){small_float_of(entry) == PTX_B8 ? TYPE_STRUCTURE : TYPE_FLOAT,
                                            size, NULL, entry});
    case DW_TAG_pointer_type: return pointer_to(arena, read_type_of(arena, entry, depth + 1));
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return new_type(arena,
                        (struct debug_type){TYPE_REFERENCE, 8, read_type_of(arena, entry, depth + 1), entry});
    case DW_TAG_array_type:
        return read_array(arena, entry->first_child, read_type_of(arena, entry, depth + 1), 0);
    case DW_TAG_subroutine_type: return &type_void;
    default: return read_type_of(arena, entry, depth + 1); /* a typedef or a qualifier */
    }
}

const struct debug_type *type_of_entry(struct arena *arena, const struct dwarf_entry *entry)
{
    return read_type_of(arena, entry, 0);
}

const struct debug_type *type_of_register(struct arena *arena, enum ptx_type type)
{
    if (type == PTX_PRED || type == PTX_F32 || type == PTX_F64)
        return type == PTX_PRED ? &type_bool : type == PTX_F32 ? &type_float : &type_double;
    if (type == PTX_B128)
        return array_of(arena, &type_unsigned_long, 2);
    return new_type(
        arena, (struct debug_type){.kind = ptx_type_class(type) == PTX_SIGNED ? TYPE_SIGNED : TYPE_UNSIGNED,
                                   .size = max_u64(ptx_type_bits(type) / 8, 1)});
}

bool is_base_class(const struct dwarf_entry *entry)
{
    const struct dwarf_attribute *name = dwarf_find(entry, DW_AT_name, DWARF_STRING);
    return entry->tag == DW_TAG_member && name && strncmp(name->string, "__b_", strlen("__b_")) == 0;
}

static void read_member(struct arena *arena, const struct dwarf_entry *entry, struct member *member)
{
    const struct dwarf_attribute *name = dwarf_find(entry, DW_AT_name, DWARF_STRING);
    *member = (struct member){.name = name && *name->string && !is_base_class(entry) ? name->string : NULL,
                              .type = type_of_entry(arena, entry),
                              .offset = dwarf_find_number(entry, DW_AT_data_member_location),
                              .bits = (uint32_t)min_u64(dwarf_find_number(entry, DW_AT_bit_size), 64)};
    const struct dwarf_attribute *block = dwarf_find(entry, DW_AT_data_member_location, DWARF_BLOCK);
    if (block) {
        struct dwarf_cursor cursor = dwarf_block_cursor(block);
        member->offset = dwarf_read_fixed(&cursor, 1) == DW_OP_plus_uconst ? dwarf_read_unsigned(&cursor) : 0;
    }
    if (member->bits) /* its offset counts from the most significant bit */
        member->shift =
            (uint32_t)(8 * member->type->size - member->bits - dwarf_find_number(entry, DW_AT_bit_offset)) %
            64;
}

bool type_member(struct arena *arena, const struct debug_type *type, size_t index, struct member *member)
{
    static const char *const components[] = {"x", "y", "z"};
    if (type == &type_vector && index < COUNT_OF(components)) {
        *member = (struct member){.name = components[index], .type = &type_unsigned, .offset = 4 * index};
        return true;
    }
    for (const struct dwarf_entry *child = type->entry ? type->entry->first_child : NULL; child;
         child = child->next_sibling) {
        if ((child->tag == DW_TAG_member || child->tag == DW_TAG_inheritance) && index-- == 0) {
            read_member(arena, child, member);
            return true;
        }
    }
    return false;
}
