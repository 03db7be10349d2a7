/* The host memory behind buffers. The caller holds the address space's lock. */
#ifndef EMU_MEMORY_STORAGE_H
#define EMU_MEMORY_STORAGE_H

#include "emu/memory/address_space.h"

static inline bool is_host_visible(enum emu_memory_kind kind)
{
    return kind == EMU_MEMORY_MANAGED || kind == EMU_MEMORY_PINNED || kind == EMU_MEMORY_MANAGED_VARIABLE;
}

/* Sets is.bytes. Host-visible memory is mapped at is.start, over at least `extent` bytes. */
bool storage_acquire(struct buffer *buffer, uint64_t extent);
/* Lets that many more bytes of its details be written. False if they cannot be spared. */
bool storage_add_details(struct marks *marks, uint64_t bytes);
/* Gives it a mapping of emu/mapping.h instead, in which the init check sees nothing. */
void storage_adopt(struct buffer *buffer, void *mapping);
/* The buffer's contents are no longer wanted, so it can have pages that are faster to write. */
void storage_drop_pattern(struct buffer *buffer, bool all_will_be_written);
/* Makes device memory as it was when new, in the same place. */
void storage_refresh(struct buffer *buffer);
/* The storage stays mapped for as long as anyone holds memory. */
void storage_release(const struct buffer *buffer);
void storage_hold(void);
void storage_unhold(void);

#endif
