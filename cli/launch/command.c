/* `ptxemu launch`: has `ptxemu run` start a second copy of this command as the kernel's host program, so that
 * the options, the report and the handling of signals are those of any run. */
#include <stdlib.h>
#include <string.h>

#include "cli/common/commands.h"
#include "cli/common/complain.h"
#include "cli/launch/call.h"
#include "cli/launch/contents.h"
#include "cli/launch/host.h"
#include "cli/launch/output.h"
#include "cli/run/run.h"
#include "report/whole_file.h"

/* Set in the second copy. */
#define HOST_VARIABLE "PTXEMU_INTERNAL_LAUNCH_HOST"

/* `word` may be NULL. */
static bool names_file(const char *word, const char *path)
{
    if (!word)
        return false;
    take_type_prefix(&word);
    take_form_prefix(&word);
    return is_same_file(word, path);
}

/* `writer` is the argument that saves there, or NULL for a report. It may replace its own source. */
static bool spares_other_files(const struct launch_call *call, const char *path,
                               const struct argument *writer)
{
    const bool is_own_source = writer && names_file(writer->word, path);
    bool clashes = is_same_file(path, call->path);
    for (size_t i = 0; i < call->words.count; i++) {
        const struct argument *other = call->words.items[i];
        const char *saved = other == writer ? NULL : other->save;
        clashes |= names_file(other->expect, path) || (!is_own_source && names_file(other->word, path)) ||
                   (saved && (strcmp(saved, path) == 0 || is_same_file(saved, path)));
    }
    return !clashes || complain("%s would overwrite '%s', which the launch also uses",
                                writer ? "--save" : "a report", path);
}

static bool check_outputs(const struct launch_call *call, const struct settings *settings)
{
    for (size_t i = 0; i < call->words.count; i++) {
        const struct argument *argument = call->words.items[i];
        if (argument->save && !(spares_other_files(call, argument->save, argument) &&
                                output_can_save(argument, names_file(argument->word, argument->save))))
            return false;
    }
    const char *const reports[] = {settings->report, settings->sarif, settings->html};
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        if (reports[i] && !spares_other_files(call, reports[i], NULL))
            return false;
    return true;
}

static int launch(const struct command_line *line)
{
    struct launch_call call;
    const bool valid = launch_call_parse(&call, line);
    int status = STATUS_WRONG_CALL;
    if (valid && getenv(HOST_VARIABLE)) {
        status = launch_host(&call, &line->settings);
    } else if (valid && check_outputs(&call, &line->settings)) {
        setenv(HOST_VARIABLE, "1", true);
        status = run_own_copy(line->own_words.items, &line->settings);
    }
    launch_call_free(&call);
    return status;
}

const struct command launch_command = {
    .name = "launch",
    .summary = "run one kernel, with its arguments from the command line",
    .usage = "ptxemu launch [OPTIONS] FILE KERNEL --grid X[,Y,Z] --block X[,Y,Z] [ARG...]",
    .description =
        "Runs one kernel with no host program, and checks it. FILE is a .cu file, PTX, a fatbin, a\n"
        "cubin or a program. KERNEL is a plain or mangled name, such as scale or 'sum<float, 256>'.\n\n"
        "arguments:\n"
        "42 -0.5 true null\ta number, or a null pointer\n"
        "zeros:1000\ta buffer of 1000 elements; a shape may also be 32x64\n"
        "fill:N,value=V\ta buffer with V in each\n"
        "range:N\t0, 1, 2, ...; takes ,start=A and ,step=B\n"
        "random:N\tfloats in [0,1), integers in [0,100); takes ,low=A ,high=B ,seed=S\n"
        "empty:N\ta buffer with no values yet; using one is an error\n"
        "1,2,3\ta buffer of these values\n"
        "data.npy\ta buffer from a NumPy file, or from the numbers in a .csv, .tsv or .txt\n"
        "data.bin\ta file's raw bytes; raw: or text: in front overrides any file's name\n"
        "[ ARG... ]\ta struct; each bracket is a word of its own\n\n"
        "Types come from the kernel's C++ name. Where that does not tell, put one in front, as in\n"
        "f32:zeros:1000 or i32:7. They are " NUMBER_TYPE_NAMES ".",
    .notes =
        "With no --print, --save or --expect, the two ends of each buffer that the kernel changed are\n"
        "printed. The exit status is 1 if an error was found or a buffer is not as expected; 2 is a\n"
        "wrong call.\n\n"
        "examples:\n"
        "$ ptxemu launch scale.cu scale --grid 4 --block 256 range:1000 1000\n"
        "$ ptxemu launch add.ptx add --grid 8 --block 128 a.npy b.npy f32:zeros:1024 --save c.npy\n"
        "$ ptxemu launch sum.cu 'sum<float>' --grid 1 --block 256 x.npy zeros:1 --expect y.npy --rtol 1e-5\n"
        "$ ptxemu gdb launch scale.cu scale --grid 4 --block 256 range:1000 1000",
    .taker = FOR_LAUNCH,
    .operand_rule = OPERANDS_MAY_BE_NEGATIVE,
    .first_operand = "file",
    .run = launch,
};
