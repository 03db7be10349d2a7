/* The host's threads, through a stock gdbserver in non-stop mode. The user's threads stop and go together, as
 * gdb expects. ptxemu's own keep running, since they are the device, and gdb never hears of them. */
#ifndef CLI_GDB_GDBSERVER_H
#define CLI_GDB_GDBSERVER_H

#include <sys/types.h>

#include "base/alloc.h"
#include "gdbstub/packet.h"

/* -1 stands for all, and 0 for any. */
struct ptid {
    pid_t process, thread;
};

/* One with no thread in its id stands for a process that has ended. */
struct host_thread {
    struct ptid id;
    char name[16];
    bool is_ours, running;
    bool is_zombie;      /* it was the first, and has ended before the others */
    bool is_held;        /* gdb wants it to stay stopped */
    bool is_unannounced; /* the child of a fork that gdb has yet to hear of */
    char action[40];     /* of a vCont packet */
    uint32_t signal;     /* to deliver when it next runs */
    struct text event;   /* a stop reply that has yet to be dealt with; or empty */
};

struct host_breakpoint {
    uint64_t address;
    struct text packet; /* that inserted it */
    bool lifted;        /* for one of our threads, until the user's run again */
};

struct gdbserver {
    pid_t id;
    struct connection link;
    bool lost;
    struct text reply;
    struct text notification; /* that has yet to be acknowledged; or empty */
    struct ptid general;      /* whose registers it would give */
    ARRAY(struct host_thread) threads;
    ARRAY(struct host_breakpoint) breakpoints;
};

bool read_ptid(const char **at, struct ptid *id);
/* The value of "NAME:" in a stop reply, or NULL. */
const char *stop_field(const char *reply, const char *name);
uint32_t stop_signal(const char *reply);
bool stop_forks(const char *reply, struct ptid *child);

/* `features` are for qSupported, whose answer is left in `offered`. */
bool gdbserver_start(struct gdbserver *server, const char *path, const char *features, struct text *offered);
/* Gives its wait status. */
int gdbserver_end(struct gdbserver *server);

/* The answer lasts until the next call, and is an error if gdbserver is lost. */
const char *gdbserver_ask(struct gdbserver *server, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void gdbserver_send(struct gdbserver *server, const struct text *packet);
const char *gdbserver_receive(struct gdbserver *server);
void gdbserver_select(struct gdbserver *server, struct ptid thread);
/* A packet that inserts or removes one. */
const char *gdbserver_set_breakpoint(struct gdbserver *server, uint64_t address, const struct text *packet);

/* Takes in what has happened, waiting that long for something to. Only the user's threads keep an `event`. */
void gdbserver_listen(struct gdbserver *server, int milliseconds);
bool gdbserver_has_news(const struct gdbserver *server);
/* Starts those of the user's threads that are not held and have no event. */
void gdbserver_resume(struct gdbserver *server);
void gdbserver_pause(struct gdbserver *server);

/* A process that it has just attached to, and that runs. */
void gdbserver_adopt(struct gdbserver *server, pid_t process);
/* Or NULL. Lasts until the next call that takes in news. */
struct host_thread *gdbserver_thread(const struct gdbserver *server, struct ptid id);
void gdbserver_forget(struct gdbserver *server, pid_t process);
/* Whether there are threads of ours, and all of them sleep. */
bool gdbserver_ours_sleep(const struct gdbserver *server);

#endif
