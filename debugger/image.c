#include "debugger/image.h"

#include <ctype.h>
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "debugger/plain_variables.h"
#include "emu/api/debug.h"
#include "ptx_parser/source.h"

static bool has_opcode_among(const struct ptx_statement *statement, const char *const *opcodes)
{
    while (*opcodes && !starts_with(statement->opcode, *opcodes))
        opcodes++;
    return *opcodes;
}

static bool is_effect(const struct ptx_statement *statement)
{
    static const char *const opcodes[] = {"call",      "clusterlaunch", "cp.",       "mbarrier",   "multimem",
                                          "red.async", "st.async",      "st.bulk",   "stmatrix",   "sured",
                                          "sust",      "tcgen05",       "tensormap", "wmma.store", NULL};
    return has_opcode_among(statement, opcodes);
}

static bool is_irreversible(const struct ptx_statement *statement)
{
    static const char *const opcodes[] = {"clusterlaunch", "sured", "sust", NULL};
    if (has_opcode_among(statement, opcodes))
        return true;
    struct call_shape call;
    if (!is_call(statement) || !read_call(statement, &call) || call.target->kind != PTX_OPERAND_FUNCTION)
        return false;
    const struct ptx_function *callee = call.target->function;
    const bool is_harmless = !strcmp(callee->name, "vprintf") || !strcmp(callee->name, "__assertfail");
    return !callee->definition && !is_harmless; /* the heap, and the device runtime */
}

static void mark_statements(struct debug_function *function, struct arena *arena)
{
    const struct ptx_function *ptx = function->ptx;
    function->marks = arena_alloc(arena, ptx->statement_count + 1ull);
    function->marks[statement_at(function, function->body)] = ptx->is_kernel ? MARK_ENTRY : 0;
    for (uint32_t i = 0; i < ptx->statement_count; i++) {
        const char *opcode = ptx->statements[i].opcode;
        if (starts_with(opcode, "exit") || (ptx->is_kernel && starts_with(opcode, "ret")))
            function->marks[i] |= MARK_LAST;
        if (is_irreversible(&ptx->statements[i]))
            function->marks[i] |= MARK_IRREVERSIBLE;
        if (is_effect(&ptx->statements[i]))
            function->marks[i] |= MARK_EFFECT;
    }
}

/* nvcc gives a function's prologue a .loc of its own. */
static uint32_t first_after_prologue(const struct ptx_function *ptx)
{
    for (uint32_t i = 1; i < ptx->statement_count; i++)
        if (ptx->statements[i].location != ptx->statements[0].location)
            return i;
    return 0;
}

const struct ptx_variable *function_variable(const struct debug_function *function, uint32_t index)
{
    const struct ptx_function *ptx = function->ptx;
    if (index < ptx->parameter_count)
        return ptx->parameters[index];
    return index - ptx->parameter_count < ptx->local_count ? ptx->locals[index - ptx->parameter_count] : NULL;
}

uint32_t parameter_offset(const struct debug_function *function, uint32_t index)
{
    uint64_t offset = function->parameters_offset;
    for (uint32_t i = 0; i < index; i++)
        offset += align_up(min_u64(function->ptx->parameters[i]->size, MOST_PARAMETER_BYTES), 8);
    return (uint32_t)offset;
}

static uint64_t add_function(struct debug_image *image, const struct ptx_function *ptx, uint64_t start)
{
    struct debug_function function = {
        .program = image->program,
        .ptx = ptx,
        .image = image,
        .start = start,
        .end = start + STATEMENT_BYTES * (ptx->statement_count + 1ull),
        .body = start + STATEMENT_BYTES * (uint64_t)first_after_prologue(ptx),
        .variables_offset = ptx->register_count * REGISTER_BYTES,
        .has_source = ptx_source_frames(ptx, 0, &(struct ptx_frame){0}, 1) != 0,
    };
    function.parameters_offset = function.variables_offset + 8 * (ptx->parameter_count + ptx->local_count);
    function.frame_bytes = (uint32_t)align_up(parameter_offset(&function, ptx->parameter_count) + 8, 16);
    mark_statements(&function, &image->arena);
    for (const struct ptx_label *label = ptx->labels; label < ptx->labels + ptx->label_count; label++) {
        const uint64_t address = start + STATEMENT_BYTES * (uint64_t)label->statement;
        map_put(&image->labels, label->name, strlen(label->name),
                arena_copy(&image->arena, &address, sizeof address));
    }
    ARRAY_PUSH(image->functions, function);
    return function.end;
}

