#include "report/finding.h"

static const struct {
    const char *name, *meaning;
} kinds[FINDING_KIND_COUNT] = {
    [FINDING_OUT_OF_BOUNDS] = {"out-of-bounds", "An access, copy or memset leaves its buffer or variable."},
    [FINDING_USE_AFTER_FREE] = {"use-after-free", "Memory is used after it has been freed."},
    [FINDING_MISALIGNED] = {"misaligned", "An address is not a multiple of the size of the access."},
    [FINDING_INVALID_ADDRESS] = {"invalid-address",
                                 "An address is near no allocation, or is of the wrong side."},
    [FINDING_INVALID_FREE] = {"invalid-free", "What is freed is not the start of a live allocation."},
    [FINDING_STACK_OVERFLOW] = {"stack-overflow", "Calls need more than a thread's stack."},
    [FINDING_ASSERT] = {"assert", "An assertion fails in device code."},
    [FINDING_TRAP] = {"trap", "A thread traps."},
    [FINDING_BARRIER_DIVERGENCE] = {"barrier-divergence", "Threads disagree about a barrier."},
    [FINDING_WARP_MASK] = {"warp-mask", "Lanes disagree about which of them take part in an instruction."},
    [FINDING_DEADLOCK] = {"deadlock", "Threads wait for something that can never happen."},
    [FINDING_RACE] = {"race", "Nothing orders two accesses, of which one is a write."},
    [FINDING_UNINITIALIZED] = {"uninitialized", "A value that nothing wrote affects what the program does."},
    [FINDING_NUMERIC] = {"numeric",
                         "Finite values give an infinity or a NaN, or an integer is divided by zero."},
    [FINDING_LEAK] = {"leak", "An allocation is never freed."},
    [FINDING_UNSUPPORTED] = {"unsupported", "The program uses an instruction or a call that ptxemu lacks."},
    [FINDING_LAUNCH_LIMIT] = {"launch-limit", "The card would refuse a launch."},
    [FINDING_API_ERROR] = {"api-error", "A call to the CUDA runtime or driver fails."},
    [FINDING_INCOMPLETE] = {"incomplete", "Part of the program was not run, or not checked."},
    [FINDING_MISMATCH] = {"mismatch", "A result differs from the expected or the recorded one."},
};

const char *finding_kind_name(enum finding_kind kind) { return kinds[kind].name; }

const char *finding_kind_meaning(enum finding_kind kind) { return kinds[kind].meaning; }

const char *finding_severity_name(enum finding_severity severity)
{
    return severity == FINDING_ERROR ? "error" : "warning";
}
