#include "runtime/redirect/jumps.h"

#ifdef __aarch64__

#include <string.h>

#include "runtime/process/handle.h"

/* gdb puts a breakpoint after a function's prologue, and on deleting it writes back what it found in the
 * file. So where there is room, only a branch goes at the start, and the stub goes at the end. */
enum { INSTRUCTION_BYTES = 4, BRANCH_REACH = 128 << 20 };

struct __attribute__((packed)) entry_stub {
    uint32_t code[4];
    void (*target)(void), (*next)(void);
    uint32_t argument;
};

static void write_code(uintptr_t address, const void *code, size_t size)
{
    char *start = memcpy(as_pointer(address), code, size);
    __builtin___clear_cache(start, start + size);
}

static void write_stub(const struct redirection *function, uintptr_t place, struct patch_thunk thunk)
{
    const uint32_t branch = 0x14000000 | (uint32_t)((place - function->address) >> 2 & 0x3ffffff);
    const struct entry_stub stub = {{
                                        0x58000091, /* ldr x17, target */
                                        0x580000b0, /* ldr x16, next */
                                        0x180000c9, /* ldr w9, argument */
                                        0xd61f0200, /* br x16 */
                                    },
                                    function->target,
                                    thunk.code ? thunk.code : function->target,
                                    thunk.argument};
    write_code(function->address, &branch, sizeof branch);
    write_code(place, &stub, sizeof stub);
}

static uintptr_t last_stub_in(const struct redirection *function)
{
    return function->address + function->room - sizeof(struct entry_stub);
}

static bool is_short(const struct redirection *function)
{
    return function->room < sizeof(struct entry_stub);
}

/* Compilers do not pad functions here, and some have two instructions. Their stubs go into the longest one,
 * below its own. */
bool jumps_write(const redirections *functions, struct patch_thunk thunk)
{
    const struct redirection *first = functions->items, *end = first + functions->count, *longest = first;
    for (const struct redirection *function = first; function < end; function++)
        if (function->room > longest->room)
            longest = function;
    size_t needed = INSTRUCTION_BYTES + sizeof(struct entry_stub);
    for (const struct redirection *function = first; function < end; function++) {
        if (!is_short(function))
            continue;
        needed += sizeof(struct entry_stub);
        const uintptr_t span = max_u64(function->address, longest->address + longest->room) -
                               min_u64(function->address, longest->address);
        if (function->room < INSTRUCTION_BYTES || needed > longest->room || span >= BRANCH_REACH)
            return false;
    }
    size_t borrowed = 0;
    for (const struct redirection *function = first; function < end; function++) {
        borrowed += is_short(function) ? sizeof(struct entry_stub) : 0;
        write_stub(function, is_short(function) ? last_stub_in(longest) - borrowed : last_stub_in(function),
                   thunk);
    }
    return true;
}

#endif
