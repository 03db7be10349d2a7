#include "cli/gdb/gdbserver.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gdbstub/signals.h"

static bool read_id_part(const char **at, pid_t *part)
{
    uint64_t number = UINT64_MAX;
    const bool valid = read_literal(at, "-1") || read_hex_number(at, &number);
    *part = (pid_t)number;
    return valid;
}

bool read_ptid(const char **at, struct ptid *id)
{
    *id = (struct ptid){-1, -1};
    if (!read_literal(at, "p"))
        return read_id_part(at, &id->thread);
    return read_id_part(at, &id->process) && (!read_literal(at, ".") || read_id_part(at, &id->thread));
}

const char *stop_field(const char *reply, const char *name)
{
    for (const char *at = reply + strnlen(reply, strlen("T05")); *at;) {
        if (read_literal(&at, name) && read_literal(&at, ":"))
            return at;
        at = strchrnul(at, ';');
        read_literal(&at, ";");
    }
    return NULL;
}

uint32_t stop_signal(const char *reply)
{
    struct text byte = {0};
    const uint32_t signal =
        *reply && read_hex_bytes(&(const char *){reply + 1}, 1, &byte) ? (uint8_t)*byte.chars : 0;
    text_free(&byte);
    return signal;
}

bool stop_forks(const char *reply, struct ptid *child)
{
    const char *id = stop_field(reply, "fork") ? stop_field(reply, "fork") : stop_field(reply, "vfork");
    return id && read_ptid(&id, child);
}

/* The link */

static void expand_runs(struct text *packet)
{
    enum { COUNT_BIAS = 29 };
    if (!memchr(packet->chars, '*', packet->length))
        return;
    struct text plain = {0};
    for (size_t i = 0; i < packet->length; i++) {
        if (packet->chars[i] != '*' || !plain.length || i + 1 == packet->length) {
            text_append(&plain, &packet->chars[i], 1);
            continue;
        }
        const char repeated = plain.chars[plain.length - 1];
        for (int count = packet->chars[++i] - COUNT_BIAS; count > 0; count--)
            text_append(&plain, &repeated, 1);
    }
    text_free(packet);
    *packet = plain;
}

/* True for a reply; a notification is kept for later. */
static bool receive_one(struct gdbserver *server)
{
    server->lost = server->lost || !packet_receive(&server->link, &server->reply);
    if (server->lost) {
        server->reply.length = 0;
        text_printf(&server->reply, "E01");
        return true;
    }
    expand_runs(&server->reply);
    if (server->link.is_notification)
        text_printf(&server->notification, "%s", server->reply.chars + strlen("Stop:"));
    return !server->link.is_notification;
}

void gdbserver_send(struct gdbserver *server, const struct text *packet)
{
    packet_send(&server->link, packet);
}

const char *gdbserver_receive(struct gdbserver *server)
{
    while (!receive_one(server))
        continue;
    return server->reply.chars;
}

const char *gdbserver_ask(struct gdbserver *server, const char *format, ...)
{
    struct text packet = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&packet, format, arguments);
    va_end(arguments);
    gdbserver_send(server, &packet);
    text_free(&packet);
    return gdbserver_receive(server);
}

/* Its remarks are of no use to the user, and it must not get the terminal's signals. */
static _Noreturn void become_gdbserver(const char *path, int link)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    dup2(link, STDIN_FILENO);
    dup2(link, STDOUT_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    execl(path, "gdbserver", "--once", "--multi", "stdio", NULL);
    _exit(EXIT_FAILURE);
}

bool gdbserver_start(struct gdbserver *server, const char *path, const char *features, struct text *offered)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    server->id = fork();
    if (server->id == 0)
        become_gdbserver(path, ends[1]);
    close(ends[1]);
    server->link.file = ends[0];
    text_printf(offered, "%s", gdbserver_ask(server, "qSupported:%s", features));
    gdbserver_ask(server, "QStartNoAckMode");
    server->link.no_acks = true;
    gdbserver_ask(server, "!");
    return strcmp(gdbserver_ask(server, "QNonStop:1"), "OK") == 0;
}

