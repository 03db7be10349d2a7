/* The table of packets, and those that need no file of their own. */
#include "cli/gdb/bridge.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/complain.h"
#include "debugger/cuda_commands.h"
#include "gdbstub/peer.h"
#include "gdbstub/socket.h"

bool bridge_ok(struct bridge *bridge)
{
    text_printf(&bridge->reply, "OK");
    return true;
}

void bridge_forget_image(struct bridge *bridge)
{
    device_close(bridge);
    bridge->device.is_taken = false;
    text_list_clear(&bridge->device.points);
    host_symbols_forget(bridge);
}

/* A device thread sees the host's memory through any thread of its process. */
void bridge_select_host(struct bridge *bridge)
{
    const struct ptid id = bridge->general;
    if (bridge->host.threads.count)
        gdbserver_select(&bridge->host, id.thread > 0 && !is_device_thread(id) ? id
                                        : id.process == bridge->last_host.process
                                            ? bridge->last_host
                                            : (struct ptid){id.process, 0});
}

bool forward_to_host(struct bridge *bridge, UNUSED const char *arguments)
{
    bridge_select_host(bridge);
    gdbserver_send(&bridge->host, &bridge->packet);
    const bool may_print = starts_with(bridge->packet.chars, "qRcmd,");
    while (*gdbserver_receive(&bridge->host) == 'O' && may_print &&
           strcmp(bridge->host.reply.chars, "OK") != 0)
        packet_send(&bridge->gdb, &bridge->host.reply);
    text_append(&bridge->reply, bridge->host.reply.chars, bridge->host.reply.length);
    return true;
}

bool forward_to_device(struct bridge *bridge, UNUSED const char *arguments)
{
    const char *reply = device_ask(bridge, "%s", bridge->packet.chars);
    if (reply)
        text_printf(&bridge->reply, "%s", reply);
    return reply;
}

/* Features */

static void keep_features(const char *list, const char *const *names, struct text *kept)
{
    for (const char *at = list; *at; at += *at == ';') {
        const size_t length = strcspn(at, ";");
        for (const char *const *name = names; *name; name++)
            if (starts_with(at, *name))
                text_printf(kept, "%.*s;", (int)length, at);
        at += length;
    }
}

static bool answer_supported(struct bridge *bridge, const char *arguments)
{
    static const char *const shared[] = {"multiprocess", "swbreak",        "hwbreak",      "fork-events",
                                         "vfork-events", "vContSupported", "xmlRegisters", NULL};
    static const char *const plain[] = {
        "PacketSize",    "QPassSignals",    "QProgramSignals", "QCatchSyscalls",         "qXfer:auxv",
        "qXfer:siginfo", "qXfer:exec-file", "exec-events",     "ConditionalBreakpoints", NULL};
    static const char *const in_xml[] = {"qXfer:features", "qXfer:libraries-svr4", "qXfer:threads",
                                         "qXfer:osdata", NULL};
    read_literal(&arguments, ":");
    bridge->reads_xml = strstr(arguments, "xmlRegisters=") != NULL;
    bridge->sends_one_argument = strstr(arguments, "single-inf-arg+") != NULL;
    struct text asked = {0}, offered = {0};
    keep_features(arguments, shared, &asked);
    text_printf(&asked, "exec-events+");
    const bool started =
        !bridge->host.id && gdbserver_start(&bridge->host, bridge->setup->gdbserver, asked.chars, &offered);
    keep_features(text_string(&offered), shared, &bridge->reply);
    keep_features(text_string(&offered), plain, &bridge->reply);
    if (bridge->reads_xml)
        keep_features(text_string(&offered), in_xml, &bridge->reply);
    text_printf(
        &bridge->reply,
        "QStartNoAckMode+;QEnvironmentHexEncoded+;QEnvironmentUnset+;QEnvironmentReset+;QSetWorkingDir+;"
        "QDisableRandomization+;ReverseStep+;ReverseContinue+%s",
        bridge->sends_one_argument ? ";single-inf-arg+" : "");
    text_free(&asked);
    text_free(&offered);
    return started;
}

static bool answer_no_acks(struct bridge *bridge, UNUSED const char *arguments)
{
    bridge->gdb.no_acks = true;
    return bridge_ok(bridge);
}

/* Threads */

