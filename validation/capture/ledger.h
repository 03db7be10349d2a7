/* What the program has registered and allocated. The caller holds the lock. */
#ifndef VALIDATION_CAPTURE_LEDGER_H
#define VALIDATION_CAPTURE_LEDGER_H

#include "base/alloc.h"
#include "runtime/binary/module_list.h"
#include "validation/format/recording.h"

struct host_variable {
    const char *name;
    void *symbol; /* of a managed variable, where the runtime keeps its address */
    bool managed;
};

enum module_kind { MODULE_REGISTERED, MODULE_LOADED, MODULE_LIBRARY };

struct host_module {
    void *handle;
    enum module_kind kind;
    const void *image;                     /* if it lies in the program or a shared library */
    struct binary *binary;                 /* else a copy; either is dropped once it has been read */
    ARRAY(struct host_variable) variables; /* if it is registered */

    /* From its first launch. */
    bool is_read, is_prebuilt, is_recorded;
    uint32_t code;
    module_list units;
    struct text problem;
};

struct host_kernel {
    const void *key; /* the host's stub, a cudaKernel_t or a CUfunction */
    const char *name;
    struct host_module *module;
};

struct allocation {
    uint64_t start, size;
    bool is_mapping; /* so a buffer may go on into the next */
    uint64_t visit;  /* the last launch that reached it */
};

struct host_image {
    uint64_t handle;
    bool is_surface, has_view;
};

typedef ARRAY(struct host_image) host_images;

void ledger_lock(void);
void ledger_unlock(void);

struct host_module *ledger_add_module(void *handle, enum module_kind kind);
/* For the module that a library has in a context. */
void ledger_alias_module(const void *alias, const void *handle);
void ledger_unload_module(const void *handle);
void ledger_add_variable(const void *handle, struct host_variable variable);
/* The name is copied. */
void ledger_add_kernel(const void *handle, const void *key, const char *name);
void ledger_alias_kernel(const void *alias, const void *key);
/* Or NULL. */
const struct host_kernel *ledger_kernel(const void *key);

void ledger_allocate(uint64_t start, uint64_t size, bool is_mapping);
/* Forgets every allocation that overlaps these bytes. */
void ledger_free(uint64_t start, uint64_t size);
/* The one that holds the address, or else ends at it; or NULL. */
struct allocation *ledger_allocation(uint64_t address);

void ledger_add_image(struct host_image image);
void ledger_remove_image(struct host_image image);
const host_images *ledger_images(void);

void ledger_add_tensor_map(const struct recorded_tensor_map *map);
/* The one that was encoded to these bytes, or NULL. */
const struct recorded_tensor_map *ledger_tensor_map(const void *bytes);

#endif