int gdbserver_end(struct gdbserver *server)
{
    int status = 0;
    if (server->id > 0) {
        if (!server->lost)
            kill(server->id, SIGKILL);
        close(server->link.file);
        TEMP_FAILURE_RETRY(waitpid(server->id, &status, 0));
    }
    server->id = 0;
    server->lost = true;
    return status;
}

void gdbserver_select(struct gdbserver *server, struct ptid thread)
{
    if (thread.process != server->general.process || thread.thread != server->general.thread)
        gdbserver_ask(server, "Hgp%x.%x", thread.process, thread.thread);
    server->general = thread;
}

/* Breakpoints */

static struct host_breakpoint *breakpoint_at(const struct gdbserver *server, uint64_t address)
{
    for (size_t i = 0; i < server->breakpoints.count; i++)
        if (server->breakpoints.items[i].address == address)
            return &server->breakpoints.items[i];
    return NULL;
}

static void forget_breakpoint(struct gdbserver *server, struct host_breakpoint *breakpoint)
{
    text_free(&breakpoint->packet);
    *breakpoint = server->breakpoints.items[--server->breakpoints.count];
}

const char *gdbserver_set_breakpoint(struct gdbserver *server, uint64_t address, const struct text *packet)
{
    struct host_breakpoint *old = breakpoint_at(server, address);
    const bool is_out = old && old->lifted;
    if (old)
        forget_breakpoint(server, old);
    if (is_out && *packet->chars == 'z')
        return "OK";
    gdbserver_send(server, packet);
    if (strcmp(gdbserver_receive(server), "OK") == 0 && *packet->chars == 'Z') {
        struct host_breakpoint breakpoint = {.address = address};
        text_append(&breakpoint.packet, packet->chars, packet->length);
        ARRAY_PUSH(server->breakpoints, breakpoint);
    }
    return server->reply.chars;
}

/* Threads */

struct host_thread *gdbserver_thread(const struct gdbserver *server, struct ptid id)
{
    for (size_t i = 0; i < server->threads.count; i++)
        if (server->threads.items[i].id.process == id.process &&
            server->threads.items[i].id.thread == id.thread)
            return &server->threads.items[i];
    return NULL;
}

static void read_task_file(struct ptid id, const char *name, char *line, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id.process, id.thread, name);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t count = file < 0 ? 0 : read(file, line, size);
    line[count > 0 ? count - 1 : 0] = '\0'; /* for the newline */
    close(file);
}

/* A thread that we have not met was started by one that was running. */
static struct host_thread *meet_thread(struct gdbserver *server, struct ptid id)
{
    if (!gdbserver_thread(server, id))
        ARRAY_PUSH(server->threads, (struct host_thread){.id = id, .running = true, .action = "c"});
    struct host_thread *thread = gdbserver_thread(server, id);
    read_task_file(id, "comm", thread->name, sizeof thread->name);
    thread->is_ours =
        id.thread != id.process && (!strcmp(thread->name, "ptxemu") || !strcmp(thread->name, "ptxemu-solo") ||
                                    !strcmp(thread->name, "ptxemu-debugger"));
    return thread;
}

static void forget_thread(struct gdbserver *server, size_t index)
{
    struct host_thread *thread = &server->threads.items[index];
    text_free(&thread->event);
    memmove(thread, thread + 1, (--server->threads.count - index) * sizeof *thread);
}

void gdbserver_forget(struct gdbserver *server, pid_t process)
{
    for (size_t i = server->threads.count; i--;)
        if (server->threads.items[i].id.process == process)
            forget_thread(server, i);
    while (server->breakpoints.count && !server->threads.count)
        forget_breakpoint(server, server->breakpoints.items);
    server->general = (struct ptid){0};
}

bool gdbserver_ours_sleep(const struct gdbserver *server)
{
    bool sleep = false;
    for (size_t i = 0; i < server->threads.count; i++) {
        char status[64];
        if (!server->threads.items[i].is_ours)
            continue;
        read_task_file(server->threads.items[i].id, "stat", status, sizeof status);
        if (!(sleep = strstr(status, ") S ") != NULL))
            return false;
    }
    return sleep;
}

