#include "tools/race/history.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_RANGES_KEPT = 1 << 23,
    MOST_LAUNCHES_KEPT = 1 << 20,
    LAUNCHES_FORGOTTEN_TOGETHER = 1 << 10,
    LAUNCHES_SEARCHED_FOR_A_HINT = 1 << 10,
    LARGEST_BATCH = 256,
    USABLE_RANGES = MOST_RANGES - (1 << 19), /* the rest serve workers until they notice */
};

/* Ranges */

enum { PAGE_BYTES = PAGE_RANGES * sizeof(struct epoch_range) };

/* A block cannot do without its range, so where there is no room the launch goes unchecked after this page.
 */
static void add_page(const struct range_supply *supply, uint32_t range)
{
    struct race_history *history = supply->history;
    struct epoch_range *_Atomic *place = &history->pages[range / PAGE_RANGES], *none = NULL;
    if (*place)
        return;
    struct epoch_range *page = must_calloc(1, PAGE_BYTES);
    if (!atomic_compare_exchange_strong(place, &none, page))
        free(page);
    else if (!budget_overdraw(history->budget, PAGE_BYTES))
        supply->launch->unchecked_because =
            "the host is short of memory, so the rest of it went unchecked; use a smaller input";
}

static void drop_page(struct race_history *history, size_t page)
{
    if (history->pages[page])
        budget_refund(history->budget, PAGE_BYTES);
    free(atomic_exchange(&history->pages[page], NULL));
}

static void give_up_if_exhausted(struct launch_record *launch, uint32_t next_range)
{
    if (next_range > USABLE_RANGES)
        launch->unchecked_because = "it has tens of millions of blocks or billions of barriers, and the rest "
                                    "of them went unchecked; use a smaller input";
}

void supply_reserve(struct range_supply *supply, uint32_t count)
{
    if (supply->end - supply->next >= count)
        return;
    /* Batches keep workers from contending, and grow so that small launches waste few epochs. */
    supply->batch = (uint32_t)max_u64(min_u64(2ull * supply->batch, LARGEST_BATCH), count);
    supply->next = atomic_fetch_add(&supply->history->next_range, supply->batch);
    supply->end = supply->next + supply->batch;
    add_page(supply, supply->next);
    add_page(supply, supply->end - 1);
    RAISE_ATOMIC(&supply->launch->end, supply->end * EPOCHS_PER_RANGE)
    give_up_if_exhausted(supply->launch, supply->end);
}

uint32_t supply_take(struct range_supply *supply, struct epoch_range range)
{
    supply_reserve(supply, 1);
    *(struct epoch_range *)range_at(supply->history, supply->next * EPOCHS_PER_RANGE) = range;
    return supply->next++;
}

/* Launches */

uint64_t work_floor(const struct current_work *work)
{
    const uint64_t floor = work->predecessors ? work->predecessors->floor : UINT64_MAX;
    const uint64_t parent = work->launch ? parent_number(work->launch) : 0;
    return max_u64(parent ? min_u64(floor, parent - 1) : floor, work->history->assumed_until);
}

void history_assume_ordered(struct race_history *history, uint64_t number)
{
    RAISE_ATOMIC(&history->assumed_until, number)
}

