/* The flat memory that a debugger sees: the device's own, and the regions that image.h adds to it. */
#include <string.h>

#include "debugger/state.h"
#include "emu/api/debug.h"

#define FRESH_WORD (EMU_FRESH_BYTE * 0x01010101u)

/* A word of the added regions. Without storage it is a constant. */
struct cell {
    bool exists;
    uint32_t *storage;
    uint32_t bits;     /* the constant, or a mask of the storage's bits that count */
    bool is_predicate; /* then the mask has one bit, which shows as 0 or 1 */
};

static struct cell constant(uint32_t bits) { return (struct cell){.exists = true, .bits = bits}; }

static struct cell half_of(uint64_t value, uint64_t offset)
{
    return constant((uint32_t)(offset % 8 ? value >> 32 : value));
}

static uint32_t read_cell(struct cell cell)
{
    if (!cell.storage)
        return cell.bits;
    return cell.is_predicate ? (*cell.storage & cell.bits) != 0 : *cell.storage & cell.bits;
}

static struct cell value_cell(const struct thread_view *view, const struct frame *frame,
                              const struct value *value)
{
    if (!value)
        return constant(0);
    for (uint32_t i = 0; frame->saved && i < frame->insn->call->saved_count; i++)
        if (frame->insn->call->saved[i] == value)
            return (struct cell){true, (uint32_t *)&frame->saved[i], value->is_predicate ? 1 : UINT32_MAX,
                                 value->is_predicate};
    uint32_t *words = row(view->lane.warp, value->at);
    return value->is_predicate ? (struct cell){true, words, 1u << view->lane.index, true}
                               : (struct cell){true, &words[view->lane.index], UINT32_MAX, false};
}

static struct cell register_cell(const struct thread_view *view, const struct frame *frame, uint64_t offset)
{
    struct cell cell = value_cell(view, frame, frame->insn->routine->registers[offset / 4]);
    const uint32_t bits = ptx_type_bits(frame->function->ptx->registers[offset / REGISTER_BYTES].type);
    if (!cell.is_predicate && bits < 32)
        cell.bits &= (1u << bits) - 1;
    return cell;
}

const struct placement *placement_in(const struct emu_kernel *kernel, const struct ptx_variable *variable)
{
    variable = variable->definition ? variable->definition : variable;
    return map_get(&kernel->placements, (void *)&variable, sizeof(void *));
}

static const struct placement *find_placement(const struct thread_view *view,
                                              const struct ptx_variable *variable)
{
    return placement_in(view->lane.warp->launch->kernel, variable);
}

void unassign_variables(struct warp *warp, const struct routine *routine)
{
    enum { MOST_LOCAL_WORDS = 4096 };
    for (uint32_t i = 0; i < routine->function->register_count * REGISTER_WORDS; i++)
        if (routine->registers[i] && !routine->registers[i]->is_predicate)
            fill_row(warp, routine->registers[i]->at, FRESH_WORD, warp->active);
    for (const struct placement *local = routine->locals; local && !routine->recursive;
         local = local->next_local) {
        const uint32_t words =
            is_depot(local->variable) ? (uint32_t)min_u64(local->variable->size / 4, MOST_LOCAL_WORDS) : 0;
        uint32_t at =
            warp->launch->kernel->pool_start[POOL_LOCAL] + (local->address & OFFSET_MASK) / 4 * ROW_BYTES;
        for (uint32_t i = 0; i < words && at < warp->launch->kernel->warp_bytes; i++, at += ROW_BYTES)
            fill_row(warp, at, FRESH_WORD, warp->active);
    }
}

bool debug_is_unassigned(struct debug_target *target, struct debug_thread thread, uint64_t address,
                         size_t size)
{
    const bool in_register = address >= DEBUG_STACK_BOTTOM && address < DEBUG_STACK_TOP;
    uint8_t bytes[sizeof(uint64_t)];
    if (size == 1) { /* one byte proves little, so its register or its word must be like it */
        size = in_register ? 2 : 4;
        address -= address % size;
    }
    if ((!in_register && address >> 32 != WINDOW_SHARED && address >> 32 != WINDOW_LOCAL) || !size ||
        size > sizeof bytes || debug_read(target, thread, address, bytes, size) != size)
        return false;
    while (size && bytes[size - 1] == EMU_FRESH_BYTE)
        size--;
    return !size;
}

