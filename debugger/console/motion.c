/* The commands that run the program, forward and back. */
#include <stdlib.h>
#include <string.h>

#include "debugger/console/state.h"

struct step {
    enum step_kind kind;
    struct debug_scope from;
    uint32_t line; /* TO_LINE */
};

static bool has_arrived(void *self, struct debug_thread thread)
{
    const struct step *step = self;
    const struct debug_scope *from = &step->from;
    struct debug_frame frame = {0};
    debug_frame(from->target, thread, 0, &frame);
    if (step->kind == BY_STATEMENT || frame.sp > from->sp)
        return true;
    const struct debug_function *function = debug_function_at(from->target, frame.pc);
    if (frame.sp < from->sp || function != from->function)
        return step->kind == INTO_CALLS && !function->opaque && frame.pc >= function->body;
    struct finding_frame sources[DEEPEST_SOURCE];
    const size_t calls = function_source(function, frame.pc, sources) - 1;
    if (calls < from->outer_calls || (calls > from->outer_calls && step->kind == INTO_CALLS))
        return true;
    const struct finding_frame *here = &sources[calls - from->outer_calls];
    switch (step->kind) {
    case OUT_OF_FRAME: return false;
    case TO_LINE: return here->line == step->line;
    case TO_LATER_LINE: return here->line > from->source.line;
    default: return here->line != from->source.line || here->file != from->source.file;
    }
}

static void show_stop(struct console *console, const struct debug_stop *stop,
                      const struct debug_scope *before)
{
    const struct debug_scope now = current_scope(console);
    if (!now.function) {
        text_printf(console->out, "No kernel is running.\n");
        return;
    }
    if (stop->reason != DEBUG_STEPPED) {
        describe_thread(console->target, console->focus, console->out);
        text_printf(console->out, "\n");
    }
    if (stop->reason != DEBUG_STEPPED || now.sp != before->sp || now.outer_calls != before->outer_calls)
        show_frame(console, &now);
    show_line(console, &now);
}

static struct debug_stop resume(struct console *console, struct debug_request request)
{
    request.thread = console->focus;
    request.whole_warp = true;
    cuda_settings_apply(&console->settings, &request);
    const struct debug_stop stop = resume_at_points(console, request);
    console->started |= !request.reverse;
    console->focus = stop.thread;
    console->level = console->next_listed = 0;
    return stop;
}

static bool report_stop(struct console *console, const struct debug_stop *stop,
                        const struct debug_scope *before)
{
    static const char *const messages[DEBUG_EXITED] = {
        [DEBUG_INTERRUPTED] = "Interrupted.\n",
        [DEBUG_THREAD_ENDED] = "The thread has ended.\n",
        [DEBUG_HISTORY_BEGINS] = "No more reverse-execution history.\n",
        [DEBUG_HISTORY_LOST] = "The replay went another way, so this is the present again.\n",
    };
    if (stop->reason == DEBUG_EXITED) {
        text_printf(console->out, "The program exited with status %d.\n", stop->status & 0xff);
        console->outcome = CONSOLE_RELEASE;
        return true;
    }
    const char *text = stop->report ? stop->report : messages[stop->reason];
    text_printf(console->out, "%s", text ? text : "");
    if (!stop->host_thread)
        show_stop(console, stop, before);
    return true;
}

bool command_continue(struct console *console, const char *arguments, int direction)
{
    if (*arguments)
        return console_error(console, "That command takes no arguments.");
    const struct debug_stop stop = resume(console, (struct debug_request){.reverse = direction == BACKWARD});
    return report_stop(console, &stop, &(struct debug_scope){0});
}

bool command_start(struct console *console, const char *arguments, UNUSED int variant)
{
    if (console->started)
        return console_error(console, "The program has started; `continue` lets it go on.");
    return command_continue(console, arguments, FORWARD);
}

static struct debug_stop take_step(struct console *console, struct step *step, bool reverse)
{
    return resume(console, (struct debug_request){
                               .motion = DEBUG_STEP, .reverse = reverse, .arrived = {has_arrived, step}});
}

/* A step back lands on a line's last statement. To reach its first, go back one more line and then forward
 * one statement. */
static struct debug_stop go_to_start_of_line(struct console *console)
{
    struct step step = {.kind = OVER_CALLS, .from = current_scope(console)};
    struct debug_stop stop = take_step(console, &step, true);
    if (stop.reason == DEBUG_STEPPED)
        return take_step(console, &(struct step){.kind = BY_STATEMENT, .from = step.from}, false);
    return stop;
}

static void show_statement(struct console *console)
{
    const struct debug_scope now = current_scope(console);
    if (!now.function || now.source.in_ptx)
        return;
    text_printf(console->out, "=> ");
    function_text(now.function, now.pc, console->out);
    text_printf(console->out, "\n");
}

static bool step_by(struct console *console, struct step step, const char *count_text, bool reverse)
{
    char *end;
    uint64_t count = strtoull(count_text, &end, 10);
    if (*end || *count_text == '-')
        return console_error(console, "\"%s\" is not a count.", count_text);
    for (count = max_u64(count, 1); count--;) {
        if (!require_frame(console, &step.from))
            return false;
        if (!reverse && debug_thread_state(console->target, console->focus).status <= DEBUG_FAULTED)
            return console_error(console, "This thread can go no further; choose another, or `continue`.");
        struct debug_stop stop = take_step(console, &step, reverse);
        if (reverse && step.kind != BY_STATEMENT && stop.reason == DEBUG_STEPPED)
            stop = go_to_start_of_line(console);
        report_stop(console, &stop, &step.from);
        if (stop.reason != DEBUG_STEPPED)
            break;
        if (step.kind == BY_STATEMENT)
            show_statement(console);
    }
    return true;
}

bool command_step(struct console *console, const char *arguments, int kind)
{
    return step_by(console, (struct step){.kind = kind}, arguments, false);
}

bool command_reverse_step(struct console *console, const char *arguments, int kind)
{
    return step_by(console, (struct step){.kind = kind}, arguments, true);
}

bool command_until(struct console *console, const char *arguments, UNUSED int variant)
{
    char *end;
    const uint32_t line = (uint32_t)strtoul(arguments, &end, 10);
    if (*end)
        return console_error(console, "Usage: until [LINE]");
    return step_by(console, (struct step){.kind = line ? TO_LINE : TO_LATER_LINE, .line = line}, "", false);
}

static void show_result(struct console *console, const struct debug_function *callee)
{
    struct arena arena = {0};
    const struct debug_value value = {
        .type = type_of_entry(&arena, callee->entry), .in_memory = true, .address = DEBUG_RESULT};
    if (value.type->kind != TYPE_VOID) {
        text_printf(console->out, "Value returned is $%u = ", ++console->values_printed);
        value_print(console->target, console->focus, value, 0, console->out);
        text_printf(console->out, "\n");
    }
    arena_free(&arena);
}

bool command_finish(struct console *console, const char *arguments, UNUSED int variant)
{
    struct step step = {.kind = OUT_OF_FRAME};
    if (!require_frame(console, &step.from))
        return false;
    if (*arguments || (step.from.function->ptx->is_kernel && !step.from.outer_calls))
        return console_error(console,
                             "\"finish\" takes no arguments, and is not meaningful in the outermost frame.");
    const struct debug_stop stop = take_step(console, &step, false);
    report_stop(console, &stop, &step.from);
    if (stop.reason == DEBUG_STEPPED && !step.from.outer_calls && step.from.function->entry)
        show_result(console, step.from.function);
    return true;
}
