/* Linked modules on a device: the storage of their variables, and their kernels. */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compile.h"
#include "emu/memory/address_space.h"
#include "emu/native/native.h"
#include "emu/state/engine.h"
#include "emu/state/observer.h"
#include "models/model.h"

struct placed_symbol {
    const void *definition; /* the key */
    uint64_t address;
};

uint64_t program_address_of(const struct emu_program *program, const void *definition)
{
    const struct placed_symbol *symbol = map_get(&program->addresses, &definition, sizeof definition);
    return symbol ? symbol->address : 0;
}

static void add_symbol(struct emu_program *program, const void *definition, uint64_t address)
{
    struct placed_symbol *symbol = ARENA_NEW(&program->arena, struct placed_symbol, 1);
    *symbol = (struct placed_symbol){definition, address};
    map_put(&program->addresses, &symbol->definition, sizeof symbol->definition, symbol);
}

static void place_functions(struct emu_program *program)
{
    static _Atomic uint32_t next_offset = FUNCTION_SPACING;
    ARRAY(const struct ptx_function *) callables = {0};
    for (size_t m = 0; m < program->module_count; m++) {
        for (uint32_t i = 0; i < program->modules[m]->function_count; i++) {
            const struct ptx_function *function = program->modules[m]->functions[i];
            if (function->address_taken && (function->definition == function || !function->definition))
                ARRAY_PUSH(callables, function);
        }
    }
    program->callable_count = (uint32_t)callables.count;
    program->callables =
        arena_copy(&program->arena, callables.items, callables.count * sizeof *callables.items);
    program->first_callable = window_start(WINDOW_FUNCTION) +
                              atomic_fetch_add(&next_offset, program->callable_count * FUNCTION_SPACING);
    for (size_t i = 0; i < callables.count; i++)
        add_symbol(program, callables.items[i], program->first_callable + i * FUNCTION_SPACING);
    free(callables.items);
}

/* Calls `visit` for each variable that has a buffer, until one returns false. */
static bool each_variable(struct emu_program *program, bool with_managed,
                          bool (*visit)(struct emu_program *, const struct ptx_variable *))
{
    for (size_t m = 0; m < program->module_count; m++) {
        for (uint32_t i = 0; i < program->modules[m]->variable_count; i++) {
            const struct ptx_variable *variable = program->modules[m]->variables[i];
            const bool has_buffer = variable->definition == variable &&
                                    (variable->space == PTX_GLOBAL || variable->space == PTX_CONST);
            if (has_buffer && (with_managed || !variable->managed) && !visit(program, variable))
                return false;
        }
    }
    return true;
}

static void share_managed(struct emu_program *program, const struct emu_program *first)
{
    for (size_t m = 0; m < program->module_count; m++) {
        for (uint32_t i = 0; i < program->modules[m]->variable_count; i++) {
            const struct ptx_variable *variable = program->modules[m]->variables[i];
            if (variable->managed && variable->definition == variable)
                add_symbol(program, variable, program_address_of(first, variable));
        }
    }
}

static bool allocate_variable(struct emu_program *program, const struct ptx_variable *variable)
{
    const enum emu_memory_kind kind = variable->space == PTX_CONST ? EMU_MEMORY_CONST_VARIABLE
                                      : variable->managed          ? EMU_MEMORY_MANAGED_VARIABLE
                                                                   : EMU_MEMORY_GLOBAL_VARIABLE;
    struct emu_device *owner = variable->managed ? program->device->card : program->device;
    const struct buffer plan = {
        .is = {.kind = kind, .size = variable->size, .device = owner, .flags = variable->type},
        .name = immortal_string(variable->name)};
    const struct buffer *buffer =
        variable->size <= program->device->model->memory_bytes ? buffer_create(&plan) : NULL;
    if (!buffer)
        return false;
    add_symbol(program, variable, buffer->is.start);
    if (variable->space == PTX_CONST)
        program->const_bytes =
            (uint32_t)min_u64(align_up(program->const_bytes, variable->align) + variable->size, UINT32_MAX);
    return true;
}

static bool initialise_variable(struct emu_program *program, const struct ptx_variable *variable)
{
    uint8_t *bytes = buffer_at(program_address_of(program, variable))->is.bytes;
    if (variable->initial_size)
        memcpy(bytes, variable->initial, variable->initial_size);
    for (uint32_t i = 0; i < variable->relocation_count; i++) {
        const struct ptx_relocation *relocation = &variable->relocations[i];
        const struct ptx_function *function = relocation->function;
        const void *symbol = !function              ? (const void *)relocation->variable->definition
                             : function->definition ? function->definition
                                                    : function;
        const uint64_t value =
            (program_address_of(program, symbol) + (uint64_t)relocation->addend) >> relocation->shift;
        memcpy(bytes + relocation->offset, &value, relocation->size);
    }
    return true;
}

