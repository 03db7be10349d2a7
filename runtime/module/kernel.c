#include "runtime/module/kernel.h"

#include "runtime/module/module_state.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/process/vendor_call.h"

cudaError_t kernel_find(const void *function, struct kernel **kernel)
{
    *kernel = handle_find(function, HANDLE_KERNEL);
    if (!*kernel)
        return refuse(cudaErrorInvalidDeviceFunction,
                      "the function is not a __global__ one or the handle of a kernel that is loaded");
    call_concerns_kernel((*kernel)->name);
    return cudaSuccess;
}

cudaKernel_t kernel_handle(const struct kernel *kernel) { return kernel->handle.value; }
struct module *kernel_module(const struct kernel *kernel) { return kernel->module; }
const char *kernel_name(const struct kernel *kernel) { return kernel->name; }

static void compare_argument_sizes(const struct kernel *kernel, const struct kernel *other)
{
    uint32_t ours, theirs;
    if (!binary_parameter_bytes(kernel->module->code.binary, kernel->name, &ours) ||
        !binary_parameter_bytes(other->module->code.binary, other->name, &theirs) || ours == theirs)
        return;
    struct text message = {0};
    text_printf(&message, "the kernel takes %u bytes of arguments in one source file and %u in another", ours,
                theirs);
    call_report(FINDING_API_ERROR, FINDING_WARNING, message.chars,
                "both files launch the first, so one passes it the wrong bytes;\n"
                "a type has changed and only part of the program was rebuilt, or two types have one name");
    text_free(&message);
}

/* Each source file that instantiates a template has the kernel, but the linker keeps one stub for all. */
static void check_shared_stub(const struct kernel *kernel)
{
    const struct module *module;
    LIST_FOREACH (module, &all_modules, link)
        for (size_t i = 0; module != kernel->module && i < module->kernels.count; i++)
            if (module->kernels.items[i]->stub.value == kernel->stub.value)
                compare_argument_sizes(kernel, module->kernels.items[i]);
}

/* As declared, and as set for the device. */
static struct kernel_view first_view(const struct kernel *kernel, struct emu_kernel *code,
                                     const struct device *device)
{
    const struct emu_kernel_info *info = emu_kernel_info(code);
    struct kernel_view view = {.code = code,
                               .needs = kernel_declared_needs(info->function),
                               .is_vendors = kernel->module->code.is_vendors};
    view.model = view.is_vendors ? model_for_libraries() : process()->model;
    view.needs.shared_bytes = info->shared_bytes;
    view.needs.local_bytes = info->local_bytes;
    view.needs.const_bytes = info->const_bytes;
    view.needs.barriers = info->barriers;
    const struct device_settings *settings = kernel->settings ? &kernel->settings[device->ordinal] : NULL;
    for (uint32_t setting = 0; settings && setting < KERNEL_SETTING_COUNT; setting++)
        if (settings->given >> setting & 1)
            kernel_apply_setting(&view, setting, settings->values[setting]);
    return view;
}

struct kernel_source {
    struct binary *binary;
    const struct ptx_function *kernel;
};

static uint32_t frame_bytes_of(void *self, const struct ptx_function *function)
{
    const struct kernel_source *source = self;
    return binary_frame_bytes(source->binary, process()->model, source->kernel, function);
}

static cudaError_t decode(struct kernel *kernel, const struct instance *instance, struct kernel_view *view)
{
    module_code_read_kernel(&kernel->module->code, kernel->name);
    struct emu_kernel *code;
    const enum emu_status status = emu_program_kernel(instance->program, kernel->name, &code);
    if (status == EMU_INVALID_VALUE)
        return refuse(cudaErrorInvalidDeviceFunction, "the PTX for this card lacks the kernel");
    TRY(error_from_status(status));
    emu_kernel_size_frames(
        code, frame_bytes_of,
        &(struct kernel_source){kernel->module->code.binary, emu_kernel_info(code)->function});
    if (kernel->shares_stub)
        check_shared_stub(kernel);
    *view = first_view(kernel, code, instance->context->device);
    return cudaSuccess;
}

