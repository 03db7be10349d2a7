#include "gdbstub/bytes.h"
#include "gdbstub/machine.h"

/* Offsets in a `g` packet. */
enum { RAX = 0, RCX = 16, RDX = 24, RSI = 32, RDI = 40, RSP = 56, R8 = 64, R9 = 72, RIP = 128, XMM0 = 276 };
enum { XMM_BYTES = 16, XMM_ARGUMENTS = 8, SLOT_BYTES = 8 };

struct debug_frame machine_frame(const struct machine_registers *registers)
{
    return (struct debug_frame){.pc = register_at(registers, RIP), .sp = register_at(registers, RSP)};
}

void machine_set_frame(struct machine_registers *registers, struct debug_frame frame)
{
    set_register_at(registers, RIP, frame.pc);
    set_register_at(registers, RSP, frame.sp);
}

uint64_t machine_result(const struct machine_registers *registers, bool is_float)
{
    return register_at(registers, is_float ? XMM0 : RAX);
}

void machine_set_result(struct machine_registers *registers, uint64_t result)
{
    set_register_at(registers, RAX, result);
    set_register_at(registers, XMM0, result);
}

uint64_t machine_next_argument(struct machine_call *call, bool is_float)
{
    static const size_t integers[] = {RDI, RSI, RDX, RCX, R8, R9};
    if (is_float && call->floats < XMM_ARGUMENTS)
        return register_at(call->registers, XMM0 + (size_t)XMM_BYTES * call->floats++);
    if (!is_float && call->integers < COUNT_OF(integers))
        return register_at(call->registers, integers[call->integers++]);
    return call->read_stack(call->self,
                            register_at(call->registers, RSP) + (uint64_t)SLOT_BYTES * ++call->stacked);
}

uint64_t machine_result_address(struct machine_call *call) { return machine_next_argument(call, false); }

struct debug_frame machine_frame_after_return(const struct machine_call *call)
{
    const uint64_t sp = register_at(call->registers, RSP);
    return (struct debug_frame){.pc = call->read_stack(call->self, sp), .sp = sp + SLOT_BYTES};
}

void machine_put_statement(struct text *code, uint64_t pc, uint64_t label)
{
    static const char nop_with_operand[] = {0x48, 0x0f, 0x1f, 0x05};
    text_append(code, nop_with_operand, sizeof nop_with_operand);
    put_fixed(code, label - (pc + STATEMENT_BYTES), 4);
}
