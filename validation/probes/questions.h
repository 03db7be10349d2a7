/* Questions to the driver and the runtime: attributes, refused launches, misused calls.
 *
 * A question is a series of calls, as text, so that a recording can be checked whatever becomes of the list:
 *     cuMemFree_v2(buffer) cuMemFree_v2(buffer)
 * An argument is a number, LOW:HIGH for two in one word, 'text, or one of these with an optional +OFFSET:
 *     buffer, host       4096 bytes of device and of host memory
 *     out, other, a-d    a word for the call to write; `*out` is what it holds now
 *     value              the same, and the answer shows it
 *     module             the kernels in questions.c
 *     kernel.NAME        one of them; runtime.NAME is one for the runtime
 *     arguments          a kernel's argument list: the address of `buffer` plus the offset
 *     no_buffer          the same, with 0 for that address
 * The answer is the code that each call returned. Three calls are our own:
 *     set(PLACE,WORD)    writes a word of the host's
 *     fill(buffer,'KIND) fills the buffer with values of a kind that values.c lists
 *     show(ADDRESS)      adds to the answer eight 32-bit words of the buffer, or one of `host` */
#ifndef VALIDATION_PROBES_QUESTIONS_H
#define VALIDATION_PROBES_QUESTIONS_H

#include "validation/probes/driver.h"
#include "validation/probes/job.h"

typedef ARRAY(const char *) question_list;

void questions_list(struct arena *arena, question_list *questions);
void questions_list_objects(struct arena *arena, question_list *questions);

#define QUESTIONS_ADD(questions, array)                   \
    for (size_t each = 0; each < COUNT_OF(array); each++) \
    ARRAY_PUSH(*(questions), (array)[each])

/* In the child. The outcome is LAUNCH_REFUSED if the question could not be put. */
void question_answer(const struct driver *driver, struct job *job);

#endif
