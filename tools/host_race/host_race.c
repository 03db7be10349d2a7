/* From a submission to the wait for it, the buffers that the work was given are watched (traps.h), and the
 * host's accesses to them are logged. They are judged at the wait, when all that the work touched is known,
 * so the verdict does not depend on which came first. */
#include "tools/host_race/host_race.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/host_race/pending.h"
#include "tools/host_race/traps.h"

enum {
    MOST_ACCESSES = 4096,
    MOST_BUFFERS_OF_WORK = 64,
    BYTES_SEARCHED_FOR_POINTERS = 512,
    FLAG_BYTES = 64, /* a copy of no more could be of a flag */
    LONGEST_WAIT_AT_DEATH_MS = 2000,
};

typedef ARRAY(uint64_t) address_list;

struct host_race_check {
    struct observer observer;
    pthread_mutex_t lock;
    struct pending pending;
    address_list managed_variables;
    _Atomic uint64_t time, time_of_signal;
    uint64_t latest_submission;
    uint64_t old_bytes_shown_after; /* that submission, since the last wait; or 0 */
    struct emu_predecessors waited_for;
    bool has_waited;      /* since the last call ended */
    bool has_changed;     /* in what should be watched */
    address_list watched; /* buffers */
    uint32_t opaque_work; /* under way */
    _Atomic uint32_t threads_in_calls;
    _Atomic bool is_idle; /* nothing is pending or watched */
};

static _Thread_local bool is_in_call;

/* All but the events need the lock. */

/* The host may see by its own means, from now on, that any of the pending work is done. */
static void stop_watching_work(struct host_race_check *check)
{
    for (size_t i = 0; i < check->pending.work.count; i++) {
        struct pending_work *work = check->pending.work.items[i];
        work->watched_until = min_u64(work->watched_until, check->time);
    }
    check->has_changed = true;
}

/* The host and the device talk by a way that we do not follow. That may hold back the work that has not ended
 * until after what the host has done so far. */
static void note_signal(struct host_race_check *check)
{
    stop_watching_work(check);
    for (size_t i = 0; i < check->pending.work.count; i++) {
        struct pending_work *work = check->pending.work.items[i];
        work->source_digest = 0;
        if (!work->has_ended)
            work->watched_until = 0;
    }
    check->time_of_signal = check->time;
}

/* The host's accesses */

static bool repeats_read(const struct host_race_check *check, const struct host_access *read)
{
    const struct host_access *first = check->pending.accesses.items;
    for (size_t i = check->pending.accesses.count; i-- && first[i].time > check->latest_submission;)
        if (first[i].address == read->address && first[i].place == read->place)
            return true;
    return false;
}

/* A loop that polls a word would read it only once if the work happened to be done, and look like a race. So
 * a first read gets what the word held before, as it may on a card. */
static void show_old_bytes(struct host_race_check *check, uint64_t address, uint8_t *seen, size_t size)
{
    const uint64_t start = buffer_at(address)->is.start;
    if (pending_acquit_polls(&check->pending))
        check->old_bytes_shown_after = 0;
    if (check->old_bytes_shown_after && check->old_bytes_shown_after != check->latest_submission)
        return; /* or a loop that submits work until a word changes would never end */
    for (size_t i = check->pending.work.count; i--;) {
        const struct pending_work *work = check->pending.work.items[i];
        const struct footprint *footprint = is_watched(work) ? footprint_in(work, start) : NULL;
        if (!footprint || !footprint_old_byte(footprint, address, seen))
            continue;
        for (size_t k = 1; k < size; k++)
            footprint_old_byte(footprint, address + k, seen + k);
        check->old_bytes_shown_after = check->latest_submission;
    }
}

