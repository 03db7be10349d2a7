/* gdb's one remote target. It passes the host's threads and memory through to gdbserver, and adds those of
 * the device from the stub in the program:
 *
 *     gdb -- bridge -+- gdbserver -- (ptrace) -- the program's threads
 *                    +- the stub, a thread of the program
 */
#ifndef CLI_GDB_BRIDGE_H
#define CLI_GDB_BRIDGE_H

#include <signal.h>

#include "base/arena.h"
#include "cli/common/commands.h"
#include "cli/gdb/gdbserver.h"
#include "debugger/image.h"

struct bridge_setup {
    const char *folder; /* private, for sockets and symbol files */
    const char *gdbserver;
    const char *program; /* or NULL, until gdb names one */
    word_list arguments;
    const char *terminal;    /* for the program's input and output; or NULL */
    bool follows_gdbs_files; /* the program is to have the standard files that gdb has by then */
    const struct gpu_model *card;
    bool allow_newer_ptx;
};

/* Serves one gdb of this user's, unless `parent` closes first. Gives the wait status of the program's last
 * run, or 0 if that was killed from gdb. */
int bridge_serve(const struct bridge_setup *setup, int listener, int parent);

/* A new file. False on failure. */
bool write_private_file(const char *path, const struct text *contents);

/* The rest is what the bridge's files share. */

#define BRIDGE_STUB_SOCKET "stub" /* in the folder */

typedef ARRAY(struct text) text_list;

struct device_link {
    int listener;
    struct connection link; /* `file` is -1 while there is no stub */
    bool is_taken;          /* by a process of this run */
    bool running;
    size_t unwanted; /* replies that are still to come */
    struct text reply;
    text_list points, settings; /* packets for a stub that connects later */
};

struct inferior {
    pid_t supervisor; /* its `ptxemu run`; or 0 */
    pid_t process;    /* or 0 */
    int wait_status;
    struct text program, folder, terminal;
    text_list environment; /* "NAME=VALUE" to set, or "NAME" to unset */
    bool randomizes;
};

/* A module of the program's file. */
struct expected_module {
    struct image_place place;
    struct text code;
};

/* A __device__ or __constant__ variable of such a module. */
struct expected_variable {
    char *name;           /* demangled */
    uint64_t table_entry; /* where the stub shows its address */
};

struct bridge {
    const struct bridge_setup *setup;
    struct connection gdb;
    pid_t gdb_process;
    sigset_t original_signals; /* that were blocked */
    bool reads_xml, sends_one_argument;
    struct text packet, reply, thread_list;

    struct gdbserver host;
    struct device_link device;
    struct inferior inferior;
    size_t register_digits; /* in a host thread's `g` reply */

    struct ptid general;   /* whose registers and memory gdb means */
    struct ptid last_host; /* the host thread that gdb last stopped in or stepped */
    struct text last_stop;
    struct text passed_fault; /* the stop whose SIGSEGV gdb has let the program have; or empty */
    bool host_has_stepped;    /* the last stop was that, and gdb has not shown it */

    ARRAY(struct expected_module) modules;
    ARRAY(struct expected_variable) variables;
    uint32_t symbol_files; /* ever written */
    struct host_symbols *host_symbols;
};

/* Gets what follows its packet's name, and leaves its answer in `reply`. False is an error. */
typedef bool bridge_handler(struct bridge *bridge, const char *arguments);

static inline bool is_device_thread(struct ptid id) { return id.thread > DEVICE_THREAD_BASE; }

static inline void replace_text(struct text *text, const char *with)
{
    text->length = 0;
    text_append(text, with, strlen(with));
}

/* bridge.c */
bool bridge_ok(struct bridge *bridge);
/* The process has ended, or runs another program. */
void bridge_forget_image(struct bridge *bridge);
/* Has gdbserver look at the thread that gdb means. */
void bridge_select_host(struct bridge *bridge);
/* Each passes gdb's packet on, and its answer back. */
bool forward_to_host(struct bridge *bridge, const char *arguments);
bool forward_to_device(struct bridge *bridge, const char *arguments);

/* device_link.c. Without a stub, or with one that cannot answer, there is no reply but NULL. */
void device_accept(struct bridge *bridge);
void device_close(struct bridge *bridge);
void device_send(struct bridge *bridge, const char *packet);
/* One packet, from a link that can be read. Text for the user goes to gdb, and gives NULL too. */
const char *device_read(struct bridge *bridge);
const char *device_await(struct bridge *bridge);
const char *device_ask(struct bridge *bridge, const char *format, ...) __attribute__((format(printf, 2, 3)));
void device_tell(struct bridge *bridge, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool device_maps_for_host(struct bridge *bridge, uint64_t address);
/* Replaces any packet in the list that begins with the same `key_length` characters, case aside. */
void keep_packet(text_list *list, const char *packet, size_t key_length, bool keep);
void text_list_clear(text_list *list);

/* inferior.c */
bridge_handler answer_run, answer_variable, answer_reset_variables, answer_folder, answer_randomization,
    answer_kill, answer_detach;
/* Once its process has ended or is killed. */
void inferior_reap(struct bridge *bridge, bool killed);
void inferior_kill(struct bridge *bridge);

/* run_control.c */
bridge_handler answer_resume, answer_reverse;

/* memory.c */
bridge_handler answer_memory, answer_point;

/* symbols.c. Writes symbol files for the device code of a program, and lists their paths. */
void symbols_prepare(struct bridge *bridge, const char *program, struct text *paths);

/* host_symbols.c */
/* The mangled name of the kernel whose host stub holds the address, or NULL. */
const char *kernel_stub_at(struct bridge *bridge, uint64_t address);
/* The device variable whose host shadow holds the address, and how far in that is; or NULL. */
const struct expected_variable *shadowed_variable_at(struct bridge *bridge, uint64_t address,
                                                     uint64_t *offset);
void host_symbols_forget(struct bridge *bridge);

#endif
