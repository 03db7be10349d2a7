/* Threads as gdb numbers them, and their registers. */
#include <string.h>

#include "debugger/cuda_commands.h"
#include "gdbstub/elf.h"
#include "gdbstub/machine.h"
#include "gdbstub/session.h"

enum { MOST_LISTED = 64 };

static struct known_thread *known_by_id(const struct gdb_session *session, uint32_t id)
{
    for (size_t i = session->threads.count; i--;)
        if (session->threads.items[i].id == id)
            return &session->threads.items[i];
    return NULL;
}

struct debug_thread thread_of_id(const struct gdb_session *session, uint32_t id)
{
    const struct known_thread *known = known_by_id(session, id);
    return known ? known->thread : (struct debug_thread){0};
}

static enum debug_status status_of(struct gdb_session *session, struct debug_thread thread)
{
    return debug_thread_state(session->target, thread).status;
}

static void forget_old_threads(struct gdb_session *session)
{
    size_t kept = 0, listed = 0;
    for (size_t i = 0; i < session->threads.count; i++)
        listed += session->threads.items[i].listed;
    for (size_t i = 0; i < session->threads.count; i++) {
        const struct known_thread known = session->threads.items[i];
        const bool wanted =
            known.listed && listed-- <= MOST_LISTED && status_of(session, known.thread) > DEBUG_ENDED;
        if (wanted || known.id == session->chosen || known.id == session->stopped)
            session->threads.items[kept++] = known;
    }
    session->threads.count = kept;
}

uint32_t id_of_thread(struct gdb_session *session, struct debug_thread thread)
{
    if (!thread.launch)
        return HOST_THREAD;
    for (size_t i = session->threads.count; i--;)
        if (is_same_thread(session->threads.items[i].thread, thread))
            return session->threads.items[i].id;
    if (session->threads.count > 2 * MOST_LISTED)
        forget_old_threads(session);
    ARRAY_PUSH(session->threads, (struct known_thread){++session->last_id, thread, false});
    return session->last_id;
}

void append_thread_id(const struct gdb_session *session, uint32_t id, struct text *out)
{
    text_printf(out, "p%x.%x", session->process, id + session->id_offset);
}

uint32_t own_thread_id(const struct gdb_session *session, uint64_t gdbs)
{
    return gdbs > session->id_offset ? (uint32_t)(gdbs - session->id_offset) : gdbs ? HOST_THREAD : 0;
}

bool read_thread_id(const struct gdb_session *session, const char **at, uint32_t *id)
{
    uint64_t number = 0;
    const bool in_process = read_literal(at, "p");
    if (in_process && !read_literal(at, "-1") && !read_hex_number(at, &number))
        return false;
    *id = 0;
    if ((in_process && !read_literal(at, ".")) || read_literal(at, "-1"))
        return true;
    const bool valid = read_hex_number(at, &number);
    *id = own_thread_id(session, number);
    return valid;
}

bool handle_select(struct gdb_session *session, const char *arguments)
{
    uint32_t id;
    const bool general = read_literal(&arguments, "g");
    if ((!general && !read_literal(&arguments, "c")) || !read_thread_id(session, &arguments, &id))
        return false;
    if (id && general)
        session->memory_thread = id;
    else if (id)
        session->chosen = id;
    return reply_ok(session);
}

/* gdb sends this when the user picks a thread, and it is the only sign of that choice. */
bool handle_alive(struct gdb_session *session, const char *arguments)
{
    uint32_t id;
    if (!read_thread_id(session, &arguments, &id) || (id != HOST_THREAD && !known_by_id(session, id)))
        return false;
    if (session->stop_shown)
        session->chosen = id;
    return reply_ok(session);
}

bool handle_current(struct gdb_session *session, UNUSED const char *arguments)
{
    text_printf(&session->reply, "QC");
    append_thread_id(session, session->stopped, &session->reply);
    return true;
}

/* gdb asks for the list before it shows any stop, so the request marks the stop as shown. */
static void refresh_list(struct gdb_session *session)
{
    struct known_thread *stopped = known_by_id(session, session->stopped);
    struct known_thread *chosen = known_by_id(session, session->chosen);
    if (stopped)
        stopped->listed = true;
    if (chosen)
        chosen->listed = true;
    if (!session->stop_shown)
        session->chosen = session->stopped;
    session->stop_shown = true;
    session->entered_kernel.length = 0;
    session->connection.interrupted = false;
    forget_old_threads(session);
}

static bool lists_host(const struct gdb_session *session)
{
    return !is_bridged(session) || session->announcing;
}

bool handle_first_threads(struct gdb_session *session, UNUSED const char *arguments)
{
    refresh_list(session);
    for (size_t i = !lists_host(session); i <= session->threads.count; i++) {
        text_printf(&session->reply, session->reply.length ? "," : "m");
        append_thread_id(session, i ? session->threads.items[i - 1].id : HOST_THREAD, &session->reply);
    }
    if (!session->reply.length)
        text_printf(&session->reply, "l");
    return true;
}

bool handle_thread_list(struct gdb_session *session, const char *arguments)
{
    refresh_list(session);
    struct text list = {0};
    text_printf(&list, "<threads>");
    for (size_t i = !lists_host(session); i <= session->threads.count; i++) {
        text_printf(&list, "<thread id=\"");
        append_thread_id(session, i ? session->threads.items[i - 1].id : HOST_THREAD, &list);
        text_printf(&list, "\" name=\"%s", i ? "" : "host");
        if (i)
            describe_thread(session->target, session->threads.items[i - 1].thread, &list);
        text_printf(&list, "\"/>");
    }
    text_printf(&list, "</threads>");
    const bool valid = append_part(&session->reply, arguments, &list);
    text_free(&list);
    return valid;
}

bool handle_thread_name(struct gdb_session *session, const char *arguments)
{
    uint32_t id;
    if (!read_thread_id(session, &arguments, &id))
        return false;
    struct text name = {0};
    if (!session->has_names)
        describe_thread(session->target, thread_of_id(session, id), &name);
    append_hex(&session->reply, name.chars, name.length);
    text_free(&name);
    return true;
}

struct debug_frame registers_of(struct gdb_session *session, uint32_t id)
{
    if (id && id == session->written_id)
        return machine_frame(&session->written);
    struct debug_frame frame = {id == HOST_THREAD && session->announcing ? JIT_FUNCTION : IDLE_FUNCTION,
                                DEBUG_STACK_TOP};
    if (debug_frame(session->target, thread_of_id(session, id), 0, &frame) && id == session->fake_stepped)
        frame.pc |= MID_STATEMENT;
    return frame;
}

bool handle_registers(struct gdb_session *session, UNUSED const char *arguments)
{
    const struct debug_frame frame = registers_of(session, session->memory_thread);
    const uint64_t result =
        debug_thread_state(session->target, thread_of_id(session, session->memory_thread)).result;
    struct machine_registers registers = {0};
    machine_set_frame(&registers, frame);
    machine_set_result(&registers, result);
    append_hex(&session->reply,
               session->memory_thread == session->written_id ? &session->written : &registers,
               sizeof registers);
    return true;
}
