/* The shape that a framework gives a buffer, and the index that an address stands for. */
#ifndef REPORT_TENSOR_H
#define REPORT_TENSOR_H

#include "report/finding.h"

/* Fills in one number for each axis. An offset outside the tensor goes into the index of its outermost axis.
 * False if it has no axes, or the offset lies between its elements. */
bool tensor_index_at(const struct finding_tensor *tensor, int64_t byte_offset, int64_t *index);

#endif