static uint64_t variable_address(const struct thread_view *view, const struct frame *frame, uint32_t index)
{
    const struct ptx_variable *variable = function_variable(frame->function, index);
    const struct placement *placement = find_placement(view, variable);
    if (placement && lives_in_local_memory(placement))
        return window_start(WINDOW_LOCAL) |
               (placement->pointer ? read_cell(value_cell(view, frame, placement->pointer))
                                   : placement->address);
    if (placement && variable->role == PTX_KERNEL_PARAMETER)
        return window_start(WINDOW_PARAM) | placement->address;
    return index < frame->function->ptx->parameter_count
               ? frame->is.sp + parameter_offset(frame->function, index)
               : 0;
}

static struct cell parameter_cell(const struct thread_view *view, const struct frame *frame, uint64_t offset)
{
    for (uint32_t i = 0; i < frame->function->ptx->parameter_count; i++) {
        const struct ptx_variable *parameter = frame->function->ptx->parameters[i];
        const uint64_t inside = offset - parameter_offset(frame->function, i);
        const struct placement *placement = inside < parameter->size ? find_placement(view, parameter) : NULL;
        if (placement && placement->words)
            return value_cell(view, frame, placement->words[inside / 4]);
    }
    return constant(0);
}

static struct cell frame_cell(const struct thread_view *view, uint64_t address)
{
    size_t level = 0;
    while (level + 1 < view->frames.count && address >= view->frames.items[level + 1].is.sp)
        level++;
    const struct frame *frame = &view->frames.items[level];
    const struct debug_function *function = frame->function;
    const uint64_t offset = address - frame->is.sp;
    if (address < frame->is.sp)
        return constant(0);
    if (offset < function->variables_offset)
        return register_cell(view, frame, offset);
    if (offset < function->parameters_offset)
        return half_of(variable_address(view, frame, (uint32_t)(offset - function->variables_offset) / 8),
                       offset);
    if (offset < function->frame_bytes - 8)
        return parameter_cell(view, frame, offset);
    return half_of(level + 1 < view->frames.count ? frame[1].is.pc : 0, offset);
}

static struct cell builtin_cell(const struct thread_view *view, uint64_t offset)
{
    const struct warp *warp = view->lane.warp;
    uint32_t id[3];
    if (offset >= DEBUG_WARP_SIZE_OFFSET)
        return constant(WARP_SIZE);
    if (offset < DEBUG_VECTOR_BYTES)
        thread_id(warp, view->lane.index, id);
    const uint32_t *const vectors[] = {id, warp->block->id, warp->launch->request.block,
                                       warp->launch->request.grid};
    return constant(vectors[offset / DEBUG_VECTOR_BYTES][offset % DEBUG_VECTOR_BYTES / 4]);
}

static struct cell result_cell(const struct thread_view *view, uint64_t offset)
{
    const uint32_t *starts = view->lane.warp->launch->kernel->pool_start;
    const uint64_t at = starts[POOL_TRANSFER] + offset / 4 * ROW_BYTES;
    return constant(at < starts[POOL_TRANSFER + 1] ? row(view->lane.warp, (uint32_t)at)[view->lane.index]
                                                   : 0);
}

static struct cell variable_table_cell(const struct thread_view *view, const struct debug_image *image,
                                       uint64_t offset)
{
    const struct ptx_variable *variable = image->module->variables[offset / VARIABLE_ENTRY_BYTES];
    if (variable->space != PTX_SHARED)
        return half_of(program_address_of(image->program, variable->definition), offset);
    const struct placement *placement = view->lane.warp ? find_placement(view, variable) : NULL;
    if (!placement)
        return constant(0);
    if (offset % VARIABLE_ENTRY_BYTES < 8)
        return half_of(window_start(WINDOW_SHARED) | placement->address, offset);
    return half_of(variable->definition ? variable->size
                                        : view->lane.warp->launch->request.dynamic_shared_bytes,
                   offset);
}

