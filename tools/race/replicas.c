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

/* The line of its own function that it came from, through any inlined calls. */
static uint32_t outermost_line(const struct insn *insn)
{
    struct finding_frame frames[MOST_FRAMES];
    const size_t count = statement_frames(insn->routine->function, insn->statement, frames, MOST_FRAMES);
    return count ? frames[count - 1].line : 0;
}

/* The PTX's own order says nothing: a loop's last block often comes first. Positions follow the flow of
 * control, but a pipelined loop may load the next iteration's elements after this one's store. */
static bool comes_first(const struct insn *a, const struct insn *b)
{
    return a->routine == b->routine && (a->position < b->position || outermost_line(a) < outermost_line(b));
}

static bool is_update(const struct site *load, const struct site *store)
{
    return load->is.is_plain_load && store->is.is_ordinary_store &&
           comes_first(load->calls[0], store->calls[0]);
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
