/* `jump`, `return` and calls. gdb makes each by writing a thread's registers, and sometimes its stack. Those
 * writes are kept here, and their meaning is worked out when it has finished. */
#include <dwarf.h>
#include <stdlib.h>

#include "debugger/types.h"
#include "gdbstub/session.h"

static uint64_t real_sp(struct gdb_session *session, uint32_t id)
{
    struct debug_frame frame = {0};
    debug_frame(session->target, thread_of_id(session, id), 0, &frame);
    return frame.sp;
}

size_t move_call_stack(struct gdb_session *session, uint64_t address, uint8_t *bytes, size_t size, bool write)
{
    const uint64_t below = real_sp(session, session->memory_thread) - address;
    if (!below || below > CALL_STACK_BYTES || address < DEBUG_STACK_BOTTOM)
        return 0;
    uint8_t *kept = session->call_stack + CALL_STACK_BYTES - below;
    size = min_u64(size, below);
    memcpy(write ? kept : bytes, write ? bytes : kept, size);
    return size;
}

bool handle_write_registers(struct gdb_session *session, const char *arguments)
{
    struct text bytes = {0};
    const bool valid = real_sp(session, session->memory_thread) &&
                       read_hex_bytes(&arguments, sizeof session->written, &bytes) &&
                       (session->written_id == session->memory_thread || detour_settle(session, NULL));
    if (valid) {
        memcpy(&session->written, bytes.chars, sizeof session->written);
        session->written_id = session->memory_thread;
    }
    text_free(&bytes);
    return valid && reply_ok(session);
}

static void read_memory(struct gdb_session *session, uint64_t address, uint8_t *bytes, size_t size)
{
    if (!move_call_stack(session, address, bytes, size, false))
        debug_read(session->target, thread_of_id(session, session->memory_thread), address, bytes, size);
}

static uint64_t read_stack(void *session, uint64_t address)
{
    uint64_t word = 0;
    read_memory(session, address, (uint8_t *)&word, sizeof word);
    return word;
}

/* gdb is told that every structure travels by reference, and fp8 is one to it. */
static bool is_by_reference(const struct debug_type *type)
{
    return type->kind == TYPE_STRUCTURE || (type->kind == TYPE_FLOAT && type->size == 1);
}

static bool gather_arguments(struct gdb_session *session, struct machine_call *call,
                             const struct debug_function *function, struct arena *arena, struct text *words)
{
    uint32_t index = 0;
    for (const struct dwarf_entry *entry = function->entry->first_child; entry; entry = entry->next_sibling) {
        if (entry->tag != DW_TAG_formal_parameter)
            continue;
        const struct debug_type *type = type_of_entry(arena, entry);
        if (index == function->ptx->parameter_count)
            return false;
        const size_t size = align_up(min_u64(function->ptx->parameters[index++]->size, CALL_STACK_BYTES), 4);
        const uint64_t value =
            machine_next_argument(call, type->kind == TYPE_FLOAT && !is_by_reference(type));
        uint8_t *bytes = arena_alloc(arena, size + sizeof value);
        if (is_by_reference(type))
            read_memory(session, value, bytes, size);
        else
            memcpy(bytes, &value, sizeof value);
        text_append(words, (const char *)bytes, size);
    }
    return index == function->ptx->parameter_count;
}

static bool make_call(struct gdb_session *session, const struct debug_function *function,
                      struct text *problem)
{
    if (!function->entry || function->image->is_synthetic)
        return text_fail(problem, "Calls need the types that nvcc -G records.\n");
    struct arena arena = {0};
    struct text words = {0};
    struct machine_call call = {&session->written, read_stack, session, 0, 0, 0};
    const struct debug_type *type = type_of_entry(&arena, function->entry);
    uint64_t value = is_by_reference(type) ? machine_result_address(&call) : 0;
    const size_t size = min_u64(type->size, is_by_reference(type) ? CALL_STACK_BYTES : sizeof value);
    const struct debug_bytes result = {is_by_reference(type) ? arena_alloc(&arena, size) : (uint8_t *)&value,
                                       size};
    const bool called =
        (gather_arguments(session, &call, function, &arena, &words) ||
         text_fail(problem, "The compiler has changed that function's parameters.\n")) &&
        debug_call(session->target, thread_of_id(session, session->written_id), function,
                   (struct debug_bytes){(uint8_t *)words.chars, words.length}, result, problem);
    if (called) {
        if (is_by_reference(type))
            move_call_stack(session, value, result.start, size, true);
        machine_set_frame(&session->written, machine_frame_after_return(&call));
        machine_set_result(&session->written, value);
    }
    text_free(&words);
    arena_free(&arena);
    return called;
}

bool detour_is_call(struct gdb_session *session)
{
    return session->written_id && machine_frame(&session->written).sp < real_sp(session, session->written_id);
}

bool detour_call(struct gdb_session *session, struct text *problem)
{
    const uint64_t pc = machine_frame(&session->written).pc;
    const struct debug_function *function = debug_function_at(session->target, pc);
    session->memory_thread = session->written_id;
    if (!function || function->start != pc)
        return text_fail(problem, "A device thread can call only device functions.\n");
    return make_call(session, function, problem);
}

/* What the function that `return` leaves last is to give. */
static uint64_t forced_result(struct gdb_session *session, struct debug_thread thread, uint64_t sp)
{
    struct debug_frame frame, callee = {0};
    for (size_t level = 0; debug_frame(session->target, thread, level, &frame) && frame.sp < sp; level++)
        callee = frame;
    const struct debug_function *function = debug_function_at(session->target, callee.pc);
    struct arena arena = {0};
    const bool is_float =
        function && function->entry && type_of_entry(&arena, function->entry)->kind == TYPE_FLOAT;
    arena_free(&arena);
    return machine_result(&session->written, is_float);
}

bool detour_settle(struct gdb_session *session, struct text *problem)
{
    const uint32_t id = session->written_id;
    const bool was_call = detour_is_call(session);
    session->written_id = 0;
    const struct debug_frame to = machine_frame(&session->written), now = registers_of(session, id);
    if (!id || was_call || (to.pc == now.pc && to.sp == now.sp))
        return true;
    const struct debug_thread thread = thread_of_id(session, id);
    const uint64_t sp_before = real_sp(session, id);
    uint64_t value = forced_result(session, thread, to.sp);
    struct text ignored = {0};
    const bool moved =
        debug_move_thread(session->target, thread, to, (struct debug_bytes){(uint8_t *)&value, sizeof value},
                          problem ? problem : &ignored);
    text_free(&ignored);
    if (moved && session->fake_stepped == id)
        session->fake_stepped = 0;
    session->has_jumped = moved && to.sp == sp_before;
    return moved;
}
