#include "validation/replay/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"
#include "library/solo_launch.h"
#include "models/limits.h"
#include "validation/replay/handles.h"

enum { POINTER_BYTES = 8, ALLOCATION_ALIGNMENT = 256 };

bool units_load(const struct recording *recording, const struct recorded_code *code, linked_units *units,
                struct text *error)
{
    for (uint32_t i = 0; i < code->unit_count; i++) {
        const struct recorded_unit *unit = &code->units[i];
        if (unit->ptx.size > MOST_TEXT_BYTES) {
            text_printf(error, "its PTX is larger than the limit of 1 GiB");
            return false;
        }
        char *ptx = recording_load(recording, &unit->ptx, error);
        struct ptx_module *module = ptx ? ptx_parse(unit->name, ptx, unit->ptx.size, error) : NULL;
        free(ptx);
        if (!module)
            return false;
        ARRAY_PUSH(*units, module);
    }
    return ptx_link(units->items, units->count, error);
}

void units_free(linked_units *units)
{
    for (size_t i = 0; i < units->count; i++)
        ptx_module_free(units->items[i]);
    free((void *)units->items);
    *units = (linked_units){0};
}

static int compare_moves(const void *left, const void *right)
{
    const struct address_move *a = left, *b = right;
    return compare_u64(a->from, b->from);
}

