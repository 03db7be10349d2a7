#include "gdbstub/agent.h"

#include "gdbstub/machine.h"

enum agent_operation {
    AX_ADD = 0x02,
    AX_SUB,
    AX_MUL,
    AX_DIV_SIGNED,
    AX_DIV_UNSIGNED,
    AX_REM_SIGNED,
    AX_REM_UNSIGNED,
    AX_LSH,
    AX_RSH_SIGNED,
    AX_RSH_UNSIGNED,
    AX_LOG_NOT = 0x0e,
    AX_BIT_AND,
    AX_BIT_OR,
    AX_BIT_XOR,
    AX_BIT_NOT,
    AX_EQUAL,
    AX_LESS_SIGNED,
    AX_LESS_UNSIGNED,
    AX_EXT,
    AX_REF8,
    AX_REF16,
    AX_REF32,
    AX_REF64,
    AX_IF_GOTO = 0x20,
    AX_GOTO,
    AX_CONST8,
    AX_CONST16,
    AX_CONST32,
    AX_CONST64,
    AX_REG,
    AX_END,
    AX_DUP,
    AX_POP,
    AX_ZERO_EXT,
    AX_SWAP,
    AX_PICK = 0x32,
    AX_ROT,
};

enum { DEEPEST_STACK = 64, MOST_STEPS = 1 << 16 };

struct agent_machine {
    const struct text *code;
    struct debug_target *target;
    struct debug_thread thread;
    size_t next, depth;
    bool failed;
    uint64_t *stack;
};

/* Big-endian. */
static inline uint64_t fetch(struct agent_machine *m, uint32_t size)
{
    uint64_t value = 0;
    m->failed |= m->next + size > m->code->length;
    while (size-- && !m->failed)
        value = value << 8 | (uint8_t)m->code->chars[m->next++];
    return value;
}

static inline void push(struct agent_machine *m, uint64_t value)
{
    m->failed |= m->depth == DEEPEST_STACK;
    if (!m->failed)
        m->stack[m->depth++] = value;
}

static inline uint64_t peek(struct agent_machine *m, uint64_t below)
{
    m->failed |= below >= m->depth;
    return m->failed ? 0 : m->stack[m->depth - 1 - below];
}

static inline uint64_t pop(struct agent_machine *m)
{
    const uint64_t value = peek(m, 0);
    m->depth -= !m->failed;
    return value;
}

static uint64_t divide(struct agent_machine *m, enum agent_operation operation, uint64_t a, uint64_t b)
{
    m->failed |= !b;
    if (!b)
        return 0;
    switch (operation) {
    case AX_DIV_SIGNED: return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case AX_REM_SIGNED: return b == UINT64_MAX ? 0 : (uint64_t)((int64_t)a % (int64_t)b);
    case AX_DIV_UNSIGNED: return a / b;
    default: return a % b;
    }
}

static uint64_t combine(struct agent_machine *m, enum agent_operation operation)
{
    const uint64_t b = pop(m), a = pop(m);
    switch (operation) {
    case AX_ADD: return a + b;
    case AX_SUB: return a - b;
    case AX_MUL: return a * b;
    case AX_DIV_SIGNED:
    case AX_DIV_UNSIGNED:
    case AX_REM_SIGNED:
    case AX_REM_UNSIGNED: return divide(m, operation, a, b);
    case AX_LSH: return b < 64 ? a << b : 0;
    case AX_RSH_SIGNED: return (uint64_t)((int64_t)a >> min_u64(b, 63));
    case AX_RSH_UNSIGNED: return b < 64 ? a >> b : 0;
    case AX_BIT_AND: return a & b;
    case AX_BIT_OR: return a | b;
    case AX_BIT_XOR: return a ^ b;
    case AX_EQUAL: return a == b;
    case AX_LESS_SIGNED: return (int64_t)a < (int64_t)b;
    case AX_LESS_UNSIGNED: return a < b;
    default: m->failed = true; return 0;
    }
}

static uint64_t extend(uint64_t value, uint64_t bits, bool is_signed)
{
    const uint64_t unused = bits && bits < 64 ? 64 - bits : 0;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

static uint64_t load(struct agent_machine *m, size_t size)
{
    uint64_t value = 0;
    const uint64_t address = pop(m);
    m->failed |= debug_read(m->target, m->thread, address, &value, size) != size;
    return value;
}

static uint64_t read_register(struct agent_machine *m, uint64_t number)
{
    struct debug_frame frame = {0};
    m->failed |= (number != MACHINE_GDB_SP && number != MACHINE_GDB_PC) ||
                 !debug_frame(m->target, m->thread, 0, &frame);
    return number == MACHINE_GDB_SP ? frame.sp : frame.pc;
}

/* Moves the top of the stack under the `count - 1` values below it. */
static void rotate(struct agent_machine *m, size_t count)
{
    const uint64_t top = peek(m, 0);
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = i + 1 < count ? peek(m, i + 1) : top;
        if (!m->failed)
            m->stack[m->depth - 1 - i] = value;
    }
}

static void execute(struct agent_machine *m, enum agent_operation operation)
{
    uint64_t operand;
    switch (operation) {
    case AX_LOG_NOT: push(m, !pop(m)); break;
    case AX_BIT_NOT: push(m, ~pop(m)); break;
    case AX_EXT:
    case AX_ZERO_EXT:
        operand = fetch(m, 1);
        push(m, extend(pop(m), operand, operation == AX_EXT));
        break;
    case AX_REF8:
    case AX_REF16:
    case AX_REF32:
    case AX_REF64: push(m, load(m, 1u << (operation - AX_REF8))); break;
    case AX_IF_GOTO:
    case AX_GOTO:
        operand = fetch(m, 2);
        m->next = operation == AX_GOTO || pop(m) ? operand : m->next;
        break;
    case AX_CONST8:
    case AX_CONST16:
    case AX_CONST32:
    case AX_CONST64: push(m, fetch(m, 1u << (operation - AX_CONST8))); break;
    case AX_REG: push(m, read_register(m, fetch(m, 2))); break;
    case AX_DUP: push(m, peek(m, 0)); break;
    case AX_PICK: push(m, peek(m, fetch(m, 1))); break;
    case AX_POP: pop(m); break;
    case AX_SWAP: rotate(m, 2); break;
    case AX_ROT: rotate(m, 3); break;
    default: push(m, combine(m, operation));
    }
}

bool agent_evaluate(const struct text *code, struct debug_target *target, struct debug_thread thread,
                    uint64_t *result)
{
    uint64_t stack[DEEPEST_STACK];
    struct agent_machine m = {.code = code, .target = target, .thread = thread, .stack = stack};
    for (uint32_t steps = 0; steps < MOST_STEPS && !m.failed; steps++) {
        const enum agent_operation operation = (enum agent_operation)fetch(&m, 1);
        if (operation == AX_END) {
            *result = pop(&m);
            return !m.failed;
        }
        execute(&m, operation);
    }
    return false;
}
