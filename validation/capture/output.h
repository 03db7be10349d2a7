/* This process's part of the recording, and which launches belong in it. The caller holds the ledger's lock.
 */
#ifndef VALIDATION_CAPTURE_OUTPUT_H
#define VALIDATION_CAPTURE_OUTPUT_H

#include "validation/capture/ledger.h"
#include "validation/format/writer.h"

/* Whether any later launch could be recorded. */
bool output_is_wanted(void);
/* Counts a launch, and says whether it is to be recorded. If so, its module has been read. */
bool output_chooses(const struct host_kernel *kernel);

/* Opens the file at first. NULL once it cannot be written. */
struct writer *output_writer(void);
/* Writes a module's PTX if the file lacks it, and gives its number. */
uint32_t output_code(struct writer *writer, struct host_module *module);
/* Reports a write that has failed. */
void output_check(void);

#endif
