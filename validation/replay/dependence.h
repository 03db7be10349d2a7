/* What the value that a statement stores is, and why a correct card might store another.
 *
 * This follows registers, branches and memory through the whole kernel without regard to order, so it errs
 * towards finding a reason. trials.h then tests it. */
#ifndef VALIDATION_REPLAY_DEPENDENCE_H
#define VALIDATION_REPLAY_DEPENDENCE_H

#include "base/alloc.h"
#include "ptx_parser/module.h"

enum cause {
    CAUSE_APPROXIMATION = 1 << 0,
    CAUSE_FLOAT_ATOMIC = 1 << 1,
    CAUSE_ATOMIC = 1 << 2,
    CAUSE_CLOCK = 1 << 3,
    CAUSE_SCHEDULE = 1 << 4,
};

/* No trial shows what a card's clock or scheduler would do. */
enum { UNTESTABLE_CAUSES = CAUSE_CLOCK | CAUSE_SCHEDULE };

struct stored_value {
    enum ptx_type element; /* never a pair; PTX_NO_TYPE if the statement has no type */
    uint32_t causes;
};

struct dependence;

/* `functions` are a kernel and all that it can call. */
struct dependence *dependence_find(const struct ptx_function *const *functions, size_t count);
void dependence_free(struct dependence *dependence);

struct stored_value dependence_of_store(const struct dependence *dependence,
                                        const struct ptx_function *function, uint32_t statement);

/* "approximate instructions; a clock" */
void causes_describe(uint32_t causes, struct text *out);

#endif
