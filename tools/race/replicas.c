#include "tools/race/replicas.h"

#include <string.h>

#include "emu/api/tool.h"

enum { MOST_FRAMES = 128 };

/* Its compiler leaves no name in the PTX. Numba's kernels are Python too, but take any number of threads. */
static bool is_tritons(const struct emu_kernel *kernel, const struct insn *insn)
{
    if (!kernel->info.function->tuning.required_threads[0])
        return false;
    struct finding_frame frames[MOST_FRAMES];
    const size_t count = statement_frames(insn->routine->function, insn->statement, frames, MOST_FRAMES);
    const char *extension = count && frames[0].file ? strrchr(frames[0].file, '.') : NULL;
    return extension && strcmp(extension, ".py") == 0;
}

/* In the kernel's source the two are in program order. */
static bool is_update(const struct site *load, const struct site *store)
{
    const struct insn *first = load->calls[0], *second = store->calls[0];
    return load->is.is_plain_load && store->is.is_ordinary_store && first->routine == second->routine &&
           first->statement < second->statement;
}

bool is_race_of_replicas(const struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site, const struct prior_access *prior)
{
    if (prior->launch != cluster->record || !prior->range ||
        prior->range->index != access->warp->block->index || !site->depth || !prior->site->depth)
        return false;
    const bool is_harmless = access->buffer ? is_update(site, prior->site) || is_update(prior->site, site)
                                            : site == prior->site && site->is.is_ordinary_store;
    return is_harmless && is_tritons(cluster->sites->kernel, site->calls[0]);
}
