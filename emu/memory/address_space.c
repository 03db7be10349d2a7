#include "emu/memory/address_space.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "emu/mapping.h"
#include "emu/memory/buffer_marks.h"
#include "emu/memory/pages.h"
#include "emu/memory/storage.h"
#include "emu/state/engine.h"

#define GRANULE (1ull << GRANULE_SHIFT)
#define PACKED_GRANULE (1ull << PACKED_GRANULE_SHIFT)
#define WIDEST_GAP (64ull << 30)
#define USUAL_GAP (1ull << 30)

enum {
    FREED_REMEMBERED = 1 << 16,
    /* Linux allows about 65,000 mappings. Past this many, host-visible buffers are mapped gap and all, so
     * that neighbours merge into one. */
    SEPARATE_MAPPINGS = 1 << 14,
    /* Past this many heap blocks, the small ones are packed. */
    SPACIOUS_HEAP_BLOCKS = 1 << 20,
    LARGEST_PACKED_BLOCK = 64 << 10,
};

/* Addresses are handed out round a ring, so a freed one is reused as late as can be. */
struct zone {
    uint64_t start, end, cursor, live;
};

enum { ZONE_CONST, ZONE_DEVICE, ZONE_VIRTUAL, ZONE_HOST, ZONE_HEAP, ZONE_PACKED_HEAP, ZONE_COUNT };

struct buffer *_Atomic *granule_table;
struct buffer *_Atomic *_Atomic packed_granule_table;

static struct {
    pthread_mutex_t lock;
    struct zone zones[ZONE_COUNT];
    bool host_zone_is_taken;
    void *registered; /* a tsearch tree of the buffers that lie outside the space */
    _Atomic uint64_t registered_count;
    ARRAY(struct buffer *) records;
    struct buffer *oldest_freed, *newest_freed;
    uint64_t freed_count;
    struct arena arena;
} space = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* libptxemu and the preloaded runtime each hold a copy of this file, and a process may have both. The first
 * to start maps a page just past the space, where nothing of ours lies. */
static bool is_first_in_process(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    return mmap((void *)DEVICE_SPACE_END, 1, PROT_NONE, flags, -1, 0) != MAP_FAILED || errno != EEXIST;
}

/* ThreadSanitizer keeps these addresses for itself. */
static bool is_taken(const struct zone *zone)
{
    void *wanted = (void *)(uintptr_t)(zone->end - GRANULE); /* no buffer reaches this far */
    void *page = mmap(wanted, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (page != MAP_FAILED)
        munmap(page, 1);
    return page != wanted;
}

static void *map_table(uint64_t entries)
{
    const size_t size = entries * sizeof(struct buffer *);
    void *table =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    madvise(table, size, MADV_NOHUGEPAGE);
    return table;
}

static void create_table(void)
{
    const uint64_t eighth = (DEVICE_SPACE_END - DEVICE_SPACE_START) / 8;
    const uint64_t bounds[][2] = {
        [ZONE_CONST] = {window_start(WINDOW_CONST), window_start(WINDOW_END)},
        [ZONE_DEVICE] = {DEVICE_SPACE_START + 4 * WIDEST_GAP, EMU_VIRTUAL_START},
        [ZONE_VIRTUAL] = {EMU_VIRTUAL_START, EMU_VIRTUAL_END},
        [ZONE_HOST] = {EMU_VIRTUAL_END, DEVICE_SPACE_START + 6 * eighth},
        [ZONE_HEAP] = {DEVICE_SPACE_START + 6 * eighth, PACKED_START},
        [ZONE_PACKED_HEAP] = {PACKED_START, DEVICE_SPACE_END},
    };
    const bool first = is_first_in_process();
    for (uint32_t i = 0; i < ZONE_COUNT; i++) {
        const uint64_t start = bounds[i][0], end = bounds[i][1];
        space.zones[i] =
            (struct zone){.start = start, .end = end, .cursor = first ? start : (start + end) / 2};
    }
    space.host_zone_is_taken = is_taken(&space.zones[ZONE_HOST]);
    granule_table = map_table(GRANULE_COUNT);
}

bool address_space_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_table);
    return granule_table != NULL;
}

static uint64_t granule_at(uint64_t address)
{
    return address >= PACKED_START && address < DEVICE_SPACE_END ? PACKED_GRANULE : GRANULE;
}

