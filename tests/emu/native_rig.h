/* For seeded programs that compiled code and the interpreter must run alike. */
#ifndef TESTS_EMU_NATIVE_RIG_H
#define TESTS_EMU_NATIVE_RIG_H

#include "rig.h"

/* Of `in`. Most of its words are below 256. */
enum { MEMORY_BYTES = 4096 };

struct writer {
    struct text ptx;
    uint64_t seed;
    uint32_t labels, statements_left;
};

static inline uint32_t below(struct writer *w, uint32_t bound)
{
    return (uint32_t)(next_random(&w->seed) % bound);
}

#define ONE_OF(w, ...) ((const char *[]){__VA_ARGS__}[below(w, COUNT_OF(((const char *[]){__VA_ARGS__})))])

/* The program's number picks the checks, the vector width and the size of a block. Frees the text. */
void compare_with_interpreter(uint64_t program, struct text ptx);

#endif
