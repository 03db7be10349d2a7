/* The table of packets, and those that need no file of their own. */
#include "gdbstub/session.h"

#include <stdlib.h>
#include <string.h>

#include "debugger/console/console.h"
#include "gdbstub/elf.h"
#include "gdbstub/fp8_view.h"

bool reply_ok(struct gdb_session *session)
{
    text_printf(&session->reply, "OK");
    return true;
}

static bool handle_supported(struct gdb_session *session, const char *arguments)
{
    /* Some builds of gdb cannot read XML. */
    session->has_names = session->reads_xml = strstr(arguments, "xmlRegisters=") != NULL;
    text_printf(&session->reply,
                "PacketSize=%x;QStartNoAckMode+;multiprocess+;qXfer:exec-file:read+;swbreak+;hwbreak+;"
                "vContSupported+;ConditionalBreakpoints+;ReverseStep+;ReverseContinue+%s",
                MOST_PACKET_BYTES, session->reads_xml ? ";qXfer:threads:read+" : "");
    return true;
}

static bool handle_no_acks(struct gdb_session *session, UNUSED const char *arguments)
{
    session->connection.no_acks = true;
    return reply_ok(session);
}

/* The memory that gdb sees, but for the modules'. */
static size_t move(struct gdb_session *session, uint64_t address, uint8_t *bytes, size_t size, bool write)
{
    const size_t on_call_stack = move_call_stack(session, address, bytes, size, write);
    if (on_call_stack)
        return on_call_stack;
    if (write && !detour_is_call(session)) /* after `return`, a variable is changed in the real caller */
        detour_settle(session, NULL);
    const struct debug_thread thread = thread_of_id(session, session->memory_thread);
    return is_in_fp8_view(address) ? fp8_view_move(session->target, thread, address, bytes, size, write)
           : write                 ? debug_write(session->target, thread, address, bytes, size)
                                   : debug_read(session->target, thread, address, bytes, size);
}

static bool handle_read(struct gdb_session *session, const char *arguments)
{
    uint64_t address, size;
    if (!read_pair(&arguments, &address, &size))
        return false;
    size = min_u64(size, MOST_PACKET_BYTES / 2);
    uint8_t *bytes = must_calloc(size + 1, 1);
    size_t count = move(session, address, bytes, size, false);
    count = count ? count : modules_read(session, address, bytes, size);
    append_hex(&session->reply, bytes, count);
    free(bytes);
    return count;
}

static bool handle_write(struct gdb_session *session, const char *arguments)
{
    uint64_t address, size;
    struct text bytes = {0};
    const bool written = read_pair(&arguments, &address, &size) && read_literal(&arguments, ":") &&
                         read_hex_bytes(&arguments, size, &bytes) &&
                         (!size || move(session, address, (uint8_t *)bytes.chars, size, true) == size);
    text_free(&bytes);
    return written && reply_ok(session);
}

static bool handle_detach(struct gdb_session *session, UNUSED const char *arguments)
{
    session->over = true;
    return reply_ok(session);
}

static bool handle_kill(struct gdb_session *session, const char *arguments)
{
    session->kill = true;
    return handle_detach(session, arguments);
}

static bool handle_bridged(struct gdb_session *session, const char *arguments)
{
    uint64_t process;
    if (!read_hex_number(&arguments, &process))
        return false;
    session->process = (uint32_t)process;
    session->id_offset = DEVICE_THREAD_BASE;
    session->settings.host_stops |= DEBUG_AT_HOST_FINDING;
    return reply_ok(session);
}

static bool handle_expect(struct gdb_session *session, const char *arguments)
{
    struct image_place place;
    if (!read_hex_number(&arguments, &place.digest) || !read_literal(&arguments, ",") ||
        !read_pair(&arguments, &place.start, &place.code_end) || place.start < DEBUG_EXPECTED_CODE ||
        place.start >= DEBUG_CODE_START)
        return false;
    debug_expect_image(session->target, place);
    return reply_ok(session);
}

static bool handle_enter(struct gdb_session *session, const char *arguments)
{
    session->entered_kernel.length = 0;
    return read_hex_bytes(&arguments, strlen(arguments) / 2, &session->entered_kernel) && reply_ok(session);
}

