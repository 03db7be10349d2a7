/* A test runner wants to hear of a mistake again in each test. So whatever keeps a note that it has reported
 * something also keeps the epoch, and drops the note once that has passed. */
#ifndef REPORT_EPOCH_H
#define REPORT_EPOCH_H

#include <stdint.h>

/* Starts at 0, and rises whenever a log of this process forgets some findings. */
uint32_t finding_epoch(void);

#endif