/* The index of the first launch that starts at or after an epoch. */
static size_t first_launch_from(const struct race_history *history, uint32_t epoch)
{
    size_t low = 0, high = history->launches.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (history->launches.items[middle]->start < epoch)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The index of the first launch that the work may not follow, or the count of launches. */
static size_t first_unordered_launch(const struct current_work *work)
{
    const struct race_history *history = work->history;
    struct launch_record *const *launches = history->launches.items;
    const size_t count = history->launches.count;
    size_t first = history->settled_launches;
    if (first == count || !work_follows(work, launches[first]->id))
        return first;
    /* Order is transitive, so the search can resume where that of a recent predecessor ended. */
    for (size_t i = count; i-- > first && count - i <= LAUNCHES_SEARCHED_FOR_A_HINT;) {
        if (work_follows(work, launches[i]->id)) {
            first = max_u64(first, first_launch_from(history, launches[i]->ordered_before));
            break;
        }
    }
    while (first < count && work_follows(work, launches[first]->id))
        first++;
    return first;
}

static uint32_t start_of(const struct race_history *history, size_t index)
{
    return index < history->launches.count ? history->launches.items[index]->start
                                           : history->next_range * EPOCHS_PER_RANGE;
}

uint32_t history_ordered_before(const struct current_work *work)
{
    return (uint32_t)max_u64(start_of(work->history, first_unordered_launch(work)),
                             (uint64_t)work->history->first_range * EPOCHS_PER_RANGE);
}

bool history_may_have_forgotten(const struct current_work *work)
{
    const struct emu_predecessors *forgotten = &work->history->forgotten;
    for (size_t i = 0; i < forgotten->latest.count; i++)
        if (!work_follows(work, forgotten->latest.items[i]))
            return true;
    return false;
}

const struct launch_record *history_find_prerequisite(const struct race_history *history, uint64_t serial)
{
    const size_t count = history->launches.count;
    for (size_t i = count; serial && i-- && count - i <= LAUNCHES_SEARCHED_FOR_A_HINT;) {
        const struct launch_record *launch = history->launches.items[i];
        if (launch->serial == serial)
            return launch->has_triggered && launch->start / EPOCHS_PER_RANGE >= history->first_range ? launch
                                                                                                     : NULL;
    }
    return NULL;
}

static void count_settled_launches(struct race_history *history)
{
    while (history->settled_launches < history->launches.count &&
           history->launches.items[history->settled_launches]->id.number <= history->assumed_until)
        history->settled_launches++;
}

struct launch_record *history_add(struct race_history *history, const struct current_work *work,
                                  const struct sites *sites)
{
    const struct emu_launch_request *request = &work->launch->request;
    count_settled_launches(history);
    struct launch_record *launch = must_calloc(1, sizeof *launch);
    *launch =
        (struct launch_record){.id = work->launch->work_id,
                               .start = history->next_range * EPOCHS_PER_RANGE,
                               .ordered_before = history_ordered_before(work),
                               .serial = request->work && !work->launch->siblings ? request->work->serial : 0,
                               .sites = sites,
                               .device = work->launch->device,
                               .library_call = request->library_call,
                               .work = request->work};
    memcpy(launch->grid, request->grid, sizeof launch->grid);
    memcpy(launch->block, request->block, sizeof launch->block);
    give_up_if_exhausted(launch, history->next_range);
    if (!launch->unchecked_because)
        launch->start = supply_take(&(struct range_supply){history, launch, .batch = 0},
                                    (struct epoch_range){.launch = launch}) *
                        EPOCHS_PER_RANGE;
    ARRAY_PUSH(history->launches, launch);
    return launch;
}

/* Forgetting */

static void forget_launches(struct race_history *history, size_t count)
{
    struct launch_record **launches = history->launches.items;
    uint32_t end = start_of(history, count);
    for (size_t i = 0; i < count; i++) {
        if (launches[i]->ordered_before == launches[i]->start)
            emu_predecessors_clear(&history->forgotten);
        if (launches[i]->id.number > history->assumed_until)
            predecessors_add(&history->forgotten, launches[i]->id);
        end = (uint32_t)max_u64(end, launches[i]->end);
        free(launches[i]);
    }
    history->launches.count -= count;
    history->settled_launches -= min_u64(history->settled_launches, count);
    if (history->launches.count)
        memmove((void *)launches, (void *)(launches + count), history->launches.count * sizeof(void *));
    const uint32_t first_page = history->first_range / PAGE_RANGES;
    history->first_range = (uint32_t)max_u64(history->first_range, end / EPOCHS_PER_RANGE);
    for (uint32_t page = first_page; page < history->first_range / PAGE_RANGES; page++)
        drop_page(history, page);
}

/* The most launches, up to `count`, that were over before the next began. */
static size_t launches_that_ended(const struct race_history *history, size_t count)
{
    size_t ended = 0;
    uint32_t end = 0;
    for (size_t i = 0; i < count; i++) {
        end = (uint32_t)max_u64(end, history->launches.items[i]->end);
        ended = end <= start_of(history, i + 1) ? i + 1 : ended;
    }
    return ended;
}

static void forget_everything(struct race_history *history)
{
    forget_launches(history, history->launches.count);
    for (size_t page = 0; page < COUNT_OF(history->pages); page++)
        drop_page(history, page);
    history->first_range = 1;
    history->next_range = 1;
}

bool history_recycle(struct race_history *history, const struct current_work *next)
{
    count_settled_launches(history);
    const size_t count = history->launches.count, settled = history->settled_launches;
    const uint64_t used = history->next_range, wanted = 2 * min_u64(next->launch->block_count, MOST_RANGES);
    if (used > MOST_RANGES / 8 && (settled == count || used + wanted > MOST_RANGES / 2)) {
        forget_everything(history);
        return true;
    }
    const uint32_t settled_until = start_of(history, settled) / EPOCHS_PER_RANGE;
    if (count > MOST_LAUNCHES_KEPT || used - history->first_range > MOST_RANGES_KEPT)
        forget_launches(history, max_u64(settled, (count + 1) / 2));
    else if (2 * settled > count &&
             (settled >= LAUNCHES_FORGOTTEN_TOGETHER || settled_until > history->first_range + PAGE_RANGES))
        forget_launches(history, launches_that_ended(history, settled));
    return false;
}

void history_free(struct race_history *history)
{
    forget_everything(history);
    free((void *)history->launches.items);
    emu_predecessors_clear(&history->forgotten);
}
