/* The engine's own view of the handles in emu.h. */
#ifndef EMU_STATE_ENGINE_H
#define EMU_STATE_ENGINE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "emu/emu.h"
#include "emu/state/work_order.h"

struct emu_engine {
    struct emu_settings settings;
    struct scheduler *scheduler;
    struct native_builder *native; /* NULL if kernels are only interpreted */
    _Atomic bool has_faulted;      /* some device has had a loss */
    struct observer *observers;
    const struct definedness *definedness; /* or NULL */
    struct work_order order;
    struct progress_board *progress; /* or NULL */
};

struct emu_device {
    struct emu_engine *engine;
    const struct gpu_model *model;
    struct emu_device *card;    /* itself, unless it is a context */
    uint64_t key;               /* one bit, which its buffers carry */
    _Atomic uint64_t reachable; /* the keys of the buffers that its kernels may touch */
    _Atomic uint64_t limits[EMU_LIMIT_COUNT];
    _Atomic uint64_t memory_used, heap_used;
    _Atomic uint64_t cycles, launch_count;
    _Atomic uint64_t pending_launches; /* that kernels have submitted, and that have not ended */
    _Atomic uint64_t losses;           /* faults that would have cost a card its context */
    _Atomic enum emu_status last_loss;

    const struct emu_handle_alias *handle_aliases;
    size_t handle_alias_count;

    pthread_mutex_t output_lock;
    struct text output, assertions;
};

struct emu_program {
    struct emu_device *device;
    struct ptx_module **modules;
    size_t module_count;
    _Atomic uint32_t *managed_users; /* counts the programs that share its managed variables */
    uint32_t const_bytes;

    struct map addresses;                  /* by the address of a variable's or function's definition */
    const struct ptx_function **callables; /* those whose address is taken, in address order */
    uint32_t callable_count;
    uint64_t first_callable;

    pthread_mutex_t kernel_lock;
    struct map kernels; /* by name */
    struct emu_kernel *newest_kernel;
    struct arena arena;
};

enum { FUNCTION_SPACING = 16 };

/* The generic address of a definition: a .global or .const variable, or a callable. 0 if it has none. */
uint64_t program_address_of(const struct emu_program *program, const void *definition);

/* Adds to what emu_device_flush_output will write. */
void device_print(struct emu_device *device, const struct text *text);
void device_print_assertion(struct emu_device *device, const struct text *text);

#endif