/* The addresses that a buffer takes up. Virtual mappings lie side by side. */
static uint64_t extent_of(const struct buffer *buffer)
{
    return buffer_is_virtual(buffer) ? buffer->is.size
                                     : align_up(buffer->is.size + READ_SLACK, granule_at(buffer->is.start));
}

static struct zone *zone_holding(uint64_t address)
{
    struct zone *zone = space.zones;
    while (address >= zone->end)
        zone++;
    return zone;
}

static bool has_storage(const struct buffer *buffer) { return buffer_is_live(buffer) || buffer->suspended; }

static const struct buffer *live_buffer_among(uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address += granule_at(start)) {
        const struct buffer *buffer = buffer_in_table(address);
        if (buffer && has_storage(buffer))
            return buffer;
    }
    return NULL;
}

static uint64_t place(struct zone *zone, uint64_t size, uint64_t gap)
{
    const uint64_t granule = granule_at(zone->start), extent = align_up(size + READ_SLACK, granule);
    for (uint32_t laps = 0; laps < 3;) {
        const uint64_t start = zone->cursor + gap, end = start + extent;
        if (end + granule > zone->end) {
            zone->cursor = zone->start;
            gap = laps++ ? granule : gap;
            continue;
        }
        const struct buffer *obstacle = live_buffer_among(start - granule, end + granule);
        zone->cursor = obstacle ? obstacle->is.start + extent_of(obstacle) : end;
        if (!obstacle)
            return start;
    }
    return 0;
}

/* Wide, so that a wild index misses every neighbour; narrower as the zone fills. */
static uint64_t gap_for(const struct zone *zone, uint64_t size)
{
    const uint64_t share = (zone->end - zone->start) / 16 / (zone->live + 1);
    const uint64_t wanted = min_u64(max_u64(USUAL_GAP, 8 * size), WIDEST_GAP);
    /* So that an index which is off by a power of two does not land at the start of a neighbour. */
    const uint64_t stagger = share > USUAL_GAP ? 36 * GRANULE : 0;
    return align_up(min_u64(wanted, share), GRANULE) + stagger;
}

/* With `only_over`, entries that have gone to another buffer are left alone. */
static void set_granules(const struct buffer *buffer, const struct buffer *only_over, struct buffer *entry)
{
    const uint64_t start = buffer->is.start, count = extent_of(buffer) / granule_at(start);
    struct buffer *_Atomic *entries = start < PACKED_START
                                          ? granule_table + (start - DEVICE_SPACE_START) / GRANULE
                                          : packed_granule_table + (start - PACKED_START) / PACKED_GRANULE;
    for (uint64_t i = 0; i < count; i++)
        if (!only_over || entries[i] == only_over)
            atomic_store_explicit(&entries[i], entry, memory_order_release);
}

static struct buffer *new_record(const struct buffer *plan)
{
    struct buffer *buffer = space.oldest_freed;
    if (space.freed_count > FREED_REMEMBERED) {
        space.oldest_freed = buffer->next;
        space.freed_count--;
        if (is_device_address(buffer->is.start))
            set_granules(buffer, buffer, NULL);
    } else {
        buffer = ARENA_NEW(&space.arena, struct buffer, 1);
        ARRAY_PUSH(space.records, buffer);
    }
    memcpy(buffer, plan, sizeof *buffer);
    return buffer;
}

static void open_buffer(struct buffer *buffer)
{
    const bool anyone = is_host_visible(buffer->is.kind) || buffer->is.kind == EMU_MEMORY_REGISTERED;
    const uint64_t key = anyone ? KEY_ANY_DEVICE : buffer->is.device->key;
    buffer->keys[false] = key;
    buffer->keys[true] = buffer->is.kind == EMU_MEMORY_CONST_VARIABLE ? 0 : key;
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct emu_buffer *a = &((const struct buffer *)left)->is, *b = &((const struct buffer *)right)->is;
    return a->start + a->size <= b->start ? -1 : b->start + b->size <= a->start;
}

static struct buffer *add_buffer(const struct buffer *plan)
{
    struct buffer *buffer = new_record(plan);
    open_buffer(buffer);
    if (is_device_address(buffer->is.start)) {
        zone_holding(buffer->is.start)->live++;
        set_granules(buffer, NULL, buffer);
    } else {
        tsearch(buffer, &space.registered, compare_ranges);
        space.registered_count++;
    }
    return buffer;
}

