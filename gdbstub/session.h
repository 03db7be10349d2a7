/* One debugger's conversation. gdb is shown a process whose first thread, "host", idles in a tiny executable
 * and announces each module through the JIT interface. Behind a bridge, the host's real threads are there
 * too, and that one is listed only while it announces. */
#ifndef GDBSTUB_SESSION_H
#define GDBSTUB_SESSION_H

#include "debugger/cuda_settings.h"
#include "debugger/target.h"
#include "gdbstub/machine.h"
#include "gdbstub/packet.h"

enum { HOST_THREAD = 1, CALL_STACK_BYTES = 1 << 14 };

/* gdb is slow with many threads, so it hears only of those that have stopped or been chosen. */
struct known_thread {
    uint32_t id;
    struct debug_thread thread;
    bool listed;
};

struct breakpoint {
    struct gdb_session *session;
    uint64_t pc;
    ARRAY(struct text) conditions; /* agent expressions, of which one must be true */
    /* gdb removes all breakpoints at each stop, so one is deleted only when gdb resumes without it. */
    bool inserted, is_new;
    const struct expression *filter; /* during a request: its condition from `conditions`, or NULL */
};

struct watchpoint {
    uint64_t address, size; /* as gdb has them */
    struct debug_watchpoint is;
    bool inserted;
};

struct jit_module {
    const struct debug_image *image;
    uint64_t entry; /* the address of its JIT entry, which its ELF file follows */
    struct text elf, code;
    char *listing; /* the path of its PTX, if that stands in for source */
};

struct gdb_session {
    struct debug_target *target;
    struct connection connection;
    struct text reply;
    bool over, kill;
    bool reads_xml, scripted;
    bool has_names; /* for its threads, by XML or from the script */
    struct console *console;

    uint32_t process, id_offset; /* what gdb calls the process, and adds to our ids for threads */
    struct cuda_settings settings;
    struct text entered_kernel; /* which `step` on a launch is to stop in; or empty */

    struct text executable, idle_code;
    ARRAY(struct jit_module) modules;
    uint64_t module_count;
    uint32_t jit_action;
    uint64_t jit_entry;
    bool announcing; /* the host thread stands at the JIT breakpoint */
    char *scratch;   /* a folder that the bridge removes, however the program ends; or NULL */
    char *listings;  /* a temporary folder, or NULL */

    ARRAY(struct known_thread) threads;
    uint32_t last_id;
    uint32_t memory_thread; /* whose registers and memory gdb reads */
    uint32_t chosen;        /* the thread that the user is looking at */

    /* The registers that gdb has given a thread, and what it has put below that thread's stack. */
    uint32_t written_id; /* or 0 */
    struct machine_registers written;
    uint8_t call_stack[CALL_STACK_BYTES];
    bool has_jumped; /* since the last run, so a breakpoint where it is now must stop it */

    struct text conditions; /* those that gdb cannot compile, as ";ADDRESS EXPRESSION" for each place */
    ARRAY(struct breakpoint *) breakpoints;
    ARRAY(struct watchpoint) watchpoints;

    struct debug_stop stop;
    uint32_t stopped;
    bool stop_shown;       /* gdb has shown the stop to the user, and not just passed over it */
    bool stay;             /* the user's command is about one thread */
    bool stay_next;        /* so is the user's next command */
    uint32_t fake_stepped; /* a thread whose step was reported to gdb but not made */
    uint32_t unshown_hits;
};

static inline bool is_bridged(const struct gdb_session *session) { return session->id_offset; }

/* Each handler gets what follows its packet's name, and leaves its answer in `reply`. False is an error. */
typedef bool packet_handler(struct gdb_session *session, const char *arguments);

/* session.c */
void session_open(struct gdb_session *session);
void session_answer(struct gdb_session *session, const struct text *packet);
void session_close(struct gdb_session *session);
bool reply_ok(struct gdb_session *session);

/* threads.c */
packet_handler handle_select, handle_alive, handle_current, handle_first_threads, handle_thread_list,
    handle_thread_name, handle_registers;
uint32_t id_of_thread(struct gdb_session *session, struct debug_thread thread);
struct debug_thread thread_of_id(const struct gdb_session *session, uint32_t id);
/* Each of the host's real threads is HOST_THREAD, and 0 stands for any or all. */
uint32_t own_thread_id(const struct gdb_session *session, uint64_t gdbs);
bool read_thread_id(const struct gdb_session *session, const char **at, uint32_t *id);
void append_thread_id(const struct gdb_session *session, uint32_t id, struct text *out);
struct debug_frame registers_of(struct gdb_session *session, uint32_t id);

/* detour.c */
packet_handler handle_write_registers;
/* How many bytes lie below the stack of the thread whose memory gdb means. */
size_t move_call_stack(struct gdb_session *session, uint64_t address, uint8_t *bytes, size_t size,
                       bool write);
bool detour_is_call(struct gdb_session *session);
/* Leaves the registers as after the return. */
bool detour_call(struct gdb_session *session, struct text *problem);
/* Moves the thread to where its registers now say, and forgets them. `problem` may be NULL. */
bool detour_settle(struct gdb_session *session, struct text *problem);

/* modules.c */
packet_handler handle_executable_name, handle_file;
void modules_add(struct gdb_session *session, const struct debug_image *image);
void modules_remove(struct gdb_session *session, const struct debug_image *image);
void modules_free(struct gdb_session *session);
/* Code, and what the JIT interface has in memory. Returns how many bytes there are. */
size_t modules_read(const struct gdb_session *session, uint64_t address, uint8_t *bytes, size_t size);

/* points.c */
packet_handler handle_insert, handle_remove;
struct breakpoint *breakpoint_at(const struct gdb_session *session, uint64_t pc);
/* Runs a request with the points that are inserted. */
struct debug_stop resume_with_points(struct gdb_session *session, struct debug_request request);
void points_free(struct gdb_session *session);

/* resume.c */
packet_handler handle_stop_reason, handle_resume, handle_continue, handle_step, handle_reverse_continue,
    handle_reverse_step;

/* monitor.c */
packet_handler handle_monitor, handle_console, handle_complete;

#endif
