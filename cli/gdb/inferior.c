/* gdb's `run`, `kill` and `detach`. Each run is a `ptxemu run` of its own, started through the shell, whose
 * child waits for gdbserver to attach before it becomes the program. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/child.h"
#include "cli/common/complain.h"
#include "cli/gdb/bridge.h"
#include "gdbstub/gdbstub.h"

/* Settings */

static bool read_text(const char *hex, struct text *text)
{
    text->length = 0;
    text_append(text, "", 0);
    return read_hex_bytes(&hex, strcspn(hex, ";") / 2, text);
}

bool answer_variable(struct bridge *bridge, const char *arguments)
{
    text_list *environment = &bridge->inferior.environment;
    ARRAY_PUSH(*environment, (struct text){0});
    return read_text(arguments, &environment->items[environment->count - 1]) && bridge_ok(bridge);
}

bool answer_reset_variables(struct bridge *bridge, UNUSED const char *arguments)
{
    text_list_clear(&bridge->inferior.environment);
    return bridge_ok(bridge);
}

bool answer_folder(struct bridge *bridge, const char *arguments)
{
    return read_text(arguments, &bridge->inferior.folder) && bridge_ok(bridge);
}

bool answer_randomization(struct bridge *bridge, const char *arguments)
{
    bridge->inferior.randomizes = *arguments == '0';
    return bridge_ok(bridge);
}

/* The command line */

static void append_quoted(struct text *line, const char *word)
{
    text_printf(line, " '");
    for (; *word; word++)
        text_printf(line, *word == '\'' ? "'\\'%c" : "%c", *word);
    text_printf(line, "'");
}

/* An older gdb splits the line that the user typed into words, and drops its quotes. So a word is left to the
 * shell only if it could not have needed any: a redirection, a pattern, or one with a variable. */
static bool is_for_shell(const char *word)
{
    const char *rest = word + (isdigit((unsigned char)*word) && word[1] && strchr("<>", word[1]));
    const size_t signs = strspn(rest, "<>");
    rest += signs + (signs && rest[signs] == '&');
    return *word && *word != '#' && !strpbrk(rest, " \t\n'\"\\`<>&|;()");
}

static bool are_original(const struct bridge *bridge, const text_list *words)
{
    const word_list *original = &bridge->setup->arguments;
    bool same = words->count == original->count;
    for (size_t i = 0; same && i < words->count; i++)
        same = strcmp(words->items[i].chars, original->items[i]) == 0;
    return same;
}

/* From ";PROGRAM;ARGUMENT...", in hex. */
static bool compose_command(const struct bridge *bridge, const char *at, struct text *line)
{
    struct text program = {0};
    text_list words = {0};
    bool valid = read_literal(&at, ";") && read_text(at, &program);
    while (valid && (at = strchr(at, ';'))) {
        ARRAY_PUSH(words, (struct text){0});
        valid = read_text(++at, &words.items[words.count - 1]);
    }
    char *self = realpath("/proc/self/exe", NULL);
    text_printf(line, "exec");
    append_quoted(line, self ? self : "ptxemu");
    text_printf(line, " run --");
    append_quoted(line, program.length ? program.chars : text_string(&bridge->inferior.program));
    const bool is_verbatim = are_original(bridge, &words);
    for (size_t i = 0; i < words.count; i++) {
        if (bridge->sends_one_argument || (!is_verbatim && is_for_shell(words.items[i].chars)))
            text_printf(line, " %s", words.items[i].chars);
        else
            append_quoted(line, words.items[i].chars);
    }
    valid &= program.length || bridge->inferior.program.length;
    free(self);
    text_free(&program);
    text_list_clear(&words);
    free(words.items);
    return valid;
}

/* Starting */

static bool open_standard_files(const struct bridge *bridge)
{
    const char *terminal = text_string(&bridge->inferior.terminal);
    for (int number = STDIN_FILENO;
         number <= STDERR_FILENO && (*terminal || bridge->setup->follows_gdbs_files); number++) {
        char gdbs[64];
        snprintf(gdbs, sizeof gdbs, "/proc/%d/fd/%d", bridge->gdb_process, number);
        const char *path = *terminal ? terminal : gdbs;
        const int file = open(path, (number == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_APPEND) | O_CLOEXEC);
        if (file < 0)
            return complain("cannot open '%s': %s", path, strerror(errno));
        dup2(file, number);
    }
    return true;
}

static _Noreturn void become_supervisor(const struct bridge *bridge, const char *line, int gate)
{
    const struct inferior *inferior = &bridge->inferior;
    const char *users = getenv("SHELL"), *shell = users && access(users, X_OK) == 0 ? users : "/bin/sh";
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &bridge->original_signals, NULL);
    if (!inferior->randomizes)
        personality((unsigned long)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
    for (size_t i = 0; i < inferior->environment.count; i++)
        putenv(inferior->environment.items[i].chars); /* which takes a name alone to unset it */
    struct text number = {0}, stub = {0}, folder = {0};
    text_printf(&number, "%d", dup(gate));
    text_printf(&stub, GDBSTUB_BRIDGE_PREFIX "%s/" BRIDGE_STUB_SOCKET, bridge->setup->folder);
    setenv(CHILD_GATE_VARIABLE, number.chars, true);
    setenv(SETTINGS_ARRANGED_VARIABLE, stub.chars, true);
    text_printf(&folder, "/proc/%d/cwd", bridge->gdb_process);
    if (chdir(folder.chars) != 0 || (inferior->folder.length && chdir(inferior->folder.chars) != 0))
        complain("cannot run in '%s': %s", inferior->folder.length ? inferior->folder.chars : folder.chars,
                 strerror(errno));
    else if (open_standard_files(bridge))
        execl(shell, shell, "-c", line, NULL);
    _exit(STATUS_WRONG_CALL);
}