static bool find_room_elsewhere(struct buffer *plan)
{
    plan->is.start = 0;
    const bool found = storage_acquire(plan, 0);
    plan->is.start = (uintptr_t)plan->is.bytes;
    return found;
}

static bool find_host_room(struct buffer *plan)
{
    if (space.host_zone_is_taken)
        return find_room_elsewhere(plan);
    struct zone *zone = &space.zones[ZONE_HOST];
    const bool crowded = zone->live >= SEPARATE_MAPPINGS;
    plan->is.start = place(zone, plan->is.size, crowded ? GRANULE : gap_for(zone, plan->is.size));
    return plan->is.start && storage_acquire(plan, crowded ? extent_of(plan) + GRANULE : 0);
}

static uint64_t place_heap_block(uint64_t size)
{
    const bool pack = space.zones[ZONE_HEAP].live >= SPACIOUS_HEAP_BLOCKS && size <= LARGEST_PACKED_BLOCK;
    if (pack && !packed_granule_table)
        packed_granule_table = map_table(PACKED_GRANULE_COUNT);
    return pack && packed_granule_table ? place(&space.zones[ZONE_PACKED_HEAP], size, PACKED_GRANULE)
                                        : place(&space.zones[ZONE_HEAP], size, GRANULE);
}

static uint64_t place_on_device(enum emu_memory_kind kind, uint64_t size)
{
    if (kind == EMU_MEMORY_HEAP)
        return place_heap_block(size);
    struct zone *zone = &space.zones[ZONE_DEVICE];
    const uint64_t start =
        kind == EMU_MEMORY_CONST_VARIABLE ? place(&space.zones[ZONE_CONST], size, GRANULE) : 0;
    return start ? start : place(zone, size, gap_for(zone, size));
}

static bool find_room(struct buffer *plan)
{
    if (plan->is.size >= DEVICE_SPACE_END - DEVICE_SPACE_START)
        return false;
    if (is_host_visible(plan->is.kind))
        return find_host_room(plan);
    plan->is.start = place_on_device(plan->is.kind, plan->is.size);
    return plan->is.start && (plan->storage || storage_acquire(plan, 0));
}

struct buffer *buffer_create(const struct buffer *plan)
{
    struct buffer placed, *buffer = NULL;
    memcpy(&placed, plan, sizeof placed);
    pthread_mutex_lock(&space.lock);
    if (find_room(&placed))
        buffer = add_buffer(&placed);
    pthread_mutex_unlock(&space.lock);
    return buffer;
}

void emu_map(const struct emu_buffer *mapping)
{
    const struct buffer plan = {
        .keys = {KEY_NO_DEVICE, 0}, .is = *mapping, .allocated_on_host = host_stack_capture()};
    pthread_mutex_lock(&space.lock);
    struct buffer *buffer = new_record(&plan);
    space.zones[ZONE_VIRTUAL].live++;
    set_granules(buffer, NULL, buffer);
    pthread_mutex_unlock(&space.lock);
}

static void set_access(struct buffer *buffer, const struct emu_device *device, enum emu_access access)
{
    const uint64_t key = device ? device->key : KEY_ANY_DEVICE;
    buffer->keys[false] = (buffer->keys[false] & ~key) | (access != EMU_NO_ACCESS ? key : KEY_NO_DEVICE);
    buffer->keys[true] = (buffer->keys[true] & ~key) | (access == EMU_FULL_ACCESS ? key : 0);
}

void emu_set_access(uint64_t address, const struct emu_device *device, enum emu_access access)
{
    struct buffer *buffer = buffer_at(address);
    pthread_mutex_lock(&space.lock);
    if (buffer && buffer_is_live(buffer))
        set_access(buffer, device, access);
    pthread_mutex_unlock(&space.lock);
}

void emu_set_pool_access(uint32_t flags, const struct emu_device *device, enum emu_access access)
{
    pthread_mutex_lock(&space.lock);
    for (size_t i = 0; i < space.records.count; i++) {
        struct buffer *buffer = space.records.items[i];
        if (buffer_is_live(buffer) && buffer->is.flags == flags)
            set_access(buffer, device, access);
    }
    pthread_mutex_unlock(&space.lock);
}

