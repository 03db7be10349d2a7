/* What lies behind the handles of ptxemu.h, and how a call begins and fails. */
#ifndef LIBRARY_API_HANDLES_H
#define LIBRARY_API_HANDLES_H

#include <pthread.h>
#include <ptxemu.h>
#include <sys/types.h>

#include "emu/emu.h"
#include "library/code.h"
#include "options/table.h"

struct ptxemu_device {
    pthread_mutex_t lock; /* held throughout each call; the engine reports findings only during one */
    pid_t process;
    struct settings settings;
    const struct gpu_model *model;
    struct emu_engine *engine;
    struct emu_device *emu;
    ptxemu_module *modules;
    ARRAY(const ptxemu_finding *) findings;
    struct arena finding_storage;
    const char *call_error; /* the text of the last error that this call found, or NULL */
};

struct ptxemu_module {
    ptxemu_device *device;
    ptxemu_module *next;
    struct binary *binary;
    module_list units;
    struct emu_program *program;
    struct map kernels; /* by PTX name */
    struct arena arena;
    void *image;
};

struct ptxemu_kernel {
    ptxemu_module *module;
    struct emu_kernel *code;
    struct kernel_usage usage;
    const ptxemu_parameter *parameters;
};

/* Sets the thread's last error, less any final newline, and returns the status. */
ptxemu_status fail(ptxemu_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same, with the finding that the engine has reported. */
ptxemu_status fail_as_found(const ptxemu_device *device, ptxemu_status status);

/* Returns from the call if a pointer that it must have is NULL. */
#define NEED(pointer)                                                                     \
    do {                                                                                  \
        if (!(pointer))                                                                   \
            return fail(PTXEMU_INVALID_ARGUMENT, "%s: '%s' is NULL", __func__, #pointer); \
    } while (0)

/* The status of an expression that is evaluated with the device locked. */
#define ON_DEVICE(device, expression) \
    (device_enter(device) ? device_leave(device, (expression)) : PTXEMU_INVALID_ARGUMENT)

/* False, with the last error set, if there is no device that this process can use. */
bool device_enter(ptxemu_device *device);
ptxemu_status device_leave(ptxemu_device *device, ptxemu_status status);

/* The listener of a device's log. */
void device_keep_finding(void *self, const struct finding *finding);

/* With its device locked. */
void module_release(ptxemu_module *module);

#endif
