/* Whole pages of the host's memory, which take none of it until they are written. */
#ifndef EMU_MEMORY_PAGES_H
#define EMU_MEMORY_PAGES_H

#include <stdint.h>

/* Private zeros, or NULL. `placement` is 0, MAP_FIXED or MAP_FIXED_NOREPLACE. */
void *pages_map(void *address, uint64_t size, int placement);
/* Away from other mappings, so that both sorts still merge with their neighbours: Linux limits their number.
 */
void *pages_map_apart(uint64_t size);

enum page_backing { PAGES_PRIVATE, PAGES_SHARED, PAGES_OF_PATTERN };

/* As memset of 0, but it commits no page that was not committed. */
void pages_zero(uint8_t *bytes, uint64_t size, enum page_backing backing);

#endif
