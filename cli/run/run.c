/* `ptxemu run`: starts a program with our runtime in place of NVIDIA's, and judges how it went. */
#include "cli/run/run.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/cards.h"
#include "cli/common/child.h"
#include "cli/common/collector.h"
#include "cli/common/commands.h"
#include "cli/common/compile.h"
#include "cli/common/complain.h"
#include "cli/common/preload.h"
#include "cli/common/program.h"
#include "cli/run/ending.h"
#include "cli/run/progress_line.h"
#include "report/spool.h"

/* How long the processes that a program leaves behind get to end: less if it was killed, since whoever did
 * that may not wait long for us. A process that takes longer is reported as unchecked. */
enum { ORPHAN_PATIENCE_MS = 5000, PATIENCE_AFTER_SIGNAL_MS = 500 };

struct program_run {
    struct settings settings;
    uint32_t compute_capability;
    char **argv; /* the program's */
    bool is_own_copy;
    struct collector collector;
    struct orphans orphans;
    struct arena arena;
    int wait_status;
};

/* Judges --gpu once, here, rather than in each process that makes a CUDA call. */
static bool choose_card(struct program_run *run)
{
    card_list cards = {0};
    const bool chosen = cards_open_one(run->settings.gpu, &cards);
    if (chosen) {
        const struct gpu_model *card = cards.items[0];
        run->compute_capability = card->compute_capability;
        /* The program may look for a model file from another folder. */
        char *file = strpbrk(card->id, "./") ? realpath(card->id, NULL) : NULL;
        if (file)
            setenv(SETTINGS_GPU_VARIABLE, file, true);
        free(file);
    }
    cards_close(&cards);
    return chosen;
}

/* Its path, or NULL. */
static const char *prepare_program(struct program_run *run)
{
    const char *name = run->argv[0];
    const char *compiled = is_cuda_source(name) ? compile_program(&run->arena, name, run->collector.scratch,
                                                                  run->compute_capability, run->settings.gdb)
                                                : NULL;
    if ((is_cuda_source(name) && !compiled) || !preload_runtime(&run->arena, run->collector.scratch))
        return NULL;
    /* PATH now has our nvidia-smi. */
    const char *path = compiled ? compiled : program_find(&run->arena, name);
    return path && program_accepts_preload(path) ? path : NULL;
}

static bool run_program(struct program_run *run)
{
    const char *path = run->is_own_copy ? "/proc/self/exe" : prepare_program(run);
    if (!path)
        return false;
    struct progress_line progress = {0};
    if (!run->settings.gdb) /* a kernel that a debugger has stopped is not slow */
        progress_line_open(&progress);
    orphans_adopt(&run->orphans);
    child_take_gate();
    const bool started = child_run_with_display(path, run->argv, STDOUT_FILENO,
                                                progress.board ? &progress.display : NULL, &run->wait_status);
    progress_line_close(&progress);
    orphans_wait(&run->orphans,
                 WIFSIGNALED(run->wait_status) ? PATIENCE_AFTER_SIGNAL_MS : ORPHAN_PATIENCE_MS);
    return started && !(run->is_own_copy && run->wait_status == W_EXITCODE(STATUS_WRONG_CALL, 0));
}

static int supervise(struct program_run *run)
{
    struct collector *collector = &run->collector;
    const bool started = collector_open(collector, &run->arena, &run->settings, run->argv) &&
                         choose_card(run) && run_program(run);
    collector_gather(collector);
    /* Leaving a debugger kills the program, which is no news to its user. */
    collector->is_quiet |= run->settings.gdb && WIFSIGNALED(run->wait_status) &&
                           (WTERMSIG(run->wait_status) == SIGKILL || WTERMSIG(run->wait_status) == SIGTERM) &&
                           !summary_errors(&collector->summary);
    if (started)
        ending_note_status(&collector->summary, run->wait_status, !collector->is_quiet);
    else
        collector_note_wrong_call(collector, "the program was not started");
    collector->summary.card_unused = started && !run->is_own_copy && !spool_card_was_used(collector->spool);
    ending_note_orphans(collector, &run->orphans.remaining);
    const bool passed = collector_close(collector);
    orphans_free(&run->orphans);
    arena_free(&run->arena);
    if (!started)
        return STATUS_WRONG_CALL;
    if (run->wait_status)
        return child_pass_on_status(run->wait_status);
    return passed ? EXIT_SUCCESS : STATUS_FOUND_ERROR;
}

int run_own_copy(char **argv, const struct settings *settings)
{
    return supervise(&(struct program_run){.settings = *settings, .argv = argv, .is_own_copy = true});
}

static int run_operands(const struct command_line *line)
{
    return supervise(&(struct program_run){.settings = line->settings, .argv = line->operands.items});
}

const struct command run_command = {
    .name = "run",
    .summary = "run a CUDA program, a script or a .cu file, and check its kernels",
    .usage = "ptxemu run [OPTIONS] PROGRAM [ARG...]",
    .description = "Runs a CUDA program on the CPU and checks its kernels. PROGRAM is a binary, a script\n"
                   "that starts CUDA programs, or a .cu file to compile first.",
    .notes = "Each option has a variable: --gpu is PTXEMU_GPU, and so on. For FILE, --report, --sarif and\n"
             "--html also take a folder, such as reports/, in which no run overwrites another. The exit\n"
             "status is the program's, or 1 if that is 0 and an error was found; 2 is a wrong call.\n\n"
             "examples:\n"
             "$ nvcc -lineinfo -g app.cu -o app && ptxemu run ./app\n"
             "$ ptxemu run --gpu t4 --report findings.json app.cu\n"
             "$ ptxemu run --check all --keep-going --suppress known.supp ./app\n"
             "$ ptxemu run --profile --html profile.html ./app\n"
             "$ ptxemu run --sarif findings.sarif ctest -j 8",
    .taker = FOR_RUN,
    .operand_rule = OPERANDS_END_OPTIONS,
    .first_operand = "program to run",
    .run = run_operands,
};