static bool answer_stop_reason(struct bridge *bridge, UNUSED const char *arguments)
{
    text_printf(&bridge->reply, "%s", bridge->last_stop.length ? bridge->last_stop.chars : "W00");
    return true;
}

static bool answer_current(struct bridge *bridge, UNUSED const char *arguments)
{
    if (bridge->inferior.process)
        text_printf(&bridge->reply, "QCp%x.%x", bridge->general.process, bridge->general.thread);
    return bridge->inferior.process;
}

/* The stub takes any host thread for its own stand-in. */
static bool answer_select(struct bridge *bridge, const char *arguments)
{
    const bool is_general = read_literal(&arguments, "g");
    struct ptid id;
    if ((!is_general && !read_literal(&arguments, "c")) || !read_ptid(&arguments, &id))
        return false;
    const bool is_any = id.thread <= 0 && (id.process <= 0 || id.process == bridge->general.process);
    if (is_general && !is_any)
        bridge->general = (struct ptid){id.process > 0 ? id.process : bridge->inferior.process, id.thread};
    device_tell(bridge, "%s", bridge->packet.chars);
    return bridge_ok(bridge);
}

static bool answer_alive(struct bridge *bridge, const char *arguments)
{
    struct ptid id;
    if (!read_ptid(&arguments, &id))
        return false;
    if (is_device_thread(id))
        return forward_to_device(bridge, "");
    device_tell(bridge, "%s", bridge->packet.chars);
    return gdbserver_thread(&bridge->host, id) && bridge_ok(bridge);
}

static bool is_listed(const struct host_thread *thread)
{
    return thread->id.thread && !thread->is_ours && !thread->is_unannounced && !thread->is_zombie;
}

/* gdb asks for the threads before it shows any stop. */
static void note_stop_shown(struct bridge *bridge)
{
    bridge->host_has_stepped = bridge->gdb.interrupted = false;
    keep_packet(&bridge->device.points, PACKET_ENTER, strlen(PACKET_ENTER), false);
}

static bool answer_first_threads(struct bridge *bridge, UNUSED const char *arguments)
{
    note_stop_shown(bridge);
    const char *device = device_ask(bridge, "qfThreadInfo");
    for (size_t i = 0; i < bridge->host.threads.count; i++) {
        const struct host_thread *thread = &bridge->host.threads.items[i];
        if (is_listed(thread))
            text_printf(&bridge->reply, "%cp%x.%x", bridge->reply.length ? ',' : 'm', thread->id.process,
                        thread->id.thread);
    }
    if (!bridge->reply.length)
        text_printf(&bridge->reply, "l");
    else if (device && *device == 'm')
        text_printf(&bridge->reply, ",%s", device + 1);
    return true;
}

static void list_threads(struct bridge *bridge, struct text *list)
{
    note_stop_shown(bridge);
    const char *device = device_ask(bridge, "qXfer:threads:read::0,%x", MOST_PACKET_BYTES);
    list->length = 0;
    text_printf(list, "<threads>");
    for (size_t i = 0; i < bridge->host.threads.count; i++) {
        const struct host_thread *thread = &bridge->host.threads.items[i];
        if (!is_listed(thread))
            continue;
        text_printf(list, "<thread id=\"p%x.%x\" name=\"", thread->id.process, thread->id.thread);
        for (const char *c = thread->name; *c; c++)
            text_printf(list, "&#%d;", isprint((unsigned char)*c) ? *c : '?');
        text_printf(list, "\"/>");
    }
    text_printf(list, "%s", device && read_literal(&device, "l<threads>") ? device : "</threads>");
}

static bool answer_thread_list(struct bridge *bridge, const char *arguments)
{
    if (starts_with(arguments, "0,"))
        list_threads(bridge, &bridge->thread_list);
    return append_part(&bridge->reply, arguments, &bridge->thread_list);
}

static bool answer_thread_name(struct bridge *bridge, const char *arguments)
{
    struct ptid id;
    if (!read_ptid(&arguments, &id))
        return false;
    const struct host_thread *thread = gdbserver_thread(&bridge->host, id);
    if (thread && !bridge->reads_xml)
        append_hex(&bridge->reply, thread->name, strlen(thread->name));
    if (is_device_thread(id))
        forward_to_device(bridge, "");
    return true;
}

