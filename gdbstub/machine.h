/* All that depends on the host's processor. gdb debugs one architecture at a time, so device threads pose as
 * threads of the host's. Each processor's functions are in a file of its name. */
#ifndef GDBSTUB_MACHINE_H
#define GDBSTUB_MACHINE_H

#include <elf.h>
#include <string.h>

#include "base/text.h"
#include "debugger/target.h"

#ifdef __aarch64__
enum {
    MACHINE_ELF = EM_AARCH64,
    MACHINE_DWARF_SP = 31,
    MACHINE_DWARF_RETURN_ADDRESS = 30,
    MACHINE_GDB_SP = 31,
    MACHINE_GDB_PC = 32,
    MACHINE_REGISTER_BYTES = 788,
};
#else
enum {
    MACHINE_ELF = EM_X86_64,
    MACHINE_DWARF_SP = 7,
    MACHINE_DWARF_RETURN_ADDRESS = 16,
    MACHINE_GDB_SP = 7, /* as stop replies and agent expressions number them */
    MACHINE_GDB_PC = 16,
    MACHINE_REGISTER_BYTES = 536, /* the part of a `g` packet that every gdb knows */
};
#endif

struct machine_registers {
    uint8_t bytes[MACHINE_REGISTER_BYTES];
};

/* By the offset in a `g` packet. */
static inline uint64_t register_at(const struct machine_registers *registers, size_t offset)
{
    uint64_t value;
    memcpy(&value, registers->bytes + offset, sizeof value);
    return value;
}

static inline void set_register_at(struct machine_registers *registers, size_t offset, uint64_t value)
{
    memcpy(registers->bytes + offset, &value, sizeof value);
}

struct debug_frame machine_frame(const struct machine_registers *registers);
void machine_set_frame(struct machine_registers *registers, struct debug_frame frame);

/* Where a function returns a scalar, or the address of a structure. */
uint64_t machine_result(const struct machine_registers *registers, bool is_float);
void machine_set_result(struct machine_registers *registers, uint64_t result);

/* A call that gdb has set up. Start with all but `registers` and `read_stack` zero. */
struct machine_call {
    const struct machine_registers *registers;
    uint64_t (*read_stack)(void *self, uint64_t address);
    void *self;
    uint32_t integers, floats, stacked; /* arguments so far */
};

/* Where the callee is to put a structure that it returns. It comes before the arguments. */
uint64_t machine_result_address(struct machine_call *call);
uint64_t machine_next_argument(struct machine_call *call, bool is_float);
struct debug_frame machine_frame_after_return(const struct machine_call *call);

/* STATEMENT_BYTES of code that does nothing, and that a disassembler shows with the symbol at `label`. */
void machine_put_statement(struct text *code, uint64_t pc, uint64_t label);

#endif
