/* XLA compiles nothing unless it has a cuDNN handle, even when it is told to use no closed library. So it
 * gets an empty one. Every other caller reaches cuDNN itself, as does any call of XLA's that would compute.
 */
#ifndef RUNTIME_REDIRECT_XLA_DNN_H
#define RUNTIME_REDIRECT_XLA_DNN_H

#include "runtime/redirect/loaded_object.h"

/* For each object, as it is loaded. */
void xla_dnn_interpose(const struct loaded_object *object);

#endif
