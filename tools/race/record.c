#include "tools/race/record.h"

bool record_merge(record *into, record part)
{
    const record old = *into, may_differ = RECORD_BYTES | RECORD_SPLIT | RECORD_SETTLED | RECORD_THREAD;
    if ((old ^ part) & ~may_differ)
        return false;
    const uint32_t byte = (uint32_t)__builtin_ctzll(part), size = count_lanes(part & RECORD_BYTES),
                   thread = thread_of(part, byte), split = (old & RECORD_SPLIT) >> RECORD_SPLIT_AT;
    const record added = part & (RECORD_BYTES | RECORD_SETTLED);
    if ((!split || split == size) && thread_of(old, byte) == thread) {
        *into |= added;
        return true;
    }
    if (split || size > 2 || count_lanes(old & RECORD_BYTES) != size)
        return false;
    const uint32_t first = thread - byte / size;
    if (first != thread_of(old, 0) - (uint32_t)__builtin_ctzll(old) / size)
        return false;
    *into = (old & ~RECORD_THREAD) | ((record)first << RECORD_THREAD_AT & RECORD_THREAD) |
            size << RECORD_SPLIT_AT | added;
    return true;
}