/* gdb expects as many registers of every thread, and the stub has only the usual ones. */
static bool answer_read_registers(struct bridge *bridge, UNUSED const char *arguments)
{
    if (!is_device_thread(bridge->general))
        return forward_to_host(bridge, "");
    if (!forward_to_device(bridge, ""))
        return false;
    while (bridge->reply.length < bridge->register_digits)
        text_append(&bridge->reply, "0", 1);
    return true;
}

static bool answer_write_registers(struct bridge *bridge, UNUSED const char *arguments)
{
    return is_device_thread(bridge->general) ? forward_to_device(bridge, "") : forward_to_host(bridge, "");
}

static bool answer_signal_details(struct bridge *bridge, UNUSED const char *arguments)
{
    return !is_device_thread(bridge->general) && forward_to_host(bridge, "");
}

/* Commands */

/* "program", "terminal" and "conditions" come from ptxemu-gdb.py, which knows what gdb does not tell us. */
static bool run_monitor(struct bridge *bridge, const char *line, struct text *out)
{
    const char *rest = line;
    if (take_word(&rest, "program")) {
        replace_text(&bridge->inferior.program, rest);
        symbols_prepare(bridge, rest, out);
    } else if (take_word(&rest, "terminal")) {
        replace_text(&bridge->inferior.terminal, rest);
    } else if (starts_with(line, "set cuda ") || take_word(&rest, "conditions")) {
        const size_t key = rest > line ? strlen("conditions") : (size_t)(strrchr(line, ' ') - line);
        keep_packet(&bridge->device.settings, bridge->packet.chars, strlen("qRcmd,") + 2 * key, true);
        return bridge->device.link.file < 0 || forward_to_device(bridge, "");
    } else if (!take_word(&rest, "cuda") && !take_word(&rest, "info") && !take_word(&rest, "thread") &&
               !take_word(&rest, "stay") && !take_word(&rest, "name")) {
        return forward_to_host(bridge, "");
    } else if (!forward_to_device(bridge, "") && strstr(line, "cuda")) {
        text_printf(out, bridge->device.link.file < 0
                             ? "The program has not used a device yet.\n"
                             : "The device cannot answer: a stopped thread holds a lock that it needs.\n");
    }
    return true;
}

static bool answer_monitor(struct bridge *bridge, const char *arguments)
{
    struct text line = {0}, out = {0};
    const bool done = read_hex_bytes(&arguments, strlen(arguments) / 2, &line) &&
                      run_monitor(bridge, text_string(&line), &out);
    packet_print(&bridge->gdb, text_string(&out));
    text_free(&line);
    text_free(&out);
    return done && (bridge->reply.length || bridge_ok(bridge));
}

/* The first row whose name begins the packet answers it: by its handler, or with its fixed reply. */
static const struct {
    const char *name;
    bridge_handler *handler;
    const char *reply;
} packets[] = {
    {"m", answer_memory, NULL},
    {"M", answer_memory, NULL},
    {"g", answer_read_registers, NULL},
    {"G", answer_write_registers, NULL},
    {"H", answer_select, NULL},
    {"T", answer_alive, NULL},
    {"Z", answer_point, NULL},
    {"z", answer_point, NULL},
    {"?", answer_stop_reason, NULL},
    {"!", NULL, "OK"},
    {"bc", answer_reverse, NULL},
    {"bs", answer_reverse, NULL},
    {"D;", answer_detach, NULL},
    {"vKill;", answer_kill, NULL},
    {"vRun", answer_run, NULL},
    {"vCont?", NULL, "vCont;c;C;s;S;r"},
    {"vCont", answer_resume, NULL},
    {"vFile:", forward_to_host, NULL},
    {"qSupported", answer_supported, NULL},
    {"QStartNoAckMode", answer_no_acks, NULL},
    {"QEnvironmentHexEncoded:", answer_variable, NULL},
    {"QEnvironmentUnset:", answer_variable, NULL},
    {"QEnvironmentReset", answer_reset_variables, NULL},
    {"QSetWorkingDir:", answer_folder, NULL},
    {"QDisableRandomization:", answer_randomization, NULL},
    {"QPassSignals:", forward_to_host, NULL},
    {"QProgramSignals:", forward_to_host, NULL},
    {"QCatchSyscalls:", forward_to_host, NULL},
    {"qAttached", NULL, "0"},
    {"qCRC", NULL, ""},
    {"qC", answer_current, NULL},
    {"qfThreadInfo", answer_first_threads, NULL},
    {"qsThreadInfo", NULL, "l"},
    {"qThreadExtraInfo,", answer_thread_name, NULL},
    {"qXfer:threads:read::", answer_thread_list, NULL},
    {"qXfer:siginfo:", answer_signal_details, NULL},
    {"qXfer:", forward_to_host, NULL},
    {"qSymbol:", forward_to_host, NULL},
    {"qGetTLSAddr:", forward_to_host, NULL},
    {"qRcmd,", answer_monitor, NULL},
    {"", NULL, ""},
};

