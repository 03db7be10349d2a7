#include "emu/memory/storage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/shortage.h"
#include "emu/mapping.h"
#include "emu/memory/pages.h"
#include "emu/memory/pattern.h"
#include "emu/state/engine.h"
#include "emu/state/observer.h"

enum { MAP_FROM_BYTES = 128 << 10, HUGE_PAGE = 2 << 20, CACHE_LINE = 64 };

/* Large buffers are staggered, so that a[i], b[i] and c[i] do not compete for one cache set. */
enum { COLOURS = 16, COLOUR_STEP = 13 * CACHE_LINE };

/* Huge pages speed up streaming, but would commit too much of a vast buffer that is touched sparsely. */
#define HUGE_PAGES_UP_TO (1ull << 30)

/* Writing to views of the pattern for the first time takes nine times as long as filling huge pages, so
 * buffers of middling size are filled at once while they total little. Tiny ones always are. */
enum { FILL_ALWAYS = 32 << 10, FILL_AT_MOST = 64 << 20, FILL_BUDGET = 256 << 20 };

/* Loops allocate and free the same sizes, so the pages of the last few filled buffers are kept for the next.
 */
enum { SPARES = 4 };

/* While anyone holds memory, freed storage must stay mapped, for the sake of an access that raced with the
 * free. It goes to later buffers meanwhile, which keeps such an access away from the host's own data.
 * Host-visible storage is tied to its address and cannot, so only the latest of it stays. */
enum { SIZE_CLASSES = 64, HOST_VISIBLE_KEPT = 64 };

struct piece {
    void *storage;
    uint64_t size; /* 0 for none */
};

static struct {
    uint32_t holders, colour;
    uint64_t filled_bytes;
    struct piece spares[SPARES], host_visible[HOST_VISIBLE_KEPT];
    uint32_t next_spare, next_host_visible;
    ARRAY(struct piece) retired[2][SIZE_CLASSES]; /* by whether it is mapped, and the log of its size */
    uint64_t retired_count;
} pool;

/* Rounds `size` up, so that the storage can serve its whole class in turn. NULL if none is retired. */
static void *reuse_retired(bool mapped, uint64_t *size)
{
    if (!pool.holders)
        return NULL;
    const uint32_t class = 64 - (uint32_t)__builtin_clzll(*size - 1);
    *size = 1ull << class;
    if (pool.retired[mapped][class].count == 0)
        return NULL;
    const struct piece piece = pool.retired[mapped][class].items[--pool.retired[mapped][class].count];
    pool.retired_count--;
    *size = piece.size;
    return piece.storage;
}

