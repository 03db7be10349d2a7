#include "emu/sched/launch.h"

#include <stdlib.h>
#include <string.h>

#include "emu/isa/device_runtime/printf.h"
#include "emu/memory/address_space.h"
#include "emu/sched/child_launches.h"
#include "emu/sched/signal_hook.h"
#include "emu/state/child_launches.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"
#include "emu/state/observer.h"
#include "models/model.h"
#include "report/epoch.h"
#include "report/progress.h"

enum { FIRST_INDEPENDENT_LANES = 70, WORKSPACE_BYTES = 8 };

static void size_shared_window(struct launch *launch)
{
    const struct emu_kernel *kernel = launch->kernel;
    const uint32_t dynamic =
        (uint32_t)min_u64(launch->request.dynamic_shared_bytes, OFFSET_MASK - kernel->dynamic_shared_start);
    struct object_table *table = &launch->windows[0];
    struct object *objects = must_calloc(table->count, sizeof *objects);
    table->objects = memcpy(objects, table->objects, table->count * sizeof *objects);
    launch->shared_bytes = kernel->dynamic_shared_start + dynamic;
    objects[kernel->dynamic_shared_tag].size = dynamic;
    for (struct object *object = objects + 1; object < objects + table->count; object++)
        if (object->variable && object->size && is_zero_length_shared(object->variable))
            object->size = (uint32_t)max_u64(object->size, dynamic);
    objects[0].size = launch->shared_bytes;
}

static struct buffer *create_grid_workspace(struct emu_device *device)
{
    const struct buffer plan = {
        .is = {.kind = EMU_MEMORY_GLOBAL_VARIABLE, .size = WORKSPACE_BYTES, .device = device},
        .name = "grid workspace"};
    struct buffer *workspace = buffer_create(&plan);
    if (workspace)
        memcpy(workspace->is.bytes, &(uint32_t){WORKSPACE_BYTES}, sizeof(uint32_t));
    return workspace;
}

static void shape_clusters(struct launch *launch)
{
    const struct ptx_tuning *tuning = &launch->kernel->info.function->tuning;
    uint32_t *grid = launch->request.grid, *shape = launch->request.cluster;
    if (!shape[0])
        memcpy(shape, tuning->required_cluster, sizeof tuning->required_cluster);
    launch->explicit_cluster = shape[0];
    uint64_t size = 1;
    bool divides = true;
    for (uint32_t axis = 0; axis < 3; axis++) {
        shape[axis] += !shape[axis];
        grid[axis] *= tuning->blocks_are_clusters ? shape[axis] : 1;
        size *= min_u64(shape[axis], MOST_CLUSTER_BLOCKS + 1);
        divides &= grid[axis] % shape[axis] == 0;
    }
    launch->block_count = (uint64_t)grid[0] * grid[1] * grid[2];
    launch->cluster_size = (uint32_t)size;
    if (divides && size <= MOST_CLUSTER_BLOCKS)
        launch->cluster_count = launch->block_count / size;
    else
        fault_without_thread(launch, EMU_INVALID_VALUE,
                             "a cluster must divide the grid and have at most 16 blocks");
}

static void forget_old_reports(struct emu_kernel *kernel)
{
    const uint32_t epoch = finding_epoch();
    if (atomic_exchange(&kernel->reported_epoch, epoch) == epoch)
        return;
    for (size_t r = 0; r < kernel->routines.count; r++) {
        const struct routine *routine = kernel->routines.items[r];
        for (size_t b = 0; b < routine->blocks.count; b++)
            for (uint32_t i = 0; i < routine->blocks.items[b]->insn_count; i++)
                routine->blocks.items[b]->insns[i]->reported = 0;
    }
}

struct launch *launch_create(const struct emu_launch_request *request)
{
    struct emu_kernel *kernel = request->kernel;
    struct emu_device *device = kernel->program->device;
    const uint32_t argument_bytes = kernel->info.function->parameter_bytes;
    struct launch *launch = must_aligned_alloc(_Alignof(struct launch), sizeof *launch);
    *launch = (struct launch){
        .kernel = kernel,
        .keys = device->reachable,
        .arguments = must_calloc(argument_bytes + READ_SLACK, 1),
        .request = *request,
        .device = device,
        .observers = kernel_observers(device->engine),
        .definedness = device->engine->definedness,
        .block_threads = request->block[0] * request->block[1] * request->block[2],
        .seed = device->engine->settings.seed,
        .stack_bytes = max_u64(device->limits[EMU_LIMIT_STACK], kernel->recursive_bytes),
        .id = ++device->launch_count,
        .lockstep = device->model->compute_capability < FIRST_INDEPENDENT_LANES && !request->library_call,
        .grid_workspace = request->cooperative ? create_grid_workspace(device) : NULL,
        .first_cycle = device->cycles,
        .failed_block = NO_BLOCK,
        .losses_before = device->losses,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .children_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (argument_bytes)
        memcpy(launch->arguments, request->arguments, argument_bytes);
    memcpy(launch->windows, kernel->windows, sizeof launch->windows);
    forget_old_reports(kernel);
    size_shared_window(launch);
    shape_clusters(launch);
    launch->progress =
        progress_begin(device->engine->progress, kernel->info.function->name, launch->block_count);
    clock_gettime(CLOCK_MONOTONIC, &launch->started);
    emu_memory_hold();
    return launch;
}

void launch_finish(struct launch *launch)
{
    enum { CYCLES_BETWEEN_LAUNCHES = 4096 };
    const struct emu_launch_request request = launch->request;
    struct child_launches *children = launch->children;
    progress_end(launch->progress);
    observe_launch_end(launch);
    if (launch->siblings)
        child_launches_note_end(launch->siblings);
    printf_flush(launch);
    const enum emu_status status = fault_conclude(launch);
    if (launch->hooks_signals)
        signal_hook_remove();
    launch->device->cycles += launch->longest_block + CYCLES_BETWEEN_LAUNCHES;
    if (launch->grid_workspace)
        buffer_destroy(launch->grid_workspace, NULL, NULL);
    emu_memory_release();
    pthread_mutex_destroy(&launch->lock);
    pthread_mutex_destroy(&launch->children_lock);
    free(launch->windows[0].objects);
    free(launch->arguments);
    free(launch);
    if (children)
        child_launches_run(children, status);
    else
        request.done(request.self, status);
}
