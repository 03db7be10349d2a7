/* Loading code, and finding the kernels and variables in it. */
#include <stdlib.h>
#include <string.h>

#include "base/mapped_file.h"
#include "library/api/handles.h"
#include "library/kernel_name.h"
#include "library/signature.h"

void module_release(ptxemu_module *module)
{
    ptxemu_module **link = &module->device->modules;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    if (module->program)
        emu_program_unload(module->program);
    code_free(&module->units);
    binary_close(module->binary);
    map_free(&module->kernels);
    arena_free(&module->arena);
    free(module->image);
    free(module);
}

static ptxemu_status unpack(ptxemu_module *module, const char *name, const void *image, size_t size)
{
    const ptxemu_device *device = module->device;
    module->image = malloc(size);
    if (!module->image)
        return fail(PTXEMU_OUT_OF_MEMORY, "the host has no room for a module of %zu bytes", size);
    struct text warning = {0}, errors = {0};
    module->binary = binary_open_image(name, memcpy(module->image, image, size), size, &errors);
    const bool usable =
        module->binary && code_unpack(module->binary, device->model, device->settings.allow_newer_ptx,
                                      &module->units, &warning, &errors);
    if (usable)
        code_report_warning(device->settings.engine.log, &warning);
    text_free(&warning);
    const ptxemu_status status = usable ? PTXEMU_OK : fail(PTXEMU_INVALID_CODE, "%s", text_string(&errors));
    text_free(&errors);
    return status;
}

static ptxemu_status place(ptxemu_module *module)
{
    struct emu_program *program;
    const enum emu_status status =
        emu_program_load(module->device->emu, module->units.items, module->units.count, &program);
    if (status == EMU_OUT_OF_MEMORY)
        return fail(PTXEMU_OUT_OF_MEMORY, "the module's variables do not fit in device memory");
    if (status != EMU_OK)
        return fail_as_found(module->device, PTXEMU_INVALID_CODE);
    module->program = program;
    return PTXEMU_OK;
}

static ptxemu_status load(ptxemu_device *device, const char *name, const void *image, size_t size,
                          ptxemu_module **loaded)
{
    ptxemu_module *module = must_calloc(1, sizeof *module);
    module->device = device;
    module->next = device->modules;
    device->modules = module;
    ptxemu_status status = unpack(module, name, image, size);
    if (status == PTXEMU_OK)
        status = place(module);
    if (status == PTXEMU_OK)
        *loaded = module;
    else
        module_release(module);
    return status;
}

ptxemu_status ptxemu_module_load(ptxemu_device *device, const void *image, size_t size,
                                 ptxemu_module **module)
{
    NEED(module);
    *module = NULL;
    NEED(image);
    if (!size)
        return fail(PTXEMU_INVALID_ARGUMENT, "the image has a size of 0; for PTX text, give its length");
    return ON_DEVICE(device, load(device, "module.ptx", image, size, module));
}

ptxemu_status ptxemu_module_load_file(ptxemu_device *device, const char *path, ptxemu_module **module)
{
    NEED(module);
    *module = NULL;
    NEED(path);
    struct mapped_file file;
    const char *problem = mapped_file_open(&file, path);
    if (problem)
        return fail(PTXEMU_NOT_FOUND, "cannot read %s: %s", path, problem);
    const ptxemu_status status = ON_DEVICE(device, load(device, path, file.bytes, file.size, module));
    mapped_file_close(&file);
    return status;
}

void ptxemu_module_unload(ptxemu_module *module)
{
    ptxemu_device *device = module ? module->device : NULL;
    if (!device || !device_enter(device))
        return;
    module_release(module);
    device_leave(device, PTXEMU_OK);
}

