/* The engine as its hosts see it: devices, their memory, loaded programs and launches.
 * Every call is safe from any thread. Kernels run on the engine's own threads, never on the caller's. */
#ifndef EMU_EMU_H
#define EMU_EMU_H

#include <stdio.h>

#include "options/engine_settings.h"
#include "ptx_parser/module.h"
#include "report/finding.h"

struct gpu_model;
struct kernel_needs;
struct emu_engine;
struct emu_device;
struct emu_program;
struct emu_kernel;
struct emu_work;

enum emu_status {
    EMU_OK,
    EMU_OUT_OF_MEMORY,
    EMU_INVALID_VALUE,
    EMU_ALREADY_REGISTERED,
    EMU_INVALID_PTX,
    EMU_UNSUPPORTED, /* fails that launch alone */
    /* A card would lose its context to each of the rest. */
    EMU_ILLEGAL_ADDRESS,
    EMU_MISALIGNED_ADDRESS,
    EMU_INVALID_ADDRESS_SPACE,
    EMU_ILLEGAL_INSTRUCTION,
    EMU_INVALID_PC,
    EMU_STACK_OVERFLOW,
    EMU_ASSERT,
    EMU_TENSOR_MEMORY_LEAK,
    EMU_LAUNCH_FAILURE, /* a trap, a bad device-side free, or a deadlock */
};

/* Engine */

/* Threads start with the first launch. NULL if the address space cannot be set up. */
struct emu_engine *emu_engine_create(const struct emu_settings *settings);
/* Its devices must have been destroyed. */
void emu_engine_destroy(struct emu_engine *engine);

/* Before the first launch: if SIGINT or SIGTERM comes during a long kernel, the engine is to say where that
 * is and flush its output. For one engine of a process. */
void emu_report_interrupts(struct emu_engine *engine);

/* Whether a launch is under way. It takes no lock. */
bool emu_engine_is_busy(const struct emu_engine *engine);

/* The program has ended: tools give their summaries. */
void emu_engine_finish(struct emu_engine *engine);

/* Device */

enum emu_limit {
    EMU_LIMIT_STACK,
    EMU_LIMIT_PRINTF,
    EMU_LIMIT_HEAP,
    EMU_LIMIT_PENDING_LAUNCHES,
    EMU_LIMIT_COUNT
};

/* The model is borrowed. */
struct emu_device *emu_device_create(struct emu_engine *engine, const struct gpu_model *model);
/* Frees all its memory. It must be idle, with its programs unloaded. */
void emu_device_destroy(struct emu_device *device);
/* A CUDA context on `card`: a device with limits, faults, output and memory of its own. Whatever is open to
 * the card or to one of its contexts is open to them all. */
struct emu_device *emu_device_create_context(struct emu_device *card);
/* Frees all its memory, and restores its limits. It must be idle, with its programs unloaded. */
void emu_device_reset(struct emu_device *device);

uint64_t emu_device_limit(const struct emu_device *device, enum emu_limit limit);
/* In bytes or launches; for later launches. The caller has checked the value against the card. */
void emu_device_set_limit(struct emu_device *device, enum emu_limit limit, uint64_t value);
/* Whether kernels on `device` may touch the device memory of `peer`. */
void emu_device_set_peer_access(struct emu_device *device, struct emu_device *peer, bool enabled);
uint64_t emu_device_memory_used(const struct emu_device *device);
/* Writes and forgets what kernels have printed. Failed assertions go to `errors`, worded as on a card. */
void emu_device_flush_output(struct emu_device *device, FILE *output, FILE *errors);

/* Memory. All devices of a process share one address space. */

enum emu_memory_kind {
    EMU_MEMORY_DEVICE,
    EMU_MEMORY_MANAGED,
    EMU_MEMORY_PINNED,
    EMU_MEMORY_REGISTERED, /* the host's own */
    EMU_MEMORY_HEAP,       /* from malloc in a kernel */
    EMU_MEMORY_GLOBAL_VARIABLE,
    EMU_MEMORY_MANAGED_VARIABLE,
    EMU_MEMORY_CONST_VARIABLE,
};

struct emu_buffer {
    enum emu_memory_kind kind;
    uint64_t start, size;
    uint8_t *bytes; /* where we reach it; the user's code has pinned and managed memory at `start` */
    struct emu_device *device;
    uint32_t flags; /* the allocator's own; for a variable, its ptx_type */
};

/* For DEVICE, MANAGED and PINNED memory of a nonzero size. */
enum emu_status emu_allocate(struct emu_device *device, enum emu_memory_kind kind, uint64_t size,
                             uint32_t flags, uint64_t *address);
enum emu_status emu_register(struct emu_device *device, void *memory, uint64_t size, uint32_t flags);

/* `kinds` has bit 1 << kind set for what this call may release. Anything else, a second free included, is
 * reported as an invalid-free by `call` and gives EMU_INVALID_VALUE. `caller` is the host's place. */
enum emu_status emu_free(struct emu_engine *engine, uint64_t address, uint32_t kinds, const char *call,
                         const struct host_stack *caller);

