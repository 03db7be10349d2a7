/* A kernel's register count, from the best source at hand. */
#include <string.h>

#include "runtime/binary/images.h"

static bool calls_other_code(const struct ptx_function *kernel)
{
    for (uint32_t i = 0; i < kernel->statement_count; i++) {
        const struct ptx_statement *statement = &kernel->statements[i];
        if (strncmp(statement->opcode, "call", strlen("call")) == 0)
            return true;
    }
    return false;
}

/* Code that is not linked yet leaves out what a kernel's callees need. */
static struct kernel_usage allow_for_callees(struct kernel_usage usage, bool linked,
                                             const struct ptx_function *kernel)
{
    if (!linked && calls_other_code(kernel)) {
        usage.registers.source = REGISTERS_ESTIMATED;
        usage.why_estimated = "the kernel makes calls in code that is not linked for this card";
    }
    return usage;
}

static bool usage_in_cubin(const struct cubin *cubin, const struct ptx_function *kernel,
                           struct kernel_usage *usage)
{
    const struct cubin_kernel *found = cubin ? cubin_find_kernel(cubin, kernel->name) : NULL;
    if (!found || !found->needs.registers.per_thread)
        return false;
    *usage =
        (struct kernel_usage){.registers = found->needs.registers, .stack_bytes = found->needs.local_bytes};
    *usage = allow_for_callees(*usage, cubin->linked, kernel);
    return true;
}

/* The linker's units come first. */
static bool from_own_cubin(const struct binary *binary, const struct gpu_model *model,
                           const struct ptx_function *kernel, struct kernel_usage *usage)
{
    for (size_t i = 0; i < binary->units.count; i++) {
        const struct translation_unit *unit = &binary->units.items[i];
        const struct fatbin_entry *entry = unit_best_entry(unit, FATBIN_CUBIN, model->compute_capability);
        if (usage_in_cubin(unit_cubin(binary, unit, entry), kernel, usage))
            return true;
    }
    return false;
}

static bool from_any_cubin(const struct binary *binary, const struct ptx_function *kernel,
                           struct kernel_usage *usage)
{
    for (size_t i = 0; i < binary->units.count; i++) {
        const struct translation_unit *unit = &binary->units.items[i];
        for (size_t entry = 0; entry < unit->entries.count; entry++)
            if (usage_in_cubin(unit_cubin(binary, unit, &unit->entries.items[entry]), kernel, usage))
                return true;
    }
    return false;
}

bool binary_parameter_bytes(const struct binary *binary, const char *kernel, uint32_t *bytes)
{
    for (size_t i = 0; binary && i < binary->units.count; i++) {
        const struct translation_unit *unit = &binary->units.items[i];
        const struct cubin *cubin = NULL;
        for (size_t entry = 0; !cubin && entry < unit->entries.count; entry++)
            cubin = unit_cubin(binary, unit, &unit->entries.items[entry]);
        const struct cubin_kernel *found = cubin ? cubin_find_kernel(cubin, kernel) : NULL;
        if (found) {
            *bytes = found->needs.parameter_bytes;
            return true;
        }
    }
    return false;
}

/* What the driver would assemble this module with: -maxrregcount, above all. */
static struct byte_range recorded_options(const struct binary *binary, const struct ptx_module *module)
{
    struct byte_range options = {0};
    for (size_t i = binary->units.count; i-- > 0;) {
        const struct translation_unit *unit = &binary->units.items[i];
        const struct fatbin_entry *entry = unit_best_entry(unit, FATBIN_PTX, module->target);
        if (entry)
            options = entry->options;
        if (entry && strcmp(unit->name, module->name) == 0)
            break;
    }
    return options;
}

/* On false, the usage says only why. */
static bool from_ptxas(struct binary *binary, uint32_t target, const struct ptx_function *kernel,
                       enum usage_scope scope, struct kernel_usage *usage)
{
    const struct ptxas_request request = {kernel, target, recorded_options(binary, kernel->module), scope};
    bool linked = false;
    const char *failure = ptxas_usage(&binary->ptxas, &request, usage, &linked);
    *usage =
        failure ? (struct kernel_usage){.why_estimated = failure} : allow_for_callees(*usage, linked, kernel);
    return !failure;
}

