#include "gdbstub/bytes.h"
#include "gdbstub/machine.h"

/* Offsets in a `g` packet. */
enum { X0 = 0, X8 = 64, X30 = 240, SP = 248, PC = 256, V0 = 268 };
enum { VECTOR_BYTES = 16, REGISTER_ARGUMENTS = 8, SLOT_BYTES = 8 };

struct debug_frame machine_frame(const struct machine_registers *registers)
{
    return (struct debug_frame){.pc = register_at(registers, PC), .sp = register_at(registers, SP)};
}

void machine_set_frame(struct machine_registers *registers, struct debug_frame frame)
{
    set_register_at(registers, PC, frame.pc);
    set_register_at(registers, SP, frame.sp);
}

uint64_t machine_result(const struct machine_registers *registers, bool is_float)
{
    return register_at(registers, is_float ? V0 : X0);
}

void machine_set_result(struct machine_registers *registers, uint64_t result)
{
    set_register_at(registers, X0, result);
    set_register_at(registers, V0, result);
}

uint64_t machine_next_argument(struct machine_call *call, bool is_float)
{
    if (is_float && call->floats < REGISTER_ARGUMENTS)
        return register_at(call->registers, V0 + (size_t)VECTOR_BYTES * call->floats++);
    if (!is_float && call->integers < REGISTER_ARGUMENTS)
        return register_at(call->registers, X0 + (size_t)SLOT_BYTES * call->integers++);
    return call->read_stack(call->self,
                            register_at(call->registers, SP) + (uint64_t)SLOT_BYTES * call->stacked++);
}

uint64_t machine_result_address(struct machine_call *call) { return register_at(call->registers, X8); }

struct debug_frame machine_frame_after_return(const struct machine_call *call)
{
    return (struct debug_frame){.pc = register_at(call->registers, X30),
                                .sp = register_at(call->registers, SP)};
}

/* `adr xzr, LABEL; nop`. A label that is out of reach is not shown. */
void machine_put_statement(struct text *code, uint64_t pc, uint64_t label)
{
    const uint32_t adr = 0x1000001f, nop = 0xd503201f, reach = 1 << 20;
    const uint64_t offset = label - pc;
    put_fixed(code, offset < reach ? adr | (offset & 3) << 29 | offset >> 2 << 5 : nop, 4);
    put_fixed(code, nop, 4);
}
