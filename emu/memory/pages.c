#include "emu/memory/pages.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

enum { PAGES_AT_ONCE = 4096 };

void *pages_map(void *address, uint64_t size, int placement)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement;
    void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (address && memory != address) {
        munmap(memory, size);
        return NULL;
    }
    return memory;
}

void *pages_map_apart(uint64_t size)
{
    /* Linux fills the address space downwards from the libraries, and takes a hint only if it is free. */
    const uint64_t region_bytes = 1ull << 40;
    static _Atomic uint64_t used;
    const uintptr_t region = align_up((uintptr_t)&used, region_bytes) - 3 * region_bytes;
    void *hint = (void *)(region + (used += size) % region_bytes - size);
    void *memory =
        mmap(hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Resident pages are likely to be used again, so they stay. The rest may be in swap, and are discarded. */
static void zero_by_residence(uint8_t *pages, size_t count, size_t page, int discard)
{
    unsigned char resident[PAGES_AT_ONCE];
    if (mincore(pages, count * page, resident) != 0)
        memset(resident, 1, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && (resident[end] & 1) == (resident[first] & 1))
            end++;
        uint8_t *run = pages + first * page;
        const size_t size = (end - first) * page;
        if (resident[first] & 1 || madvise(run, size, discard) != 0)
            memset(run, 0, size);
    }
}

void pages_zero(uint8_t *bytes, uint64_t size, enum page_backing backing)
{
    const size_t page = (size_t)getpagesize();
    const size_t head = min_u64(-(uintptr_t)bytes % page, size), count = (size - head) / page;
    uint8_t *pages = bytes + head;
    memset(bytes, 0, head);
    memset(pages + count * page, 0, (size - head) % page);
    if (backing == PAGES_OF_PATTERN) {
        if (!pages_map(pages, count * page, MAP_FIXED))
            memset(pages, 0, count * page);
        return;
    }
    for (size_t done = 0; done < count; done += PAGES_AT_ONCE)
        zero_by_residence(pages + done * page, min_u64(count - done, PAGES_AT_ONCE), page,
                          backing == PAGES_SHARED ? MADV_REMOVE : MADV_DONTNEED);
}
