#include "options/table.h"

#include <stdlib.h>
#include <string.h>

#include "models/model.h"

#define INTO(member) .field = offsetof(struct settings, member)

/* In the order of --help. A flag has two rows if it means something else to one command. */
const struct option_row option_rows[] = {
    {"--print", NULL, FOR_LAUNCH, .help = "after a buffer: print it after the launch"},
    {"--save", "FILE", FOR_LAUNCH,
     .help = "after a buffer: save it as .npy, .csv, .tsv or .txt, or else as raw bytes"},
    {"--expect", "BUFFER", FOR_LAUNCH,
     .help = "after a buffer: compare it with a file, or with any other buffer above"},
    {"--variable", "NAME", FOR_LAUNCH,
     .help = "before a buffer: it fills this __device__ or __constant__ variable"},
    {"--grid", "X[,Y,Z]", FOR_LAUNCH, "the blocks in the grid", parse_extents, INTO(command.shape.grid)},
    {"--block", "X[,Y,Z]", FOR_LAUNCH,
     "the threads in a block (default: what the kernel requires, if it does)", parse_extents,
     INTO(command.shape.block)},
    {"--shared", "BYTES", FOR_LAUNCH, "dynamic shared memory; 80K is 81920", parse_bytes,
     INTO(command.shape.dynamic_shared_bytes)},
    {"--cluster", "X[,Y,Z]", FOR_LAUNCH, "the blocks in a cluster", parse_extents, INTO(command.cluster)},
    {"--cooperative", NULL, FOR_LAUNCH, "let the kernel synchronise its whole grid", parse_switch,
     INTO(command.shape.cooperative)},
    {"--atol", "X", FOR_LAUNCH, "--expect allows a difference of this much (default: 0)", parse_tolerance,
     INTO(command.tolerance.absolute)},
    {"--rtol", "X", FOR_LAUNCH, "plus this much times the expected value (default: 0)", parse_tolerance,
     INTO(command.tolerance.relative)},

    {"--gpu", "A,B|all", FOR_LIMITS, "the cards (default: " GPU_DEFAULT_MODEL "); 'all' gives a matrix",
     parse_text, INTO(gpu), SETTINGS_GPU_VARIABLE},
    {"--block", "X[,Y,Z]", FOR_LIMITS, "judge a launch with blocks of this size", parse_extents,
     INTO(command.shape.block)},
    {"--shared", "BYTES", FOR_LIMITS, "judge a launch with this much dynamic shared memory; 80K is 81920",
     parse_bytes, INTO(command.shape.dynamic_shared_bytes)},
    {"--kernel", "TEXT", FOR_LIMITS, "only the kernels with this in their name", parse_text,
     INTO(command.kernel), .may_be_empty = true},
    {"--json", NULL, FOR_LIMITS | FOR_GPUS, "print JSON, for tools", parse_switch, INTO(command.json)},

    {"-x", "FILE", FOR_DEBUG, "first run the commands in FILE", parse_text, INTO(command.script)},
    {"-o", "RECORDING", FOR_RECORD, "the file to record to", parse_text, INTO(command.recording)},
    {"--kernel", "TEXT", FOR_RECORD, "only the kernels with this in their name", parse_text,
     INTO(command.kernel)},
    {"--launches", "N[-M]", FOR_RECORD, "only these of their launches, counting from 1; N- is from N on",
     parse_range, INTO(command.launches), .least = 1, .most = UINT64_MAX},
    {"--ulps", "N", FOR_DIFF, "floats this close agree (default: 0); integers must be equal", parse_u64,
     INTO(command.ulps), .most = UINT64_MAX},
    {"--launch", "N", FOR_DIFF, "rerun only this launch, counting from 1, to check or debug it", parse_u64,
     INTO(command.launch), .least = 1, .most = UINT64_MAX},

    {"--gpu", "NAME", FOR_ANY_RUN | FOR_LIBRARY,
     "the card, or the path of a model file (default: " GPU_DEFAULT_MODEL ")", parse_text, INTO(gpu),
     SETTINGS_GPU_VARIABLE},
    {"--devices", "N", FOR_ANY_RUN, "how many cards the program sees (default: 1)", parse_u32, INTO(devices),
     "PTXEMU_DEVICES", .least = 1, .most = SETTINGS_MAX_DEVICES},
    {"--check", "LIST", FOR_ANY_RUN | FOR_LIBRARY,
     "memory, sync, race, init, numeric, leak or all (default: memory,sync,race,init)", parse_checks,
     INTO(engine.checks), SETTINGS_CHECK_VARIABLE},
    {"--keep-going", NULL, FOR_ANY_RUN, "go on after a memory error, and report them all", parse_switch,
     INTO(engine.keep_going), "PTXEMU_KEEP_GOING"},
    {"--zero-memory", NULL, FOR_ANY_RUN, "start new device memory as zeros, not as 0xcd", parse_switch,
     INTO(engine.zero_memory), "PTXEMU_ZERO_MEMORY"},
    {"--suppress", "FILE", FOR_ANY_RUN, "set aside the findings that this file lists", parse_text,
     INTO(suppress), SETTINGS_SUPPRESS_VARIABLE},
    {"--workers", "N", FOR_ANY_RUN | FOR_LIBRARY, "host threads (default: all cores); 1 repeats exactly",
     parse_u32, INTO(engine.workers), "PTXEMU_WORKERS", .least = 1, .most = SETTINGS_MAX_WORKERS},
    {"--seed", "N", FOR_ANY_RUN | FOR_LIBRARY, "run warps and blocks in another legal order", parse_u64,
     INTO(engine.seed), "PTXEMU_SEED", .most = UINT64_MAX},
    {"--native", "WHEN", FOR_ANY_RUN | FOR_LIBRARY,
     "compile kernels to host code: auto (default), always or never", parse_native, INTO(engine.native),
     "PTXEMU_NATIVE"},
    {"--report", "FILE", FOR_ANY_RUN, "also write the findings as JSON", parse_text, INTO(report),
     SETTINGS_REPORT_VARIABLE},
    {"--sarif", "FILE", FOR_ANY_RUN, "also write them as SARIF, for code scanning", parse_text, INTO(sarif),
     SETTINGS_SARIF_VARIABLE},
    {"--profile", NULL, FOR_ANY_RUN, "count memory traffic and divergence by source line", parse_switch,
     INTO(engine.profile), "PTXEMU_PROFILE"},
    {"--html", "FILE", FOR_ANY_RUN, "profile, and also write the result as a web page", parse_text,
     INTO(html), SETTINGS_HTML_VARIABLE},
    {"--allow-newer-ptx", NULL, FOR_ANY_RUN | FOR_LIMITS | FOR_LIBRARY,
     "take PTX for a newer card, under this card's limits", parse_switch, INTO(allow_newer_ptx),
     "PTXEMU_ALLOW_NEWER_PTX"},
    {"--gdb", "ADDRESS", FOR_ANY_RUN, "wait for gdb on a socket path, or on :PORT of loopback", parse_address,
     INTO(gdb), "PTXEMU_GDB", .most = UINT16_MAX},

    {.takers = FOR_ANY_RUN, .parse = parse_text, INTO(gdb), SETTINGS_ARRANGED_VARIABLE},
    {.takers = FOR_ANY_RUN, .parse = parse_path, INTO(engine.path), "PTXEMU_INTERNAL_PATH"},
    {.takers = FOR_ANY_RUN | FOR_LIBRARY, .parse = parse_text, INTO(engine.compiler), "PTXEMU_CC"},
    {.takers = FOR_ANY_RUN,
     .parse = parse_u32,
     INTO(engine.native_lanes),
     "PTXEMU_INTERNAL_LANES",
     .least = 4,
     .most = 16},
    {0},
};

