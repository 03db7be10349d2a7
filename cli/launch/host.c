#include "cli/launch/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/commands.h"
#include "cli/common/complain.h"
#include "cli/launch/kernel_file.h"
#include "cli/launch/output.h"
#include "gdbstub/gdbstub.h"
#include "library/solo_launch.h"
#include "tools/tools.h"

struct host {
    const struct launch_call *call;
    struct settings settings;
    const struct gpu_model *model;
    struct kernel_file file;
    const struct ptx_function *kernel;
    const module_list *code;
    struct binding binding;
    struct emu_engine *engine;
    struct emu_device *device;
    struct emu_program *program;
    struct text problem;
};

/* Before there is a device */

/* If it cannot take the arguments, appends a line that says why. */
static bool takes_arguments(const struct launch_call *call, const struct ptx_function *kernel,
                            struct text *refusals)
{
    struct binding binding;
    struct text problem = {0};
    const bool takes = binding_create(&binding, call, kernel, &problem);
    char *signature = kernel_signature(kernel);
    if (!takes)
        text_printf(refusals, "\n  %s: %s", signature, problem.chars);
    free(signature);
    text_free(&problem);
    binding_free(&binding);
    return takes;
}

/* Of several overloads, the one that can take the arguments. */
static bool choose_kernel(struct host *host)
{
    const kernel_list *matches = &host->file.matches;
    kernel_list willing = {0};
    struct text refusals = {0};
    for (size_t i = 0; i < matches->count; i++)
        if (matches->count == 1 || takes_arguments(host->call, matches->items[i], &refusals))
            ARRAY_PUSH(willing, matches->items[i]);
    if (willing.count == 1) {
        host->kernel = willing.items[0];
    } else if (willing.count == 0) {
        complain("no kernel '%s' takes these arguments:%s", host->call->kernel, text_string(&refusals));
    } else {
        kernels_explain(&host->file.all, &willing, host->call->kernel, &host->problem);
        complain("%s", host->problem.chars);
    }
    text_free(&refusals);
    free((void *)willing.items);
    return host->kernel != NULL;
}

static bool bind_arguments(struct host *host)
{
    if (host->kernel->error) /* which may be in its parameters */
        return complain("%s", host->kernel->error);
    if (binding_create(&host->binding, host->call, host->kernel, &host->problem))
        return true;
    char *signature = kernel_signature(host->kernel);
    complain("%s\n  the kernel is %s", host->problem.chars, signature);
    free(signature);
    return false;
}

static bool complete_shape(struct host *host)
{
    struct launch_shape *shape = &host->settings.command.shape;
    if (!shape->block[0])
        memcpy(shape->block, host->kernel->tuning.required_threads, sizeof shape->block);
    return (shape->grid[0] && shape->block[0]) ||
           complain("%s X[,Y,Z] is missing", shape->grid[0] ? "--block" : "--grid");
}

static bool prepare(struct host *host)
{
    if (!(host->model = gpu_model_open(host->settings.gpu, &host->problem)))
        return complain("%s", host->problem.chars);
    return kernel_file_open(&host->file, host->call->path, host->call->kernel, &host->settings,
                            host->model) &&
           choose_kernel(host) && bind_arguments(host) && complete_shape(host);
}

/* On the device */

static bool start_device(struct host *host)
{
    struct settings *settings = &host->settings;
    settings->engine.log = finding_log_from_environment();
    settings->engine.exclusive = !settings->gdb; /* a debugger may write to memory */
    host->engine = emu_engine_create(&settings->engine);
    if (!host->engine)
        return complain("there is no address space for device memory; is `ulimit -v` set?");
    tools_attach(host->engine);
    if (!settings->gdb)
        emu_report_interrupts(host->engine);
    if (settings->gdb && !gdbstub_start(host->engine, settings->gdb, settings->gdb_arranged, &host->problem))
        return complain("%s", host->problem.chars);
    host->device = emu_device_create(host->engine, host->model);
    struct emu_program *program;
    const enum emu_status status =
        emu_program_load(host->device, host->code->items, host->code->count, &program);
    if (status != EMU_OK)
        return complain("the variables of %s could not be put on the device", host->call->path);
    host->program = program;
    return true;
}

static bool find_variable(const struct host *host, const struct bound_buffer *buffer, uint64_t *address)
{
    const char *name = buffer->argument->variable, *symbol = code_variable_symbol(host->code, name);
    struct emu_buffer variable;
    if (!symbol || !emu_program_variable(host->program, symbol, &variable))
        return complain("%s has no __device__ or __constant__ variable '%s'", host->call->path, name);
    *address = variable.start;
    const uint64_t size = contents_bytes(&buffer->contents);
    return size <= variable.size || complain("the variable '%s' has %" PRIu64 " bytes, and %s has %" PRIu64,
                                             name, variable.size, buffer->argument->word, size);
}

