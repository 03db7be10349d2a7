/* Tests whether a cause could explain a difference. The launch runs several more times: each under another
 * seed, which reorders its atomics, and with each approximate result moved by its error bound. */
#ifndef VALIDATION_REPLAY_TRIALS_H
#define VALIDATION_REPLAY_TRIALS_H

#include "validation/replay/compare.h"

/* For a tracked run that has been compared. Findings go to `log`. False if a trial could not start. */
bool trials_run(const struct store_tracker *tracker, struct finding_log *log, struct variation *variation,
                struct text *error);

#endif