const struct settings default_settings = {.gpu = GPU_DEFAULT_MODEL,
                                          .devices = 1,
                                          .engine.native = EMU_NATIVE_AUTO,
                                          .engine.checks = EMU_CHECK_MEMORY | EMU_CHECK_SYNC |
                                                           EMU_CHECK_RACE | EMU_CHECK_INIT};

const struct option_row *option_next(const struct option_row *row, unsigned takers)
{
    for (row = row ? row + 1 : option_rows; row->takers; row++)
        if (row->takers & takers)
            return row;
    return NULL;
}

const struct option_row *option_next_flag(const struct option_row *row, unsigned takers)
{
    while ((row = option_next(row, takers)) && !row->flag)
        continue;
    return row;
}

const struct option_row *option_find(const char *flag, unsigned takers)
{
    const struct option_row *row = NULL;
    while ((row = option_next_flag(row, takers)) && strcmp(row->flag, flag) != 0)
        continue;
    return row;
}

bool option_apply(const struct option_row *row, const char *spelling, const char *text,
                  struct settings *settings, struct text *error)
{
    if (!*text && !row->may_be_empty)
        return text_fail(error, "%s: the value is empty", spelling);
    return !row->parse || row->parse(&(struct option_value){spelling, text, row->least, row->most,
                                                            (char *)settings + row->field, error});
}

bool options_apply_variables(unsigned takers, struct settings *settings, struct text *error)
{
    for (const struct option_row *row = NULL; (row = option_next(row, takers));) {
        const char *text = row->variable ? getenv(row->variable) : NULL;
        if (text && *text && !option_apply(row, row->variable, text, settings, error))
            return false;
    }
    settings->engine.profile |= settings->html != NULL;
    const char *arranged = getenv(SETTINGS_ARRANGED_VARIABLE);
    settings->gdb_arranged = arranged && *arranged;
    return true;
}

bool settings_from_environment(struct settings *settings, struct text *error)
{
    *settings = default_settings;
    return options_apply_variables(FOR_RUN, settings, error);
}