/* With the lock held, as are the rest. The view may move when the lock is released. */
static cudaError_t find_view(struct kernel *kernel, struct context *context, struct kernel_view **view)
{
    struct instance *instance;
    TRY(module_instance(kernel->module, context, &instance));
    while (instance->views.count <= kernel->index)
        ARRAY_PUSH(instance->views, (struct kernel_view){0});
    *view = &instance->views.items[kernel->index];
    return (*view)->code ? cudaSuccess : decode(kernel, instance, *view);
}

static cudaError_t fill_view(struct kernel *kernel, struct context *context, bool with_registers,
                             struct kernel_view *view)
{
    struct kernel_view *kept;
    TRY(find_view(kernel, context, &kept));
    if (with_registers && !kernel->counted) {
        const struct emu_kernel_info *info = emu_kernel_info(kept->code);
        kernel->usage = binary_kernel_usage(kernel->module->code.binary, process()->model, info->function,
                                            info->live_words, USAGE_ONE_KERNEL);
        kernel->counted = true;
    }
    *view = *kept;
    view->needs.registers = kernel->usage.registers;
    if (kernel->usage.registers.target != 0)
        view->needs.local_bytes = kernel->usage.stack_bytes;
    return cudaSuccess;
}

static cudaError_t fill_device_view(struct kernel *kernel, struct device *device, struct kernel_view *view)
{
    struct kernel_view in_context;
    TRY(fill_view(kernel, context_on(device), true, &in_context));
    *view = first_view(kernel, in_context.code, device);
    view->needs.registers = in_context.needs.registers;
    view->needs.local_bytes = in_context.needs.local_bytes;
    return cudaSuccess;
}

/* A refused value changes nothing. */
static cudaError_t set_in_context(struct kernel *kernel, struct context *context, uint32_t setting, int value)
{
    struct kernel_view *kept;
    TRY(find_view(kernel, context, &kept));
    struct kernel_view changed = *kept;
    TRY(kernel_apply_setting(&changed, setting, value));
    changed.own_settings |= UINT32_C(1) << setting;
    *kept = changed;
    return cudaSuccess;
}

static cudaError_t set_on_device(struct kernel *kernel, struct device *device, uint32_t setting, int value)
{
    struct kernel_view trial;
    TRY(fill_view(kernel, context_on(device), false, &trial));
    TRY(kernel_apply_setting(&trial, setting, value));
    if (!kernel->settings)
        kernel->settings = must_calloc(process()->settings.devices, sizeof *kernel->settings);
    kernel->settings[device->ordinal].given |= UINT32_C(1) << setting;
    kernel->settings[device->ordinal].values[setting] = value;
    for (size_t i = 0; i < kernel->module->instances.count; i++) {
        const struct instance *instance = kernel->module->instances.items[i];
        struct kernel_view *view =
            kernel->index < instance->views.count ? &instance->views.items[kernel->index] : NULL;
        if (instance->context->device == device && view && view->code && !(view->own_settings >> setting & 1))
            kernel_apply_setting(view, setting, value);
    }
    return cudaSuccess;
}

cudaError_t kernel_view(struct kernel *kernel, struct context *context, bool with_registers,
                        struct kernel_view *view)
{
    return LOCKED(&modules_lock, fill_view(kernel, context, with_registers, view));
}

cudaError_t kernel_view_on_device(struct kernel *kernel, struct device *device, struct kernel_view *view)
{
    if (kernel->module->owner)
        return kernel_view(kernel, kernel->module->owner, true, view);
    return LOCKED(&modules_lock, fill_device_view(kernel, device, view));
}

cudaError_t kernel_set(struct kernel *kernel, struct context *context, uint32_t setting, int value)
{
    return LOCKED(&modules_lock, set_in_context(kernel, context, setting, value));
}

cudaError_t kernel_set_on_device(struct kernel *kernel, struct device *device, uint32_t setting, int value)
{
    if (kernel->module->owner)
        return kernel_set(kernel, kernel->module->owner, setting, value);
    return LOCKED(&modules_lock, set_on_device(kernel, device, setting, value));
}
