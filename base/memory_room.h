/* How much more memory this process can take. */
#ifndef BASE_MEMORY_ROOM_H
#define BASE_MEMORY_ROOM_H

#include <stdint.h>

/* In bytes; UINT64_MAX where there is no limit, or it cannot be read. */
struct memory_room {
    uint64_t physical; /* before the machine or the process's control group runs out */
    uint64_t mappable; /* before ulimit -v or -d refuses */
    uint64_t resident; /* what it has now */
};

struct memory_room memory_room_now(void);

#endif
