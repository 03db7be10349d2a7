/* Compiled modules, a file each, in a folder of the user's cache. Any number of runs may share it. */
#ifndef EMU_NATIVE_MODULE_CACHE_H
#define EMU_NATIVE_MODULE_CACHE_H

#include "base/text.h"
#include "emu/native/interface.h"

/* NULL if it is absent or damaged, or if another user could have written it. It stays loaded for good. */
const struct native_entry *module_cache_load(const char *cache, uint64_t key);
/* Drops the modules that were used longest ago, if the cache has grown too large. */
bool module_cache_store(const char *cache, uint64_t key, const char *bytes, size_t size);

/* For how long runs have done without that module, because they ended before it was built. */
uint64_t module_cache_interpreted_ns(const char *cache, uint64_t key);
void module_cache_set_interpreted_ns(const char *cache, uint64_t key, uint64_t ns);

/* Makes an empty folder inside the cache for one build, and gives its path. */
bool module_cache_open_workspace(const char *cache, struct text *path);

#endif