/* An address just past the end of a buffer counts as its own. */
static const struct address_move *find_move(const struct address_move *moves, size_t count, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2;
        if (moves[middle].from <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low && address - moves[low - 1].from <= moves[low - 1].size ? &moves[low - 1] : NULL;
}

static void move_pointer(const struct replay_run *run, const struct address_move *moves, uint8_t *word)
{
    uint64_t address;
    memcpy(&address, word, sizeof address);
    const struct address_move *move = find_move(moves, run->launch->buffer_count, address);
    if (move) {
        address += move->to - move->from;
        memcpy(word, &address, sizeof address);
    }
}

static uint64_t first_aligned_word(const struct recorded_buffer *buffer)
{
    return -buffer->address % POINTER_BYTES;
}

uint64_t run_moved_address(const struct replay_run *run, uint64_t address)
{
    const struct address_move *move = find_move(run->inward, run->launch->buffer_count, address);
    return move ? address + move->to - move->from : 0;
}

struct placed_buffer *run_buffer_at(const struct replay_run *run, uint64_t address)
{
    const struct address_move *move = find_move(run->outward, run->launch->buffer_count, address);
    return move && address - move->from < move->size ? move->buffer : NULL;
}

/* The card's addresses of functions mean nothing here, so a variable's initial ones stand. */
static void copy_function_addresses(const struct ptx_variable *variable, uint8_t *to, const uint8_t *from)
{
    for (uint32_t i = 0; variable && i < variable->relocation_count; i++) {
        const struct ptx_relocation *relocation = &variable->relocations[i];
        if (relocation->function)
            memcpy(to + relocation->offset, from + relocation->offset, relocation->size);
    }
}

void run_restore_pointers(const struct replay_run *run, const struct placed_buffer *buffer,
                          const uint8_t *expected)
{
    const uint64_t size = run->recording->origin.probes ? 0 : buffer->recorded->before.size;
    for (uint64_t at = first_aligned_word(buffer->recorded); at + POINTER_BYTES <= size; at += POINTER_BYTES)
        if (memcmp(buffer->bytes + at, expected + at, POINTER_BYTES) != 0)
            move_pointer(run, run->outward, buffer->bytes + at);
    copy_function_addresses(buffer->variable, buffer->bytes, expected);
    tensor_maps_restore(buffer->bytes, expected, buffer->recorded->address, size);
}

static bool place_variable(struct replay_run *run, struct placed_buffer *placed, struct text *error)
{
    const char *name = placed->recorded->name;
    for (size_t i = 0; i < run->units->count && !placed->variable; i++)
        placed->variable = ptx_find_variable(run->units->items[i], name);
    struct emu_buffer found;
    if (!emu_program_variable(run->program, name, &found) || found.size != placed->recorded->before.size) {
        text_printf(error, "its PTX has no variable %s of the recorded size", name);
        return false;
    }
    placed->variable = placed->variable->definition;
    placed->address = found.start;
    return true;
}

static bool allocate_together(struct replay_run *run, const struct address_move *moves, size_t count,
                              struct text *error)
{
    const uint64_t lead = moves->from % ALLOCATION_ALIGNMENT; /* registered host memory may have one */
    const uint64_t size = lead + moves[count - 1].from + moves[count - 1].size - moves->from;
    if (emu_allocate(run->device, EMU_MEMORY_DEVICE, max_u64(size, 1), 0, &moves->buffer->allocation) !=
        EMU_OK) {
        text_printf(error, "there is no room for a buffer of %" PRIu64 " bytes", size);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        moves[i].buffer->address = moves->buffer->allocation + lead + moves[i].from - moves->from;
    return true;
}

static bool is_allocation(const struct address_move *move)
{
    return move->buffer->recorded->kind == BUFFER_ALLOCATION;
}

static bool place_buffers(struct replay_run *run, struct text *error)
{
    const size_t count = run->launch->buffer_count;
    struct address_move *moves = run->inward;
    for (size_t i = 0; i < count; i++) {
        const struct recorded_buffer *recorded = run->buffers[i].recorded = &run->launch->buffers[i];
        moves[i] =
            (struct address_move){recorded->address, recorded->before.size, .buffer = &run->buffers[i]};
    }
    qsort(moves, count, sizeof *moves, compare_moves);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (run->keep_neighbours && end < count && is_allocation(&moves[first]) &&
               is_allocation(&moves[end]) && moves[end].from == moves[end - 1].from + moves[end - 1].size)
            end++;
        if (is_allocation(&moves[first]) ? !allocate_together(run, moves + first, end - first, error)
                                         : !place_variable(run, moves[first].buffer, error))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        moves[i].to = moves[i].buffer->address;
        run->outward[i] = (struct address_move){moves[i].to, moves[i].size, moves[i].from, moves[i].buffer};
    }
    qsort(run->outward, count, sizeof *run->outward, compare_moves);
    return true;
}

static bool fill_buffer(struct replay_run *run, struct placed_buffer *placed, struct text *error)
{
    const struct content *before = &placed->recorded->before;
    const struct emu_range range = {placed->address, before->size, true, EMU_DEVICE_SIDE,
                                    .call = "the replay"};
    placed->bytes = emu_resolve_range(run->engine, &range);
    uint8_t *recorded = placed->bytes ? recording_load(run->recording, before, error) : NULL;
    if (!recorded)
        return false;
    copy_function_addresses(placed->variable, recorded, placed->bytes);
    tensor_maps_translate(run->launch, recorded, placed->recorded->address, before->size);
    const uint64_t scanned = run->recording->origin.probes ? 0 : before->size;
    for (uint64_t at = first_aligned_word(placed->recorded); at + POINTER_BYTES <= scanned;
         at += POINTER_BYTES)
        move_pointer(run, run->inward, recorded + at);
    memcpy(placed->bytes, recorded, before->size);
    free(recorded);
    return true;
}

bool run_prepare(struct replay_run *run, struct text *error)
{
    const struct recorded_launch *launch = run->launch;
    run->buffers = must_calloc(launch->buffer_count + 1, sizeof *run->buffers);
    run->inward = must_calloc(launch->buffer_count + 1, sizeof *run->inward);
    run->outward = must_calloc(launch->buffer_count + 1, sizeof *run->outward);
    if (launch->stack_bytes)
        emu_device_set_limit(run->device, EMU_LIMIT_STACK,
                             min_u64(launch->stack_bytes, run->model->local_bytes_per_thread));
    if (launch->heap_bytes)
        emu_device_set_limit(run->device, EMU_LIMIT_HEAP, launch->heap_bytes);
    if (emu_program_load(run->device, run->units->items, run->units->count, &run->program) != EMU_OK ||
        emu_program_kernel(run->program, launch->kernel, &run->kernel) != EMU_OK) {
        text_printf(error, "its kernel could not be loaded");
        return false;
    }
    if (launch->arguments.size != emu_kernel_info(run->kernel)->function->parameter_bytes) {
        text_printf(error, "its arguments do not fit its kernel");
        return false;
    }
    run->arguments = recording_load(run->recording, &launch->arguments, error);
    bool ready = run->arguments && tensor_maps_check(launch, error) && place_buffers(run, error);
    for (uint32_t i = 0; ready && i < launch->buffer_count; i++)
        ready = fill_buffer(run, &run->buffers[i], error);
    if (ready)
        tensor_maps_translate(launch, run->arguments, 0, launch->arguments.size);
    return ready && images_create(run, error);
}

static bool clusters_divide_grid(const struct recorded_launch *launch)
{
    enum { LARGEST_CLUSTER = 16 };
    const uint32_t *cluster = launch->cluster;
    for (size_t i = 0; i < COUNT_OF(launch->grid); i++)
        if (cluster[0] ? !cluster[i] || cluster[i] > LARGEST_CLUSTER || launch->grid[i] % cluster[i]
                       : cluster[i])
            return false;
    return cluster[0] * cluster[1] * cluster[2] <= LARGEST_CLUSTER;
}

static bool admit(const struct replay_run *run, struct emu_launch_request *request, struct text *error)
{
    const struct recorded_launch *launch = run->launch;
    const struct emu_kernel_info *info = emu_kernel_info(run->kernel);
    struct kernel_needs needs = kernel_declared_needs(info->function);
    needs.shared_bytes = info->shared_bytes;
    struct launch_shape shape = {.dynamic_shared_bytes = launch->shared_bytes,
                                 .cooperative = launch->cooperative};
    memcpy(shape.grid, launch->grid, sizeof shape.grid);
    memcpy(shape.block, launch->block, sizeof shape.block);
    struct limit_verdict verdict;
    kernel_set_opt_in(run->model, &needs, (int32_t)launch->shared_bytes, &verdict);
    if (!launch_check(run->model, &needs, &shape, &verdict) || !clusters_divide_grid(launch)) {
        text_printf(error, "%s would refuse it: %s", run->model->name,
                    clusters_divide_grid(launch) ? verdict.message : "its clusters do not fit its grid");
        return false;
    }
    *request =
        (struct emu_launch_request){.kernel = run->kernel,
                                    .dynamic_shared_bytes = launch->shared_bytes,
                                    .resident_blocks = launch_resident_blocks(run->model, &needs, &shape),
                                    .cooperative = launch->cooperative};
    memcpy(request->grid, launch->grid, sizeof request->grid);
    memcpy(request->block, launch->block, sizeof request->block);
    memcpy(request->cluster, launch->cluster, sizeof request->cluster);
    return true;
}

bool run_execute(struct replay_run *run, struct text *error)
{
    struct emu_launch_request request;
    if (!admit(run, &request, error))
        return false;
    const uint64_t size = run->launch->arguments.size;
    uint8_t *arguments = memcpy(must_calloc(size + 1, 1), run->arguments, size);
    for (uint64_t at = 0; at + POINTER_BYTES <= size; at += POINTER_BYTES)
        move_pointer(run, run->inward, arguments + at);
    request.arguments = arguments;
    run->status = launch_and_wait(request);
    free(arguments);
    return true;
}

void run_release(struct replay_run *run)
{
    images_destroy(run);
    for (uint32_t i = 0; run->buffers && i < run->launch->buffer_count; i++)
        if (run->buffers[i].allocation)
            emu_free(run->engine, run->buffers[i].allocation, 1u << EMU_MEMORY_DEVICE, "the replay", NULL);
    if (run->program)
        emu_program_unload(run->program);
    free(run->buffers);
    free(run->inward);
    free(run->outward);
    free(run->arguments);
}
