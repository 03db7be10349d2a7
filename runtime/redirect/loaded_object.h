/* The program or a shared library, as the dynamic loader has mapped it. libelf reads files, whereas these
 * calls look at, and change, the loader's own tables in memory. */
#ifndef RUNTIME_REDIRECT_LOADED_OBJECT_H
#define RUNTIME_REDIRECT_LOADED_OBJECT_H

#include <link.h>
#include <stdbool.h>

#include "base/alloc.h"

struct loaded_object {
    const char *path; /* "" for the program */
    uintptr_t bias;   /* added to the file's addresses */
    const ElfW(Phdr) * segments;
    size_t segment_count;
};

/* The code segment that holds these bytes, or NULL. */
const ElfW(Phdr) * object_code_at(const struct loaded_object *object, uintptr_t address, size_t size);

/* The one with code at this address. False if there is none. */
bool object_holding(const void *code, struct loaded_object *object);

/* Whether it has an undefined symbol of that name. Reads only memory that the loader has touched. */
bool object_imports(const struct loaded_object *object, const char *name);

/* NULL if it has none. */
const char *object_soname(const struct loaded_object *object);

struct object_export {
    const char *name;
    uintptr_t address;
    size_t size;
};

typedef ARRAY(struct object_export) object_exports;

/* The items are the caller's to free. */
object_exports object_exported_functions(const struct loaded_object *object);

/* For one whose _init is running. Its destructors are skipped too. */
void object_skip_constructors(const struct loaded_object *object);

/* Makes later look-ups of a function that it exports, by dlsym above all, find `replacement`. Returns the
 * function; or NULL, if there is none or nothing could be changed. */
void *object_replace_export(const struct loaded_object *object, const char *name, const void *replacement);

/* Makes its own calls of a function that it imports go to `replacement`. */
void object_replace_import(const struct loaded_object *object, const char *name, const void *replacement);

#endif
