/* `ptxemu gdb`: starts the user's gdb, connected to the bridge; or where the host cannot be traced, to the
 * stub alone. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/cards.h"
#include "cli/common/child.h"
#include "cli/common/commands.h"
#include "cli/common/compile.h"
#include "cli/common/complain.h"
#include "cli/common/debuggee.h"
#include "cli/common/preload.h"
#include "cli/common/program.h"
#include "cli/common/scratch.h"
#include "cli/gdb/bridge.h"
#include "gdbstub/socket.h"

struct gdb_call {
    const struct command_line *line;
    const char *gdb, *libraries;
    word_list words;
    struct arena arena;
};

/* gdb's options may have one dash or two. */
static bool takes_value(const char *option)
{
    static const char *const names[] = {
        "ex", "eval-command",       "x",    "command",   "iex", "init-eval-command",
        "ix", "init-command",       "d",    "directory", "D",   "data-directory",
        "i",  "interpreter",        "cd",   "annotate",  "l",   "tty",
        "t",  "early-init-command", "eiex", "eix"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(option + strspn(option, "-"), names[i]))
            return true;
    return false;
}

/* The value of one of gdb's options, or NULL. */
static const char *option_value(const word_list *options, const char *name, const char *short_name)
{
    const char *value = NULL;
    for (size_t i = 0; i < options->count; i += 1 + takes_value(options->items[i])) {
        const char *option = options->items[i] + strspn(options->items[i], "-");
        if ((read_literal(&option, name) || read_literal(&option, short_name)) &&
            (!*option || *option == '='))
            value = *option ? option + 1 : i + 1 < options->count ? options->items[i + 1] : NULL;
    }
    return value;
}

static void add_command(struct gdb_call *call, const char *option, char *command)
{
    ARRAY_PUSH(call->words, (char *)option);
    ARRAY_PUSH(call->words, command);
}

static void begin_words(struct gdb_call *call)
{
    ARRAY_PUSH(call->words, "gdb");
    ARRAY_PUSH(call->words, "-q");
    add_command(call, "-iex", "set breakpoint pending on");
    add_command(call, "-iex", "set print thread-events off");
    add_command(call, "-iex", "set remotetimeout 600");
    add_command(call, "-iex", arena_printf(&call->arena, "source %s/ptxemu-gdb.py", call->libraries));
}

static void add_users_options(struct gdb_call *call)
{
    for (size_t i = 0; i < call->line->foreign_words.count; i++)
        if (strcmp(call->line->foreign_words.items[i], "--args") != 0) /* we add our own */
            ARRAY_PUSH(call->words, call->line->foreign_words.items[i]);
}

static int run_gdb(struct gdb_call *call)
{
    int ending;
    ARRAY_PUSH(call->words, NULL);
    if (!child_run(call->gdb, call->words.items, STDOUT_FILENO, &ending))
        return STATUS_WRONG_CALL;
    if (WIFSIGNALED(ending))
        complain("gdb was ended by signal %d (%s)", WTERMSIG(ending), strsignal(WTERMSIG(ending)));
    return WIFEXITED(ending) ? WEXITSTATUS(ending) : EXIT_FAILURE;
}

static int debug_device_alone(struct gdb_call *call)
{
    struct debuggee debuggee = {0};
    int status = STATUS_WRONG_CALL;
    if (debuggee_start(&debuggee, call->line)) {
        begin_words(call);
        add_command(call, "-ex", arena_printf(&call->arena, "target remote %s", debuggee.socket));
        add_command(call, "-ex", "python device_alone()");
        add_users_options(call);
        status = run_gdb(call);
    }
    return debuggee_finish(&debuggee, status);
}

/* Host and device */

/* From a file, where they print nothing. */
static void add_bridge_commands(struct gdb_call *call, const struct bridge_setup *setup, const char *socket)
{
    char *script = arena_printf(&call->arena, "%s/commands", setup->folder);
    struct text lines = {0};
    /* The program's files are gdb's own. */
    text_printf(&lines, "set sysroot\ntarget extended-remote %s\npython host_and_device()\n", socket);
    write_private_file(script, &lines);
    add_command(call, "-ix", script);
    text_free(&lines);
}

/* In a process of its own, which tidies up however gdb and we end. Our end of `parent` closes when we do. */
static pid_t start_bridge(const struct bridge_setup *setup, const char *socket, int parent[2])
{
    const int listener = socket_listen(socket);
    const pid_t bridge = listener < 0 || pipe2(parent, O_CLOEXEC) != 0 ? -1 : fork();
    if (bridge == 0) {
        close(parent[1]);
        const int ending = bridge_serve(setup, listener, parent[0]);
        scratch_remove(setup->folder);
        _exit(WIFSIGNALED(ending) ? STATUS_SIGNAL_BASE + WTERMSIG(ending) : WEXITSTATUS(ending));
    }
    if (bridge < 0)
        complain("cannot set up the connection to gdb: %s", strerror(errno));
    close(listener);
    return bridge;
}