enum emu_access emu_access_of(const struct emu_device *device, uint64_t address)
{
    const struct buffer *buffer = buffer_at(address);
    if (!buffer || !buffer_opens_to(buffer, false, device->reachable))
        return EMU_NO_ACCESS;
    return buffer_opens_to(buffer, true, device->reachable) ? EMU_FULL_ACCESS : EMU_READ_ACCESS;
}

void emu_relocate(uint64_t address, void *mapping)
{
    pthread_mutex_lock(&space.lock);
    struct buffer *buffer = buffer_in_table(address);
    memcpy(mapping, buffer->is.bytes, buffer->is.size);
    storage_release(buffer);
    storage_adopt(buffer, mapping);
    pthread_mutex_unlock(&space.lock);
}

bool marks_allow_details(struct marks *marks, const uint8_t *byte)
{
    uint8_t *chunk = &marks->chunks[(byte - marks->start) / MARK_CHUNK_BYTES];
    if (*chunk & CHUNK_HAS_DETAIL)
        return true;
    const uint64_t words = min_u64(MARK_CHUNK_BYTES, (uint64_t)(marks->end - marks->start)) / 4;
    pthread_mutex_lock(&space.lock);
    const bool allowed = storage_add_details(marks, words * sizeof *marks->details);
    pthread_mutex_unlock(&space.lock);
    *chunk |= allowed ? CHUNK_HAS_DETAIL : 0;
    return allowed;
}

void emu_prepare_overwrite(uint64_t address, uint64_t size, uint64_t source)
{
    struct buffer *buffer = buffer_in_table(address);
    if (!buffer || buffer->origin != STORAGE_VIEWS || buffer == buffer_in_table(source))
        return;
    pthread_mutex_lock(&space.lock);
    if (buffer_is_live(buffer) && buffer->is.start == address && buffer->is.size == size)
        storage_drop_pattern(buffer, true);
    pthread_mutex_unlock(&space.lock);
}

void emu_zero(uint64_t address, uint8_t *bytes, uint64_t size)
{
    enum { WORTH_A_SYSTEM_CALL = 4 << 20 };
    struct buffer *buffer = size >= WORTH_A_SYSTEM_CALL ? buffer_in_table(address) : NULL;
    if (!buffer || buffer->filled) {
        memset(bytes, 0, size);
        return;
    }
    pthread_mutex_lock(&space.lock);
    if (buffer_is_live(buffer) && buffer->is.start == address && buffer->is.size == size)
        storage_drop_pattern(buffer, false);
    const enum storage_origin origin = buffer->origin;
    pthread_mutex_unlock(&space.lock);
    pages_zero(bytes, size,
               origin == STORAGE_VIEWS    ? PAGES_OF_PATTERN
               : origin == STORAGE_MAPPED ? PAGES_PRIVATE
                                          : PAGES_SHARED);
}

static struct buffer *registered_among(uint64_t start, uint64_t size)
{
    const struct buffer probe = {.is = {.start = start, .size = size}};
    struct buffer *const *node = tfind(&probe, &space.registered, compare_ranges);
    return node ? *node : NULL;
}

struct buffer *buffer_register(const struct buffer *plan)
{
    struct buffer *buffer = NULL;
    pthread_mutex_lock(&space.lock);
    if (!registered_among(plan->is.start, plan->is.size))
        buffer = add_buffer(plan);
    pthread_mutex_unlock(&space.lock);
    return buffer;
}

static void destroy_locked(struct buffer *buffer)
{
    buffer->keys[false] = 0;
    buffer->keys[true] = 0;
    buffer->suspended = false;
    if (is_device_address(buffer->is.start)) {
        zone_holding(buffer->is.start)->live--;
    } else {
        tdelete(buffer, &space.registered, compare_ranges);
        space.registered_count--;
    }
    storage_release(buffer);
    buffer->next = NULL;
    *(space.freed_count++ ? &space.newest_freed->next : &space.oldest_freed) = buffer;
    space.newest_freed = buffer;
}

bool buffer_destroy(struct buffer *buffer, const struct host_stack *on_host,
                    const struct finding_frame *on_device)
{
    pthread_mutex_lock(&space.lock);
    const bool live = buffer_is_live(buffer);
    if (live) {
        buffer->freed_on_host = on_host;
        buffer->freed_on_device = on_device;
        destroy_locked(buffer);
    }
    pthread_mutex_unlock(&space.lock);
    return live;
}

