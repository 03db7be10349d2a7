/* Memory cannot be read between the nodes of a graph that the driver runs. So we run the nodes ourselves, one
 * after another in a stream, and record each kernel as any other launch. */
#ifndef VALIDATION_CAPTURE_GRAPH_RUN_H
#define VALIDATION_CAPTURE_GRAPH_RUN_H

#include <stdbool.h>

#include "base/map.h"
#include "runtime/abi/driver.h"

/* False if it has a node that only the driver can run: one that allocates, frees or branches. */
bool graph_can_run(CUgraph graph);

/* `disabled` has an entry for each node to skip, by its handle. */
CUresult graph_run(CUgraph graph, const struct map *disabled, CUstream stream);

#endif
