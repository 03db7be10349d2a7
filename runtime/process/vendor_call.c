#include "runtime/process/vendor_call.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/object_path.h"
#include "models/limits.h"
#include "report/epoch.h"
#include "report/host_stack.h"
#include "runtime/process/process.h"

const struct vendor_library *calling_library(enum library_treatment treatment)
{
    const char *name = host_stack_library(host_stack_capture());
    for (size_t i = 0; name && i < VENDOR_LIBRARY_COUNT; i++)
        if (vendor_libraries[i].name == name && vendor_libraries[i].treatment == treatment)
            return &vendor_libraries[i];
    return NULL;
}

static struct gpu_model later_model;

/* The first card with clusters has no lower limit than any before it. */
static void make_later_model(void)
{
    enum { FIRST_WITH_CLUSTERS = 90 };
    const struct gpu_model *card = process()->model;
    later_model = card->compute_capability >= FIRST_WITH_CLUSTERS
                      ? *card
                      : *gpu_model_open(card_for_target(FIRST_WITH_CLUSTERS, 0), &(struct text){0});
    later_model.sm_count = card->sm_count;
}

const struct gpu_model *model_for_libraries(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_later_model);
    return &later_model;
}

const struct gpu_model *model_for_caller(void)
{
    return calling_library(LIBRARY_FROM_PTX) ? model_for_libraries() : process()->model;
}

const char *prebuilt_library_at(const void *address)
{
    const char *path = object_path_at(address);
    return is_prebuilt_library(path) ? basename(path) : NULL;
}

bool python_package_is_calling(void)
{
    const struct host_stack *stack = host_stack_capture();
    const char *core = object_path_at((const void *)make_later_model);
    const size_t our_folder = (size_t)(basename(core) - core);
    for (size_t i = 0; i < stack->depth; i++) {
        const char *path = object_path_at((const void *)stack->addresses[i]);
        if (strncmp(path, core, our_folder) != 0)
            return is_prebuilt_library(path) && !vendor_library_at(path);
    }
    return false;
}

bool closed_library_is_calling(void)
{
    static _Atomic uint32_t reported_until[VENDOR_LIBRARY_COUNT];
    const uint32_t next_epoch = finding_epoch() + 1;
    const struct vendor_library *library = calling_library(LIBRARY_CLOSED);
    if (!library || atomic_exchange(&reported_until[library - vendor_libraries], next_epoch) == next_epoch)
        return library;
    struct text message = {0};
    text_printf(&message, "%s cannot run under ptxemu", library->name);
    const struct finding finding = {
        .kind = FINDING_UNSUPPORTED,
        .severity = FINDING_ERROR,
        .message = message.chars,
        .detail = "it is a closed library that needs a real card and driver, so its calls will fail;\n"
                  "the program's own kernels run, as do header libraries such as Thrust and CUB",
        .host = host_stack_capture(),
    };
    finding_report(process_log(), &finding);
    text_free(&message);
    return true;
}
