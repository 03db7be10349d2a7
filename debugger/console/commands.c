/* The table of commands, with help and completion. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/console/state.h"
#include "debugger/names.h"

static console_handler command_info, command_cuda, command_help, command_end;

/* The `cuda` command that a line is short for. */
enum { AS_CUDA, AS_THREAD, AS_WARPS };

static const struct console_command {
    const char *name, *alias;
    console_handler *run;
    int variant;
    const char *usage, *help;
} commands[] = {
    {"run", "r", command_start, 0, "", "let the program start"},
    {"continue", "c", command_continue, FORWARD, "", "run to the next stop"},
    {"next", "n", command_step, OVER_CALLS, "[N]", "run the thread to its next line"},
    {"step", "s", command_step, INTO_CALLS, "[N]", "the same, but into calls"},
    {"stepi", "si", command_step, BY_STATEMENT, "[N]", "run one PTX statement"},
    {"finish", "fin", command_finish, 0, "", "run until the chosen frame returns"},
    {"until", "u", command_until, 0, "[LINE]", "run to a later line, past any loop"},
    {"reverse-continue", "rc", command_continue, BACKWARD, "", "go back to the last stop"},
    {"reverse-next", "rn", command_reverse_step, OVER_CALLS, "[N]", "go back a line"},
    {"reverse-step", "rs", command_reverse_step, INTO_CALLS, "[N]", "the same, but into calls"},
    {"reverse-stepi", "rsi", command_reverse_step, BY_STATEMENT, "[N]", "go back one PTX statement"},
    {"break", "b", command_break, PERMANENT, "PLACE [if EXPRESSION]",
     "stop at a function, LINE or FILE:LINE"},
    {"tbreak", "", command_break, TEMPORARY, "PLACE [if EXPRESSION]", "the same, once"},
    {"condition", "", command_condition, 0, "N [EXPRESSION]", "change a breakpoint's condition"},
    {"watch", "", command_watch, DEBUG_WRITE, "EXPRESSION", "stop when a value changes"},
    {"rwatch", "", command_watch, DEBUG_READ, "EXPRESSION", "stop when it is read"},
    {"awatch", "", command_watch, DEBUG_READ | DEBUG_WRITE, "EXPRESSION", "stop when it is read or written"},
    {"delete", "d", command_delete, 0, "[N...]", "remove breakpoints and watchpoints"},
    {"print", "p", command_print, 0, "[/x] EXPRESSION",
     "show a value; *p@4 is four elements, %r1 a register"},
    {"set", "", command_set, 0, "var NAME = EXPRESSION", "change a variable; or `set cuda ...`"},
    {"x", "", command_examine, 0, "[/N{x,d,u,f}{b,h,w,g}] ADDRESS", "dump memory"},
    {"backtrace", "bt", command_backtrace, 0, "", "list the thread's calls"},
    {"where", "", command_backtrace, 0, "", "the same"},
    {"frame", "f", command_frame, 0, "[N]", "show or choose a frame"},
    {"up", "", command_frame, 1, "[N]", "choose the caller"},
    {"down", "", command_frame, -1, "[N]", "choose the callee"},
    {"list", "l", command_list, 0, "[LINE]", "show source"},
    {"disassemble", "", command_disassemble, 0, "", "show the PTX around the thread"},
    {"info", "i", command_info, 0, "WHAT", "locals, args, registers, breakpoints, threads, or cuda ..."},
    {"cuda", "", command_cuda, AS_CUDA, "[block B] [thread T]",
     "show or choose the focus; `cuda print E` asks its warp"},
    {"thread", "t", command_cuda, AS_THREAD, "[X[,Y,Z]]", "choose a thread of this block"},
    {"warps", "", command_cuda, AS_WARPS, "", "list the block's warps, their masks and what they wait for"},
    {"help", "h", command_help, 0, "[COMMAND]", "list the commands"},
    {"detach", "", command_end, CONSOLE_RELEASE, "", "let the program run on alone"},
    {"kill", "", command_end, CONSOLE_KILL, "", "end the program"},
    {"quit", "q", command_end, CONSOLE_KILL, "", "the same"},
};

bool console_error(struct console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(console->out, format, arguments);
    va_end(arguments);
    text_printf(console->out, "\n");
    return false;
}

struct debug_scope current_scope(const struct console *console)
{
    struct debug_scope scope;
    scope_at(console->target, console->focus, console->level, &scope);
    return scope;
}

bool require_frame(struct console *console, struct debug_scope *scope)
{
    *scope = current_scope(console);
    return scope->function || console_error(console, "No thread is stopped in a kernel.");
}

static bool run_cuda(struct console *console, const char *prefix, const char *arguments)
{
    bool watching = false;
    for (size_t i = 0; i < console->points.count; i++)
        watching |= console->points.items[i]->watched.size != 0;
    const struct debug_thread before = console->focus;
    struct text line = {0};
    text_printf(&line, "%s %s", prefix, arguments);
    const bool done = cuda_command(console->target, &console->focus, !watching, line.chars, console->out);
    text_free(&line);
    return done && (is_same_thread(before, console->focus) || command_frame(console, "0", 0));
}

static bool command_cuda(struct console *console, const char *arguments, int prefix)
{
    static const char *const prefixes[] = {
        [AS_CUDA] = "cuda", [AS_THREAD] = "cuda thread", [AS_WARPS] = "info cuda warps"};
    return run_cuda(console, prefixes[prefix], arguments);
}

static bool begins(const char *word, const char *start, size_t length)
{
    return !strncmp(word, start, length);
}

