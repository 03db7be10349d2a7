/* The options that the engine takes. */
#ifndef OPTIONS_ENGINE_SETTINGS_H
#define OPTIONS_ENGINE_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

enum emu_check {
    EMU_CHECK_MEMORY = 1,
    EMU_CHECK_SYNC = 2,
    EMU_CHECK_RACE = 4, /* runs kernels on one worker */
    EMU_CHECK_INIT = 8,
    EMU_CHECK_LEAK = 16,
    EMU_CHECK_NUMERIC = 32,
    EMU_CHECK_ALL = 63,
};

/* All give the same results. The slower ones exist for other processors and to test the faster against. */
enum emu_path {
    EMU_PATH_BEST,
    EMU_PATH_PORTABLE, /* no AVX2 */
    EMU_PATH_PLAIN,    /* no optimiser and no vector handlers */
};

/* When a kernel is compiled to the host's machine code. */
enum emu_native {
    EMU_NATIVE_NEVER,
    EMU_NATIVE_AUTO,   /* in the background, once it is hot */
    EMU_NATIVE_ALWAYS, /* before its first block runs */
};

struct emu_settings {
    uint32_t workers; /* 0: the cores available */
    uint32_t checks;  /* emu_check bits; memory is checked regardless */
    uint64_t seed;    /* 0: warps and lanes in order */
    bool keep_going;  /* a bad access is reported and dropped, a bad load gives 0, and the launch succeeds */
    bool zero_memory; /* new device memory holds zeros, in place of a pattern */
    bool profile;     /* count what each source line costs */
    enum emu_path path;
    enum emu_native native;
    const char *compiler;  /* for native code: a name or a path; NULL for the first that is found */
    uint32_t native_lanes; /* the most in a vector of native code; 0 for no limit */
    bool exclusive; /* the host leaves device memory alone while a kernel runs, so it cannot end a spin */
    struct finding_log *log;
};

#endif