/* A cubin does not record its spills, but ptxas will have made the same ones if it agrees on the rest. */
static void add_spills(struct binary *binary, const struct ptx_function *kernel, struct kernel_usage *usage)
{
    struct kernel_usage again;
    if (usage->stack_bytes == 0) {
        usage->spills_known = true;
    } else if (from_ptxas(binary, usage->registers.target, kernel, USAGE_WHOLE_MODULE, &again) &&
               again.registers.per_thread == usage->registers.per_thread &&
               again.stack_bytes == usage->stack_bytes) {
        again.registers = usage->registers;
        *usage = again;
    }
}

/* Even for one kernel, ptxas assembles every function of a -G module: a minute, for a few Thrust calls. */
static bool too_slow_for_a_run(const struct ptx_module *module)
{
    enum { LARGEST_DEBUG_MODULE = 1 << 20 };
    return module->debug && module->text_length > LARGEST_DEBUG_MODULE;
}

static struct kernel_usage find_usage(struct binary *binary, const struct gpu_model *model,
                                      const struct ptx_function *kernel, uint32_t live_words,
                                      enum usage_scope scope)
{
    struct kernel_usage usage;
    if (from_own_cubin(binary, model, kernel, &usage)) {
        if (scope == USAGE_WHOLE_MODULE)
            add_spills(binary, kernel, &usage);
        return usage;
    }
    if (binary->is_vendors) /* the card has no such kernel, and the library must run all the same */
        return (struct kernel_usage){.registers = estimate_registers(model, &kernel->tuning, 0)};
    const bool may_assemble = scope == USAGE_WHOLE_MODULE || !too_slow_for_a_run(kernel->module);
    const bool assembled =
        may_assemble && from_ptxas(binary, model->compute_capability, kernel, scope, &usage);
    if (assembled && registers_are_exact(usage.registers))
        return usage;
    const char *why = may_assemble ? usage.why_estimated : "ptxas would take too long over this -G module";

    /* Machine code, though for another architecture or not linked, is a better guide than liveness. */
    if (from_any_cubin(binary, kernel, &usage) || assembled ||
        (may_assemble && from_ptxas(binary, kernel->module->target, kernel, scope, &usage))) {
        usage.registers.source = REGISTERS_ESTIMATED;
        usage.registers.per_thread =
            (uint32_t)min_u64(usage.registers.per_thread, kernel_register_ceiling(model, &kernel->tuning));
        usage.spills_known = false;
        usage.why_estimated = why;
        return usage;
    }
    return (struct kernel_usage){.registers = estimate_registers(model, &kernel->tuning, live_words),
                                 .why_estimated = why};
}

struct kernel_usage binary_kernel_usage(struct binary *binary, const struct gpu_model *model,
                                        const struct ptx_function *kernel, uint32_t live_words,
                                        enum usage_scope scope)
{
    if (binary)
        return find_usage(binary, model, kernel, live_words, scope);
    struct binary *empty = binary_create("");
    struct kernel_usage usage = find_usage(empty, model, kernel, live_words, scope);
    usage.why_estimated = NULL;
    binary_close(empty);
    return usage;
}

uint32_t binary_frame_bytes(struct binary *binary, const struct gpu_model *model,
                            const struct ptx_function *kernel, const struct ptx_function *function)
{
    if (!binary || binary->is_vendors || too_slow_for_a_run(kernel->module))
        return 0;
    const struct ptxas_request request = {kernel, model->compute_capability,
                                          recorded_options(binary, kernel->module), USAGE_ONE_KERNEL};
    return ptxas_frame_bytes(&binary->ptxas, &request, function);
}

void binary_machine_kernels(const struct binary *binary, const struct gpu_model *model,
                            machine_kernels *kernels)
{
    for (size_t i = 0; i < binary->units.count; i++) {
        const struct translation_unit *unit = &binary->units.items[i];
        const struct cubin *cubin =
            unit_cubin(binary, unit, unit_best_entry(unit, FATBIN_CUBIN, model->compute_capability));
        for (size_t k = 0; cubin && k < cubin->kernels.count; k++)
            ARRAY_PUSH(*kernels, cubin->kernels.items[k]);
    }
}