static bool allocate(struct host *host, const struct bound_buffer *buffer, uint64_t *address)
{
    const uint64_t size = contents_bytes(&buffer->contents);
    if (size && emu_allocate(host->device, EMU_MEMORY_DEVICE, size, 0, address) != EMU_OK)
        return complain("%s (%s): there is no room for its %" PRIu64 " bytes on the %s",
                        buffer->argument->label, buffer->argument->word, size, host->model->name);
    if (size)
        emu_name_buffer(*address, buffer->argument->word);
    memcpy(host->binding.block + buffer->offset, address, sizeof *address);
    return true;
}

static bool place_buffer(struct host *host, struct bound_buffer *buffer)
{
    uint64_t address = 0;
    if (!(buffer->argument->variable ? find_variable(host, buffer, &address)
                                     : allocate(host, buffer, &address)))
        return false;
    const struct emu_range range = {address, contents_bytes(&buffer->contents),
                                    .write = buffer->contents.origin != ORIGIN_EMPTY, .call = "launch"};
    buffer->address = address;
    buffer->bytes = range.size ? emu_resolve_range(host->engine, &range) : NULL;
    if (buffer->bytes && range.write)
        contents_write(&buffer->contents, buffer->bytes);
    return true;
}

/* Results */

static bool has_outputs(const struct launch_call *call)
{
    for (size_t i = 0; i < call->words.count; i++)
        if (call->words.items[i]->print || call->words.items[i]->save || call->words.items[i]->expect)
            return true;
    return false;
}

static uint64_t digest_of(const struct bound_buffer *buffer)
{
    return hash_bytes(buffer->bytes, contents_bytes(&buffer->contents));
}

static bool give_results(const struct host *host)
{
    const bool asked = has_outputs(host->call);
    bool saved = true;
    for (size_t i = 0; i < host->binding.buffers.count; i++) {
        const struct bound_buffer *buffer = &host->binding.buffers.items[i];
        const bool shown = asked ? buffer->argument->print : digest_of(buffer) != buffer->digest;
        if (buffer->bytes && (shown || buffer->argument->save || buffer->argument->expect))
            emu_resolve_range(
                host->engine,
                &(struct emu_range){buffer->address, contents_bytes(&buffer->contents), .call = "launch"});
        if (shown)
            output_print(buffer, !asked);
        if (fflush(stdout) != 0 || ferror(stdout))
            return complain("cannot write the output: %s", strerror(errno));
        if (buffer->argument->save)
            saved &= output_save(buffer);
        if (buffer->argument->expect)
            output_compare(buffer, host->settings.command.tolerance, host->kernel, host->settings.engine.log);
    }
    return saved;
}

static int launch(struct host *host)
{
    const size_t binary = kernel_file_binary_of(&host->file, host->kernel);
    host->code = &host->file.code[binary];
    if (!start_device(host))
        return STATUS_WRONG_CALL;
    code_report_warning(host->settings.engine.log, &host->file.warnings[binary]);
    const bool shows_changes = !has_outputs(host->call);
    for (size_t i = 0; i < host->binding.buffers.count; i++) {
        struct bound_buffer *buffer = &host->binding.buffers.items[i];
        if (!place_buffer(host, buffer))
            return STATUS_WRONG_CALL;
        buffer->digest = shows_changes ? digest_of(buffer) : 0;
    }
    struct kernel_usage usage = {0};
    struct solo_launch solo = {
        .model = host->model,
        .log = host->settings.engine.log,
        .device = host->device,
        .binary = host->file.host.binaries.items[binary],
        .usage = &usage,
        .profiled = host->settings.engine.profile,
        .shape = host->settings.command.shape,
        .arguments = host->binding.block,
    };
    memcpy(solo.cluster, host->settings.command.cluster, sizeof solo.cluster);
    const bool ran = emu_program_kernel(host->program, host->kernel->name, &solo.kernel) == EMU_OK &&
                     solo_launch_run(&solo) == EMU_OK;
    return ran && give_results(host) ? EXIT_SUCCESS : STATUS_FOUND_ERROR;
}

static void release(struct host *host)
{
    if (host->program)
        emu_program_unload(host->program);
    if (host->device)
        emu_device_destroy(host->device);
    if (host->engine)
        emu_engine_destroy(host->engine);
    finding_log_destroy(host->settings.engine.log);
    binding_free(&host->binding);
    kernel_file_close(&host->file);
    if (host->model)
        gpu_model_close(host->model);
    text_free(&host->problem);
}

int launch_host(const struct launch_call *call, const struct settings *settings)
{
    struct host host = {.call = call, .settings = *settings};
    const int status = prepare(&host) ? launch(&host) : STATUS_WRONG_CALL;
    if (host.settings.gdb)
        exit(status); /* the stub uses the engine and the code until the process ends */
    release(&host);
    return status;
}