static bool handle_host_stop(struct gdb_session *session, UNUSED const char *arguments)
{
    session->stopped = HOST_THREAD;
    session->stop.reason = DEBUG_STEPPED;
    session->stop_shown = false;
    return reply_ok(session);
}

static bool handle_host_reaches(struct gdb_session *session, const char *arguments)
{
    uint64_t address;
    struct emu_buffer buffer;
    const uint32_t reached =
        1u << EMU_MEMORY_MANAGED | 1u << EMU_MEMORY_PINNED | 1u << EMU_MEMORY_MANAGED_VARIABLE;
    return read_hex_number(&arguments, &address) && emu_find_buffer(address, &buffer) &&
           (reached >> buffer.kind & 1) && reply_ok(session);
}

/* The first row whose name begins the packet answers it: by its handler, or with its fixed reply. */
static const struct {
    const char *name;
    packet_handler *handler;
    const char *reply;
} packets[] = {
    {"m", handle_read, NULL},
    {"M", handle_write, NULL},
    {"g", handle_registers, NULL},
    {"G", handle_write_registers, NULL},
    {"H", handle_select, NULL},
    {"T", handle_alive, NULL},
    {"Z", handle_insert, NULL},
    {"z", handle_remove, NULL},
    {"?", handle_stop_reason, NULL},
    {"vCont?", NULL, "vCont;c;C;s;S;r"},
    {"vCont;", handle_resume, NULL},
    {"c", handle_continue, NULL},
    {"s", handle_step, NULL},
    {"bc", handle_reverse_continue, NULL},
    {"bs", handle_reverse_step, NULL},
    {"D", handle_detach, NULL},
    {"k", handle_kill, NULL},
    {"vKill;", handle_kill, NULL},
    {"vFile:", handle_file, NULL},
    {"qSupported", handle_supported, NULL},
    {"QStartNoAckMode", handle_no_acks, NULL},
    {"qAttached", NULL, "0"},
    {"qSymbol:", NULL, "OK"},
    {"qCRC", NULL, ""},
    {"qC", handle_current, NULL},
    {"qfThreadInfo", handle_first_threads, NULL},
    {"qsThreadInfo", NULL, "l"},
    {"qThreadExtraInfo,", handle_thread_name, NULL},
    {"qXfer:threads:read::", handle_thread_list, NULL},
    {"qXfer:exec-file:read:", handle_executable_name, NULL},
    {"qRcmd,", handle_monitor, NULL},
    {PACKET_BRIDGED, handle_bridged, NULL},
    {PACKET_EXPECT, handle_expect, NULL},
    {PACKET_ENTER, handle_enter, NULL},
    {PACKET_HOST_STOP, handle_host_stop, NULL},
    {PACKET_HOST_REACHES, handle_host_reaches, NULL},
    {PACKET_CONSOLE, handle_console, NULL},
    {PACKET_COMPLETE, handle_complete, NULL},
};

void session_answer(struct gdb_session *session, const struct text *packet)
{
    const char *arguments = text_string(packet);
    size_t row = 0;
    while (row < COUNT_OF(packets) && !read_literal(&arguments, packets[row].name))
        row++;
    session->reply.length = 0;
    if (is_bridged(session)) /* the interrupt was for a run that has ended since */
        session->connection.interrupted = false;
    if (row < COUNT_OF(packets) && !packets[row].handler) {
        text_printf(&session->reply, "%s", packets[row].reply);
    } else if (row < COUNT_OF(packets) && !packets[row].handler(session, arguments)) {
        session->reply.length = 0;
        text_printf(&session->reply, "E01");
    }
    packet_send(&session->connection, &session->reply);
}

void session_open(struct gdb_session *session)
{
    session->last_id = session->memory_thread = session->chosen = session->stopped = HOST_THREAD;
    session->process = 1;
    write_executable(&session->executable);
    executable_code(&session->idle_code);
    debug_set_interrupter(session->target, session->connection.file, connection_wants_stop,
                          &session->connection);
}

void session_close(struct gdb_session *session)
{
    if (session->console)
        console_destroy(session->console);
    modules_free(session);
    points_free(session);
    free(session->threads.items);
    text_free(&session->executable);
    text_free(&session->idle_code);
    text_free(&session->entered_kernel);
    text_free(&session->conditions);
    text_free(&session->reply);
}
