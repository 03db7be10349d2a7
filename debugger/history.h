/* What it takes to go back. The history is a list of segments, each with a snapshot of the clusters as they
 * were before they ran in it, the global memory that was overwritten, and the order of events. Any moment is
 * reached by undoing segments back to its own, and repeating that one's events. Time is the count of
 * statements that warps have begun. */
#ifndef DEBUGGER_HISTORY_H
#define DEBUGGER_HISTORY_H

#include "debugger/snapshot.h"

/* A block that has begun and not ended. */
struct resident {
    struct block *block; /* a key */
    uint64_t launch;
    bool has_run;
    uint32_t reported[MAX_WARPS]; /* lanes that are not to stop again for the breakpoint that they are at */
};

typedef ARRAY(struct resident *) resident_list;

enum history_event_kind {
    EVENT_TURN,
    EVENT_CLUSTER_STARTS, /* in the storage of one that has ended */
    EVENT_BLOCK_BEGINS,
    EVENT_BLOCK_ENDS,
};

struct history_event {
    enum history_event_kind kind;
    bool paused; /* else the turn ended by itself */
    union {
        struct warp *warp;
        struct block *block;
    };
    union {
        uint64_t end;   /* of a turn */
        uint64_t index; /* of the cluster */
    };
};

struct segment {
    uint64_t start;
    ARRAY(struct resident) residents; /* at its start */
    ARRAY(struct history_event) events;
    ARRAY(struct snapshot *) snapshots;
    struct map has_snapshot;
    size_t snapshot_bytes;
    ARRAY(struct old_word) old_words;
    bool knows_outcome; /* its words have the values that they had at its end too */
};

struct history {
    uint64_t time;
    ARRAY(struct segment) segments;
    size_t segment, next_event; /* where the replay is */
    bool is_replaying;
    struct segment present; /* while it is: where it has to end */
    uint32_t *recent;       /* a cache of indices into the last segment's old_words */
};

/* Makes this moment the first and the last. Not during a turn. */
void history_restart(struct history *history);

/* In the present. */
void history_before_turn(struct history *history, struct block *block, const resident_list *residents);
void history_before_write(struct history *history, uint8_t *bytes, uint64_t size);
void history_after_turn(struct history *history, struct warp *warp);
void history_note_block(struct history *history, struct block *block, enum block_event event);

/* Goes to the start of a segment, no later than the replay's. The caller puts its residents back. */
void history_rewind(struct history *history, size_t segment, const resident_list *residents);
/* NULL at the end of the segment. */
const struct history_event *history_next_event(const struct history *history);
/* From the end of one segment to the start of the next, or to the present. */
void history_next_segment(struct history *history);
/* From anywhere. The caller puts the present's residents back. */
void history_return(struct history *history);

/* Whether the present has the blocks of this moment, so that the engine could go on from here instead. */
bool history_can_branch(const struct history *history);

#endif