/* Findings then call a live buffer by this name, rather than by where it was allocated. */
void emu_name_buffer(uint64_t address, const char *name);

/* The live buffer that holds this byte. */
bool emu_find_buffer(uint64_t address, struct emu_buffer *buffer);

enum emu_side { EMU_EITHER_SIDE, EMU_DEVICE_SIDE, EMU_HOST_SIDE };

/* One end of a copy or memset. */
struct emu_range {
    uint64_t address, size;
    bool write;
    enum emu_side side;    /* where the caller said that it is */
    const char *call;      /* "cudaMemcpy" */
    bool is_for_operation; /* of which the tools will be told (work.h) */
};

/* Where the host can reach the range; ordinary host memory comes back as it is. A range that is past the
 * end of its buffer, freed, or on the wrong side is reported and gives NULL. Unless it is for an
 * operation, tools take it as read or written. */
uint8_t *emu_resolve_range(struct emu_engine *engine, const struct emu_range *range);

/* Between these, memory that is freed stays mapped, so a resolved range cannot vanish under a copy. */
void emu_memory_hold(void);
void emu_memory_release(void);

/* For a SIGSEGV handler: reports a host access to an address of ours. False if it is not ours. */
bool emu_report_host_access(struct emu_engine *engine, uint64_t address, bool write,
                            const struct host_stack *where);

/* Programs */

/* Gives linked modules their variables on a device. The modules are borrowed, and devices may share them. */
enum emu_status emu_program_load(struct emu_device *device, struct ptx_module *const *modules, size_t count,
                                 struct emu_program **program);
/* A program for another device that shares the managed variables of `first`. They last as long as either. */
enum emu_status emu_program_replicate(struct emu_device *device, const struct emu_program *first,
                                      struct emu_program **program);
/* None of its kernels may be running. */
void emu_program_unload(struct emu_program *program);

/* A .global or .const variable by its PTX name. */
bool emu_program_variable(const struct emu_program *program, const char *name, struct emu_buffer *buffer);

/* Decodes a kernel on first use. EMU_INVALID_VALUE, unreported, if there is none of that name; other
 * failures are reported. An unknown instruction is no failure until a thread reaches it. */
enum emu_status emu_program_kernel(struct emu_program *program, const char *name, struct emu_kernel **found);

struct emu_kernel_info {
    const struct ptx_function *function; /* name, parameters, launch bounds, module and target */
    uint32_t shared_bytes;               /* static, over every function that it can call */
    uint32_t local_bytes;                /* per thread, along the deepest calls that do not recurse */
    uint32_t const_bytes;                /* of the whole program */
    uint32_t barriers;
    uint32_t live_words;  /* the most 32-bit values alive at once: the basis of a register estimate */
    uint32_t limits_used; /* bit 1 << limit for the printf buffer and the heap, if it can call for them */
    bool recursive;
    bool launches_kernels; /* dynamic parallelism */
    bool names_blocks;     /* makes addresses in the shared memory of other blocks of its cluster */
    bool uses_pairs;       /* of blocks, with .cta_group::2 */
    uint32_t least_target; /* the lowest sm_NN that has all its known instructions */
    const struct ptx_statement *least_target_statement; /* one that needs it, or NULL */
};

const struct emu_kernel_info *emu_kernel_info(const struct emu_kernel *kernel);

/* Before its first launch: asks for the size of ptxas's stack frame, or 0, for each recursive function. */
void emu_kernel_size_frames(struct emu_kernel *kernel,
                            uint32_t (*frame_bytes)(void *self, const struct ptx_function *function),
                            void *self);

/* Launches */

/* A launch's `order` has its priority from this bit up. */
enum { EMU_PRIORITY_SHIFT = 56 };

/* The caller has checked the shape against the card's limits. */
struct emu_launch_request {
    struct emu_kernel *kernel;
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* in blocks, dividing the grid; all 0 for the kernel's own shape, or else none */
    uint32_t dynamic_shared_bytes;
    const void *arguments;    /* function->parameter_bytes of them; copied */
    uint32_t resident_blocks; /* how many the card would run at once: that many may wait on each other */
    const struct kernel_needs *needs; /* for the profile's occupancy; borrowed until `done`, or NULL */
    bool cooperative;
    uint64_t order;        /* of the launches under way, the lowest runs first, unless it waits on another */
    struct emu_work *work; /* see work.h; borrowed until `done`. NULL: it is in order with all other work */
    /* If the kernel is of one of NVIDIA's libraries, the call that it serves; else NULL. Findings are then
     * placed there, and are left out if they concern only the library's own workings. */
    const struct host_stack *library_call;
    const struct host_stack *launcher; /* for a debugger; or NULL */
    /* Called once, on an engine thread and with no lock held, after any finding has been reported. It may
     * start launches but must not wait for one. */
    void (*done)(void *self, enum emu_status status);
    void *self;
};

void emu_launch(const struct emu_launch_request *request);

/* Brackets a host thread's wait for the device. Spinning is a deadlock only while all host threads wait. */
void emu_note_host_wait(bool waiting);

#endif