/* Its thread once that has stopped; NULL if the process has ended. */
static struct host_thread *await_stop(struct bridge *bridge)
{
    const pid_t process = bridge->inferior.process;
    struct gdbserver *host = &bridge->host;
    for (;;) {
        gdbserver_listen(host, -1);
        struct host_thread *thread = gdbserver_thread(host, (struct ptid){process, process});
        if (host->lost || gdbserver_thread(host, (struct ptid){process, 0}))
            return NULL;
        if (thread && !thread->running)
            return thread;
    }
}

static bool trace_to_exec(struct bridge *bridge, int gate)
{
    struct inferior *inferior = &bridge->inferior;
    if (TEMP_FAILURE_RETRY(read(gate, &inferior->process, sizeof inferior->process)) <= 0)
        return false; /* `ptxemu run` has said why */
    if (strcmp(gdbserver_ask(&bridge->host, "vAttach;%x", inferior->process), "OK") != 0)
        return complain("gdbserver could not attach to the program");
    gdbserver_adopt(&bridge->host, inferior->process);
    gdbserver_pause(&bridge->host);
    struct host_thread *thread =
        gdbserver_thread(&bridge->host, (struct ptid){inferior->process, inferior->process});
    send(gate, "", 1, MSG_NOSIGNAL);
    for (; thread && !stop_field(text_string(&thread->event), "exec"); thread = await_stop(bridge)) {
        text_free(&thread->event);
        gdbserver_resume(&bridge->host);
    }
    if (thread)
        text_free(&thread->event);
    return thread;
}

bool answer_run(struct bridge *bridge, const char *arguments)
{
    struct inferior *inferior = &bridge->inferior;
    struct text line = {0};
    int gate[2];
    if (inferior->process || !compose_command(bridge, arguments, &line) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0) {
        text_free(&line);
        return false;
    }
    inferior->supervisor = fork();
    if (inferior->supervisor == 0)
        become_supervisor(bridge, line.chars, gate[1]);
    close(gate[1]);
    const bool started = trace_to_exec(bridge, gate[0]);
    close(gate[0]);
    text_free(&line);
    if (!started) {
        inferior_kill(bridge);
        return false;
    }
    bridge->general = bridge->last_host = (struct ptid){inferior->process, inferior->process};
    gdbserver_select(&bridge->host, bridge->general);
    bridge->register_digits = strlen(gdbserver_ask(&bridge->host, "g"));
    bridge->last_stop.length = 0;
    text_printf(&bridge->last_stop, "T05thread:p%x.%x;", inferior->process, inferior->process);
    text_printf(&bridge->reply, "%s", bridge->last_stop.chars);
    return true;
}

/* Ending */

static void let_go(struct bridge *bridge)
{
    gdbserver_forget(&bridge->host, bridge->inferior.process);
    bridge->inferior.process = 0;
    bridge->last_stop.length = 0;
    bridge_forget_image(bridge);
}

void inferior_reap(struct bridge *bridge, bool killed)
{
    struct inferior *inferior = &bridge->inferior;
    let_go(bridge);
    if (inferior->supervisor > 0)
        TEMP_FAILURE_RETRY(waitpid(inferior->supervisor, &inferior->wait_status, 0));
    inferior->supervisor = 0;
    if (killed && WIFSIGNALED(inferior->wait_status))
        inferior->wait_status = 0;
}

void inferior_kill(struct bridge *bridge)
{
    const pid_t process = bridge->inferior.process;
    if (process && strcmp(gdbserver_ask(&bridge->host, "vKill;%x", process), "OK") != 0)
        kill(process, SIGKILL);
    inferior_reap(bridge, process != 0);
}

static bool read_process(const char *arguments, pid_t *process)
{
    uint64_t number;
    const bool valid = read_hex_number(&arguments, &number);
    *process = (pid_t)number;
    return valid;
}

bool answer_kill(struct bridge *bridge, const char *arguments)
{
    pid_t process;
    if (!read_process(arguments, &process))
        return false;
    if (process == bridge->inferior.process) {
        inferior_kill(bridge);
        return bridge_ok(bridge);
    }
    forward_to_host(bridge, "");
    gdbserver_forget(&bridge->host, process);
    return true;
}

/* If gdb leaves the parent of a fork for its child, the device goes to whichever first uses it. */
bool answer_detach(struct bridge *bridge, const char *arguments)
{
    pid_t process;
    if (!read_process(arguments, &process))
        return false;
    forward_to_host(bridge, "");
    gdbserver_forget(&bridge->host, process);
    if (process == bridge->inferior.process) {
        let_go(bridge);
        bridge->inferior.process = bridge->host.threads.count ? bridge->host.threads.items->id.process : 0;
    }
    return true;
}