static bool free_variable(struct emu_program *program, const struct ptx_variable *variable)
{
    struct buffer *buffer = buffer_at(program_address_of(program, variable));
    if (buffer)
        buffer_destroy(buffer, NULL, NULL);
    return true;
}

static enum emu_status load(struct emu_device *device, struct ptx_module *const *modules, size_t count,
                            const struct emu_program *first, struct emu_program **loaded)
{
    struct emu_program *program = must_calloc(1, sizeof *program);
    program->device = device;
    program->modules = arena_copy(&program->arena, modules, count * sizeof(struct ptx_module *));
    program->module_count = count;
    program->managed_users = first ? first->managed_users : must_calloc(1, sizeof *program->managed_users);
    ++*program->managed_users;
    if (first)
        share_managed(program, first);
    pthread_mutex_init(&program->kernel_lock, NULL);
    place_functions(program);
    if (!each_variable(program, !first, allocate_variable)) {
        emu_program_unload(program);
        return EMU_OUT_OF_MEMORY;
    }
    each_variable(program, !first, initialise_variable);
    observe_program(program, PROGRAM_LOADED);
    *loaded = program;
    return EMU_OK;
}

enum emu_status emu_program_load(struct emu_device *device, struct ptx_module *const *modules, size_t count,
                                 struct emu_program **program)
{
    return load(device, modules, count, NULL, program);
}

enum emu_status emu_program_replicate(struct emu_device *device, const struct emu_program *first,
                                      struct emu_program **program)
{
    return load(device, first->modules, first->module_count, first, program);
}

void emu_program_unload(struct emu_program *program)
{
    observe_program(program, PROGRAM_UNLOADING);
    const bool is_last = --*program->managed_users == 0;
    each_variable(program, is_last, free_variable);
    if (is_last)
        free((void *)program->managed_users);
    while (program->newest_kernel) {
        struct emu_kernel *kernel = program->newest_kernel;
        program->newest_kernel = kernel->older;
        native_detach(kernel);
        kernel_free(kernel);
    }
    map_free(&program->kernels);
    map_free(&program->addresses);
    pthread_mutex_destroy(&program->kernel_lock);
    arena_free(&program->arena);
    free(program);
}

bool emu_program_variable(const struct emu_program *program, const char *name, struct emu_buffer *found)
{
    for (size_t m = 0; m < program->module_count; m++) {
        const struct ptx_variable *variable = ptx_find_variable(program->modules[m], name);
        const struct buffer *buffer =
            variable ? buffer_at(program_address_of(program, variable->definition)) : NULL;
        if (buffer) {
            *found = buffer->is;
            return true;
        }
    }
    return false;
}

static const struct ptx_function *find_kernel(const struct emu_program *program, const char *name)
{
    for (size_t m = 0; m < program->module_count; m++) {
        const struct ptx_function *function = ptx_find_function(program->modules[m], name);
        if (function && function->definition && function->definition->is_kernel)
            return function->definition;
    }
    return NULL;
}

enum emu_status emu_program_kernel(struct emu_program *program, const char *name, struct emu_kernel **found)
{
    pthread_mutex_lock(&program->kernel_lock);
    struct emu_kernel *kernel = map_get(&program->kernels, name, strlen(name));
    const struct ptx_function *function = kernel ? NULL : find_kernel(program, name);
    if (function) {
        kernel = kernel_compile(program, function);
        native_attach(kernel);
        kernel->older = program->newest_kernel;
        program->newest_kernel = kernel;
        map_put(&program->kernels, arena_string(&program->arena, name, strlen(name)), strlen(name), kernel);
    }
    pthread_mutex_unlock(&program->kernel_lock);
    if (!kernel)
        return EMU_INVALID_VALUE;
    if (kernel->status == EMU_OK)
        *found = kernel;
    return kernel->status;
}

const struct emu_kernel_info *emu_kernel_info(const struct emu_kernel *kernel) { return &kernel->info; }

void emu_kernel_size_frames(struct emu_kernel *kernel,
                            uint32_t (*frame_bytes)(void *self, const struct ptx_function *function),
                            void *self)
{
    for (size_t i = 0; i < kernel->routines.count; i++) {
        struct routine *routine = kernel->routines.items[i];
        const uint32_t frame = routine->recursive ? frame_bytes(self, routine->function) : 0;
        routine->saved_bytes = frame - (uint32_t)min_u64(routine->recursive_bytes, frame);
    }
}
