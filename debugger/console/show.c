/* The commands that look: values, frames, source, PTX and memory. */
#include <dwarf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/console/state.h"
#include "debugger/names.h"
#include "report/demangle.h"

enum { LISTED_LINES = 10, STATEMENTS_AROUND = 8, MOST_FRAMES_LISTED = 200, MOST_DUMPED = 1 << 16 };

bool command_print(struct console *console, const char *arguments, UNUSED int variant)
{
    const char format = take_word(&arguments, "/x") ? 'x' : 0;
    const struct debug_scope scope = current_scope(console);
    struct text value = {0};
    const bool valid = expression_print(&scope, arguments, format, &value);
    if (valid)
        text_printf(console->out, "$%u = ", ++console->values_printed);
    text_printf(console->out, "%s\n", value.chars);
    text_free(&value);
    return valid;
}

bool command_set(struct console *console, const char *arguments, UNUSED int variant)
{
    if (take_word(&(const char *){arguments}, "cuda"))
        return cuda_settings_set(&console->settings, arguments, console->out);
    if ((!take_word(&arguments, "var") && !take_word(&arguments, "variable")) || !strchr(arguments, '='))
        return console_error(console, "Usage: set var NAME = EXPRESSION");
    const struct debug_scope scope = current_scope(console);
    struct text value = {0};
    const bool valid =
        expression_print(&scope, arguments, 0, &value) || console_error(console, "%s", value.chars);
    text_free(&value);
    return valid;
}

struct dump {
    uint64_t count;
    char format;
    struct debug_type unit;
};

static bool read_dump(const char **arguments, struct dump *dump)
{
    static const char sizes[] = "bhwg";
    *dump = (struct dump){.count = 1, .format = 'x', .unit.size = 4};
    if (**arguments == '/') {
        char *letter;
        dump->count = max_u64(strtoull(*arguments + 1, &letter, 10), 1);
        for (; *letter && strchr("xdufbhwg", *letter); letter++) {
            if (strchr(sizes, *letter))
                dump->unit.size = 1u << (strchr(sizes, *letter) - sizes);
            else
                dump->format = *letter;
        }
        *arguments = letter;
    }
    dump->unit.kind = dump->format == 'f' ? TYPE_FLOAT : dump->format == 'd' ? TYPE_SIGNED : TYPE_UNSIGNED;
    return **arguments && dump->count <= MOST_DUMPED && (dump->format != 'f' || dump->unit.size >= 4);
}

static bool print_dump(struct console *console, const struct dump *dump, uint64_t address)
{
    const uint64_t columns = dump->unit.size == 8 ? 2 : dump->unit.size == 4 ? 4 : 8;
    for (uint64_t i = 0; i < dump->count; i++, address += dump->unit.size) {
        struct debug_value value = {.type = &dump->unit, .in_memory = true, .address = address};
        if (!value_load(console->target, console->focus, &value))
            return console_error(console, "%sCannot access memory at address 0x%" PRIx64, i ? "\n" : "",
                                 address);
        if (i % columns == 0)
            text_printf(console->out, "%s0x%" PRIx64 ":", i ? "\n" : "", address);
        text_printf(console->out, "\t");
        if (dump->format == 'x')
            text_printf(console->out, "0x%0*" PRIx64, 2 * (int)dump->unit.size, value.integer);
        else
            value_print(console->target, console->focus, value, 0, console->out);
    }
    text_printf(console->out, "\n");
    return true;
}

bool command_examine(struct console *console, const char *arguments, UNUSED int variant)
{
    struct dump dump;
    if (!read_dump(&arguments, &dump))
        return console_error(console, "Usage: x[/N{x,d,u,f}{b,h,w,g}] ADDRESS");
    struct arena arena = {0};
    struct debug_value value;
    const struct debug_scope scope = current_scope(console);
    const struct expression *expression = expression_parse(&arena, &scope, arguments, console->out);
    const bool valid = expression && expression_evaluate(expression, &scope, &value, console->out);
    const uint64_t address = !valid ? 0 : value.type->kind < TYPE_FLOAT ? value.address : value.integer;
    arena_free(&arena);
    return valid ? print_dump(console, &dump, address) : console_error(console, "%s", "");
}

/* Returns how many it printed. */
static size_t print_variables(struct console *console, const struct debug_scope *scope, uint32_t tag,
                              bool brief)
{
    struct arena arena = {0};
    entry_list variables = {0};
    scope_variables(scope, &variables);
    size_t count = 0;
    for (size_t i = 0; i < variables.count; i++) {
        if (variables.items[i]->tag != tag)
            continue;
        const struct expression *variable = expression_of_variable(&arena, scope, variables.items[i]);
        struct debug_value value;
        text_printf(console->out, brief ? "%s%s=" : "%s%s = ", brief && count ? ", " : "",
                    entry_name(variables.items[i]));
        if (brief && variable->type->kind < TYPE_FLOAT)
            text_printf(console->out, "...");
        else if (expression_evaluate(variable, scope, &value, console->out))
            value_print(console->target, console->focus, value, 0, console->out);
        text_printf(console->out, "%s", brief ? "" : "\n");
        count++;
    }
    free(variables.items);
    arena_free(&arena);
    return count;
}

