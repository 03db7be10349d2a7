/* Buffers that the program divides up itself, and says how. In such a heap, only its pieces may be touched.
 * Ranges that make no sense are ignored, since a declaration is only a hint. Safe from any thread. */
#ifndef EMU_PIECES_H
#define EMU_PIECES_H

#include "emu/emu.h"

/* It must lie in one buffer, and in no other heap. */
void emu_declare_heap(uint64_t start, uint64_t size);
void emu_withdraw_heap(uint64_t start);

void emu_declare_piece(uint64_t start, uint64_t size, const struct host_stack *caller);

/* A piece ends in two steps, since work that was submitted before the first may use it until the second. */
struct emu_retired_pieces;
/* The piece that starts there. */
struct emu_retired_pieces *emu_retire_piece(uint64_t start, const struct host_stack *caller);
/* All pieces of the heap that starts there; with 0, of every heap. */
struct emu_retired_pieces *emu_retire_heap_pieces(uint64_t start, const struct host_stack *caller);
void emu_end_pieces(struct emu_retired_pieces *retired);

#endif