static const struct topic {
    const char *name;
    bool (*list)(struct console *console); /* NULL: one of `info cuda` */
} topics[] = {{"locals", list_locals},      {"args", list_arguments}, {"breakpoints", list_points},
              {"watchpoints", list_points}, {"registers", NULL},      {"threads", NULL}};

static bool command_info(struct console *console, const char *arguments, UNUSED int variant)
{
    if (take_word(&arguments, "cuda"))
        return run_cuda(console, "info cuda", arguments);
    for (size_t i = 0; *arguments && i < COUNT_OF(topics); i++)
        if (begins(topics[i].name, arguments, strlen(arguments)))
            return topics[i].list ? topics[i].list(console) : run_cuda(console, "info cuda", topics[i].name);
    return console_error(console, "Usage: info locals|args|registers|breakpoints|threads|cuda ...");
}

static const struct console_command *find_command(struct console *console, const char *word, size_t length)
{
    const struct console_command *found = NULL;
    size_t count = 0;
    for (const struct console_command *each = commands; length && each < commands + COUNT_OF(commands);
         each++) {
        if ((begins(each->name, word, length) && !each->name[length]) ||
            (begins(each->alias, word, length) && !each->alias[length]))
            return each;
        if (begins(each->name, word, length)) {
            found = each;
            count++;
        }
    }
    if (count != 1)
        console_error(console, "%s command \"%.*s\". Try \"help\".", count ? "Ambiguous" : "Undefined",
                      (int)strcspn(word, " \t"), word);
    return count == 1 ? found : NULL;
}

static bool command_help(struct console *console, const char *arguments, UNUSED int variant)
{
    enum { HELP_COLUMN = 34 };
    const struct console_command *only =
        *arguments ? find_command(console, arguments, strlen(arguments)) : NULL;
    for (const struct console_command *each = commands; each < commands + COUNT_OF(commands); each++) {
        if (*arguments && each != only)
            continue;
        const size_t start = console->out->length;
        text_printf(console->out, "%s%s%s %s", each->name, *each->alias ? ", " : "", each->alias,
                    each->usage);
        text_printf(console->out, "%*s%s\n", HELP_COLUMN - (int)(console->out->length - start), "",
                    each->help);
    }
    return only || !*arguments;
}

static bool command_end(struct console *console, UNUSED const char *arguments, int outcome)
{
    console->outcome = outcome;
    return true;
}

enum console_outcome console_execute(struct console *console, const char *line, struct text *out)
{
    console->out = out;
    console->outcome = CONSOLE_DONE;
    line += strspn(line, " \t");
    if (!*line || *line == '#')
        return CONSOLE_DONE;
    const size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz-");
    const struct console_command *command = find_command(console, line, length);
    char *arguments = must_strdup(line + length + strspn(line + length, " \t"));
    for (char *end = strchr(arguments, '\0'); end > arguments && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    const bool done = command && command->run(console, arguments, command->variant);
    free(arguments);
    return done ? console->outcome : CONSOLE_FAILED;
}

static void offer(struct text *out, const char *start, const char *word)
{
    if (begins(word, start, strlen(start)))
        text_printf(out, "%s\n", word);
}

static void offer_functions(const struct console *console, const char *start, struct text *out)
{
    for (size_t i = 0; i < debug_image_count(console->target); i++) {
        const struct debug_image *image = debug_image(console->target, i);
        for (size_t k = 0; k < image->functions.count; k++) {
            char *name = unqualified_name(image->functions.items[k].ptx->name);
            name[strcspn(name, "<")] = '\0';
            offer(out, start, name);
            free(name);
        }
    }
}

static void offer_variables(const struct console *console, const char *start, struct text *out)
{
    static const char *const vectors[] = DEBUG_BUILTIN_VECTORS;
    const struct debug_scope scope = current_scope(console);
    entry_list variables = {0};
    scope_variables(&scope, &variables);
    for (size_t i = 0; i < variables.count; i++)
        offer(out, start, entry_name(variables.items[i]));
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        offer(out, start, vectors[i]);
    free(variables.items);
}

void console_complete(struct console *console, const char *line, struct text *out)
{
    static const char *const lists[] = {"devices", "kernels", "blocks",   "threads",
                                        "warps",   "lanes",   "registers"};
    const char *start = strchr(line, '\0');
    const bool first_word = !strchr(line, ' ');
    while (start > line && (first_word || isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    if (first_word || take_word(&line, "help")) {
        for (size_t i = 0; i < COUNT_OF(commands); i++)
            offer(out, start, commands[i].name);
    } else if (take_word(&line, "info")) {
        const bool cuda = take_word(&line, "cuda");
        for (size_t i = 0; i < (cuda ? COUNT_OF(lists) : COUNT_OF(topics)); i++)
            offer(out, start, cuda ? lists[i] : topics[i].name);
        offer(out, start, cuda ? "launch" : "cuda");
    } else if (!strstr(line, " if ") &&
               (take_word(&line, "break") || take_word(&line, "b") || take_word(&line, "tbreak"))) {
        offer_functions(console, start, out);
    } else {
        offer_variables(console, start, out);
    }
}

struct console *console_create(struct debug_target *target)
{
    struct console *console = must_calloc(1, sizeof *console);
    console->target = target;
    return console;
}

void console_destroy(struct console *console)
{
    for (size_t i = 0; i < console->points.count; i++)
        point_free(console->points.items[i]);
    free(console->points.items);
    free(console);
}
