/* A run's memory against the recording's. */
#ifndef VALIDATION_REPLAY_COMPARE_H
#define VALIDATION_REPLAY_COMPARE_H

#include "validation/replay/replay.h"
#include "validation/replay/tracker.h"

struct difference {
    uint64_t count; /* of elements; the rest is about the first */
    uint32_t buffer;
    uint64_t offset, recorded, emulated;
    enum ptx_type type;
    uint32_t causes;
    bool is_other_set; /* the causes only reorder the buffer, but the recording has other values */
};

/* Elements whose bits differ, by what they amount to. */
struct comparison {
    struct difference by_agreement[REPLAY_DIFFERS + 1];
};

/* How far the values of one store move from trial to trial. */
struct spread {
    double distance;
    uint64_t steps; /* in ulps, or units of an integer */
};

/* What trials have shown. A zeroed value has had none. */
struct variation {
    struct spread *by_site; /* as the tracker numbers them; 0 is for no store */
    bool *changes_set;      /* by buffer: some trial left other words in it, not only in another order */
};

/* Adds what a trial, of the same launch, has done otherwise than the tracked run. */
void variation_add(struct variation *variation, const struct store_tracker *tracker,
                   const struct replay_run *trial);
void variation_free(struct variation *variation);

/* Without a tracker, stops at the first byte that differs. Without trials, any element that has a cause is
 * order-dependent. False if the recording cannot be read. */
bool compare_run(const struct replay_run *run, const struct store_tracker *tracker,
                 const struct variation *variation, uint64_t ulps, struct comparison *comparison,
                 struct text *error);

/* The worst that was found. */
enum agreement comparison_agreement(const struct comparison *comparison);

/* Lines that say where it is, and both values. */
void difference_describe(const struct replay_run *run, const struct difference *difference, struct text *out);
void writer_describe(const struct writer_of_byte *writer, struct text *out);

#endif
