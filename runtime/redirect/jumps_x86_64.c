#include "runtime/redirect/jumps.h"

#ifdef __x86_64__

#include <string.h>

#include "runtime/process/handle.h"

/* gdb puts a breakpoint a few bytes into a function, and on deleting it writes back the byte that it found
 * in the file. So where there is room, only a two-byte hop goes at the start, and the jump goes here. */
enum { JUMP_OFFSET = 64 };

struct __attribute__((packed)) absolute_jump {
    uint8_t opcode[6];
    void (*target)(void);
};

struct __attribute__((packed)) entry_stub {
    uint8_t set_r10d[2];
    uint32_t copy;
    uint8_t set_r11[2];
    void (*target)(void);
    struct absolute_jump jump;
};

static struct absolute_jump jump_to(void (*target)(void))
{
    return (struct absolute_jump){{0xff, 0x25}, target}; /* jmp *0(%rip) */
}

static void write_jump(const struct redirection *function, struct patch_thunk thunk)
{
    static const uint8_t hop[] = {0xeb, JUMP_OFFSET - 2}; /* jmp .+64 */
    const struct entry_stub stub = {
        {0x41, 0xba}, thunk.argument, {0x49, 0xbb}, function->target, jump_to(thunk.code)};
    uint8_t *code = as_pointer(function->address);
    if (function->room >= JUMP_OFFSET + sizeof stub) {
        memcpy(code, hop, sizeof hop);
        code += JUMP_OFFSET;
    }
    if (thunk.code && function->room >= sizeof stub) {
        memcpy(code, &stub, sizeof stub);
    } else {
        /* Of a runtime's calls, only __cudaLaunchKernel is this short and has a last error. It follows
         * another call to its copy. */
        const struct absolute_jump jump = jump_to(function->target);
        memcpy(code, &jump, sizeof jump);
    }
}

bool jumps_write(const redirections *functions, struct patch_thunk thunk)
{
    for (size_t i = 0; i < functions->count; i++)
        if (functions->items[i].room < sizeof(struct absolute_jump))
            return false;
    for (size_t i = 0; i < functions->count; i++)
        write_jump(&functions->items[i], thunk);
    return true;
}

#endif
