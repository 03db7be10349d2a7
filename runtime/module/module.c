#include "runtime/module/module.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/module/module_state.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/process/vendor_call.h"

struct variable {
    struct handle shadow;
    struct module *module;
    const char *name;
    void **managed_pointer;
};

pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;
struct module_chain all_modules;

/* Coming and going */

static void list_module(struct module *module)
{
    handle_open(&module->handle, HANDLE_LIBRARY, module);
    pthread_mutex_lock(&modules_lock);
    module->references = 1;
    LIST_INSERT_HEAD(&all_modules, module, link);
    pthread_mutex_unlock(&modules_lock);
}

struct module *module_register(const void *wrapper)
{
    struct module *module = must_calloc(1, sizeof *module);
    module->registered = true;
    module->code.prebuilt = prebuilt_library_at(wrapper);
    module->code.binary = binary_open_wrapper(wrapper, &module->code.problem);
    list_module(module);
    return module;
}

static struct kernel *add_kernel(struct module *module, const char *name)
{
    struct kernel *kernel = must_calloc(1, sizeof *kernel);
    kernel->module = module;
    kernel->name = name;
    handle_open(&kernel->handle, HANDLE_KERNEL, kernel);
    pthread_mutex_lock(&modules_lock);
    kernel->index = module->kernels.count;
    ARRAY_PUSH(module->kernels, kernel);
    if (!map_get(&module->kernels_by_name, name, strlen(name)))
        map_put(&module->kernels_by_name, name, strlen(name), kernel);
    pthread_mutex_unlock(&modules_lock);
    return kernel;
}

void module_register_kernel(struct module *module, const void *stub, const char *name)
{
    struct kernel *kernel = add_kernel(module, name);
    struct kernel *first = handle_find(stub, HANDLE_KERNEL);
    if (first)
        first->shares_stub = true;
    handle_open_at(&kernel->stub, HANDLE_KERNEL, kernel, stub);
}

static void add_variable(struct module *module, const void *shadow, const char *name, void **managed_pointer)
{
    struct variable *variable = must_calloc(1, sizeof *variable);
    *variable = (struct variable){.module = module, .name = name, .managed_pointer = managed_pointer};
    handle_open_at(&variable->shadow, HANDLE_VARIABLE, variable, shadow);
    pthread_mutex_lock(&modules_lock);
    ARRAY_PUSH(module->variables, variable);
    pthread_mutex_unlock(&modules_lock);
}

void module_register_variable(struct module *module, const void *shadow, const char *name)
{
    add_variable(module, shadow, name, NULL);
}

void module_register_managed(struct module *module, void **pointer, const char *name)
{
    add_variable(module, (const void *)pointer, name, pointer);
}

/* With the lock held. Afterwards nothing of the module's points into the program. */
static void drop_names(struct module *module)
{
    for (size_t i = 0; i < module->kernels.count; i++) {
        struct kernel *kernel = module->kernels.items[i];
        handle_close(&kernel->handle);
        handle_close(&kernel->stub);
        free(kernel->settings);
        free(kernel);
    }
    for (size_t i = 0; i < module->variables.count; i++) {
        handle_close(&module->variables.items[i]->shadow);
        free(module->variables.items[i]);
    }
    free((void *)module->kernels.items);
    free((void *)module->variables.items);
    map_free(&module->kernels_by_name);
}

static void release_module(struct module *module)
{
    if (--module->references > 0)
        return;
    module_code_free(&module->code);
    free((void *)module->instances.items);
    free(module);
}

/* None of its kernels may be running. Needs no lock, once the module has let go of it. */
static void unload_instance(void *self)
{
    struct instance *instance = self;
    emu_program_unload(instance->program);
    release_module(instance->module);
    free(instance->views.items);
    free(instance);
}

/* No context may end meanwhile, but the module's owner. Never waits. */
static void remove_module(void *self)
{
    struct module *module = self;
    context_disown(&module->ownership);
    handle_close(&module->handle);
    pthread_mutex_lock(&modules_lock);
    LIST_REMOVE(module, link);
    drop_names(module);
    pthread_mutex_unlock(&modules_lock);
    for (size_t i = 0; i < module->instances.count; i++) {
        struct instance *instance = module->instances.items[i];
        context_disown(&instance->ownership);
        context_defer(instance->context, unload_instance, instance);
    }
    if (module->managed_holder)
        emu_program_unload(module->managed_holder);
    release_module(module);
}

