/* From generated C to loaded code, by way of the host's compiler and the cache. */
#ifndef EMU_NATIVE_TOOLCHAIN_H
#define EMU_NATIVE_TOOLCHAIN_H

#include "base/text.h"
#include "emu/native/interface.h"
#include "options/engine_settings.h"

struct toolchain {
    struct text compiler;                  /* its path; empty if there is none */
    struct text cache;                     /* the folder of modules; empty if the user has no home */
    struct text search_path, library_path; /* as variables for the compiler */
    uint32_t chunk_lanes;
};

void toolchain_find(struct toolchain *toolchain, const struct emu_settings *settings);
void toolchain_free(struct toolchain *toolchain);

/* What the cache calls the module of this source. */
uint64_t toolchain_key(const struct toolchain *toolchain, const struct text *source);

/* Unless it is urgent, it runs with the lowest priority. NULL, with a problem, if it cannot start. */
struct build *build_start(const struct toolchain *toolchain, const struct text *source, bool is_urgent,
                          struct text *problem);
bool build_has_ended(struct build *build);
/* Once it has ended: puts its module in the cache, and loads that. */
const struct native_entry *build_load(struct build *build, struct text *problem);
/* Stops it if need be. */
void build_free(struct build *build);

#endif
