/* A -G build keeps the types of local variables, and indexes a member array as "add %a, %SP, variable;
 * add %b, %a, member; add %c, %b, index". Giving %a the tag of that member catches an overrun into the next.
 */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "emu/compile/compiler.h"
#include "ptx_parser/dwarf_tree.h"
#include "ptx_parser/source.h"
#include "report/source_text.h"

enum { STATEMENTS_SEARCHED = 12, DEEPEST_TYPE = 32 };

/* Part of the frame, and its type. */
struct frame_object {
    const struct dwarf_entry *entry; /* a variable or a member */
    uint64_t offset, size;
};

static const char *name_of(const struct dwarf_entry *entry)
{
    const struct dwarf_attribute *name = dwarf_find_inherited(entry, DW_AT_name, DWARF_STRING);
    return name ? name->string : "";
}

/* Without typedefs and qualifiers. NULL for void. */
static const struct dwarf_entry *type_of(const struct dwarf_entry *entry)
{
    for (uint32_t depth = 0; entry && depth < DEEPEST_TYPE; depth++) {
        const struct dwarf_attribute *type = dwarf_find_inherited(entry, DW_AT_type, DWARF_REFERENCE);
        entry = type ? type->entry : NULL;
        if (entry && entry->tag != DW_TAG_typedef && entry->tag != DW_TAG_const_type &&
            entry->tag != DW_TAG_volatile_type)
            return entry;
    }
    return NULL;
}

static bool is_structure(const struct dwarf_entry *type)
{
    return type && (type->tag == DW_TAG_structure_type || type->tag == DW_TAG_class_type);
}

static uint64_t added_offset(struct dwarf_cursor *cursor)
{
    return dwarf_read_fixed(cursor, 1) == DW_OP_plus_uconst ? dwarf_read_unsigned(cursor) : 0;
}

/* The structure in the depot that holds this offset. */
static struct frame_object variable_at(const struct ptx_function *function, const struct ptx_variable *depot,
                                       uint64_t offset)
{
    const struct dwarf_tree *tree = ptx_dwarf(function->module);
    for (size_t i = 0; i < tree->entry_count; i++) {
        const struct dwarf_attribute *location = dwarf_find(tree->entries[i], DW_AT_location, DWARF_BLOCK);
        if (!location)
            continue;
        struct dwarf_cursor cursor = dwarf_block_cursor(location);
        const bool is_address = dwarf_read_fixed(&cursor, 1) == DW_OP_addr;
        const char *symbol = is_address ? ptx_section_symbol_at(cursor.section, cursor.offset) : NULL;
        if (!symbol || strcmp(symbol, depot->name) != 0 || !is_structure(type_of(tree->entries[i])))
            continue;
        struct frame_object variable = {tree->entries[i], dwarf_read_fixed(&cursor, 8),
                                        dwarf_find_number(type_of(tree->entries[i]), DW_AT_byte_size)};
        variable.offset += added_offset(&cursor);
        if (offset - variable.offset < variable.size)
            return variable;
    }
    return (struct frame_object){0};
}

/* A member is taken to reach to the next one, padding included. */
static struct frame_object member_at(struct frame_object outer, uint64_t offset)
{
    struct frame_object found = {0};
    uint64_t end = outer.offset + outer.size;
    for (const struct dwarf_entry *child = type_of(outer.entry)->first_child; child;
         child = child->next_sibling) {
        const struct dwarf_attribute *location = dwarf_find(child, DW_AT_data_member_location, DWARF_BLOCK);
        if (!location)
            continue;
        struct dwarf_cursor cursor = dwarf_block_cursor(location);
        const uint64_t start = outer.offset + added_offset(&cursor);
        if (start > offset)
            end = min_u64(end, start);
        else if (start >= found.offset)
            found = (struct frame_object){child, start, 0};
    }
    found.size = end - found.offset;
    return found;
}

/* A structure that is cast to a pointer, to be copied word by word, gives the same code as its first member.
 */