/* The program's status, unless it succeeded or was killed from gdb; then gdb's. */
static int run_with_bridge(struct gdb_call *call, struct bridge_setup *setup)
{
    const word_list *options = &call->line->foreign_words, *operands = &call->line->operands;
    const char *interpreter = option_value(options, "interpreter", "i");
    const char *socket = arena_printf(&call->arena, "%s/gdb", setup->folder);
    setup->terminal = option_value(options, "tty", "t");
    setup->follows_gdbs_files = interpreter && !strcmp(interpreter, "dap"); /* ours carry the protocol */
    begin_words(call);
    add_bridge_commands(call, setup, socket);
    if (setup->program && interpreter && starts_with(interpreter, "mi"))
        add_command(call, "-ex", "starti"); /* so that -exec-continue works, as `continue` does */
    add_users_options(call);
    if (setup->program)
        add_command(call, "--args", (char *)setup->program);
    for (size_t i = 1; i < operands->count; i++)
        ARRAY_PUSH(call->words, operands->items[i]);
    int parent[2], ending = 0;
    signal(SIGCHLD, SIG_DFL);
    const pid_t bridge = start_bridge(setup, socket, parent);
    if (bridge < 0)
        return STATUS_WRONG_CALL;
    const int status = run_gdb(call);
    close(parent[1]);
    TEMP_FAILURE_RETRY(waitpid(bridge, &ending, 0));
    if (WIFSIGNALED(ending))
        complain("the bridge between gdb and the program was ended by signal %d (%s)", WTERMSIG(ending),
                 strsignal(WTERMSIG(ending)));
    return WIFSIGNALED(ending) ? EXIT_FAILURE : ending ? WEXITSTATUS(ending) : status;
}

static int debug_host_and_device(struct gdb_call *call, const char *program)
{
    const struct command_line *line = call->line;
    card_list cards = {0};
    struct bridge_setup setup = {
        .gdbserver = debuggee_find_gdbserver(&call->arena),
        .program = program,
        .arguments = {.items = line->operands.items + 1, .count = line->operands.count - (program != NULL)},
        .allow_newer_ptx = line->settings.allow_newer_ptx};
    int status = STATUS_WRONG_CALL;
    if (cards_open_one(line->settings.gpu, &cards) && (setup.folder = scratch_create(&call->arena))) {
        setup.card = cards.items[0];
        const bool is_source = program && is_cuda_source(program);
        if (is_source)
            setup.program =
                compile_program(&call->arena, program, setup.folder, setup.card->compute_capability, true);
        if (setup.program || !is_source)
            status = run_with_bridge(call, &setup);
    }
    scratch_remove(setup.folder);
    cards_close(&cards);
    return status;
}

static bool is_script(const char *path)
{
    char start[SELFMAG] = {0};
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_other = read(file, start, SELFMAG) >= 0 && memcmp(start, ELFMAG, SELFMAG) != 0;
    close(file);
    return is_other && !is_cuda_source(path);
}

static const char *host_obstacle(struct gdb_call *call, const char *program)
{
    if (program && is_script(program))
        return "gdb cannot start a script; name its interpreter, as in 'ptxemu gdb python app.py'";
    const char *configuration =
        child_output(&call->arena, call->gdb, (char *[]){"gdb", "--configuration", NULL});
    return configuration && strstr(configuration, "--without-python")
               ? "this gdb has no Python; install a full one"
               : debuggee_host_obstacle(&call->arena);
}

static int choose_and_debug(struct gdb_call *call)
{
    const struct command_line *line = call->line;
    const char *name = line->operands.items[0];
    if (debuggee_is_launch(line))
        return debug_device_alone(call);
    const char *program = !name || is_cuda_source(name) ? name : program_find(&call->arena, name);
    if (name && !program)
        return STATUS_WRONG_CALL;
    const char *obstacle = host_obstacle(call, program);
    if (!obstacle)
        return debug_host_and_device(call, program);
    if (!program) {
        complain("host code cannot be debugged: %s\nto debug kernels alone, name the program here", obstacle);
        return STATUS_WRONG_CALL;
    }
    print_safely(stderr, "ptxemu: debugging kernels alone, not host code: %s\n", obstacle);
    return debug_device_alone(call);
}

static int debug_in_gdb(const struct command_line *line)
{
    struct gdb_call call = {.line = line};
    call.gdb = program_search(&call.arena, "gdb");
    int status = STATUS_WRONG_CALL;
    if (!line->operands.count && !line->foreign_words.count)
        complain("no program to debug; usage: ptxemu gdb [OPTIONS] [GDB OPTIONS] PROGRAM [ARG...]");
    else if (!call.gdb)
        complain("there is no gdb on PATH; 'ptxemu debug' needs none");
    else if ((call.libraries = preload_find_libraries(&call.arena)))
        status = choose_and_debug(&call);
    free(call.words.items);
    arena_free(&call.arena);
    return status;
}

const struct command gdb_command = {
    .name = "gdb",
    .summary = "debug a program and its kernels in gdb",
    .usage = "ptxemu gdb [OPTIONS] [GDB OPTIONS] PROGRAM [ARG...]\n"
             "ptxemu gdb [OPTIONS] [GDB OPTIONS] launch FILE KERNEL ...",
    .description =
        "Starts the gdb on PATH for the program's host code and its kernels. Host code needs\n"
        "gdbserver too. Compile with nvcc -g -G, or name a .cu file. Options that are not these go\n"
        "to gdb. An IDE can run ptxemu-gdb in place of gdb.",
    .notes = "examples:\n"
             "$ ptxemu gdb -ex 'break scale' -ex run ./app\n"
             "$ ptxemu gdb python train.py\n"
             "$ ptxemu gdb launch scale.cu scale --grid 4 --block 256 range:1000 1000",
    .taker = FOR_GDB,
    .operand_rule = OPERANDS_END_OPTIONS,
    .foreign_option_takes_value = takes_value,
    .run = debug_in_gdb,
};