static void answer(struct bridge *bridge)
{
    const char *arguments = text_string(&bridge->packet);
    size_t row = 0;
    while (!read_literal(&arguments, packets[row].name))
        row++;
    replace_text(&bridge->reply, packets[row].handler ? "" : packets[row].reply);
    if (packets[row].handler && !packets[row].handler(bridge, arguments))
        replace_text(&bridge->reply, "E01");
    if (!bridge->host.lost)
        packet_send(&bridge->gdb, &bridge->reply);
}

/* A thread of ours may need help past a breakpoint at any time. */
static bool await_packet(struct bridge *bridge)
{
    struct gdbserver *host = &bridge->host;
    while (!connection_has_input(&bridge->gdb) && !host->lost) {
        struct pollfd files[] = {{bridge->gdb.file, POLLIN, 0},
                                 {host->id ? host->link.file : -1, POLLIN, 0},
                                 {bridge->inferior.process ? -1 : bridge->device.listener, POLLIN, 0}};
        poll(files, COUNT_OF(files), gdbserver_has_news(host) ? 0 : -1);
        if (files[1].revents || gdbserver_has_news(host))
            gdbserver_listen(host, 0);
        if (files[2].revents) /* a program that gdb has detached from runs on */
            close(accept4(bridge->device.listener, NULL, NULL, SOCK_CLOEXEC));
        if (files[0].revents)
            break;
    }
    return !host->lost && packet_receive(&bridge->gdb, &bridge->packet);
}

/* A debugger reads and changes the program's memory, so only the user who started it may be one. */
static bool accept_gdb(struct bridge *bridge, int listener, int parent)
{
    for (;;) {
        struct pollfd files[] = {{listener, POLLIN, 0}, {parent, POLLIN, 0}};
        if (poll(files, COUNT_OF(files), -1) > 0 && files[1].revents)
            return false;
        bridge->gdb.file = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        struct ucred peer;
        if (peer_is_user(bridge->gdb.file, getuid()) &&
            getsockopt(bridge->gdb.file, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) {
            bridge->gdb_process = peer.pid;
            return true;
        }
        complain("refused a connection that does not come from user %u", getuid());
        close(bridge->gdb.file);
    }
}

static void end_session(struct bridge *bridge)
{
    if (bridge->host.lost) {
        const int status = gdbserver_end(&bridge->host);
        complain("gdbserver %s %d, so the session is over",
                 WIFSIGNALED(status) ? "was ended by signal" : "exited with status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    }
    close(bridge->device.listener);
    inferior_kill(bridge);
    gdbserver_end(&bridge->host);
    close(bridge->gdb.file);
}

int bridge_serve(const struct bridge_setup *setup, int listener, int parent)
{
    static struct bridge bridge;
    bridge = (struct bridge){.setup = setup, .gdb.file = -1, .device.link.file = -1};
    sigset_t gdbs; /* we end when gdb does */
    sigemptyset(&gdbs);
    static const int signals[] = {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&gdbs, signals[i]);
    sigprocmask(SIG_BLOCK, &gdbs, &bridge.original_signals);
    replace_text(&bridge.inferior.program, setup->program ? setup->program : "");
    replace_text(&bridge.inferior.terminal, setup->terminal ? setup->terminal : "");
    struct text path = {0};
    text_printf(&path, "%s/" BRIDGE_STUB_SOCKET, setup->folder);
    bridge.device.listener = socket_listen(path.chars);
    text_free(&path);
    const bool connected = accept_gdb(&bridge, listener, parent);
    close(listener);
    while (connected && await_packet(&bridge))
        answer(&bridge);
    end_session(&bridge);
    return bridge.inferior.wait_status;
}
