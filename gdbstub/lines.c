#include "gdbstub/lines.h"

#include <dwarf.h>

#include "gdbstub/bytes.h"

uint64_t lines_file_number(struct line_program *table, const char *path)
{
    uint64_t *number = map_get(&table->numbers, path, strlen(path));
    if (!number) {
        number = ARENA_NEW(&table->arena, uint64_t, 1);
        *number = table->numbers.count + 1;
        map_put(&table->numbers, path, strlen(path), number);
        text_append_terminated(&table->files, *path ? path : "??");
        put_fixed(&table->files, 0, 3); /* folder, time and size */
    }
    return *number;
}

uint64_t lines_file_of(struct line_program *table, const struct finding_frame *frame)
{
    return lines_file_number(table, frame->in_ptx ? table->listing : frame->file);
}

static void put_extended(struct text *out, uint8_t operation, uint64_t operand, size_t size)
{
    put_byte(out, 0);
    put_unsigned(out, 1 + size);
    put_byte(out, operation);
    put_fixed(out, operand, size);
}

struct line_row {
    uint64_t pc;
    int64_t line;
};

static void add_row(struct line_program *table, struct line_row *last, uint64_t pc,
                    const struct finding_frame *frame, bool ends_prologue)
{
    struct text *out = &table->program;
    put_byte(out, DW_LNS_set_file);
    put_unsigned(out, lines_file_of(table, frame));
    put_byte(out, DW_LNS_advance_line);
    put_signed(out, frame->line - last->line);
    put_byte(out, DW_LNS_advance_pc);
    put_unsigned(out, pc - last->pc);
    if (ends_prologue)
        put_byte(out, DW_LNS_set_prologue_end);
    put_byte(out, DW_LNS_copy);
    *last = (struct line_row){pc, frame->line};
}

/* Where a statement begins an inlined call, the line of the call gets a row too, so that a breakpoint can be
 * put on it. */
void lines_add_function(struct line_program *table, const struct debug_function *function)
{
    struct text *out = &table->program;
    struct line_row last = {function->start, 1};
    struct finding_frame frames[DEEPEST_SOURCE], before[DEEPEST_SOURCE];
    size_t depth_before = 0;
    put_extended(out, DW_LNE_set_address, function->start, 8);
    for (uint64_t pc = function->start; pc < function->end; pc += STATEMENT_BYTES) {
        const size_t depth = function_source(function, pc, frames);
        size_t changed = depth; /* the innermost so many frames */
        for (size_t i = depth_before; changed && i-- && frames[changed - 1].line == before[i].line &&
                                      frames[changed - 1].file == before[i].file;)
            changed--;
        if (!changed && (depth != depth_before || pc == function->body))
            changed = 1;
        while (changed--)
            add_row(table, &last, pc, &frames[changed], pc == function->body);
        memcpy(before, frames, depth * sizeof *frames);
        depth_before = depth;
    }
    put_byte(out, DW_LNS_advance_pc);
    put_unsigned(out, function->end - last.pc);
    put_extended(out, DW_LNE_end_sequence, 0, 0);
}

struct text lines_finish(struct line_program *table)
{
    /* The units of code; that rows are statements; the special opcodes, which go unused; and how many
     * operands each standard one has. */
    static const char parameters[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    struct text out = {0};
    const size_t unit = begin_length(&out);
    put_fixed(&out, 4, 2); /* version */
    const size_t header = begin_length(&out);
    text_append(&out, parameters, sizeof parameters);
    put_byte(&out, 0); /* no folders */
    text_append(&out, text_string(&table->files), table->files.length);
    put_byte(&out, 0);
    end_length(&out, header);
    text_append(&out, text_string(&table->program), table->program.length);
    end_length(&out, unit);
    text_free(&table->files);
    text_free(&table->program);
    map_free(&table->numbers);
    arena_free(&table->arena);
    return out;
}