static void on_host_access(void *self, uint64_t address, bool writes, uint8_t *seen, size_t size)
{
    struct host_race_check *check = self;
    if (check->pending.accesses.count >= MOST_ACCESSES)
        stop_watching_work(check);
    struct host_access access = {++check->time, address, host_stack_capture(), writes, false, false};
    access.repeats = !writes && repeats_read(check, &access);
    ARRAY_PUSH(check->pending.accesses, access);
    if (!writes && !access.repeats)
        show_old_bytes(check, address, seen, size);
}

static void on_no_change(void *self)
{
    struct pending *pending = &((struct host_race_check *)self)->pending;
    if (pending->accesses.count)
        pending->accesses.items[pending->accesses.count - 1].changes_nothing = true;
}

static bool is_any_work_running(const struct pending *pending)
{
    for (size_t i = 0; i < pending->work.count; i++)
        if (!pending->work.items[i]->has_ended)
            return true;
    return false;
}

/* A race often ends in a failed assert or a crash, before any wait. */
static void judge_before_death(struct host_race_check *check)
{
    for (int waited = 0; waited < LONGEST_WAIT_AT_DEATH_MS && is_any_work_running(&check->pending);
         waited++) {
        pthread_mutex_unlock(&check->lock);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        pthread_mutex_lock(&check->lock);
    }
    pending_judge_all(&check->pending);
}

static void on_lapse(void *self, bool is_fatal)
{
    struct host_race_check *check = self;
    stop_watching_work(check);
    check->watched.count = 0;
    if (is_fatal && check->pending.accesses.count)
        judge_before_death(check);
}

/* Calls */

static _Thread_local bool defers_signals;

/* A trap takes the lock, so none may come while it is held: from our system calls, or a handler of the
 * program's. */
static void lock(struct host_race_check *check)
{
    traps_let_calls_through();
    defers_signals = !check->is_idle;
    if (defers_signals)
        traps_defer_signals();
    pthread_mutex_lock(&check->lock);
}

static void unlock(struct host_race_check *check)
{
    pthread_mutex_unlock(&check->lock);
    if (defers_signals)
        traps_resume_signals();
    if (!is_in_call)
        traps_catch_calls();
}

static bool lists(address_list list, uint64_t address)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] == address)
            return true;
    return false;
}

static void watch_buffers_of_pending_work(struct host_race_check *check)
{
    address_list wanted = {0};
    for (size_t i = 0; i < check->pending.work.count; i++) {
        const struct pending_work *work = check->pending.work.items[i];
        for (size_t k = 0; is_watched(work) && k < work->footprints.count; k++)
            if (!lists(wanted, work->footprints.items[k]->start))
                ARRAY_PUSH(wanted, work->footprints.items[k]->start);
    }
    const struct trap_listener listener = {check, &check->lock, on_host_access, on_no_change, on_lapse};
    if (wanted.count && !check->opaque_work && !check->threads_in_calls && traps_start(&listener)) {
        for (size_t i = 0; i < check->watched.count; i++)
            if (!lists(wanted, check->watched.items[i]))
                traps_remove(check->watched.items[i]);
        for (size_t i = 0; i < wanted.count; i++)
            traps_add(wanted.items[i]);
    } else {
        traps_stop();
        stop_watching_work(check);
        wanted.count = 0;
    }
    free(check->watched.items);
    check->watched = wanted;
    check->has_changed = false;
}

static void begin_call(struct host_race_check *check)
{
    check->threads_in_calls += !is_in_call;
    is_in_call = true;
    traps_let_calls_through();
}

static void end_call(struct host_race_check *check)
{
    traps_let_calls_through();
    check->threads_in_calls -= is_in_call;
    is_in_call = false;
    if (check->is_idle && !traps_are_own())
        return;
    lock(check);
    if (check->has_waited) {
        pending_judge_waited_for(&check->pending, &check->waited_for);
        check->old_bytes_shown_after = 0;
        check->has_waited = false;
        check->has_changed = true;
    }
    if (check->has_changed || !traps_are_own()) {
        pending_trim(&check->pending);
        watch_buffers_of_pending_work(check);
    }
    check->is_idle = !check->pending.work.count;
    unlock(check);
}