static void note_event(struct gdbserver *server, const char *reply)
{
    const bool has_ended = *reply != 'T';
    const char *id_text = has_ended ? strstr(reply, "process:") : stop_field(reply, "thread");
    struct ptid id = {0}, child;
    if (!id_text || !(has_ended ? read_literal(&id_text, "process:") && read_id_part(&id_text, &id.process)
                                : read_ptid(&id_text, &id)))
        return;
    if (has_ended || stop_field(reply, "exec"))
        gdbserver_forget(server, id.process);
    if (stop_forks(reply, &child)) {
        struct host_thread *first = meet_thread(server, child);
        first->running = false;
        first->is_unannounced = true;
    }
    struct host_thread *thread = meet_thread(server, id);
    thread->running = false;
    thread->event.length = 0;
    if (has_ended || stop_signal(reply) != GDB_NONE)
        text_printf(&thread->event, "%s", reply);
}

bool gdbserver_has_news(const struct gdbserver *server)
{
    return !server->lost && (server->notification.length || connection_has_input(&server->link));
}

static void take_notifications(struct gdbserver *server, int milliseconds)
{
    if (!server->notification.length &&
        (gdbserver_has_news(server) ||
         poll(&(struct pollfd){server->link.file, POLLIN, 0}, 1, milliseconds) > 0))
        receive_one(server);
    if (!server->notification.length)
        return;
    note_event(server, server->notification.chars);
    server->notification.length = 0;
    while (strchr("TWX", *gdbserver_ask(server, "vStopped")) && server->reply.length)
        note_event(server, server->reply.chars);
}

static bool has_ended(struct ptid id)
{
    char status[64];
    read_task_file(id, "stat", status, sizeof status);
    return !*status || strstr(status, ") Z ") || strstr(status, ") X ");
}

static void meet_threads_of(struct gdbserver *server, pid_t process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *tasks = opendir(path);
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        const struct ptid id = {process, (pid_t)strtol(task->d_name, NULL, 10)};
        if (id.thread && (gdbserver_thread(server, id) || !has_ended(id)))
            meet_thread(server, id);
    }
    if (tasks)
        closedir(tasks);
}

/* gdbserver's own list comes in parts, and it can crash if a thread ends between two. The first thread of a
 * process is kept until the process ends, since that is reported only if the thread is meant to run. */
static void list_threads(struct gdbserver *server)
{
    for (size_t i = server->threads.count; i--;) {
        struct host_thread *thread = &server->threads.items[i];
        const struct ptid id = thread->id;
        if (id.thread == id.process) {
            thread->is_zombie = thread->running && has_ended(id);
            meet_threads_of(server, id.process);
        } else if (id.thread && thread->running && has_ended(id)) {
            forget_thread(server, i);
        }
    }
}

void gdbserver_adopt(struct gdbserver *server, pid_t process)
{
    meet_thread(server, (struct ptid){process, process});
}

/* Adds to a vCont packet, which is sent once it is long, or when `thread` is NULL. */
static void command_thread(struct gdbserver *server, struct text *packet, const struct host_thread *thread,
                           const char *action)
{
    enum { LONG_PACKET = 8000 };
    if (thread)
        text_printf(packet, ";%s:p%x.%x", action, thread->id.process, thread->id.thread);
    if (packet->length > (thread ? LONG_PACKET : 0)) {
        gdbserver_ask(server, "vCont%s", packet->chars);
        packet->length = 0;
    }
    if (!thread)
        text_free(packet);
    server->general = (struct ptid){0};
}

static void start_thread(struct gdbserver *server, struct text *packet, struct host_thread *thread)
{
    char with_signal[8];
    snprintf(with_signal, sizeof with_signal, "%c%02x", *thread->action == 'c' ? 'C' : 'S',
             (uint8_t)thread->signal);
    command_thread(server, packet, thread, thread->signal ? with_signal : thread->action);
    thread->running = true;
    thread->signal = 0;
}

static bool is_users_and_runs(const struct host_thread *thread)
{
    return thread->running && !thread->is_ours && !thread->is_zombie;
}

