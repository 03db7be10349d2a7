/* A graph keeps the address of the pageable memory that it copies, not the bytes. This notices when the
 * program frees such memory, with free or delete. Safe from any thread. */
#ifndef RUNTIME_MEMORY_HOST_FREES_H
#define RUNTIME_MEMORY_HOST_FREES_H

#include "report/finding.h"

/* The byte at this address is live, and a graph has been given it. Only the latest few hundred are watched.
 */
void host_frees_watch(uint64_t address);
/* Where it has been freed since; or NULL. */
const struct host_stack *host_frees_find(uint64_t address);

/* `intercept` is called at the first watch, and is to have host_frees_note called before each free. */
void host_frees_set_interceptor(void (*intercept)(void));
void host_frees_note(uint64_t block, uint64_t size);

#endif
