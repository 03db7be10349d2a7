/* Breakpoints and watchpoints. */
#include <inttypes.h>
#include <stdlib.h>

#include "debugger/expression.h"
#include "gdbstub/agent.h"
#include "gdbstub/fp8_view.h"
#include "gdbstub/session.h"

enum point_type { SOFTWARE_BREAKPOINT, HARDWARE_BREAKPOINT, WRITE_WATCH, READ_WATCH, ACCESS_WATCH };

struct breakpoint *breakpoint_at(const struct gdb_session *session, uint64_t pc)
{
    for (size_t i = 0; i < session->breakpoints.count; i++)
        if (session->breakpoints.items[i]->pc == pc)
            return session->breakpoints.items[i];
    return NULL;
}

static void drop_conditions(struct breakpoint *breakpoint)
{
    while (breakpoint->conditions.count)
        text_free(&breakpoint->conditions.items[--breakpoint->conditions.count]);
}

static bool read_conditions(struct breakpoint *breakpoint, const char *at)
{
    drop_conditions(breakpoint);
    read_literal(&at, ";");
    while (read_literal(&at, "X")) {
        uint64_t size;
        ARRAY_PUSH(breakpoint->conditions, (struct text){0});
        if (!read_hex_number(&at, &size) || !read_literal(&at, ",") ||
            !read_hex_bytes(&at, size, &breakpoint->conditions.items[breakpoint->conditions.count - 1]))
            return false;
        read_literal(&at, ";");
    }
    return true;
}

static bool set_breakpoint(struct gdb_session *session, uint64_t pc, const char *conditions, bool inserted)
{
    struct breakpoint *breakpoint = breakpoint_at(session, pc);
    if (!breakpoint) {
        breakpoint = must_calloc(1, sizeof *breakpoint);
        *breakpoint = (struct breakpoint){.session = session, .pc = pc, .is_new = true};
        ARRAY_PUSH(session->breakpoints, breakpoint);
    }
    const bool valid = read_conditions(breakpoint, conditions);
    breakpoint->inserted = inserted && valid;
    return valid;
}

static bool set_watchpoint(struct gdb_session *session, uint64_t address, uint64_t size, uint32_t accesses,
                           bool inserted)
{
    for (size_t i = 0; i < session->watchpoints.count; i++) {
        struct watchpoint *watchpoint = &session->watchpoints.items[i];
        if (watchpoint->address == address && watchpoint->size == size &&
            watchpoint->is.accesses == accesses) {
            watchpoint->inserted = inserted;
            return true;
        }
    }
    struct watchpoint watchpoint = {.address = address, .size = size, .inserted = inserted};
    const bool is_fp8 = is_in_fp8_view(address);
    if (!debug_make_watchpoint(session->target, thread_of_id(session, session->chosen),
                               is_fp8 ? behind_fp8_view(address) : address, is_fp8 ? size / 2 : size,
                               accesses, &watchpoint.is))
        return false;
    ARRAY_PUSH(session->watchpoints, watchpoint);
    return true;
}

static bool set_point(struct gdb_session *session, const char *at, bool inserted)
{
    uint64_t type, address, size;
    if (!read_hex_number(&at, &type) || type > ACCESS_WATCH || !read_literal(&at, ",") ||
        !read_pair(&at, &address, &size))
        return false;
    const uint32_t accesses = (type != READ_WATCH ? DEBUG_WRITE : 0) | (type != WRITE_WATCH ? DEBUG_READ : 0);
    const bool done = type <= HARDWARE_BREAKPOINT
                          ? set_breakpoint(session, address, at, inserted)
                          : set_watchpoint(session, address, size, accesses, inserted);
    return done && reply_ok(session);
}

bool handle_insert(struct gdb_session *session, const char *arguments)
{
    return set_point(session, arguments, true);
}

bool handle_remove(struct gdb_session *session, const char *arguments)
{
    return set_point(session, arguments, false);
}