static void prefer_huge_pages(void *memory, uint64_t size)
{
    if (memory && size >= 2ull * HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
}

/* Variables start with a value, and the host writes unseen to what it can reach. */
static bool starts_unwritten(const struct buffer *buffer)
{
    return buffer->is.kind == EMU_MEMORY_DEVICE || buffer->is.kind == EMU_MEMORY_HEAP;
}

static uint8_t fresh_byte(const struct buffer *buffer)
{
    return starts_unwritten(buffer) && !buffer->is.device->engine->settings.zero_memory ? EMU_FRESH_BYTE : 0;
}

static uint64_t shadow_bytes(const struct buffer *buffer)
{
    return observers_shadow_size(buffer, buffer->is.device->engine);
}

/* What a large buffer needs in any colour. Any shadow comes after. */
static uint64_t paged_bytes(const struct buffer *buffer)
{
    return align_up((uint64_t)COLOURS * COLOUR_STEP + buffer->is.size + READ_SLACK, (uint64_t)getpagesize());
}

static bool place(struct buffer *buffer, enum storage_origin origin, uint8_t *storage, uint64_t size,
                  uint64_t offset)
{
    if (!storage)
        return false;
    const uint64_t shadow = shadow_bytes(buffer);
    buffer->origin = origin;
    buffer->storage = storage;
    buffer->storage_size = size;
    buffer->is.bytes = storage + offset;
    buffer->shadow = shadow ? storage + size - shadow : NULL;
    return true;
}

static bool acquire_with_alias(struct buffer *buffer, uint64_t size)
{
    const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    void *hosts = mmap((void *)(uintptr_t)buffer->is.start, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (hosts == MAP_FAILED)
        return false;
    void *alias = (uintptr_t)hosts == buffer->is.start ? mremap(hosts, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
    if (alias == MAP_FAILED)
        munmap(hosts, size);
    return alias != MAP_FAILED && place(buffer, STORAGE_ALIAS, alias, size, 0);
}

/* Anywhere, if the buffer has no start yet. */
static bool acquire_host_visible(struct buffer *buffer, uint64_t extent)
{
    const uint64_t needed = buffer->is.size + READ_SLACK, size = max_u64(needed, extent);
    if (buffer->is.start && !extent && observers_need_aliases(buffer->is.device->engine) &&
        acquire_with_alias(buffer, size))
        return true;
    void *memory =
        pages_map((void *)(uintptr_t)buffer->is.start, size, buffer->is.start ? MAP_FIXED_NOREPLACE : 0);
    if (size == needed && size <= HUGE_PAGES_UP_TO)
        prefer_huge_pages(memory, size);
    return place(buffer, STORAGE_MAPPED, memory, size, 0);
}

static bool acquire_small(struct buffer *buffer, uint64_t needed)
{
    /* Heap blocks come by the million, and need no more alignment than malloc's. */
    const uint64_t alignment = buffer->is.kind == EMU_MEMORY_HEAP ? 1 : CACHE_LINE;
    uint64_t size = needed + alignment - 1;
    uint8_t *memory = reuse_retired(false, &size);
    memory = memory ? memset(memory, 0, size) : calloc(1, size);
    return place(buffer, STORAGE_ALLOCATED, memory, size, -(uintptr_t)memory % alignment);
}

static void *take_spare(uint64_t size)
{
    for (struct piece *spare = pool.spares; spare < pool.spares + SPARES; spare++) {
        if (spare->size == size) {
            spare->size = 0;
            return spare->storage;
        }
    }
    return NULL;
}

static bool acquire_large(struct buffer *buffer)
{
    const uint64_t offset = (uint64_t)(pool.colour++ % COLOURS) * COLOUR_STEP;
    const uint64_t needed = paged_bytes(buffer) + shadow_bytes(buffer);
    uint64_t size = needed;
    void *memory = buffer->filled && !shadow_bytes(buffer) ? take_spare(size) : NULL;
    if (!memory)
        memory = reuse_retired(true, &size);
    if (!memory)
        memory = pages_map(NULL, size, 0);
    if (memory && fresh_byte(buffer) && !buffer->filled && pattern_view(memory, paged_bytes(buffer)))
        return place(buffer, STORAGE_VIEWS, memory, size, offset);
    if (needed <= HUGE_PAGES_UP_TO)
        prefer_huge_pages(memory, size);
    return place(buffer, STORAGE_MAPPED, memory, size, offset);
}

static bool is_cheap_to_fill(uint64_t size)
{
    return size < FILL_ALWAYS || (size <= FILL_AT_MOST && pool.filled_bytes + size <= FILL_BUDGET);
}

bool storage_acquire(struct buffer *buffer, uint64_t extent)
{
    if (!shortage_is_over())
        return false;
    if (is_host_visible(buffer->is.kind))
        return acquire_host_visible(buffer, extent);
    const uint64_t needed = buffer->is.size + READ_SLACK + shadow_bytes(buffer);
    buffer->filled = starts_unwritten(buffer) && is_cheap_to_fill(buffer->is.size);
    const bool large = needed >= MAP_FROM_BYTES || (starts_unwritten(buffer) && !buffer->filled);
    const bool acquired = large ? acquire_large(buffer) : acquire_small(buffer, needed);
    if (acquired && buffer->filled) {
        memset(buffer->is.bytes, fresh_byte(buffer), buffer->is.size);
        pool.filled_bytes += buffer->is.size;
    }
    return acquired;
}

void storage_adopt(struct buffer *buffer, void *mapping)
{
    buffer->origin = STORAGE_SHARED;
    buffer->storage = buffer->is.bytes = mapping;
    buffer->storage_size = buffer->is.size + EMU_MAPPING_SLACK;
    buffer->shadow = NULL;
    buffer->filled = false;
}

void storage_drop_pattern(struct buffer *buffer, bool all_will_be_written)
{
    if (buffer->origin != STORAGE_VIEWS || !pages_map(buffer->storage, paged_bytes(buffer), MAP_FIXED))
        return;
    if (all_will_be_written || paged_bytes(buffer) <= HUGE_PAGES_UP_TO)
        prefer_huge_pages(buffer->storage, paged_bytes(buffer));
    pattern_forget(paged_bytes(buffer));
    buffer->origin = STORAGE_MAPPED;
}

void storage_refresh(struct buffer *buffer)
{
    if (buffer->filled) {
        memset(buffer->is.bytes, fresh_byte(buffer), buffer->is.size);
    } else if (!fresh_byte(buffer)) {
        pages_zero(buffer->storage, paged_bytes(buffer), PAGES_PRIVATE);
    } else {
        storage_drop_pattern(buffer, false);
        if (pattern_view(buffer->storage, paged_bytes(buffer)))
            buffer->origin = STORAGE_VIEWS;
    }
    if (buffer->shadow)
        pages_zero(buffer->shadow, shadow_bytes(buffer), PAGES_PRIVATE);
}

static void give_back(bool mapped, struct piece piece)
{
    if (!mapped)
        free(piece.storage);
    else if (piece.size)
        munmap(piece.storage, piece.size);
}

/* Keeps a mapped piece in place of an older one. */
static void replace_piece(struct piece *slot, struct piece piece)
{
    give_back(true, *slot);
    *slot = piece;
}

static void retire(const struct buffer *buffer, bool mapped, struct piece piece)
{
    if (mapped && !pages_map(piece.storage, piece.size, MAP_FIXED))
        return; /* it could not be cleared for another buffer, and may not be unmapped */
    if (is_host_visible(buffer->is.kind))
        replace_piece(&pool.host_visible[pool.next_host_visible++ % HOST_VISIBLE_KEPT], piece);
    else
        ARRAY_PUSH(pool.retired[mapped][63 - __builtin_clzll(piece.size)], piece);
    pool.retired_count++;
}

void storage_release(const struct buffer *buffer)
{
    if (buffer->origin == STORAGE_BORROWED)
        return;
    if (buffer->filled)
        pool.filled_bytes -= buffer->is.size;
    if (buffer->origin == STORAGE_VIEWS)
        pattern_forget(paged_bytes(buffer));
    if (buffer_has_alias(buffer))
        munmap((void *)(uintptr_t)buffer->is.start, buffer->storage_size);
    const bool mapped = buffer->origin != STORAGE_ALLOCATED;
    const struct piece piece = {buffer->storage, buffer->storage_size};
    if (pool.holders)
        retire(buffer, mapped, piece);
    else if (mapped && buffer->filled)
        replace_piece(&pool.spares[pool.next_spare++ % SPARES], piece);
    else
        give_back(mapped, piece);
}

void storage_hold(void) { pool.holders++; }

void storage_unhold(void)
{
    if (--pool.holders || !pool.retired_count)
        return;
    pool.retired_count = 0;
    for (size_t i = 0; i < HOST_VISIBLE_KEPT; i++)
        replace_piece(&pool.host_visible[i], (struct piece){0});
    for (size_t mapped = 0; mapped < COUNT_OF(pool.retired); mapped++)
        for (size_t class = 0; class < SIZE_CLASSES; class ++)
            while (pool.retired[mapped][class].count)
                give_back(mapped, pool.retired[mapped][class].items[--pool.retired[mapped][class].count]);
}