static struct cell find_cell(const struct debug_target *target, const struct thread_view *view,
                             uint64_t address)
{
    for (size_t i = 0; address < DEBUG_BUILTINS && i < target->images.count; i++) {
        const struct debug_image *image = target->images.items[i];
        if (address - image->variable_table < VARIABLE_ENTRY_BYTES * (uint64_t)image->module->variable_count)
            return variable_table_cell(view, image, address - image->variable_table);
    }
    if (!view->lane.warp)
        return (struct cell){0};
    if (address - DEBUG_BUILTINS <= DEBUG_WARP_SIZE_OFFSET)
        return builtin_cell(view, address - DEBUG_BUILTINS);
    if (address - DEBUG_UNASSIGNED < MOST_PARAMETER_BYTES)
        return constant(FRESH_WORD);
    if (address >= DEBUG_STACK_BOTTOM && address < DEBUG_STACK_TOP)
        return frame_cell(view, address);
    struct tensor_memory *tensor = view->lane.warp->block->member->tensor_memory;
    if (tensor && address - DEBUG_TENSOR_MEMORY < sizeof tensor->cells) {
        const uint64_t index = (address - DEBUG_TENSOR_MEMORY) / 4;
        return (struct cell){true, &tensor->cells[index / TENSOR_COLUMNS][index % TENSOR_COLUMNS], UINT32_MAX,
                             false};
    }
    if (address - DEBUG_RESULT < MOST_PARAMETER_BYTES)
        return result_cell(view, address - DEBUG_RESULT);
    return (struct cell){0};
}

static size_t move_bytes(uint8_t *device, uint8_t *bytes, size_t size, bool write)
{
    memcpy(write ? device : bytes, write ? bytes : device, size);
    return size;
}

static size_t move_cell(struct cell cell, uint64_t offset, uint8_t *bytes, size_t size, bool write)
{
    uint32_t word = read_cell(cell);
    if (!cell.exists || (write && !cell.storage))
        return 0;
    size = move_bytes((uint8_t *)&word + offset, bytes, min_u64(size, 4 - offset), write);
    if (write)
        *cell.storage =
            (*cell.storage & ~cell.bits) | ((cell.is_predicate && word ? UINT32_MAX : word) & cell.bits);
    return size;
}

/* As many bytes as lie together. */
static size_t move_piece(struct debug_target *target, const struct thread_view *view, uint64_t address,
                         uint8_t *bytes, size_t size, bool write)
{
    const struct warp *warp = view->lane.warp;
    if (is_object_window((uint32_t)(address >> 32))) {
        uint8_t *byte =
            warp ? locate(warp, view->lane.index, address, 1, INTENT_READ, PTX_GENERIC).bytes : NULL;
        return byte ? move_bytes(byte, bytes, 1, write) : 0;
    }
    const struct cell cell = find_cell(target, view, address - address % 4);
    if (cell.exists)
        return move_cell(cell, address % 4, bytes, size, write);
    emu_memory_hold();
    const struct buffer *buffer = buffer_at(address);
    const bool reachable = buffer && buffer_is_live(buffer) && buffer_holds(buffer, address, 1);
    const uint64_t offset = reachable ? address - buffer->is.start : 0;
    size = reachable
               ? move_bytes(buffer->is.bytes + offset, bytes, min_u64(size, buffer->is.size - offset), write)
               : 0;
    emu_memory_release();
    return size;
}

static size_t move(struct debug_target *target, struct debug_thread thread, uint64_t address, uint8_t *bytes,
                   size_t size, bool write)
{
    const struct thread_view *view = view_of(target, thread);
    size_t done = 0;
    for (size_t piece = 1; piece && done < size; done += piece)
        piece = move_piece(target, view, address + done, bytes + done, size - done, write);
    return done;
}

size_t debug_read(struct debug_target *target, struct debug_thread thread, uint64_t address, void *bytes,
                  size_t size)
{
    return move(target, thread, address, bytes, size, false);
}

size_t debug_write(struct debug_target *target, struct debug_thread thread, uint64_t address,
                   const void *bytes, size_t size)
{
    const size_t done = history_can_branch(&target->history)
                            ? move(target, thread, address, (uint8_t *)bytes, size, true)
                            : 0;
    if (done)
        history_restart(&target->history);
    return done;
}
