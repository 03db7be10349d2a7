/* Turns gdb's resumptions into requests, and stops into replies.
 *
 * gdb thinks that threads move one by one, and never says which command a resumption serves. So this works
 * out whether the user means to stay with one thread, and whether a stop was shown or passed over. */
#include <inttypes.h>

#include "gdbstub/machine.h"
#include "gdbstub/session.h"
#include "gdbstub/signals.h"

enum { UNSHOWN_HITS_TO_WARN = 2000 };

struct action {
    struct gdb_session *session;
    bool step, reverse;
    bool others_run;
    uint32_t id;
    uint64_t range_start, range_end;
};

static enum gdb_signal signal_for_finding(enum finding_kind kind)
{
    switch (kind) {
    case FINDING_OUT_OF_BOUNDS:
    case FINDING_USE_AFTER_FREE:
    case FINDING_INVALID_ADDRESS:
    case FINDING_STACK_OVERFLOW: return GDB_SEGV;
    case FINDING_MISALIGNED: return GDB_BUS;
    case FINDING_TRAP:
    case FINDING_UNSUPPORTED: return GDB_ILL;
    default: return GDB_ABRT;
    }
}

static bool reply_stopped(struct gdb_session *session, enum gdb_signal signal, uint32_t id, const char *why)
{
    const struct debug_frame frame = registers_of(session, id);
    const bool is_jit_stop = session->announcing || session->fake_stepped == HOST_THREAD;
    session->stopped = session->memory_thread = id;
    text_printf(&session->reply, "T%02x%sthread:", signal, why);
    if (is_bridged(session) && id == HOST_THREAD && !is_jit_stop) { /* the bridge knows those threads */
        text_printf(&session->reply, "p%x.%x;", session->process, session->stop.host_thread);
        return true;
    }
    append_thread_id(session, id, &session->reply);
    text_printf(&session->reply, ";%02x:", MACHINE_GDB_SP);
    append_hex(&session->reply, &frame.sp, sizeof frame.sp);
    text_printf(&session->reply, ";%02x:", MACHINE_GDB_PC);
    append_hex(&session->reply, &frame.pc, sizeof frame.pc);
    text_printf(&session->reply, ";");
    return true;
}

bool handle_stop_reason(struct gdb_session *session, UNUSED const char *arguments)
{
    return reply_stopped(session, GDB_TRAP, session->stopped, "");
}

static bool reply_watchpoint(struct gdb_session *session, uint32_t id)
{
    static const char *const names[] = {
        [DEBUG_WRITE] = "watch", [DEBUG_READ] = "rwatch", [DEBUG_READ | DEBUG_WRITE] = "awatch"};
    const struct watchpoint *watchpoint = &session->watchpoints.items[session->stop.point];
    char why[32];
    snprintf(why, sizeof why, "%s:%" PRIx64 ";", names[watchpoint->is.accesses], watchpoint->address);
    if (session->stop.report)
        packet_print(&session->connection, session->stop.report);
    return reply_stopped(session, GDB_TRAP, id, why);
}

static bool reply_module(struct gdb_session *session)
{
    if (session->stop.reason == DEBUG_IMAGE_LOADED)
        modules_add(session, session->stop.image);
    else
        modules_remove(session, session->stop.image);
    session->announcing = true;
    return reply_stopped(session, GDB_TRAP, HOST_THREAD, "swbreak:;");
}

