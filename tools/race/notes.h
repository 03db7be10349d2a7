/* The copies, memsets and library routines that have touched one buffer, found by address. Such an operation
 * can be vast, so it is remembered as its rows. Not thread-safe. */
#ifndef TOOLS_RACE_NOTES_H
#define TOOLS_RACE_NOTES_H

#include "emu/api/tool.h"
#include "tools/race/budget.h"

/* One end of a copy or memset, or an operand of a routine. */
struct copy_note {
    struct emu_rows rows;
    uint64_t end; /* of its last row */
    struct emu_work_id id;
    bool writes;
    const char *call;
    const struct host_stack *submitted;
};

/* Empty if all but the budget is zeroed. */
struct notes {
    struct budget *budget;
    struct note_node *root;
    size_t count, count_when_swept;
};

/* The notes that may overlap some addresses, of work with a number above `floor`. */
struct note_query {
    uint64_t from, to, floor;
    void (*visit)(void *self, const struct copy_note *note);
    void *self;
};

void notes_visit(const struct notes *notes, const struct note_query *query);

/* Drops the notes that this one stands for, among those that it follows. False if there is no room. */
bool notes_add(struct notes *notes, const struct copy_note *note, const struct emu_predecessors *follows);
/* Drops those of work up to this number. */
void notes_forget(struct notes *notes, uint64_t number);

bool rows_overlap(const struct emu_rows *rows, uint64_t address, uint64_t size);

#endif
