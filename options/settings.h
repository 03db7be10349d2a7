/* What the options say, whether they came as flags, as PTXEMU_* variables or through the library. */
#ifndef OPTIONS_SETTINGS_H
#define OPTIONS_SETTINGS_H

#include "base/text.h"
#include "models/limits.h"
#include "options/engine_settings.h"

#define SETTINGS_CHECK_VARIABLE "PTXEMU_CHECK"
#define SETTINGS_GPU_VARIABLE "PTXEMU_GPU"
#define SETTINGS_REPORT_VARIABLE "PTXEMU_REPORT"
#define SETTINGS_SARIF_VARIABLE "PTXEMU_SARIF"
#define SETTINGS_HTML_VARIABLE "PTXEMU_HTML"
#define SETTINGS_SUPPRESS_VARIABLE "PTXEMU_SUPPRESS"
#define SETTINGS_ARRANGED_VARIABLE "PTXEMU_INTERNAL_DEBUGGER"

enum { SETTINGS_MAX_DEVICES = 16, SETTINGS_MAX_WORKERS = 1024 };

struct tolerance {
    long double absolute, relative;
};

/* Of the flags that only some commands take, and that have no variable. Each is zero unless given. */
struct command_settings {
    struct launch_shape shape;
    uint32_t cluster[3];
    bool json;
    struct tolerance tolerance;
    uint64_t ulps, launch; /* the latter from 1 */
    uint64_t launches[2];  /* the first and the last; 0 for all */
    const char *kernel, *recording, *script;
};

/* Strings are borrowed from the environment or from the value that was applied. */
struct settings {
    const char *gpu;                   /* a name or a path, for gpu_model_open to judge */
    const char *report, *sarif, *html; /* each a file, a folder or NULL */
    const char *suppress;              /* a suppression file, or NULL */
    const char *gdb;                   /* where to wait for a debugger: a socket path, ":PORT" or NULL */
    bool gdb_arranged;                 /* by the ptxemu command, which will connect */
    uint32_t devices;
    bool allow_newer_ptx;
    struct emu_settings engine; /* `log` is left NULL */
    struct command_settings command;
};

extern const struct settings default_settings;

/* The defaults, overridden by each variable that is set and not empty. On false, `error` has one line with
 * no prefix or newline: "PTXEMU_SEED: 'x' is not a whole number ...". */
bool settings_from_environment(struct settings *settings, struct text *error);

#endif
