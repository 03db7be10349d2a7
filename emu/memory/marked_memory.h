/* Finds the marks (marks.h) of an address, and keeps them for the plain handlers. */
#ifndef EMU_MEMORY_MARKED_MEMORY_H
#define EMU_MEMORY_MARKED_MEMORY_H

#include "emu/memory/access.h"
#include "emu/memory/buffer_marks.h"
#include "emu/state/definedness.h"
#include "emu/state/transfers.h"

/* For an address that the warp may reach. NULL where every byte counts as having a value. */
struct marks *marks_at(const struct warp *warp, uint64_t address);

/* Whether a plain load or atomic may go on; if not, it has left by a side exit. */
bool read_needs_no_shadow(struct warp *warp, const struct op *op, const struct location from[WARP_SIZE]);
void define_stored(const struct warp *warp, const struct op *op, const struct location to[WARP_SIZE]);
void define_location(const struct warp *warp, uint64_t address, struct location location, uint32_t size);

/* The last step of reach_extent: the bytes that the handler is to use, or NULL after a side exit. */
uint8_t *follow_extent(struct warp *warp, const struct op *op, uint32_t lane, const struct extent *extent,
                       uint8_t *bytes);
/* For a handler that has located `count` runs at once: false if it must reach them one by one instead. */
bool follow_runs(const struct warp *warp, const struct extent *first, const uint8_t *bytes, uint32_t count,
                 uint64_t stride);
/* The same for a range of which any part may be used. */
bool extent_is_known_defined(const struct warp *warp, const struct extent *extent, const uint8_t *bytes);
/* An asynchronous copy passes on what is undefined as it is issued, once it has reached both ends. */
void follow_copy(struct warp *warp, const struct op *op, uint32_t lane, uint64_t to, uint64_t from,
                 const struct async_transfer *transfer);

#endif