static void close_suspended(struct buffer *buffer)
{
    buffer->keys[false] = buffer->expected ? KEY_NO_DEVICE : 0;
    buffer->keys[true] = 0;
}

void emu_suspend(uint64_t address, const struct host_stack *caller)
{
    pthread_mutex_lock(&space.lock);
    struct buffer *buffer = buffer_in_table(address);
    if (buffer) {
        buffer->suspended = true;
        buffer->freed_on_host = caller;
        close_suspended(buffer);
        storage_refresh(buffer);
    }
    pthread_mutex_unlock(&space.lock);
}

void emu_resume(uint64_t address)
{
    pthread_mutex_lock(&space.lock);
    struct buffer *buffer = buffer_in_table(address);
    if (buffer) {
        open_buffer(buffer);
        buffer->suspended = false;
        buffer->freed_on_host = NULL;
    }
    pthread_mutex_unlock(&space.lock);
}

void emu_discard(uint64_t address)
{
    pthread_mutex_lock(&space.lock);
    destroy_locked(buffer_in_table(address));
    pthread_mutex_unlock(&space.lock);
}

void emu_expect(uint64_t address, bool expected)
{
    pthread_mutex_lock(&space.lock);
    struct buffer *buffer = buffer_in_table(address);
    if (buffer && buffer->pooled) {
        buffer->expected = expected ? buffer->expected + 1 : buffer->expected - 1;
        if (buffer->suspended)
            close_suspended(buffer);
    }
    pthread_mutex_unlock(&space.lock);
}

void buffer_destroy_all(const struct emu_device *device)
{
    const struct host_stack *caller = host_stack_capture();
    pthread_mutex_lock(&space.lock);
    for (size_t i = 0; i < space.records.count; i++) {
        struct buffer *buffer = space.records.items[i];
        if (has_storage(buffer) && buffer->is.device == device) {
            buffer->freed_on_host = caller;
            destroy_locked(buffer);
        }
    }
    pthread_mutex_unlock(&space.lock);
}

void buffer_visit_live(void (*visit)(void *self, const struct buffer *buffer), void *self)
{
    pthread_mutex_lock(&space.lock);
    for (size_t i = 0; i < space.records.count; i++)
        if (buffer_is_live(space.records.items[i]))
            visit(self, space.records.items[i]);
    pthread_mutex_unlock(&space.lock);
}

static struct buffer *registered_near(uint64_t address, uint64_t reach)
{
    if (!space.registered_count)
        return NULL;
    pthread_mutex_lock(&space.lock);
    struct buffer *buffer = registered_among(address, 1);
    if (!buffer && reach && address > reach)
        buffer = registered_among(address - reach, 2 * reach);
    pthread_mutex_unlock(&space.lock);
    return buffer;
}

struct buffer *buffer_at(uint64_t address)
{
    if (!granule_table)
        return NULL;
    return is_device_address(address) ? buffer_in_table(address) : registered_near(address, 0);
}

struct buffer *buffer_near(uint64_t address, uint64_t reach)
{
    /* Registered memory has the host's other data right beside it. */
    if (!is_device_address(address))
        return registered_near(address, min_u64(reach, 256));
    struct buffer *nearest = granule_table ? buffer_in_table(address) : NULL;
    if (nearest && buffer_holds(nearest, address, 1))
        return nearest;
    nearest = NULL;
    const uint64_t granule = granule_at(address);
    for (uint64_t step = 0; granule_table && step <= reach + granule; step += granule) {
        struct buffer *const sides[] = {buffer_in_table(address - step), buffer_in_table(address + step)};
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            if (sides[i] && distance_to(address, sides[i]->is.start, sides[i]->is.size) <= reach) {
                nearest = sides[i];
                reach = distance_to(address, nearest->is.start, nearest->is.size);
            }
        }
    }
    return nearest;
}

void emu_memory_hold(void)
{
    pthread_mutex_lock(&space.lock);
    storage_hold();
    pthread_mutex_unlock(&space.lock);
}

void emu_memory_release(void)
{
    pthread_mutex_lock(&space.lock);
    storage_unhold();
    pthread_mutex_unlock(&space.lock);
}