static bool any_condition_holds(void *self, struct debug_thread thread)
{
    const struct breakpoint *breakpoint = self;
    for (size_t i = 0; i < breakpoint->conditions.count; i++) {
        uint64_t value;
        /* A condition that cannot be evaluated stops, so that gdb evaluates it and shows the error. */
        if (!agent_evaluate(&breakpoint->conditions.items[i], breakpoint->session->target, thread, &value) ||
            value)
            return true;
    }
    return false;
}

/* gdb judges the condition again where this lets a thread stop. */
static bool filter_holds(void *self, struct debug_thread thread)
{
    const struct breakpoint *breakpoint = self;
    struct text error = {0};
    const bool holds =
        condition_is_true(breakpoint->filter, breakpoint->session->target, thread, &error) || error.length;
    text_free(&error);
    return holds;
}

static struct debug_condition condition_of(struct breakpoint *breakpoint, bool stays, struct arena *arena)
{
    if (breakpoint->conditions.count)
        return (struct debug_condition){any_condition_holds, breakpoint};
    struct debug_target *target = breakpoint->session->target;
    const char *key = arena_printf(arena, ";%" PRIx64 " ", breakpoint->pc);
    const char *text = strstr(text_string(&breakpoint->session->conditions), key);
    struct text error = {0};
    /* A step may have put a breakpoint of its own in the same place. */
    breakpoint->filter =
        text && !stays && read_literal(&text, key) && debug_function_at(target, breakpoint->pc)
            ? condition_parse(arena, target, breakpoint->pc, arena_string(arena, text, strcspn(text, ";")),
                              &error)
            : NULL;
    text_free(&error);
    return (struct debug_condition){breakpoint->filter ? filter_holds : NULL, breakpoint};
}

static void free_breakpoint(struct breakpoint *breakpoint)
{
    drop_conditions(breakpoint);
    free(breakpoint->conditions.items);
    free(breakpoint);
}

static void forget_removed_points(struct gdb_session *session)
{
    size_t kept = 0;
    for (size_t i = 0; i < session->breakpoints.count; i++) {
        struct breakpoint *breakpoint = session->breakpoints.items[i];
        breakpoint->is_new = false;
        if (breakpoint->inserted)
            session->breakpoints.items[kept++] = breakpoint;
        else
            free_breakpoint(breakpoint);
    }
    session->breakpoints.count = kept;
    kept = 0;
    for (size_t i = 0; i < session->watchpoints.count; i++)
        if (session->watchpoints.items[i].inserted)
            session->watchpoints.items[kept++] = session->watchpoints.items[i];
    session->watchpoints.count = kept;
}

struct debug_stop resume_with_points(struct gdb_session *session, struct debug_request request)
{
    forget_removed_points(session);
    struct arena arena = {0};
    struct debug_breakpoint *breakpoints = must_calloc(session->breakpoints.count + 1, sizeof *breakpoints);
    struct debug_watchpoint *watchpoints = must_calloc(session->watchpoints.count + 1, sizeof *watchpoints);
    for (size_t i = 0; i < session->breakpoints.count; i++) {
        struct breakpoint *breakpoint = session->breakpoints.items[i];
        breakpoints[i] =
            (struct debug_breakpoint){breakpoint->pc, condition_of(breakpoint, request.stay, &arena)};
    }
    for (size_t i = 0; i < session->watchpoints.count; i++)
        watchpoints[i] = session->watchpoints.items[i].is;
    request.breakpoints = breakpoints;
    request.breakpoint_count = session->breakpoints.count;
    request.watchpoints = watchpoints;
    request.watchpoint_count = session->watchpoints.count;
    const struct debug_stop stop = debug_resume(session->target, &request);
    free(breakpoints);
    free(watchpoints);
    arena_free(&arena);
    return stop;
}

void points_free(struct gdb_session *session)
{
    for (size_t i = 0; i < session->breakpoints.count; i++)
        free_breakpoint(session->breakpoints.items[i]);
    free(session->breakpoints.items);
    free(session->watchpoints.items);
}