static bool reply_with_stop(struct gdb_session *session, const struct action *action)
{
    const struct debug_stop *stop = &session->stop;
    const uint32_t id = id_of_thread(session, stop->thread);
    switch (stop->reason) {
    case DEBUG_BREAKPOINT: return reply_stopped(session, GDB_TRAP, id, "swbreak:;");
    case DEBUG_WATCHPOINT: return reply_watchpoint(session, id);
    case DEBUG_INTERRUPTED: return reply_stopped(session, GDB_INT, id, "");
    case DEBUG_HISTORY_BEGINS: return reply_stopped(session, GDB_TRAP, id, "replaylog:begin;");
    case DEBUG_IMAGE_LOADED:
    case DEBUG_IMAGE_UNLOADING: return reply_module(session);
    case DEBUG_FINDING:
        packet_print(&session->connection, stop->report);
        /* gdb would pass a signal on to a real thread. */
        return reply_stopped(session, stop->host_thread ? GDB_NONE : signal_for_finding(stop->finding), id,
                             "");
    case DEBUG_CALL_FAILED:
        packet_print(&session->connection, stop->report);
        return reply_stopped(session, GDB_NONE, id, "");
    case DEBUG_LAUNCHED: return reply_stopped(session, GDB_NONE, id, "");
    case DEBUG_HISTORY_LOST:
        packet_print(&session->connection, "The replay went another way, so this is the present again.\n");
        return reply_stopped(session, GDB_NONE, id, "");
    case DEBUG_THREAD_ENDED:
        if (!action->others_run)
            break; /* gdb may only be stepping over a breakpoint */
        packet_print(&session->connection, "The thread has ended.\n");
        return reply_stopped(session, GDB_NONE, id, "");
    case DEBUG_EXITED:
        session->over = true;
        text_printf(&session->reply, "W%02x;process:%x", stop->status & 0xff, session->process);
        return true;
    default: break;
    }
    return reply_stopped(session, GDB_TRAP, id, "");
}

static bool is_outside_range(void *self, struct debug_thread thread)
{
    const struct action *action = self;
    struct debug_frame frame = {0};
    debug_frame(action->session->target, thread, 0, &frame);
    return frame.pc < action->range_start || frame.pc >= action->range_end;
}

static bool has_new_breakpoint(const struct gdb_session *session, uint64_t pc)
{
    const struct breakpoint *breakpoint = breakpoint_at(session, pc);
    return breakpoint && breakpoint->inserted && breakpoint->is_new;
}

/* `finish` plants a breakpoint at the return address, and `reverse-finish` at the function's entry. */
static bool is_leaving_function(struct gdb_session *session, struct debug_thread thread, bool reverse)
{
    struct debug_frame frame;
    if (!debug_frame(session->target, thread, reverse ? 0 : 1, &frame))
        return false;
    return has_new_breakpoint(session,
                              reverse ? debug_function_at(session->target, frame.pc)->start : frame.pc);
}

/* gdb takes a breakpoint out, and steps the thread that is at it with all others held. */
static bool is_stepping_over(struct gdb_session *session, const struct action *action)
{
    const struct breakpoint *breakpoint = breakpoint_at(session, registers_of(session, action->id).pc);
    return action->step && !action->others_run && breakpoint && !breakpoint->inserted;
}

/* gdb steps a thread off a breakpoint before it resumes. A real step moves the whole warp, so it is only
 * reported, not made, while other lanes must stay at the breakpoint: gdb evaluates a condition lane by lane
 * and has not reached them yet, or the user has selected another thread. */
static bool should_fake_step(struct gdb_session *session, const struct action *action)
{
    if (!action->step || action->others_run || action->reverse)
        return false;
    if (debug_thread_state(session->target, thread_of_id(session, action->id)).status <= DEBUG_FAULTED)
        return action->id != session->fake_stepped;
    if (!is_stepping_over(session, action))
        return false;
    if (session->stop_shown)
        return action->id != session->chosen;
    return session->stop.reason == DEBUG_BREAKPOINT && !session->stay;
}

static void count_unshown_hit(struct gdb_session *session)
{
    session->unshown_hits =
        session->stop_shown ? 0 : session->unshown_hits + (session->stop.reason == DEBUG_BREAKPOINT);
    if (session->unshown_hits != UNSHOWN_HITS_TO_WARN)
        return;
    session->unshown_hits++;
    packet_print(&session->connection,
                 "ptxemu: gdb is evaluating this condition itself, one thread at a time, which is slow. "
                 "One without calls or $ variables is evaluated in the emulator.\n");
}

/* gdb has an expected module's symbols already, and a bridge sees the real exit. */
static bool is_news(const struct gdb_session *session, const struct debug_stop *stop)
{
    return stop->image ? !stop->image->is_expected : stop->reason != DEBUG_EXITED || !is_bridged(session);
}

/* gdb has put a breakpoint where a call returns to. False if the thread may now go on. */
static bool stops_for_detour(struct gdb_session *session)
{
    const uint32_t id = session->written_id;
    const bool is_call = detour_is_call(session);
    struct text problem = {0};
    const bool done = is_call ? detour_call(session, &problem) : detour_settle(session, &problem);
    packet_print(&session->connection, text_string(&problem));
    text_free(&problem);
    if (!done)
        session->written_id = 0;
    return (is_call || !done) &&
           reply_stopped(session, done ? GDB_TRAP : GDB_NONE, id, done ? "swbreak:;" : "");
}

