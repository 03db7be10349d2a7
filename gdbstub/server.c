/* The socket, and the thread that serves it. */
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gdbstub/gdbstub.h"
#include "gdbstub/peer.h"
#include "gdbstub/session.h"
#include "gdbstub/socket.h"

struct server {
    struct gdb_session session;
    int listener; /* -1 if we connected to a bridge */
    char *path;   /* to remove once a debugger has connected, or NULL */
    char *bridge; /* its path, or NULL */
    pid_t process;
    bool reported_refusal;
};

static struct server *_Atomic connected_server;

/* Taken before the program can change it. */
static uid_t starting_user;
__attribute__((constructor)) static void note_starting_user(void) { starting_user = getuid(); }

static void remove_if_abandoned(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    const int file = socket_connect(path, SOCK_NONBLOCK);
    if (file >= 0)
        close(file);
    else if (errno == ECONNREFUSED)
        unlink(path);
}

/* A debugger reads and changes the program's memory, so only the user who started it may be one. */
static bool admit(struct server *server, int file)
{
    if (peer_is_user(file, starting_user))
        return true;
    if (!server->reported_refusal)
        fprintf(stderr, "ptxemu: --gdb: refused a connection that is not known to come from user %u\n",
                starting_user);
    server->reported_refusal = true;
    return false;
}

/* A connection that ends without a packet was no debugger. */
static bool accept_debugger(struct server *server, struct text *packet)
{
    struct connection *connection = &server->session.connection;
    for (;;) {
        const int file = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        if (file < 0 && errno != ECONNABORTED && errno != EINTR)
            return false;
        *connection = (struct connection){.file = file};
        if (file >= 0 && admit(server, file) && packet_receive(connection, packet))
            return true;
        close(file);
    }
}

static void *serve(void *self)
{
    struct server *server = self;
    struct gdb_session *session = &server->session;
    struct text packet = {0};
    /* A bridge knows our threads by name, and this one bars a proof of deadlock at exit too. */
    pthread_setname_np(pthread_self(), "ptxemu-debugger");
    const bool is_bridged = server->listener < 0;
    if (is_bridged) /* only now that this thread has its name */
        session->connection = (struct connection){.file = socket_connect(server->bridge, 0), .no_acks = true};
    const bool connected =
        is_bridged ? packet_receive(&session->connection, &packet) : accept_debugger(server, &packet);
    if (server->path)
        unlink(server->path);
    if (!is_bridged)
        close(server->listener);
    if (connected) {
        connected_server = server;
        session_open(session);
        do
            session_answer(session, &packet);
        while (!session->over && packet_receive(&session->connection, &packet));
        connected_server = NULL;
        session_close(session);
    }
    if (connected || is_bridged)
        close(session->connection.file);
    text_free(&packet);
    if (session->kill)
        kill(getpid(), SIGKILL);
    debug_detach(session->target);
    return NULL;
}

static bool start_thread(struct server *server)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve, server);
    const bool started = errno == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

static void at_exit(int status, void *self)
{
    struct server *server = self;
    if (server->process != getpid())
        return;
    fflush(stdout);
    debug_announce_exit(server->session.target, status);
}

static void say_where(int listener, const char *address)
{
    struct sockaddr_in bound = {0};
    socklen_t size = sizeof bound;
    if (*address == ':' && getsockname(listener, (struct sockaddr *)&bound, &size) == 0)
        fprintf(stderr, "ptxemu: waiting for gdb: target remote :%u\n", ntohs(bound.sin_port));
    else
        fprintf(stderr, "ptxemu: waiting for gdb: target remote %s\n", address);
}

bool gdbstub_start(struct emu_engine *engine, const char *address, bool arranged, struct text *problem)
{
    const bool is_port = *address == ':',
               is_bridge = arranged && read_literal(&address, GDBSTUB_BRIDGE_PREFIX);
    if (!is_port && !arranged)
        remove_if_abandoned(address);
    const int listener = is_bridge ? -1
                         : is_port ? socket_listen_on_port((uint16_t)strtoul(address + 1, NULL, 10))
                                   : socket_listen(address);
    if (listener < 0 && !is_bridge && arranged && errno == EADDRINUSE)
        return true;
    if (listener < 0 && !is_bridge)
        return text_fail(problem, "--gdb: cannot listen on %s: %s", address, strerror(errno));
    struct server *server = must_calloc(1, sizeof *server);
    server->listener = listener;
    server->path = is_port || arranged ? NULL : must_strdup(address);
    server->bridge = is_bridge ? must_strdup(address) : NULL;
    if (is_bridge && strrchr(address, '/'))
        *strrchr(server->session.scratch = must_strdup(address), '/') = '\0';
    server->process = getpid();
    server->session.target = debug_target_create(engine);
    if (!arranged)
        say_where(listener, address);
    if (!start_thread(server)) {
        text_printf(problem, "--gdb: cannot start a thread: %s", strerror(errno));
        return false;
    }
    on_exit(at_exit, server);
    debug_await_start(server->session.target);
    return true;
}

enum gdbstub_state gdbstub_state(void)
{
    const struct server *server = connected_server;
    return !server                                    ? GDBSTUB_ABSENT
           : debug_is_stopped(server->session.target) ? GDBSTUB_STOPPED
                                                      : GDBSTUB_RUNNING;
}

void gdbstub_note_failure(const char *call, const char *error, bool is_error)
{
    const struct server *server = connected_server;
    if (server)
        debug_announce_failure(server->session.target, call, error ? error : "an unknown error", is_error);
}

void gdbstub_note_device(const struct emu_device *device)
{
    const struct server *server = connected_server;
    if (server)
        debug_add_device(server->session.target, device);
}
