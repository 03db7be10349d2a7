/* Compilers merge a function's local variables into one array, the depot. Their boundaries still show: the
 * address of each is taken as "add %rd, %SP, offset", and only ever of a whole one. Giving each such part a
 * tag of its own catches a local array that overruns into the next. */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compiler.h"

bool takes_address_of_part(struct compiler *compiler, const struct ptx_function *function,
                           const struct ptx_statement *statement)
{
    const struct ptx_operand *operands = statement->operands;
    if (statement->operand_count != 3 || operands[1].kind != PTX_OPERAND_REGISTER ||
        operands[2].kind != PTX_OPERAND_INTEGER)
        return false;
    const char *base = function->registers[operands[1].index].name;
    if (strcmp(base, "%SP") != 0 && strcmp(base, "%SPL") != 0)
        return false;
    const struct ptx_instruction *ptx = ptx_instruction_of(&compiler->checker, function->module, statement);
    return ptx->opcode == OP_add && ptx->type == PTX_U64;
}

static int by_offset(const void *left, const void *right)
{
    const struct frame_part *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void divide_frame(struct compiler *compiler, struct routine *routine, const struct placement *depot)
{
    const struct ptx_function *function = routine->function;
    const uint64_t size = depot->variable->size;
    ARRAY(struct frame_part) parts = {0};
    for (uint32_t i = 0; i < function->statement_count; i++)
        if (takes_address_of_part(compiler, function, &function->statements[i]) &&
            function->statements[i].operands[2].value < size)
            ARRAY_PUSH(parts, (struct frame_part){.offset = function->statements[i].operands[2].value});
    if (!parts.count)
        return;
    tag_member_arrays(compiler, function, depot);
    qsort(parts.items, parts.count, sizeof *parts.items, by_offset);
    uint32_t count = 0;
    for (size_t i = 0; i < parts.count; i++)
        if (!count || parts.items[i].offset != parts.items[count - 1].offset)
            parts.items[count++] = parts.items[i];

    const bool has_tags = compiler->objects[WINDOW_LOCAL - WINDOW_SHARED].count + count <= STATIC_TAGS;
    const uint32_t start = depot->address & OFFSET_MASK;
    if (has_tags && start + size <= OFFSET_MASK && (count > 1 || parts.items[0].offset)) {
        for (uint32_t i = 0; i < count; i++) {
            struct frame_part *part = &parts.items[i];
            const uint64_t end = i + 1 < count ? part[1].offset : size;
            part->addend = add_object(compiler, WINDOW_LOCAL, start + part->offset, end - part->offset,
                                      depot->variable) -
                           depot->address;
        }
        routine->frame_parts = arena_copy(compiler->arena, parts.items, count * sizeof *parts.items);
        routine->frame_part_count = count;
    }
    free(parts.items);
}

const struct frame_part *frame_part_taken(struct compiler *compiler, const struct routine *routine,
                                          const struct ptx_statement *statement)
{
    const struct frame_part *member =
        map_get(&compiler->member_arrays, (const void *)&statement, sizeof(void *));
    if (member)
        return member;
    if (!routine->frame_part_count || !takes_address_of_part(compiler, routine->function, statement))
        return NULL;
    const struct frame_part wanted = {.offset = statement->operands[2].value};
    return bsearch(&wanted, routine->frame_parts, routine->frame_part_count, sizeof wanted, by_offset);
}
