/* What is remembered of an access, in eight bytes; and the three such records that a word can have. */
#ifndef TOOLS_RACE_RECORD_H
#define TOOLS_RACE_RECORD_H

#include "tools/race/history.h"

enum { WORD_BYTES = 4, THREAD_BITS = 10 };

/* 0 for none. The epoch is in the high bits, so one comparison dismisses all old ones. */
typedef uint64_t record;

enum {
    RECORD_BYTES = 15, /* of the word */
    /* 0 if one thread touched them all. Otherwise consecutive threads touched so many bytes each, and the
     * record names the thread for byte 0. */
    RECORD_SPLIT_AT = 4,
    RECORD_SPLIT = 3 << RECORD_SPLIT_AT,
    RECORD_WRITES = 1 << 6,
    /* Of a weak write: threads in no order have stored this same value. Of a strong one: a strong read has
     * seen it, which orders it before what that reader does next. */
    RECORD_SETTLED = 1 << 7,
    RECORD_SITE_AT = 8,
    RECORD_THREAD_AT = RECORD_SITE_AT + SITE_BITS,
    RECORD_EPOCH_AT = RECORD_THREAD_AT + THREAD_BITS,
};
#define RECORD_SITE ((((record)1 << SITE_BITS) - 1) << RECORD_SITE_AT)
#define RECORD_THREAD ((((record)1 << THREAD_BITS) - 1) << RECORD_THREAD_AT)
#define RECORD_LANE ((record)(WARP_SIZE - 1) << RECORD_THREAD_AT)
#define RECORD_ASYNCHRONOUS ((record)1 << (RECORD_EPOCH_AT + EPOCH_BITS))

static inline record record_at_epoch(uint32_t epoch) { return (record)epoch << RECORD_EPOCH_AT; }
static inline uint32_t epoch_of(record r)
{
    return (uint32_t)((r & ~RECORD_ASYNCHRONOUS) >> RECORD_EPOCH_AT);
}

static inline const struct site *site_in(const struct sites *sites, record r)
{
    return site_numbered(sites, (uint32_t)((r & RECORD_SITE) >> RECORD_SITE_AT));
}

/* Of one of its bytes. */
static inline uint32_t thread_of(record r, uint32_t byte)
{
    const uint32_t split = (r & RECORD_SPLIT) >> RECORD_SPLIT_AT;
    return ((uint32_t)(r >> RECORD_THREAD_AT) + (split ? byte >> (split - 1) : 0)) % (1u << THREAD_BITS);
}

/* The bytes of a word that lie between two offsets. */
static inline uint32_t bytes_within(uint64_t word, uint64_t from, uint64_t to)
{
    const uint64_t start = word * WORD_BYTES;
    return (RECORD_BYTES << (max_u64(from, start) - start)) & ((1u << min_u64(to - start, WORD_BYTES)) - 1);
}

/* Adds one thread's access to part of a word, if one instruction made both and `into` can say so. */
bool record_merge(record *into, record part);

/* The spare holds a second read; or a write that a later one has covered only in part, or only atomically. */
enum plane { PLANE_WRITE, PLANE_READ, PLANE_SPARE, PLANES };

/* The records of consecutive words. */
struct cells {
    record *planes[PLANES];
};

static inline record record_of_lane(record first, uint32_t lane)
{
    return first + ((record)lane << RECORD_THREAD_AT);
}

#endif
