#include "validation/capture/output.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report/demangle.h"
#include "runtime/binary/libraries.h"
#include "validation/capture/control.h"
#include "validation/capture/vendor.h"

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static struct {
    struct capture_control *control;
    pid_t owner; /* of the file */
    struct writer writer;
    struct gpu_model card; /* its name and compute capability */
    char card_name[256];
} output;

bool output_is_wanted(void)
{
    const char *path = getenv(CAPTURE_VARIABLE);
    if (path && !output.control)
        output.control = capture_control_map(path);
    return output.control && !output.writer.error && output.control->launches < output.control->last;
}

static const struct gpu_model *card(void)
{
    int device = 0, major = 0, minor = 0;
    if (output.card.name)
        return &output.card;
    CUDA(cuCtxGetDevice, int *)(&device);
    CUDA(cuDeviceGetName, char *, int, int)(output.card_name, sizeof output.card_name - 1, device);
    CUDA(cuDeviceGetAttribute, int *, int, int)(&major, CAPABILITY_MAJOR, device);
    CUDA(cuDeviceGetAttribute, int *, int, int)(&minor, CAPABILITY_MINOR, device);
    output.card.id = output.card.name = output.card_name;
    output.card.compute_capability = (uint32_t)(10 * major + minor);
    return &output.card;
}

static void read_module(struct host_module *module)
{
    Dl_info file;
    if (module->image) {
        module->is_prebuilt = dladdr(module->image, &file) && is_prebuilt_library(file.dli_fname);
        module->binary =
            binary_open_image("the module", module->image, BINARY_UNKNOWN_SIZE, &module->problem);
    }
    ptx_sources sources = {0};
    if (module->binary &&
        binary_select_ptx(module->binary, card(), false, &sources, &module->problem) == BINARY_OK) {
        if (module->problem.length)
            capture_warn("in a replay, %s", module->problem.chars);
        text_free(&module->problem);
        if (!code_parse(&sources, &module->units, &module->problem))
            code_free(&module->units);
    }
    ptx_sources_free(&sources);
    binary_close(module->binary);
    module->binary = NULL;
    module->is_read = true;
}

static bool is_chosen_kernel(const char *name)
{
    const char *wanted = getenv(CAPTURE_KERNEL_VARIABLE);
    if (!wanted || strstr(name, wanted))
        return true;
    char *readable = demangle(name);
    const bool found = strstr(readable, wanted);
    free(readable);
    return found;
}

bool output_chooses(const struct host_kernel *kernel)
{
    if (!is_chosen_kernel(kernel->name))
        return false;
    if (!kernel->module->is_read)
        read_module(kernel->module);
    if (kernel->module->is_prebuilt && !kernel->module->units.count) {
        output.control->without_ptx++;
        return false;
    }
    const uint64_t number = ++output.control->launches;
    return output.control->first <= number && number <= output.control->last;
}

static struct origin identify(struct arena *arena)
{
    int driver = 0, runtime = 0;
    CUDA(cuDriverGetVersion, int *)(&driver);
    if (vendor_is_open())
        CUDA(cudaRuntimeGetVersion, int *)(&runtime);
    return (struct origin){.compute_capability = card()->compute_capability,
                           .card = card()->name,
                           .driver = driver_describe(arena, (uint32_t)driver),
                           .toolkit = release_describe(arena, (uint32_t)runtime),
                           .subject = program_invocation_short_name};
}

void output_check(void)
{
    if (!output.writer.error)
        return;
    output.control->failed = true;
    capture_warn("the recording of %s stops here: %s", program_invocation_short_name,
                 strerror(output.writer.error));
}

struct writer *output_writer(void)
{
    if (!output.owner) {
        struct arena arena = {0};
        const char *path = capture_file(&arena, output.control, output.control->processes++);
        const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (file < 0)
            output.writer.error = errno;
        else
            writer_start(&output.writer, file, identify(&arena));
        output.owner = getpid();
        output_check();
        arena_free(&arena);
    }
    return output.owner == getpid() && !output.writer.error ? &output.writer : NULL;
}

uint32_t output_code(struct writer *writer, struct host_module *module)
{
    if (module->is_recorded)
        return module->code;
    struct arena arena = {0};
    struct recorded_unit *units = ARENA_NEW(&arena, struct recorded_unit, module->units.count);
    for (size_t i = 0; i < module->units.count; i++) {
        const struct ptx_module *unit = module->units.items[i];
        units[i] =
            (struct recorded_unit){unit->name, writer_store(writer, &arena, unit->text, unit->text_length)};
    }
    module->code = writer_add_code(writer, (struct recorded_code){units, (uint32_t)module->units.count});
    module->is_recorded = true;
    arena_free(&arena);
    return module->code;
}