static bool list_variables(struct console *console, uint32_t tag, const char *noun)
{
    struct debug_scope scope;
    if (!require_frame(console, &scope))
        return false;
    if (!print_variables(console, &scope, tag, false))
        text_printf(console->out, "No %s%s.\n", noun,
                    scope.function->entry ? "" : "; compile with nvcc -G to see them");
    return true;
}

bool list_locals(struct console *console) { return list_variables(console, DW_TAG_variable, "locals"); }

bool list_arguments(struct console *console)
{
    return list_variables(console, DW_TAG_formal_parameter, "arguments");
}

void show_frame(struct console *console, const struct debug_scope *scope)
{
    char *name = demangle_briefly(scope->source.function);
    drop_parameters(name);
    text_printf(console->out, "%s (", name);
    free(name);
    print_variables(console, scope, DW_TAG_formal_parameter, true);
    text_printf(console->out, ") at ");
    describe_source(&scope->source, console->out);
    text_printf(console->out, "\n");
}

static FILE *open_source(const struct debug_scope *scope)
{
    const struct ptx_module *module = scope->function->image->module;
    if (scope->source.in_ptx)
        return fmemopen((void *)module->text, module->text_length, "r");
    FILE *file = fopen(scope->source.file, "re");
    return file ? file : fopen(basename(scope->source.file), "re");
}

/* Returns how many of them there are. */
static uint32_t print_lines(struct console *console, const struct debug_scope *scope, uint32_t first,
                            uint32_t count)
{
    FILE *file = open_source(scope);
    char *text = NULL;
    size_t capacity = 0;
    uint32_t printed = 0;
    for (uint32_t line = 1; file && printed < count && getline(&text, &capacity, file) > 0; line++) {
        if (line >= first) {
            text_printf(console->out, "%u\t%.*s\n", line, (int)strcspn(text, "\r\n"), text);
            printed++;
        }
    }
    free(text);
    if (file)
        fclose(file);
    return printed;
}

void show_line(struct console *console, const struct debug_scope *scope)
{
    if (!print_lines(console, scope, scope->source.line, 1))
        text_printf(console->out, "%u\tin %s\n", scope->source.line, scope->source.file);
}

bool command_list(struct console *console, const char *arguments, UNUSED int variant)
{
    struct debug_scope scope;
    char *end;
    const uint32_t line = (uint32_t)strtoul(arguments, &end, 10);
    if (!require_frame(console, &scope))
        return false;
    if (*end)
        return console_error(console, "Usage: list [LINE]");
    const uint32_t middle = line ? line : scope.source.line;
    const uint32_t first = !line && console->next_listed
                               ? console->next_listed
                               : middle - (uint32_t)min_u64(middle - 1, LISTED_LINES / 2);
    console->next_listed = first + LISTED_LINES;
    return print_lines(console, &scope, first, LISTED_LINES) ||
           console_error(console, "Cannot read line %u of %s.", first, scope.source.file);
}

bool command_disassemble(struct console *console, const char *arguments, UNUSED int variant)
{
    struct debug_scope scope;
    if (!require_frame(console, &scope))
        return false;
    if (*arguments)
        return console_error(console, "That command takes no arguments.");
    const struct debug_function *function = scope.function;
    const uint32_t here = statement_at(function, scope.pc);
    const uint32_t end = (uint32_t)min_u64(here + STATEMENTS_AROUND + 1, function->ptx->statement_count);
    for (uint32_t i = here - (uint32_t)min_u64(here, STATEMENTS_AROUND); i < end; i++) {
        text_printf(console->out, "%s %5u  ", i == here ? "=>" : "  ",
                    function->ptx->statements[i].span.line);
        function_text(function, function->start + STATEMENT_BYTES * (uint64_t)i, console->out);
        text_printf(console->out, "\n");
    }
    return true;
}

static void show_level(struct console *console, size_t level, const struct debug_scope *scope)
{
    text_printf(console->out, "#%-2zu ", level);
    show_frame(console, scope);
}

bool command_backtrace(struct console *console, const char *arguments, UNUSED int variant)
{
    struct debug_scope scope;
    if (!require_frame(console, &scope))
        return false;
    const uint64_t asked = strtoull(arguments, NULL, 10), most = asked ? asked : MOST_FRAMES_LISTED;
    for (size_t level = 0; scope_at(console->target, console->focus, level, &scope); level++) {
        if (level == most) {
            text_printf(console->out, "(More frames follow; `backtrace N` lists N.)\n");
            break;
        }
        show_level(console, level, &scope);
    }
    return true;
}

/* A direction of 0 takes the number for a level. */
bool command_frame(struct console *console, const char *arguments, int direction)
{
    struct debug_scope scope;
    char *end;
    const size_t number = *arguments ? strtoull(arguments, &end, 10) : direction ? 1 : console->level;
    const size_t level = direction > 0   ? console->level + number
                         : direction < 0 ? console->level - number
                                         : number;
    if (!require_frame(console, &scope))
        return false;
    if ((*arguments && *end) || !scope_at(console->target, console->focus, level, &scope))
        return console_error(console, "There is no such frame.");
    console->level = level;
    console->next_listed = 0;
    show_level(console, level, &scope);
    show_line(console, &scope);
    return true;
}