void module_unregister(struct module *module)
{
    if (process_is_ending())
        return;
    contexts_hold();
    remove_module(module);
    contexts_release();
}

cudaError_t module_open(const char *name, const void *image, size_t size, struct context *owner,
                        struct text *log, struct module **module)
{
    struct module_code code = {.prebuilt = prebuilt_library_at(image)};
    module_code_open(&code, name, image, size);
    const cudaError_t error = module_code_prepare(&code);
    if (error != cudaSuccess) {
        text_printf(log, "%s", text_string(&code.problem));
        module_code_free(&code);
        return error;
    }
    /* The image is the caller's to free, and its machine code has the register counts. */
    if (code.binary)
        binary_keep_bytes(code.binary);

    *module = must_calloc(1, sizeof **module);
    (*module)->code = code;
    for (size_t i = 0; i < code.units.count; i++) {
        const struct ptx_module *unit = code.units.items[i];
        for (uint32_t j = 0; j < unit->function_count; j++)
            if (unit->functions[j]->is_kernel && unit->functions[j]->definition == unit->functions[j])
                add_kernel(*module, unit->functions[j]->name);
    }
    (*module)->owner = owner;
    list_module(*module);
    if (owner)
        context_own(owner, &(*module)->ownership, remove_module, *module);
    return cudaSuccess;
}

cudaError_t module_close(struct module *module)
{
    if (module->registered)
        return refuse(cudaErrorNotPermitted, "the module belongs to the runtime");
    context_list users = {0};
    pthread_mutex_lock(&modules_lock);
    for (size_t i = 0; i < module->instances.count; i++)
        ARRAY_PUSH(users, module->instances.items[i]->context);
    pthread_mutex_unlock(&modules_lock);
    contexts_hold();
    remove_module(module);
    contexts_release();
    for (size_t i = 0; i < users.count; i++) {
        context_wait_for_users(users.items[i]);
        context_flush_output(users.items[i]);
    }
    free((void *)users.items);
    return cudaSuccess;
}

cudaError_t module_find(cudaLibrary_t handle, struct module **module)
{
    *module = handle_find(handle, HANDLE_LIBRARY);
    if (!*module)
        return refuse(cudaErrorInvalidResourceHandle,
                      "the module was unloaded, alone or with its context, or never loaded");
    return cudaSuccess;
}

cudaLibrary_t module_handle(const struct module *module) { return module->handle.value; }
struct context *module_owner(const struct module *module) { return module->owner; }

size_t module_kernel_count(const struct module *module) { return module->kernels.count; }
struct kernel *module_kernel_named(const struct module *module, const char *name)
{
    return map_get(&module->kernels_by_name, name, strlen(name));
}

struct kernel *module_kernel(const struct module *module, size_t index)
{
    return module->kernels.items[index];
}

/* In a context */

static void publish_managed(const struct module *module, const struct emu_program *program)
{
    for (size_t i = 0; i < module->variables.count; i++) {
        const struct variable *variable = module->variables.items[i];
        struct emu_buffer buffer;
        if (variable->managed_pointer && emu_program_variable(program, variable->name, &buffer))
            *variable->managed_pointer = as_pointer(buffer.start);
    }
}

/* With the lock held. It shares the managed variables of `first`, or has new ones if that is NULL. */
static cudaError_t load_program(struct module *module, struct emu_device *device,
                                const struct emu_program *first, struct emu_program **program)
{
    const enum emu_status status =
        first ? emu_program_replicate(device, first, program)
              : emu_program_load(device, module->code.units.items, module->code.units.count, program);
    if (status != EMU_OK)
        return refuse(error_from_status(status), "the module's variables could not be put on the device");
    if (!first)
        publish_managed(module, *program);
    return cudaSuccess;
}