static bool resume(struct gdb_session *session, struct action *action)
{
    /* Before a call, gdb may step the thread that it last stopped in off a breakpoint. */
    if (detour_is_call(session) && action->step && action->id != session->written_id) {
        session->fake_stepped = action->id;
        return reply_stopped(session, GDB_TRAP, action->id, "");
    }
    if (session->written_id && stops_for_detour(session))
        return true;
    const bool was_announcing = session->announcing;
    session->announcing = false;
    if (was_announcing && action->id == HOST_THREAD && action->step) {
        session->fake_stepped = HOST_THREAD;
        return reply_stopped(session, GDB_TRAP, HOST_THREAD, "");
    }
    if (should_fake_step(session, action)) {
        session->fake_stepped = action->id;
        session->stop.reason = DEBUG_STEPPED;
        return reply_stopped(session, GDB_TRAP, action->id, "");
    }
    const bool stepping_over = is_stepping_over(session, action);
    if (session->stop_shown)
        session->stay = session->stay_next;
    if (action->step && (session->stop_shown || !stepping_over))
        session->chosen = action->id;
    const struct debug_thread thread = thread_of_id(session, action->step ? action->id : session->chosen);
    session->stay |=
        (action->step && !stepping_over) || is_leaving_function(session, thread, action->reverse);
    struct debug_request request = {
        .motion = !action->step                       ? DEBUG_CONTINUE
                  : stepping_over && !action->reverse ? DEBUG_STEP_ALONE
                                                      : DEBUG_STEP,
        .reverse = action->reverse,
        .thread = thread,
        .stay = session->stay,
        .whole_warp = session->stop_shown && !session->has_jumped,
        .arrived = {action->range_end ? is_outside_range : NULL, action},
    };
    session->fake_stepped = 0;
    cuda_settings_apply(&session->settings, &request);
    if (session->entered_kernel.length) {
        request.entered_kernel = session->entered_kernel.chars;
        request.host_stops |= DEBUG_AT_FAILED_CALL; /* then there is no launch to wait for */
    }
    while (session->stop = resume_with_points(session, request), !is_news(session, &session->stop))
        request.whole_warp = false;
    count_unshown_hit(session);
    session->stop_shown = session->stay_next = session->has_jumped = false;
    return reply_with_stop(session, action);
}

static bool read_action(const char **at, struct action *action)
{
    const char kind = *(*at)++;
    uint64_t signal, start = 0, end = 0;
    uint32_t id = 0;
    if ((kind == 'C' || kind == 'S') && !read_hex_number(at, &signal))
        return false;
    if (kind == 'r' && !read_pair(at, &start, &end))
        return false;
    const bool step = kind == 's' || kind == 'S' || kind == 'r';
    if ((!step && kind != 'c' && kind != 'C') ||
        (read_literal(at, ":") && !read_thread_id(action->session, at, &id)))
        return false;
    action->others_run |= !step;
    if (step && !action->step) {
        action->step = true;
        action->id = id ? id : action->id;
        action->range_start = start;
        action->range_end = end;
    }
    return true;
}

bool handle_resume(struct gdb_session *session, const char *arguments)
{
    struct action action = {.session = session, .id = session->chosen};
    do {
        if (!read_action(&arguments, &action))
            return false;
    } while (read_literal(&arguments, ";"));
    return !*arguments && resume(session, &action);
}

bool handle_continue(struct gdb_session *session, const char *arguments)
{
    return !*arguments && handle_resume(session, "c");
}

bool handle_step(struct gdb_session *session, const char *arguments)
{
    return !*arguments && handle_resume(session, "s;c");
}

bool handle_reverse_continue(struct gdb_session *session, const char *arguments)
{
    struct action action = {.session = session, .reverse = true, .others_run = true, .id = session->chosen};
    return !*arguments && resume(session, &action);
}

/* The packet names no thread. After a stop that gdb passed over, it means the one that stopped. */
bool handle_reverse_step(struct gdb_session *session, const char *arguments)
{
    struct action action = {
        .step = true, .reverse = true, .id = session->stop_shown ? session->chosen : session->stopped};
    return !*arguments && resume(session, &action);
}
