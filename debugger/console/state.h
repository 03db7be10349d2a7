/* What the console's commands share. */
#ifndef DEBUGGER_CONSOLE_STATE_H
#define DEBUGGER_CONSOLE_STATE_H

#include "debugger/console/console.h"
#include "debugger/cuda_commands.h"
#include "debugger/cuda_settings.h"
#include "debugger/expression.h"

/* One address of a breakpoint. */
struct breakpoint_site {
    struct point *point;
    const struct debug_function *function;
    uint64_t pc;
    const struct expression *condition; /* or NULL */
};

struct point {
    struct console *console;
    uint32_t number, hits;
    bool temporary;
    const char *text;      /* a breakpoint's place, or a watchpoint's expression */
    const char *condition; /* or NULL */
    ARRAY(struct breakpoint_site) sites;

    struct debug_watchpoint watched; /* has a size only for a watchpoint */
    struct debug_value value;
    uint64_t frame; /* the stack pointer of a local's frame */
    struct text shown;
    struct arena arena;
};

struct console {
    struct debug_target *target;
    struct text *out;
    enum console_outcome outcome;
    struct debug_thread focus;
    size_t level; /* of the chosen frame */
    bool started;
    struct cuda_settings settings;
    ARRAY(struct point *) points;
    uint32_t last_number, values_printed;
    uint32_t next_listed; /* the line that a bare `list` goes on from, or 0 */
};

/* `variant` comes from the command's row, so that related commands share a handler. False is an error, which
 * has been printed. */
typedef bool console_handler(struct console *console, const char *arguments, int variant);

enum step_kind { BY_STATEMENT, INTO_CALLS, OVER_CALLS, TO_LATER_LINE, TO_LINE, OUT_OF_FRAME };
enum { FORWARD, BACKWARD };
enum { PERMANENT, TEMPORARY };

/* commands.c */
bool console_error(struct console *console, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The chosen frame. The second is an error if there is none. */
struct debug_scope current_scope(const struct console *console);
bool require_frame(struct console *console, struct debug_scope *scope);

/* points.c */
console_handler command_break, command_condition, command_watch, command_delete;
bool list_points(struct console *console);
/* Runs a request with all points set. Reports one that it stops at, and skips writes that change nothing. */
struct debug_stop resume_at_points(struct console *console, struct debug_request request);
void point_free(struct point *point);

/* motion.c */
console_handler command_start, command_continue, command_step, command_reverse_step, command_finish,
    command_until;

/* show.c */
console_handler command_print, command_set, command_examine, command_backtrace, command_frame, command_list,
    command_disassemble;
bool list_locals(struct console *console);
bool list_arguments(struct console *console);
/* "scale (values=0x..., n=3) at scale.cu:7", and a line of source. */
void show_frame(struct console *console, const struct debug_scope *scope);
void show_line(struct console *console, const struct debug_scope *scope);

#endif