/* Submissions */

static void add_buffer(struct pending_work *work, uint64_t address)
{
    const struct buffer *buffer = buffer_in_table(address);
    if (buffer && buffer_is_live(buffer) && buffer_has_alias(buffer) &&
        work->footprints.count < MOST_BUFFERS_OF_WORK && !footprint_in(work, buffer->is.start))
        ARRAY_PUSH(work->footprints, footprint_create(buffer));
}

static void add_buffers_among(struct pending_work *work, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        add_buffer(work, word);
    }
}

static void submit(struct host_race_check *check, const struct emu_host_event *event)
{
    const struct emu_work_operands *operands = &event->operands;
    struct pending_work work = {
        .watched_until = UINT64_MAX, .source = operands->source, .source_size = operands->source_size};
    add_buffers_among(&work, operands->words, operands->size);
    if (operands->source_size) {
        const struct buffer *source = buffer_at(operands->source);
        work.source_digest = source && host_reaches(source) ? digest_of_source(&work) : 0;
    } else {
        /* A kernel can also follow the pointers in a structure, and name variables. */
        for (size_t i = 0; i < check->managed_variables.count; i++)
            add_buffer(&work, check->managed_variables.items[i]);
        for (size_t i = 0; i < work.footprints.count; i++) {
            const struct buffer *buffer = buffer_in_table(work.footprints.items[i]->start);
            add_buffers_among(&work, buffer->is.bytes, min_u64(buffer->is.size, BYTES_SEARCHED_FOR_POINTERS));
        }
    }
    if (!work.footprints.count && !work.source_digest)
        return;
    work.submitted = check->latest_submission = ++check->time;
    event->work->tool_state = memcpy(must_calloc(1, sizeof work), &work, sizeof work);
    ARRAY_PUSH(check->pending.work, event->work->tool_state);
    check->has_changed = true;
    check->is_idle = false;
}

static void on_host_event(void *self, const struct emu_host_event *event,
                          __attribute__((unused)) struct emu_work_id id)
{
    struct host_race_check *check = self;
    if (event->kind == EMU_CALL_BEGINS || event->kind == EMU_CALL_ENDS) {
        (event->kind == EMU_CALL_BEGINS ? begin_call : end_call)(check);
        return;
    }
    lock(check);
    switch (event->kind) {
    case EMU_WORK_SUBMITTED: submit(check, event); break;
    case EMU_WORK_ENDS: ((struct pending_work *)event->work->tool_state)->has_ended = true; break;
    case EMU_HOST_HAS_WAITED:
        emu_predecessors_join(&check->waited_for, &event->work->predecessors);
        check->has_waited = true;
        break;
    case EMU_OPAQUE_WORK_BEGINS:
        check->opaque_work++;
        note_signal(check);
        traps_stop();
        break;
    case EMU_OPAQUE_WORK_ENDS:
        check->opaque_work--;
        note_signal(check);
        break;
    default: break;
    }
    unlock(check);
}

static void note_managed_variable(void *self, const struct buffer *buffer)
{
    if (buffer->is.kind == EMU_MEMORY_MANAGED_VARIABLE)
        ARRAY_PUSH(((struct host_race_check *)self)->managed_variables, buffer->is.start);
}

static void on_program(void *self, __attribute__((unused)) struct emu_program *program,
                       enum program_event event)
{
    struct host_race_check *check = self;
    if (event != PROGRAM_LOADED)
        return;
    lock(check);
    check->managed_variables.count = 0;
    buffer_visit_live(note_managed_variable, check);
    unlock(check);
}

/* The device's accesses. Nothing frees pending work before it has ended, so these need no lock for it. */

static void signal_from_work(struct host_race_check *check)
{
    if (check->time_of_signal == check->time)
        return;
    lock(check);
    note_signal(check);
    unlock(check);
}