static bool has_register_parameter(const struct ptx_function *function)
{
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (function->parameters[i]->space == PTX_REG)
            return true;
    return false;
}

static void find_entries(struct debug_image *image)
{
    image->is_synthetic = !ptx_dwarf(image->module)->entry_count;
    const struct dwarf_tree *tree = image->tree =
        image->is_synthetic ? describe_plain_variables(image) : ptx_dwarf(image->module);
    for (size_t i = 0; i < tree->entry_count; i++) {
        const struct dwarf_entry *entry = tree->entries[i];
        const uint64_t pc = entry->tag == DW_TAG_subprogram ? image_address(image, entry, DW_AT_low_pc) : 0;
        const struct debug_function *function = image_function_at(image, pc);
        if (!function)
            continue;
        image->functions.items[function - image->functions.items].entry = entry;
        if (!image->is_synthetic && !has_register_parameter(function->ptx))
            *function->marks |= MARK_PROLOGUE;
    }
}

uint64_t module_digest(const struct ptx_module *module)
{
    return hash_bytes(module->text, module->text_length);
}

struct debug_image *image_create(const struct emu_program *program, const struct ptx_module *module,
                                 uint64_t start)
{
    enum { PAGE = 4096 };
    struct debug_image *image = must_calloc(1, sizeof *image);
    *image = (struct debug_image){.program = program, .module = module, .start = start, .code_end = start};
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *ptx = module->functions[i];
        if (ptx->definition == ptx && !ptx->error)
            image->code_end = add_function(image, ptx, image->code_end);
    }
    bool any_source = false;
    for (size_t i = 0; i < image->functions.count; i++)
        any_source |= image->functions.items[i].has_source;
    for (size_t i = 0; i < image->functions.count; i++) {
        struct debug_function *function = &image->functions.items[i];
        function->opaque = any_source && !function->has_source && !function->ptx->is_kernel;
    }
    find_entries(image);
    image->variable_table = align_up(image->code_end + (image->code_end - start) / STATEMENT_BYTES + 1, PAGE);
    image->end =
        align_up(image->variable_table + VARIABLE_ENTRY_BYTES * (uint64_t)module->variable_count, PAGE);
    return image;
}

void image_free(struct debug_image *image)
{
    free(image->functions.items);
    map_free(&image->labels);
    arena_free(&image->arena);
    free(image);
}

static int compare_pc(const void *key, const void *item)
{
    const uint64_t pc = *(const uint64_t *)key;
    const struct debug_function *function = item;
    return pc < function->start ? -1 : pc >= function->end;
}

const struct debug_function *image_function_at(const struct debug_image *image, uint64_t pc)
{
    if (pc < image->start || pc >= image->code_end)
        return NULL;
    return bsearch(&pc, image->functions.items, image->functions.count, sizeof *image->functions.items,
                   compare_pc);
}

uint64_t image_label(const struct debug_image *image, const char *name)
{
    const uint64_t *address = name ? map_get(&image->labels, name, strlen(name)) : NULL;
    return address ? *address : 0;
}

uint64_t image_address(const struct debug_image *image, const struct dwarf_entry *entry, uint32_t attribute)
{
    const struct dwarf_attribute *address = dwarf_find(entry, attribute, DWARF_ADDRESS);
    return address ? image_label(image, address->symbol) : 0;
}

size_t function_source(const struct debug_function *function, uint64_t pc, struct finding_frame *frames)
{
    const uint32_t count = function->ptx->statement_count, statement = statement_at(function, pc);
    return statement_frames(function->ptx, statement == count && count ? count - 1 : statement, frames,
                            DEEPEST_SOURCE);
}

void function_text(const struct debug_function *function, uint64_t pc, struct text *out)
{
    const uint32_t index = statement_at(function, pc);
    if (index == function->ptx->statement_count) {
        text_printf(out, "}");
        return;
    }
    const struct ptx_span span = function->ptx->statements[index].span;
    const char *text = function->ptx->module->text + span.offset;
    for (uint32_t i = 0; i < span.length; i++) {
        if (!isspace((unsigned char)text[i]))
            text_append(out, text + i, 1);
        else if (i && !isspace((unsigned char)text[i - 1]))
            text_append(out, " ", 1);
    }
}
