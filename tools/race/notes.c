/* An interval tree: a treap by first address, in which each node knows how far and how late its subtree goes.
 */
#include "tools/race/notes.h"

#include <string.h>

struct note_node {
    struct copy_note note;
    struct note_node *sides[2];
    uint64_t priority;
    uint64_t end, latest; /* of the subtree */
};

static struct note_node *updated(struct note_node *node)
{
    node->end = node->note.end;
    node->latest = node->note.id.number;
    for (uint32_t i = 0; i < 2; i++) {
        if (!node->sides[i])
            continue;
        node->end = max_u64(node->end, node->sides[i]->end);
        node->latest = max_u64(node->latest, node->sides[i]->latest);
    }
    return node;
}

static struct note_node *concatenate(struct note_node *low, struct note_node *high)
{
    if (!low || !high)
        return low ? low : high;
    if (low->priority > high->priority) {
        low->sides[1] = concatenate(low->sides[1], high);
        return updated(low);
    }
    high->sides[0] = concatenate(low, high->sides[0]);
    return updated(high);
}

/* Into the notes that start below an address, and the rest. */
static void split(struct note_node *node, uint64_t address, struct note_node **low, struct note_node **high)
{
    if (!node) {
        *low = *high = NULL;
    } else if (node->note.rows.address < address) {
        split(node->sides[1], address, &node->sides[1], high);
        *low = updated(node);
    } else {
        split(node->sides[0], address, low, &node->sides[0]);
        *high = updated(node);
    }
}

static void visit(const struct note_node *node, const struct note_query *query)
{
    for (; node && node->end > query->from && node->latest > query->floor; node = node->sides[1]) {
        visit(node->sides[0], query);
        if (node->note.rows.address >= query->to)
            return;
        if (node->note.end > query->from && node->note.id.number > query->floor)
            query->visit(query->self, &node->note);
    }
}

void notes_visit(const struct notes *notes, const struct note_query *query) { visit(notes->root, query); }

/* The notes of work up to `number`; and, unless `later` is NULL, those that it stands for. */
struct obsolete_notes {
    uint64_t number;
    const struct copy_note *later;
    const struct emu_predecessors *follows;
};

static bool is_one_row(const struct emu_rows *rows) { return emu_row_count(rows) == 1 && !rows->band.slope; }

static bool covers(const struct copy_note *later, const struct copy_note *earlier)
{
    return is_one_row(&later->rows) ? earlier->end <= later->end
                                    : !memcmp(&earlier->rows, &later->rows, offsetof(struct emu_rows, name));
}

/* Whatever races with an earlier note that a later one follows and covers, races with that one too. */
static bool is_obsolete(const struct copy_note *note, const struct obsolete_notes *which)
{
    return note->id.number <= which->number ||
           (which->later && note->writes <= which->later->writes && covers(which->later, note) &&
            predecessors_has(which->follows, note->id));
}

static struct note_node *without(struct notes *notes, struct note_node *node,
                                 const struct obsolete_notes *which)
{
    if (!node)
        return NULL;
    for (uint32_t i = 0; i < 2; i++)
        node->sides[i] = without(notes, node->sides[i], which);
    if (!is_obsolete(&node->note, which))
        return updated(node);
    struct note_node *rest = concatenate(node->sides[0], node->sides[1]);
    budget_free(notes->budget, node, sizeof *node);
    notes->count--;
    return rest;
}

bool notes_add(struct notes *notes, const struct copy_note *note, const struct emu_predecessors *follows)
{
    struct note_node *node = budget_allocate(notes->budget, sizeof *node), *low, *middle, *high;
    if (!node)
        return false;
    const uint64_t key[] = {note->id.number, note->rows.address};
    *node = (struct note_node){.note = *note, .priority = hash_bytes(key, sizeof key)};
    notes->count++;
    /* A read leaves the writes within it, and would pass over them again and again. */
    const bool looks_within = note->writes && is_one_row(&note->rows);
    split(notes->root, note->rows.address, &low, &high);
    split(high, looks_within ? note->end : note->rows.address + 1, &middle, &high);
    middle = without(notes, middle, &(struct obsolete_notes){0, note, follows});
    notes->root = concatenate(concatenate(low, updated(node)), concatenate(middle, high));
    return true;
}

void notes_forget(struct notes *notes, uint64_t number)
{
    notes->root = without(notes, notes->root, &(struct obsolete_notes){.number = number});
    notes->count_when_swept = notes->count;
}

bool rows_overlap(const struct emu_rows *rows, uint64_t address, uint64_t size)
{
    if (address + size <= rows->address)
        return false;
    /* The search starts at the last row that starts before the range ends. Only a band can make it go on. */
    uint64_t offset = address + size - 1 - rows->address;
    const uint64_t slice = rows->slice_pitch ? min_u64(offset / rows->slice_pitch, rows->depth - 1) : 0;
    offset -= slice * rows->slice_pitch;
    const uint64_t line = rows->row_pitch ? min_u64(offset / rows->row_pitch, rows->height - 1) : 0;
    for (uint64_t index = slice * rows->height + line + 1;
         index-- && emu_row_start(rows, index) + rows->width > address;) {
        const struct emu_row row = emu_row_at(rows, index);
        if (row.size && row.start < address + size && address < row.start + row.size)
            return true;
    }
    return false;
}