static bool any_users_thread_runs(const struct gdbserver *server)
{
    for (size_t i = 0; i < server->threads.count; i++)
        if (is_users_and_runs(&server->threads.items[i]))
            return true;
    return false;
}

static void stop_users_threads(struct gdbserver *server)
{
    enum { RECHECK_MS = 20 }; /* a thread may end instead of stopping, and nothing tells us */
    for (list_threads(server); any_users_thread_runs(server) && !server->lost; list_threads(server)) {
        struct text packet = {0};
        for (size_t i = 0; i < server->threads.count; i++)
            if (is_users_and_runs(&server->threads.items[i]))
                command_thread(server, &packet, &server->threads.items[i], "t");
        command_thread(server, &packet, NULL, NULL);
        take_notifications(server, RECHECK_MS);
    }
}

/* gdbserver inserts and removes for the process that is selected. */
static void lift_breakpoints(struct gdbserver *server, struct ptid thread, bool lifted)
{
    for (size_t i = 0; i < server->breakpoints.count; i++) {
        struct host_breakpoint *breakpoint = &server->breakpoints.items[i];
        const char *insertion = breakpoint->packet.chars;
        if (breakpoint->lifted == lifted)
            continue;
        gdbserver_select(server, thread);
        if (lifted)
            gdbserver_ask(server, "z%.*s", (int)strcspn(insertion + 1, ";"), insertion + 1);
        else
            gdbserver_ask(server, "%s", insertion);
        breakpoint->lifted = lifted;
    }
}

static bool is_at_breakpoint(const struct host_thread *thread)
{
    return thread->event.length &&
           (stop_field(thread->event.chars, "swbreak") || stop_field(thread->event.chars, "hwbreak"));
}

/* It has run into a breakpoint in code that it shares with the user's threads, such as malloc. They must not
 * run while that is out. */
static void step_past_breakpoint(struct gdbserver *server, struct ptid id)
{
    enum { RECHECK_MS = 100 };
    stop_users_threads(server);
    lift_breakpoints(server, id, true);
    gdbserver_ask(server, "vCont;s:p%x.%x", id.process, id.thread);
    struct host_thread *thread = gdbserver_thread(server, id);
    if (thread)
        thread->running = true;
    while (!server->lost && (thread = gdbserver_thread(server, id)) && thread->running)
        take_notifications(server, RECHECK_MS);
}

static struct host_thread *stopped_thread_of_ours(const struct gdbserver *server)
{
    for (size_t i = 0; i < server->threads.count; i++)
        if (server->threads.items[i].is_ours && !server->threads.items[i].running)
            return &server->threads.items[i];
    return NULL;
}

static void keep_ours_running(struct gdbserver *server)
{
    for (struct host_thread *thread; !server->lost && (thread = stopped_thread_of_ours(server));) {
        if (is_at_breakpoint(thread)) {
            step_past_breakpoint(server, thread->id);
            continue;
        }
        const uint32_t signal = thread->event.length ? stop_signal(thread->event.chars) : GDB_NONE;
        struct text packet = {0};
        thread->signal = signal == GDB_TRAP ? GDB_NONE : signal;
        thread->event.length = 0;
        strcpy(thread->action, "c");
        start_thread(server, &packet, thread);
        command_thread(server, &packet, NULL, NULL);
    }
}

void gdbserver_listen(struct gdbserver *server, int milliseconds)
{
    take_notifications(server, milliseconds);
    keep_ours_running(server);
}

void gdbserver_pause(struct gdbserver *server)
{
    stop_users_threads(server);
    keep_ours_running(server);
}

void gdbserver_resume(struct gdbserver *server)
{
    struct text packet = {0};
    for (size_t i = 0; i < server->threads.count; i++) {
        struct host_thread *thread = &server->threads.items[i];
        if (thread->running || thread->event.length || thread->is_held || thread->is_unannounced ||
            !thread->id.thread)
            continue;
        lift_breakpoints(server, thread->id, false);
        start_thread(server, &packet, thread);
    }
    command_thread(server, &packet, NULL, NULL);
}