static bool source_indexes(const struct ptx_function *function, uint32_t statement, const char *member)
{
    struct finding_frame frames[2];
    statement_frames(function, statement, frames, COUNT_OF(frames));
    char *line = frames->in_ptx ? NULL : source_line_copy(frames->file, frames->line);
    struct text indexing = {0};
    text_printf(&indexing, "%s[", member);
    const bool indexes = line && strstr(line, indexing.chars);
    text_free(&indexing);
    free(line);
    return indexes;
}

/* The statement before this one that gives a register a sum with a constant; or NULL. */
static const struct ptx_statement *constant_sum_before(struct compiler *compiler,
                                                       const struct ptx_function *function,
                                                       const struct ptx_statement *statement,
                                                       const struct ptx_operand *sum)
{
    for (const struct ptx_statement *s = statement; sum->kind == PTX_OPERAND_REGISTER &&
                                                    s-- > function->statements &&
                                                    statement - s <= STATEMENTS_SEARCHED;) {
        if (!s->operand_count || s->operands->kind != PTX_OPERAND_REGISTER ||
            s->operands->index != sum->index)
            continue;
        const bool adds = ptx_instruction_of(&compiler->checker, function->module, s)->opcode == OP_add;
        return adds && s->operand_count == 3 && s->operands[2].kind == PTX_OPERAND_INTEGER ? s : NULL;
    }
    return NULL;
}

/* The variable by which findings name it, such as 'layout.strides'; NULL unless an array starts there. */
static const struct ptx_variable *array_at(struct compiler *compiler, const struct ptx_function *function,
                                           const struct ptx_variable *depot, uint64_t offset,
                                           uint32_t statement)
{
    struct frame_object object = variable_at(function, depot, offset);
    struct ptx_variable array = *depot;
    array.name = object.entry ? name_of(object.entry) : "";
    for (uint32_t depth = 0; depth < DEEPEST_TYPE && is_structure(type_of(object.entry)); depth++) {
        object = member_at(object, offset);
        array.name =
            arena_printf(compiler->arena, "%s.%s", array.name, object.entry ? name_of(object.entry) : "");
    }
    const struct dwarf_entry *type = type_of(object.entry);
    if (!type || type->tag != DW_TAG_array_type || object.offset != offset ||
        offset + object.size > depot->size || !source_indexes(function, statement, name_of(object.entry)))
        return NULL;
    array.size = object.size;
    return arena_copy(compiler->arena, &array, sizeof array);
}

void tag_member_arrays(struct compiler *compiler, const struct ptx_function *function,
                       const struct placement *depot)
{
    for (uint32_t i = 0; function->module->debug && i < function->statement_count; i++) {
        const struct ptx_statement *indexing = &function->statements[i];
        if (indexing->operand_count != 3 || indexing->operands[2].kind != PTX_OPERAND_REGISTER ||
            ptx_instruction_of(&compiler->checker, function->module, indexing)->opcode != OP_add)
            continue;
        const struct ptx_statement *first = indexing;
        uint64_t offset = 0;
        while (first && !takes_address_of_part(compiler, function, first)) {
            first = constant_sum_before(compiler, function, first, &first->operands[1]);
            offset += first ? first->operands[2].value : 0;
        }
        const struct ptx_variable *array =
            first ? array_at(compiler, function, depot->variable, offset, i) : NULL;
        if (!array || compiler->objects[WINDOW_LOCAL - WINDOW_SHARED].count >= STATIC_TAGS / 2)
            continue;
        const uint32_t start =
            add_object(compiler, WINDOW_LOCAL, (depot->address & OFFSET_MASK) + offset, array->size, array);
        struct frame_part *part = ARENA_NEW(compiler->arena, struct frame_part, 1);
        *part = (struct frame_part){first->operands[2].value,
                                    (uint64_t)start - depot->address - offset + first->operands[2].value};
        map_put(&compiler->member_arrays, arena_copy(compiler->arena, (const void *)&first, sizeof(void *)),
                sizeof(void *), part);
    }
}
