/* Runs host and device until either stops, and then stops the other.
 *
 * The device is halted first, while the host's threads can still let go of their locks. If both have
 * something to report, the device's stop goes first, and the host's waits for the next resumption. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "cli/gdb/bridge.h"
#include "gdbstub/signals.h"
#include "report/live_process.h"

/* A step in a kernel leaves the host where it is, unless it takes so long that it may be waiting for it. */
enum { STEP_ALONE_MS = 200 };

struct resumption {
    struct text device_packet; /* empty if the device stays stopped */
    bool host_runs;
    bool host_joins_later;
    bool is_step_alone; /* of a device thread, with nothing else to run */
    bool was_stuck;     /* when we last looked */
    bool interrupted;
};

static bool matches(struct ptid pattern, struct ptid id)
{
    return (pattern.process <= 0 || pattern.process == id.process) &&
           (pattern.thread <= 0 || pattern.thread == id.thread);
}

static bool is_end_of_step(const char *event)
{
    static const char *const reasons[] = {"swbreak", "hwbreak",       "watch",         "rwatch",
                                          "awatch",  "fork",          "vfork",         "vforkdone",
                                          "exec",    "syscall_entry", "syscall_return"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (stop_field(event, reasons[i]))
            return false;
    return *event == 'T' && stop_signal(event) == GDB_TRAP;
}

/* A thread at a breakpoint will hit it again if it is still there, and a step may have been called off. */
static void drop_stale_event(struct host_thread *thread, const char *new_action)
{
    const char *event = text_string(&thread->event);
    const bool was_stepping = *thread->action == 's' || *thread->action == 'r';
    if (stop_field(event, "swbreak") || stop_field(event, "hwbreak") ||
        (was_stepping && *new_action == 'c' && is_end_of_step(event)))
        thread->event.length = 0;
}

struct action {
    char text[40]; /* without its signal */
    uint32_t signal;
    struct ptid threads;
};

static bool read_action(const char **at, struct action *action)
{
    const size_t length = strcspn(*at, ":;");
    *action = (struct action){.threads = {-1, -1}};
    if (!length || length >= sizeof action->text || !strchr("cCsSr", **at))
        return false;
    if (**at == 'C' || **at == 'S') {
        action->signal = stop_signal(*at);
        *action->text = **at == 'C' ? 'c' : 's';
    } else {
        memcpy(action->text, *at, length);
    }
    *at += length;
    return !read_literal(at, ":") || read_ptid(at, &action->threads);
}

/* The first action that matches a thread is its own. */
static void assign_action(struct host_thread *thread, const char *actions)
{
    struct action action;
    while (read_literal(&actions, ";") && read_action(&actions, &action)) {
        if (matches(action.threads, thread->id)) {
            drop_stale_event(thread, action.text);
            thread->is_held = false;
            memcpy(thread->action, action.text, sizeof thread->action);
            thread->signal = action.signal ? action.signal : thread->signal;
            return;
        }
    }
    drop_stale_event(thread, "");
    thread->is_held = true;
}

static bool plan(struct bridge *bridge, const char *actions, struct resumption *resumption)
{
    bool device_steps = false;
    for (const char *at = actions; *at;) {
        struct action action;
        if (!read_literal(&at, ";") || !read_action(&at, &action))
            return false;
        if (action.signal == GDB_SEGV && bridge->device.is_taken)
            replace_text(&bridge->passed_fault, text_string(&bridge->last_stop));
        if (is_device_thread(action.threads)) {
            text_printf(&resumption->device_packet, ";%s:%x", action.text, action.threads.thread);
            device_steps |= *action.text != 'c';
            continue;
        }
        /* Even under scheduler-locking, a CUDA call cannot return without the device. */
        if (*action.text == 'c' &&
            matches((struct ptid){action.threads.process, -1}, (struct ptid){bridge->inferior.process, 0}))
            text_printf(&resumption->device_packet, ";c");
        else if (*action.text != 'c')
            bridge->last_host = action.threads;
        resumption->host_runs = true;
    }
    for (size_t i = 0; i < bridge->host.threads.count; i++)
        if (!bridge->host.threads.items[i].is_ours)
            assign_action(&bridge->host.threads.items[i], actions);
    resumption->is_step_alone = device_steps && !resumption->host_runs;
    resumption->host_joins_later = device_steps && resumption->host_runs;
    resumption->host_runs &= !device_steps;
    return true;
}

/* The host's events */

static struct host_thread *thread_with_event(const struct bridge *bridge, const struct resumption *resumption)
{
    for (size_t i = 0; i < bridge->host.threads.count; i++) {
        struct host_thread *thread = &bridge->host.threads.items[i];
        const bool has_ended = !thread->id.thread;
        if (thread->event.length && !thread->is_ours &&
            (has_ended || (resumption->host_runs && !thread->is_held)))
            return thread;
    }
    return NULL;
}

static siginfo_t signal_details(struct bridge *bridge, struct ptid thread)
{
    siginfo_t details = {0};
    gdbserver_select(&bridge->host, thread);
    const char *reply = gdbserver_ask(&bridge->host, "qXfer:siginfo:read::0,%zx", sizeof details);
    if (*reply == 'm' || *reply == 'l')
        read_binary(reply + 1, bridge->host.reply.length - 1, &details, sizeof details);
    return details;
}

/* The program shares gdb's terminal, so the keyboard's signals reach both, and are gdb's to deal with. */
static bool deals_with_signal(struct bridge *bridge, struct ptid id)
{
    const char *event = gdbserver_thread(&bridge->host, id)->event.chars;
    const uint32_t signal = *event == 'T' ? stop_signal(event) : GDB_NONE;
    if (signal != GDB_INT && signal != GDB_TSTP && signal != GDB_SEGV)
        return false;
    /* Our handler lets a fault that is not about device memory happen again, to end the program. */
    const bool is_repeat = signal == GDB_SEGV && strcmp(event, text_string(&bridge->passed_fault)) == 0;
    replace_text(&bridge->passed_fault, "");
    const bool is_ours = is_repeat || (signal != GDB_SEGV && signal_details(bridge, id).si_code == SI_KERNEL);
    struct host_thread *thread = gdbserver_thread(&bridge->host, id);
    if (thread && is_ours) {
        thread->event.length = 0;
        thread->signal = signal == GDB_SEGV ? signal : GDB_NONE;
    }
    return is_ours || !thread;
}

static void report(struct bridge *bridge, struct ptid thread)
{
    bridge->general = thread;
    if (!is_device_thread(thread))
        bridge->last_host = thread;
    bridge->last_stop.length = 0;
    if (thread.thread)
        text_printf(&bridge->last_stop, "%s", bridge->reply.chars);
}

/* False if the event has gone with its thread. */
static bool report_host_event(struct bridge *bridge, struct ptid id)
{
    gdbserver_pause(&bridge->host);
    struct host_thread *thread = gdbserver_thread(&bridge->host, id);
    if (!thread || !thread->event.length)
        return false;
    text_printf(&bridge->reply, "%s", thread->event.chars);
    thread->event.length = 0;
    bridge->host_has_stepped = is_end_of_step(bridge->reply.chars);
    const bool is_main = id.process == bridge->inferior.process;
    if (!id.thread)
        gdbserver_forget(&bridge->host, id.process);
    if (!id.thread && is_main)
        inferior_reap(bridge, false);
    if (is_main && stop_field(bridge->reply.chars, "exec"))
        bridge_forget_image(bridge);
    struct ptid child;
    if (stop_forks(bridge->reply.chars, &child) && (thread = gdbserver_thread(&bridge->host, child)))
        thread->is_unannounced = false;
    device_tell(bridge, PACKET_HOST_STOP);
    report(bridge, id);
    return true;
}

/* The device's events */

static bool is_users_thread(const struct host_thread *thread)
{
    return thread && thread->id.thread && !thread->is_ours && !thread->is_zombie &&
           (thread->id.thread == thread->id.process || !starts_with(thread->name, "ptxemu-"));
}

/* Work of a stream may have been done by a thread of ours, and is then shown in one of the user's. */
static struct ptid host_thread_for(const struct bridge *bridge, struct ptid wanted)
{
    const struct gdbserver *host = &bridge->host;
    if (is_users_thread(gdbserver_thread(host, wanted)))
        return wanted;
    if (is_users_thread(gdbserver_thread(host, bridge->last_host)))
        return bridge->last_host;
    for (size_t i = 0; i < host->threads.count; i++)
        if (is_users_thread(&host->threads.items[i]))
            return host->threads.items[i].id;
    return (struct ptid){0};
}

/* False if the process has gone. */
static bool report_device_event(struct bridge *bridge, const char *event)
{
    const char *id_text = stop_field(event, "thread");
    struct ptid id;
    if (!id_text || !read_ptid(&(const char *){id_text}, &id))
        return false;
    text_printf(&bridge->reply, "%.*s", (int)(id_text - event), event);
    if (is_device_thread(id))
        text_printf(&bridge->reply, "%s", id_text);
    gdbserver_pause(&bridge->host);
    const struct ptid host = host_thread_for(bridge, id);
    if (!host.thread) {
        bridge->reply.length = 0;
        return false;
    }
    if (!is_device_thread(id))
        text_printf(&bridge->reply, "p%x.%x;", host.process, host.thread);
    report(bridge, is_device_thread(id) ? id : host);
    return true;
}

/* Its stop, unless that is only the halt. */
static const char *halt_device(struct bridge *bridge, bool is_users_interrupt)
{
    struct device_link *device = &bridge->device;
    if (!device->running)
        return NULL;
    send(device->link.file, &(char){INTERRUPT_BYTE}, 1, MSG_NOSIGNAL);
    const char *stop = device_await(bridge);
    device->running = false;
    return stop && (is_users_interrupt || stop_signal(stop) != GDB_INT) ? stop : NULL;
}

/* Running */

static void start_device(struct bridge *bridge, const struct resumption *resumption)
{
    struct device_link *device = &bridge->device;
    if (device->link.file < 0 || device->running || !resumption->device_packet.length)
        return;
    struct text packet = {0};
    text_printf(&packet, "%s%s", *resumption->device_packet.chars == ';' ? "vCont" : "",
                resumption->device_packet.chars);
    device_send(bridge, packet.chars);
    device->running = true;
    text_free(&packet);
}

/* Nothing has happened for a while. If our threads wait for a lock that a stopped one holds, only that one
 * can end a step; and gdbserver reports the death of a process only for threads that are meant to run. */
static void let_host_join(struct bridge *bridge, struct resumption *resumption)
{
    const bool is_stuck = resumption->is_step_alone && gdbserver_ours_sleep(&bridge->host);
    const bool has_died =
        bridge->inferior.process && !live_process_read(bridge->inferior.process, &(struct live_process){0});
    const bool needs_all = has_died || (is_stuck && resumption->was_stuck);
    resumption->was_stuck = is_stuck;
    resumption->host_runs |= resumption->host_joins_later || needs_all;
    for (size_t i = 0; needs_all && i < bridge->host.threads.count; i++)
        if (!bridge->host.threads.items[i].running)
            assign_action(&bridge->host.threads.items[i], ";c");
}

/* Gives the device's stop, if that is what has come. */
static const char *wait_for_news(struct bridge *bridge, struct resumption *resumption)
{
    enum { GDB, HOST, DEVICE, LISTENER };
    struct device_link *device = &bridge->device;
    struct pollfd files[] = {[GDB] = {bridge->gdb.file, POLLIN, 0},
                             [HOST] = {bridge->host.link.file, POLLIN, 0},
                             [DEVICE] = {device->link.file, POLLIN, 0},
                             [LISTENER] = {resumption->host_runs ? device->listener : -1, POLLIN, 0}};
    const bool from_gdb = connection_has_input(&bridge->gdb), from_host = gdbserver_has_news(&bridge->host),
               from_device = connection_has_input(&device->link);
    const bool has_news = from_gdb || from_host || from_device;
    if (poll(files, COUNT_OF(files), has_news ? 0 : STEP_ALONE_MS) == 0 && !has_news)
        let_host_join(bridge, resumption);
    if (from_gdb || files[GDB].revents)
        resumption->interrupted |= connection_wants_stop(&bridge->gdb);
    if (from_host || files[HOST].revents)
        gdbserver_listen(&bridge->host, 0);
    if (files[LISTENER].revents)
        device_accept(bridge);
    const char *stop = from_device || files[DEVICE].revents ? device_read(bridge) : NULL;
    device->running &= !stop;
    return stop;
}

static bool report_interrupt(struct bridge *bridge)
{
    device_tell(bridge, PACKET_HOST_STOP);
    return report_device_event(bridge, "T02thread:p0.0;");
}

static bool reports_stop(struct bridge *bridge, struct resumption *resumption)
{
    const struct host_thread *thread = thread_with_event(bridge, resumption);
    if (!thread && !resumption->interrupted) {
        if (resumption->host_runs)
            gdbserver_resume(&bridge->host);
        start_device(bridge, resumption);
        const char *stop = wait_for_news(bridge, resumption);
        return stop && report_device_event(bridge, stop);
    }
    const struct ptid id = thread ? thread->id : (struct ptid){0};
    if (!thread) /* so that an interrupt stops in a kernel, if there is one */
        start_device(bridge, resumption);
    const char *stop = halt_device(bridge, !thread);
    if (stop && report_device_event(bridge, stop))
        return true;
    if (thread)
        return gdbserver_thread(&bridge->host, id) && !deals_with_signal(bridge, id) &&
               report_host_event(bridge, id);
    resumption->interrupted = false; /* in case the process is ending */
    return report_interrupt(bridge);
}

static bool run_until_stop(struct bridge *bridge, struct resumption *resumption)
{
    resumption->interrupted = bridge->gdb.interrupted;
    bridge->gdb.interrupted = bridge->host_has_stepped = false;
    while (!bridge->host.lost && bridge->host.threads.count && !reports_stop(bridge, resumption))
        continue;
    return bridge->reply.length;
}

bool answer_resume(struct bridge *bridge, const char *arguments)
{
    struct resumption resumption = {0};
    const bool stopped = plan(bridge, arguments, &resumption) && run_until_stop(bridge, &resumption);
    text_free(&resumption.device_packet);
    return stopped;
}

/* Only kernels have a history. */
bool answer_reverse(struct bridge *bridge, UNUSED const char *arguments)
{
    if (bridge->device.link.file < 0)
        return report_device_event(bridge, "T05replaylog:begin;thread:p0.0;");
    return run_until_stop(bridge, &(struct resumption){.device_packet = bridge->packet});
}