/* With the lock held, and the context's work done. The host may use a managed variable at any time, so those
 * outlive the last instance: a library's as they are, and a registered module's with their first values. */
static void remove_instance(struct instance *instance)
{
    struct module *module = instance->module;
    for (size_t i = 0; i < module->instances.count; i++)
        if (module->instances.items[i] == instance)
            module->instances.items[i] = module->instances.items[--module->instances.count];
    if (module->instances.count == 0 && !module->owner && module_code_has_managed(&module->code))
        load_program(module, instance->context->device->emu, module->registered ? NULL : instance->program,
                     &module->managed_holder);
    context_disown(&instance->ownership);
    unload_instance(instance);
}

static void end_instance(void *instance)
{
    pthread_mutex_lock(&modules_lock);
    remove_instance(instance);
    pthread_mutex_unlock(&modules_lock);
}

/* With the lock held. Or NULL. */
static struct instance *instance_in(const struct module *module, const struct context *context)
{
    for (size_t i = 0; i < module->instances.count; i++)
        if (module->instances.items[i]->context == context)
            return module->instances.items[i];
    return NULL;
}

cudaError_t module_instance(struct module *module, struct context *context, struct instance **instance)
{
    if (module->owner)
        context = module->owner;
    *instance = instance_in(module, context);
    if (*instance)
        return cudaSuccess;
    if (context->destroyed)
        return refuse(cudaErrorContextIsDestroyed, "the context was destroyed");
    TRY(module_code_prepare(&module->code));
    struct emu_program *program;
    TRY(load_program(module, context->emu,
                     module->instances.count ? module->instances.items[0]->program : module->managed_holder,
                     &program));
    if (module->managed_holder)
        emu_program_unload(module->managed_holder);
    module->managed_holder = NULL;
    *instance = must_calloc(1, sizeof **instance);
    **instance = (struct instance){.module = module, .context = context, .program = program};
    module->references++;
    ARRAY_PUSH(module->instances, *instance);
    context_own(context, &(*instance)->ownership, end_instance, *instance);
    return cudaSuccess;
}

cudaError_t module_load(struct module *module, struct context *context)
{
    struct instance *instance;
    return LOCKED(&modules_lock, module_instance(module, context, &instance));
}

cudaError_t module_variable(struct module *module, struct context *context, const char *name,
                            struct emu_buffer *buffer)
{
    struct instance *instance;
    TRY(LOCKED(&modules_lock, module_instance(module, context, &instance)));
    return emu_program_variable(instance->program, name, buffer) ? cudaSuccess : cudaErrorSymbolNotFound;
}

const struct ptx_variable *module_declaration(const struct module *module, const char *name)
{
    const struct ptx_variable *variable = NULL;
    for (size_t i = 0; i < module->code.units.count && !variable; i++)
        variable = ptx_find_variable(module->code.units.items[i], name);
    return variable->definition;
}

cudaError_t symbol_find(const void *symbol, struct context *context, struct emu_buffer *buffer)
{
    const struct variable *variable = handle_find(symbol, HANDLE_VARIABLE);
    if (variable) {
        const cudaError_t error = module_variable(variable->module, context, variable->name, buffer);
        if (error == cudaErrorSymbolNotFound)
            return refuse(cudaErrorInvalidSymbol, "the device code has no variable %s", variable->name);
        return error;
    }
    /* Host code names a managed variable by its real address. */
    if (emu_find_buffer(as_address(symbol), buffer) && buffer->kind == EMU_MEMORY_MANAGED_VARIABLE &&
        buffer->start == as_address(symbol))
        return cudaSuccess;
    return refuse(cudaErrorInvalidSymbol,
                  "the symbol must be a __device__ or __constant__ variable itself, not a pointer or a name");
}

void modules_reset_registered(struct context *context)
{
    context_wait_for_users(context);
    contexts_hold();
    pthread_mutex_lock(&modules_lock);
    const struct module *module;
    LIST_FOREACH (module, &all_modules, link) {
        struct instance *instance = module->registered ? instance_in(module, context) : NULL;
        if (instance)
            remove_instance(instance);
    }
    pthread_mutex_unlock(&modules_lock);
    contexts_release();
}
