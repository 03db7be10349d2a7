#include "emu/memory/storage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/shortage.h"
#include "emu/mapping.h"
#include "emu/memory/buffer_marks.h"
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

/* Where undefined values came from is kept in no more than this. */
enum { DETAIL_BUDGET = 128 << 20 };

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
    ARRAY(void *) retired_marks[SIZE_CLASSES];
    uint64_t retired_count, detail_bytes;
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

/* What a large buffer needs in any colour. */
static uint64_t paged_bytes(const struct buffer *buffer)
{
    return align_up((uint64_t)COLOURS * COLOUR_STEP + buffer->is.size + READ_SLACK, (uint64_t)getpagesize());
}

static bool place(struct buffer *buffer, enum storage_origin origin, uint8_t *storage, uint64_t size,
                  uint64_t offset)
{
    if (!storage)
        return false;
    buffer->origin = origin;
    buffer->storage = storage;
    buffer->storage_size = size;
    buffer->is.bytes = storage + offset;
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
    const uint64_t needed = paged_bytes(buffer);
    uint64_t size = needed;
    void *memory = buffer->filled ? take_spare(size) : NULL;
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

static bool acquire_bytes(struct buffer *buffer, uint64_t extent)
{
    if (is_host_visible(buffer->is.kind))
        return acquire_host_visible(buffer, extent);
    const uint64_t needed = buffer->is.size + READ_SLACK;
    buffer->filled = starts_unwritten(buffer) && is_cheap_to_fill(buffer->is.size);
    const bool large = needed >= MAP_FROM_BYTES || (starts_unwritten(buffer) && !buffer->filled);
    const bool acquired = large ? acquire_large(buffer) : acquire_small(buffer, needed);
    if (acquired && buffer->filled) {
        memset(buffer->is.bytes, fresh_byte(buffer), buffer->is.size);
        pool.filled_bytes += buffer->is.size;
    }
    return acquired;
}

static bool needs_marks(const struct buffer *buffer)
{
    const struct emu_engine *engine = buffer->is.device->engine;
    if (buffer->is.kind == EMU_MEMORY_MANAGED)
        return engine->definedness && (engine->settings.checks & EMU_CHECK_INIT) &&
               !engine->settings.zero_memory && is_cheap_to_fill(buffer->is.size);
    return engine->definedness && (starts_unwritten(buffer) || buffer->is.kind == EMU_MEMORY_GLOBAL_VARIABLE);
}

/* Marks and their details come in powers of two. */
static uint32_t class_of(uint64_t size) { return 64 - (uint32_t)__builtin_clzll(size | 1); }
static bool is_mapped_class(uint32_t class) { return 1ull << class >= MAP_FROM_BYTES; }

static void *acquire_zeros(uint64_t size)
{
    const uint32_t class = class_of(size);
    if (!pool.retired_marks[class].count)
        return is_mapped_class(class) ? pages_map_apart(1ull << class) : calloc(1, 1ull << class);
    void *storage = pool.retired_marks[class].items[--pool.retired_marks[class].count];
    pool.retired_count--;
    return is_mapped_class(class) ? pages_map(storage, 1ull << class, MAP_FIXED) : memset(storage, 0, size);
}

static uint64_t detail_storage_bytes(const struct marks *marks)
{
    return (uint64_t)(marks->end - marks->start + 3) / 4 * sizeof *marks->details;
}

/* If the host has no room for them, the buffer goes unchecked. */
static void acquire_marks(struct buffer *buffer)
{
    uint8_t *storage = acquire_zeros(marks_storage_bytes(buffer->is.size));
    if (!storage)
        return;
    marks_open(&buffer->marks, buffer->is.bytes, buffer->is.size, storage);
    if (buffer->is.kind == EMU_MEMORY_MANAGED) {
        buffer->marks.is_managed = true;
        for (uint64_t at = 0; at < buffer->is.size; at += sizeof(uint32_t))
            memcpy(buffer->is.bytes + at, &(uint32_t){MANAGED_FRESH_WORD}, sizeof(uint32_t));
        pool.filled_bytes += buffer->is.size;
    } else if (!starts_unwritten(buffer) || !(buffer->is.device->engine->settings.checks & EMU_CHECK_INIT)) {
        marks_fill(&buffer->marks, buffer->is.bytes, buffer->is.size);
    }
}

bool storage_acquire(struct buffer *buffer, uint64_t extent)
{
    if (!shortage_is_over())
        return false;
    const bool marked = needs_marks(buffer);
    if (!acquire_bytes(buffer, extent))
        return false;
    if (marked)
        acquire_marks(buffer);
    return true;
}

bool storage_add_details(struct marks *marks, uint64_t bytes)
{
    if (pool.detail_bytes + bytes > DETAIL_BUDGET)
        return false;
    if (!marks->details)
        marks->details = acquire_zeros(detail_storage_bytes(marks));
    if (!marks->details)
        return false;
    pool.detail_bytes += bytes;
    marks->detail_bytes += bytes;
    return true;
}

void storage_adopt(struct buffer *buffer, void *mapping)
{
    buffer->origin = STORAGE_SHARED;
    buffer->storage = buffer->is.bytes = mapping;
    buffer->storage_size = buffer->is.size + EMU_MAPPING_SLACK;
    buffer->marks.bias = 0;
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
    struct marks *marks = marks_of_buffer(buffer);
    if (marks) {
        uint64_t *details = marks->details;
        if (details)
            pages_zero((uint8_t *)details, detail_storage_bytes(marks), PAGES_PRIVATE);
        pool.detail_bytes -= marks->detail_bytes;
        pages_zero(marks->chunks, marks_storage_bytes(buffer->is.size), PAGES_PRIVATE);
        marks_open(marks, buffer->is.bytes, buffer->is.size, marks->chunks);
        marks->details = details;
    }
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

static void release_zeros(void *storage, uint64_t size)
{
    const uint32_t class = class_of(size);
    if (storage && pool.holders) {
        ARRAY_PUSH(pool.retired_marks[class], storage);
        pool.retired_count++;
    } else if (storage) {
        give_back(is_mapped_class(class), (struct piece){storage, 1ull << class});
    }
}

static void release_marks(const struct buffer *buffer)
{
    if (buffer->marks.is_managed)
        pool.filled_bytes -= buffer->is.size;
    pool.detail_bytes -= buffer->marks.detail_bytes;
    release_zeros(buffer->marks.chunks, marks_storage_bytes(buffer->is.size));
    release_zeros(buffer->marks.details, detail_storage_bytes(&buffer->marks));
}

void storage_release(const struct buffer *buffer)
{
    if (marks_of_buffer(buffer))
        release_marks(buffer);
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
    for (uint32_t class = 0; class < SIZE_CLASSES; class ++)
        while (pool.retired_marks[class].count)
            release_zeros(pool.retired_marks[class].items[--pool.retired_marks[class].count],
                          (1ull << class) - 1);
    for (size_t mapped = 0; mapped < COUNT_OF(pool.retired); mapped++)
        for (size_t class = 0; class < SIZE_CLASSES; class ++)
            while (pool.retired[mapped][class].count)
                give_back(mapped, pool.retired[mapped][class].items[--pool.retired[mapped][class].count]);
}
