/* Packets that carry a line of text: gdb's `monitor` commands, and the console's. */
#include <stdlib.h>
#include <string.h>

#include "debugger/console/console.h"
#include "debugger/cuda_commands.h"
#include "gdbstub/session.h"

typedef bool line_handler(struct gdb_session *session, const char *line, struct text *out);

static bool handle_line(struct gdb_session *session, const char *hex, line_handler *handler)
{
    struct text line = {0}, out = {0};
    const bool done =
        read_hex_bytes(&hex, strlen(hex) / 2, &line) && handler(session, text_string(&line), &out);
    packet_print(&session->connection, text_string(&out));
    text_free(&line);
    text_free(&out);
    return done && (session->reply.length || reply_ok(session));
}

static bool run_cuda_command(struct gdb_session *session, const char *line, struct text *out)
{
    detour_settle(session, out);
    struct debug_thread thread = thread_of_id(session, session->chosen);
    const uint32_t before = session->chosen;
    /* Running other threads would take them past the watchpoints, which gdb removes while it is stopped. */
    cuda_command(session->target, &thread, !session->watchpoints.count, line, out);
    session->chosen = thread.launch ? id_of_thread(session, thread) : before;
    if (session->chosen != before && !session->scripted)
        text_printf(out, "`info threads` now lists it; pick it with `thread`.\n");
    return true;
}

/* "thread [ID]", "name ID", "stay" and "conditions" are for ptxemu-gdb.py, which knows what gdb does not tell
 * us. */
static bool run_monitor(struct gdb_session *session, const char *line, struct text *out)
{
    if (read_literal(&line, "thread")) {
        session->scripted = true;
        session->chosen = *line ? own_thread_id(session, strtoul(line, NULL, 10)) : session->chosen;
        text_printf(out, "%u\n", session->chosen + session->id_offset);
    } else if (take_word(&line, "name")) {
        session->has_names = true;
        describe_thread(session->target,
                        thread_of_id(session, own_thread_id(session, strtoul(line, NULL, 10))), out);
    } else if (read_literal(&line, "stay")) {
        session->stay_next = true;
    } else if (take_word(&line, "conditions")) {
        session->conditions.length = 0;
        text_printf(&session->conditions, "%s", line);
    } else if (take_word(&line, "set")) {
        cuda_settings_set(&session->settings, line, out);
    } else {
        return run_cuda_command(session, line, out);
    }
    return true;
}

bool handle_monitor(struct gdb_session *session, const char *arguments)
{
    return handle_line(session, arguments, run_monitor);
}

static struct console *console_of(struct gdb_session *session)
{
    if (!session->console)
        session->console = console_create(session->target);
    return session->console;
}

static bool run_console(struct gdb_session *session, const char *line, struct text *out)
{
    const enum console_outcome outcome = console_execute(console_of(session), line, out);
    session->connection.interrupted = false;
    session->kill = outcome == CONSOLE_KILL;
    session->over = outcome >= CONSOLE_KILL;
    if (session->over)
        text_printf(&session->reply, session->kill ? "X09" : "W00");
    return outcome != CONSOLE_FAILED;
}

bool handle_console(struct gdb_session *session, const char *arguments)
{
    return handle_line(session, arguments, run_console);
}

static bool complete(struct gdb_session *session, const char *line, struct text *out)
{
    console_complete(console_of(session), line, out);
    return true;
}

bool handle_complete(struct gdb_session *session, const char *arguments)
{
    return handle_line(session, arguments, complete);
}