static void note_device_write(struct host_race_check *check)
{
    if (check->pending.latest_device_write != check->time)
        check->pending.latest_device_write = check->time;
}

/* As a kernel and a host do to talk while it runs. An atomic for the device alone is only a write. */
static bool is_meant_for_host(const struct insn *insn)
{
    return is_access(insn) && is_strong(insn) &&
           (insn->kind != INSN_ATOMIC || insn->ptx.modifiers.scope == PTX_SYS);
}

static struct footprint *footprint_of(const struct emu_work *work, const struct buffer *buffer)
{
    return work && work->tool_state ? footprint_in(work->tool_state, buffer->is.start) : NULL;
}

static bool on_located_access(void *self, const struct located_access *access)
{
    if (!access->buffer || !host_reaches(access->buffer))
        return true;
    struct footprint *footprint = footprint_of(access->warp->launch->request.work, access->buffer);
    const bool writes = access->intent != INTENT_READ;
    if (writes)
        note_device_write(self);
    /* The host could poll memory that is not watched. */
    if (is_meant_for_host(access->op->insn) || (writes && !footprint))
        signal_from_work(self);
    else if (footprint)
        footprint_add_access(footprint, access);
    return true;
}

static void note_start(struct host_race_check *check, const struct emu_work *work, struct emu_work_id id,
                       const struct emu_host_operation *operation)
{
    struct pending_work *pending = work ? work->tool_state : NULL;
    if (!pending)
        return;
    lock(check);
    pending->id = id;
    pending->call = operation ? operation->call : NULL;
    pending->caller = operation ? operation->caller : NULL;
    unlock(check);
}

static void on_launch_begin(void *self, struct launch *launch)
{
    note_start(self, launch->request.work, launch->work_id, NULL);
}

static void note_rows(struct host_race_check *check, const struct emu_host_operation *operation,
                      const struct emu_rows *rows, bool writes)
{
    const struct buffer *buffer = buffer_at(rows->address);
    if (!buffer || !host_reaches(buffer))
        return;
    struct footprint *footprint = footprint_of(operation->work, buffer);
    if (writes)
        note_device_write(check);
    if (footprint)
        footprint_add_rows(footprint, operation, rows, writes);
    else if (writes && !buffer_has_alias(buffer) && rows->width <= FLAG_BYTES)
        signal_from_work(check);
}

static void on_host_operation(void *self, const struct emu_host_operation *operation, struct emu_work_id id)
{
    note_start(self, operation->work, id, operation);
    for (size_t i = 0; i < operation->read_count; i++)
        note_rows(self, operation, &operation->reads[i], false);
    for (size_t i = 0; i < operation->write_count; i++)
        note_rows(self, operation, &operation->writes[i], true);
}

static void on_finish(void *self)
{
    struct host_race_check *check = self;
    lock(check);
    traps_stop();
    pending_judge_all(&check->pending);
    unlock(check);
}

/* Only the CUDA runtime submits work, and its engine is never destroyed. */
static void destroy(void *self)
{
    struct host_race_check *check = self;
    free(check->managed_variables.items);
    pthread_mutex_destroy(&check->lock);
    free(check);
}

struct observer *host_race_check_create(const struct emu_engine *engine)
{
    if (!(engine->settings.checks & EMU_CHECK_RACE))
        return NULL;
    struct host_race_check *check = must_calloc(1, sizeof *check);
    pthread_mutex_init(&check->lock, NULL);
    check->pending.log = engine->settings.log;
    check->is_idle = true;
    check->observer = (struct observer){.self = check,
                                        .needs_order = true,
                                        .needs_aliases = true,
                                        .on_launch_begin = on_launch_begin,
                                        .on_located_access = on_located_access,
                                        .on_program = on_program,
                                        .on_host_operation = on_host_operation,
                                        .on_host_event = on_host_event,
                                        .on_finish = on_finish,
                                        .destroy = destroy};
    return &check->observer;
}