static const ptxemu_parameter *describe_parameters(struct arena *arena, const struct ptx_function *function)
{
    static const ptxemu_parameter_form forms[] = {
        [PARAMETER_POINTER] = PTXEMU_PARAMETER_POINTER, [PARAMETER_NUMBER] = PTXEMU_PARAMETER_NUMBER,
        [PARAMETER_STRUCT] = PTXEMU_PARAMETER_STRUCT,   [PARAMETER_INTEGER] = PTXEMU_PARAMETER_INTEGER,
        [PARAMETER_BITS] = PTXEMU_PARAMETER_BITS,
    };
    const struct parameter *known = signature_read(arena, function);
    ptxemu_parameter *parameters = ARENA_NEW(arena, ptxemu_parameter, function->parameter_count);
    for (uint32_t i = 0; i < function->parameter_count; i++)
        parameters[i] = (ptxemu_parameter){.spelling = known[i].spelling,
                                           .type = known[i].type ? known[i].type->name : "",
                                           .size = known[i].variable->size,
                                           .form = forms[known[i].form]};
    return parameters;
}

static ptxemu_status decode(ptxemu_module *module, const char *symbol, ptxemu_kernel **kernel)
{
    *kernel = map_get(&module->kernels, symbol, strlen(symbol));
    if (*kernel)
        return PTXEMU_OK;
    struct emu_kernel *code;
    const enum emu_status status = emu_program_kernel(module->program, symbol, &code);
    if (status != EMU_OK)
        return fail_as_found(module->device,
                             status == EMU_UNSUPPORTED ? PTXEMU_UNSUPPORTED : PTXEMU_INVALID_CODE);
    *kernel = ARENA_NEW(&module->arena, ptxemu_kernel, 1);
    **kernel =
        (ptxemu_kernel){.module = module,
                        .code = code,
                        .parameters = describe_parameters(&module->arena, emu_kernel_info(code)->function)};
    map_put(&module->kernels, symbol, strlen(symbol), *kernel);
    return PTXEMU_OK;
}

static ptxemu_status find_kernel(ptxemu_module *module, const char *name, ptxemu_kernel **kernel)
{
    kernel_list all = {0};
    kernels_in(&module->units, &all);
    const kernel_list matches = kernels_named(&all, name);
    struct text problem = {0};
    if (matches.count != 1) {
        kernels_explain(&all, &matches, name, &problem);
        code_append_errors(&module->units, &problem);
    }
    const ptxemu_status status = matches.count == 1 ? decode(module, matches.items[0]->name, kernel)
                                                    : fail(PTXEMU_NOT_FOUND, "%s", problem.chars);
    text_free(&problem);
    free((void *)matches.items);
    free((void *)all.items);
    return status;
}

ptxemu_status ptxemu_module_kernel(ptxemu_module *module, const char *name, ptxemu_kernel **kernel)
{
    NEED(kernel);
    *kernel = NULL;
    NEED(module);
    NEED(name);
    return ON_DEVICE(module->device, find_kernel(module, name, kernel));
}

const ptxemu_parameter *ptxemu_kernel_parameter(ptxemu_kernel *kernel, size_t index)
{
    const bool exists = kernel && index < emu_kernel_info(kernel->code)->function->parameter_count;
    return exists ? &kernel->parameters[index] : NULL;
}

static ptxemu_status find_variable(const ptxemu_module *module, const char *name, struct emu_buffer *buffer)
{
    const char *symbol = code_variable_symbol(&module->units, name);
    if (symbol && emu_program_variable(module->program, symbol, buffer))
        return PTXEMU_OK;
    return fail(PTXEMU_NOT_FOUND, "there is no __device__ or __constant__ variable '%s'", name);
}

ptxemu_status ptxemu_module_variable(ptxemu_module *module, const char *name, ptxemu_address *address,
                                     size_t *size)
{
    NEED(address);
    *address = 0;
    if (size)
        *size = 0;
    NEED(module);
    NEED(name);
    struct emu_buffer buffer = {0};
    const ptxemu_status status = ON_DEVICE(module->device, find_variable(module, name, &buffer));
    *address = buffer.start;
    if (size)
        *size = buffer.size;
    return status;
}
