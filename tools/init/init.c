#include "tools/init/init.h"

#include <stdlib.h>
#include <string.h>

#include "tools/init/uses.h"

/* Unwritten bytes this close to written ones may be padding, or a member that is not in use. */
enum { PADDING_REACH = 256, MOST_CALLS = 64 };

/* What is known of an instruction that has read unwritten memory. */
struct read_site {
    const struct insn *insn;
    bool in_library, maybe_in_library, scans;
    uint32_t copied, deciding; /* words of its result */
};

struct init_launch {
    struct map read_sites; /* by instruction */
    ARRAY(struct init_cluster *) clusters;
    struct arena arena;
};

/* The marks of each block in turn: its shared memory, and then each thread's local memory. */
struct init_cluster {
    struct init_launch *check;
    size_t shared_bytes, local_bytes, block_bytes;
    uint8_t *written;
};

/* A buffer's shadow. */
struct buffer_marks {
    _Atomic bool any_written;
    _Atomic bool program_wrote; /* and not only NVIDIA's libraries */
    _Atomic bool all_written;   /* so `written` is not kept up */
    uint8_t written[];
};

/* The marks of the memory that an access is in. */
struct marks {
    uint8_t *written; /* NULL if it is not tracked */
    size_t size;
    size_t lane_stride; /* for local memory */
};

/* Variables start with a value, and the host writes unseen to what it can reach. */
static uint64_t shadow_size(void *self, const struct buffer *buffer)
{
    (void)self;
    const bool starts_unwritten = buffer->is.kind == EMU_MEMORY_DEVICE || buffer->is.kind == EMU_MEMORY_HEAP;
    return starts_unwritten ? sizeof(struct buffer_marks) + buffer->is.size : 0;
}

static struct buffer_marks *marks_of_buffer(const struct buffer *buffer)
{
    return buffer ? buffer->shadow : NULL;
}

/* Launches and blocks */

static void on_launch_begin(void *self, struct launch *launch)
{
    const struct observer *observer = self;
    launch->tool_state[observer->slot] = must_calloc(1, sizeof(struct init_launch));
}

static void on_launch_end(void *self, struct launch *launch)
{
    const struct observer *observer = self;
    struct init_launch *check = launch->tool_state[observer->slot];
    if (!check)
        return;
    for (size_t i = 0; i < check->clusters.count; i++) {
        free(check->clusters.items[i]->written);
        free(check->clusters.items[i]);
    }
    free((void *)check->clusters.items);
    map_free(&check->read_sites);
    arena_free(&check->arena);
    free(check);
}

static struct init_cluster *add_cluster(struct init_launch *check, const struct launch *launch)
{
    struct init_cluster *inits = must_calloc(1, sizeof *inits);
    inits->check = check;
    inits->shared_bytes = launch->shared_bytes;
    inits->local_bytes = (launch->kernel->warp_bytes - launch->kernel->pool_start[POOL_LOCAL]) / WARP_SIZE;
    inits->block_bytes = inits->shared_bytes + inits->local_bytes * launch->block_threads;
    inits->written = must_calloc(launch->cluster_size * inits->block_bytes + 1, 1);
    ARRAY_PUSH(check->clusters, inits);
    return inits;
}

static struct init_cluster *cluster_of(const struct observer *observer, const struct block *block)
{
    return block->tool_state[observer->slot];
}

static void on_block(void *self, struct block *block, enum block_event event)
{
    const struct observer *observer = self;
    if (event != BLOCK_BEGINS)
        return;
    struct init_cluster *inits = cluster_of(observer, block->member->cluster->members[0].block);
    if (!inits)
        inits = add_cluster(block->launch->tool_state[observer->slot], block->launch);
    block->tool_state[observer->slot] = inits;
    memset(inits->written + block->member->rank * inits->block_bytes, 0, inits->block_bytes);
}

static struct marks marks_of(const struct init_cluster *inits, const struct located_access *access)
{
    if (access->buffer) {
        struct buffer_marks *buffer = marks_of_buffer(access->buffer);
        return (struct marks){buffer && !buffer->all_written ? buffer->written : NULL,
                              access->buffer->is.size, 0};
    }
    uint8_t *block = inits->written + access->rank * inits->block_bytes;
    if (access->space == PTX_SHARED)
        return (struct marks){block, inits->shared_bytes, 0};
    return (struct marks){block + inits->shared_bytes + inits->local_bytes * WARP_SIZE * access->warp->index,
                          inits->local_bytes, inits->local_bytes};
}

static inline uint8_t *marks_of_lane(struct marks marks, const struct located_access *access, uint32_t lane)
{
    return marks.written + lane * marks.lane_stride + offset_of_lane(access, lane);
}

/* For an access to memory that is tracked. */
static bool is_in_untouched_buffer(const struct located_access *access)
{
    return access->buffer && !marks_of_buffer(access->buffer)->any_written;
}

/* Whether what one of NVIDIA's libraries reads there was its caller's to provide. A buffer that only
 * libraries have written is a workspace, of which they may read more than they use. */
static bool is_callers_input(const struct buffer *buffer)
{
    const struct buffer_marks *marks = marks_of_buffer(buffer);
    return marks && !buffer_belongs_to_library(buffer) && (marks->program_wrote || !marks->any_written);
}

/* Writes */

static void mark(struct marks marks, const struct located_access *is)
{
    const struct located_access access = *is; /* which the marks cannot alias */
    struct buffer_marks *of_buffer = marks_of_buffer(access.buffer);
    if (of_buffer && !of_buffer->program_wrote) {
        of_buffer->any_written = true;
        of_buffer->program_wrote = !access.warp->launch->request.library_call;
    }
    if (access.consecutive && !marks.lane_stride) {
        memset(marks_of_lane(marks, &access, 0), 1, WARP_SIZE * access.size);
    } else if (access.size == 4) {
        EACH_LANE (lane, access.lanes)
            memset(marks_of_lane(marks, &access, lane), 1, 4);
    } else {
        EACH_LANE (lane, access.lanes)
            memset(marks_of_lane(marks, &access, lane), 1, access.size);
    }
}

static void on_runtime_write(void *self, const struct located_access *write)
{
    const struct marks marks = marks_of(cluster_of(self, write->warp->block), write);
    if (marks.written)
        mark(marks, write);
}

static void on_host_write(void *self, const struct buffer *buffer, uint64_t address, uint64_t size)
{
    (void)self;
    struct buffer_marks *marks = marks_of_buffer(buffer);
    if (!marks || marks->all_written)
        return;
    marks->any_written = true;
    if (size == buffer->is.size)
        marks->all_written = true;
    else
        memset(marks->written + (address - buffer->is.start), 1, size);
}

/* Makes the target of a copy only as initialised as its source. */
static void copy_marks(const struct emu_rows *to, const struct emu_rows *from)
{
    const struct buffer *target = buffer_in_table(to->address), *source = buffer_in_table(from->address);
    struct buffer_marks *marks = marks_of_buffer(target), *source_marks = marks_of_buffer(source);
    if (!marks || !source_marks || source_marks->all_written)
        return;
    if (marks->all_written) {
        memset(marks->written, 1, target->is.size);
        marks->all_written = false;
    }
    for (uint64_t index = 0; index < emu_row_count(to); index++)
        memmove(marks->written + (emu_row_start(to, index) - target->is.start),
                source_marks->written + (emu_row_start(from, index) - source->is.start), to->width);
}

/* The first element of which no byte is written; or 0. */
static uint64_t unwritten_element(const struct buffer *buffer, const struct emu_rows *rows)
{
    const struct buffer_marks *marks = marks_of_buffer(buffer);
    for (uint64_t index = 0; marks && !marks->all_written && index < emu_row_count(rows); index++) {
        const struct emu_row row = emu_row_at(rows, index);
        const uint8_t *written = marks->written + (row.start - buffer->is.start);
        if (!memchr(written, 0, row.size))
            continue;
        for (uint64_t offset = 0; offset < row.size; offset += rows->element_bytes)
            if (!memchr(written + offset, 1, rows->element_bytes))
                return row.start + offset;
    }
    return 0;
}

static void check_operand(const struct emu_host_operation *operation, const struct emu_rows *rows)
{
    const struct buffer *buffer = buffer_in_table(rows->address);
    const bool matters = rows->name && (!host_stack_library(operation->caller) || is_callers_input(buffer));
    const uint64_t address = matters ? unwritten_element(buffer, rows) : 0;
    if (!address)
        return;
    struct finding_buffer description;
    buffer_describe(buffer, &description);
    struct text message = {0};
    text_printf(&message, "read of an uninitialised element of '%s' by %s", rows->name, operation->call);
    const struct finding finding = {.kind = FINDING_UNINITIALIZED,
                                    .message = message.chars,
                                    .detail = "no kernel, copy, memset or library call has given it a value",
                                    .host = operation->caller,
                                    .space = "global",
                                    .address = address,
                                    .access_size = rows->element_bytes,
                                    .buffer = &description};
    finding_report(buffer->is.device->engine->settings.log, &finding);
    text_free(&message);
}

static void on_host_operation(void *self, const struct emu_host_operation *operation, struct emu_work_id id)
{
    (void)id;
    for (size_t i = 0; i < operation->read_count; i++)
        check_operand(operation, &operation->reads[i]);
    for (size_t i = 0; i < operation->write_count; i++) {
        const struct emu_rows *rows = &operation->writes[i];
        const struct buffer *buffer = buffer_in_table(rows->address);
        if (marks_of_buffer(buffer) && !host_stack_library(operation->caller))
            marks_of_buffer(buffer)->program_wrote = true;
        for (uint64_t index = 0; buffer && index < emu_row_count(rows); index++) {
            const struct emu_row row = emu_row_at(rows, index);
            on_host_write(self, buffer, row.start, row.size);
        }
    }
    if (operation->is_copy)
        copy_marks(operation->writes, operation->reads);
}

/* Reads */

/* A bit for each word of the access that has no written byte. */
static inline uint32_t unwritten_words(const uint8_t *marks, uint64_t size)
{
    if (size < 4)
        return !(marks[0] | marks[size - 1]);
    uint32_t words = 0;
    for (size_t i = 0; i < size / 4; i++) {
        uint32_t word;
        memcpy(&word, marks + i * sizeof word, sizeof word);
        words |= (uint32_t)!word << i;
    }
    return words;
}

static bool reads_unwritten_word(struct marks marks, const struct located_access *access)
{
    enum { SEARCHED_AT_ONCE = 1024 };
    const uint64_t from = max_u64(access->lowest, access->origin) - access->origin,
                   to = min_u64(access->end - access->origin, marks.size);
    if (!marks.lane_stride && to - from <= SEARCHED_AT_ONCE && !memchr(marks.written + from, 0, to - from))
        return false;
    uint32_t words = 0;
    EACH_LANE (lane, access->lanes)
        words |= unwritten_words(marks_of_lane(marks, access, lane), access->size);
    return words;
}

static const struct read_site *read_site_of(struct init_launch *check, const struct insn *insn)
{
    struct read_site *site = map_get(&check->read_sites, (const void *)&insn, sizeof(struct insn *));
    if (site)
        return site;
    site = ARENA_NEW(&check->arena, struct read_site, 1);
    *site =
        (struct read_site){insn, is_tile_library_code(insn), may_be_tile_library_code(insn), .scans = false};
    /* Cooperative groups clear their barriers' bits with an `and`. */
    const enum ptx_operation operation = insn->ptx.modifiers.operation;
    if (insn->kind == INSN_ATOMIC && operation != PTX_EXCH && operation != PTX_AND)
        site->deciding = UINT32_MAX;
    for (uint32_t word = 0; insn->kind == INSN_LOAD && word < insn->result_count; word++) {
        const struct uses uses = uses_of_result(insn, word);
        site->scans |= uses.scans;
        site->copied |= (uint32_t)(uses.greatest == USE_COPIED) << word;
        site->deciding |= (uint32_t)(uses.greatest == USE_DECIDES) << word;
    }
    map_put(&check->read_sites, (const void *)&site->insn, sizeof(struct insn *), site);
    return site;
}

static bool is_called_by_library(struct init_launch *check, const struct located_access *access,
                                 uint32_t lane)
{
    const struct insn *calls[MOST_CALLS];
    const size_t count = lane_call_stack(access->warp, lane, access->op->insn, calls, MOST_CALLS);
    for (size_t i = 0; i < count; i++)
        if (read_site_of(check, calls[i])->in_library)
            return true;
    return false;
}

static bool is_near_written(const uint8_t *shadow, uint64_t size, const uint8_t *at)
{
    const uint64_t offset = (uint64_t)(at - shadow), start = offset - min_u64(offset, PADDING_REACH);
    return memchr(shadow + start, 1, min_u64(size, offset + PADDING_REACH) - start) != NULL;
}

static bool is_mistake(struct init_launch *check, const struct located_access *access, uint32_t lane,
                       struct marks marks)
{
    const struct read_site *site = read_site_of(check, access->op->insn);
    const uint8_t *at = marks_of_lane(marks, access, lane);
    const uint32_t words = unwritten_words(at, access->size);
    if (!(words & (site->copied | site->deciding)))
        return false;
    if (access->warp->launch->request.library_call)
        return (words & site->deciding) || is_in_untouched_buffer(access);
    if (is_called_by_library(check, access, lane))
        return is_in_untouched_buffer(access) && (words & site->deciding);
    if (site->maybe_in_library && !access->buffer)
        return false;
    return (words & site->deciding) ||
           (access->space != PTX_LOCAL && !is_near_written(marks.written, marks.size, at));
}

static void report(const struct located_access *access, uint32_t lanes)
{
    const char *detail = access->space == PTX_SHARED  ? "no thread of its block has written it yet"
                         : access->space == PTX_LOCAL ? "this thread has not written it yet"
                                                      : "no kernel, copy or memset has given it a value";
    struct text message = {0};
    text_printf(&message, "%s of %zu uninitialised byte%s",
                access->intent == INTENT_READ ? "read" : "atomic update", (size_t)access->size,
                access->size == 1 ? "" : "s");
    report_located(
        access, lanes,
        (struct finding){.kind = FINDING_UNINITIALIZED, .message = message.chars, .detail = detail});
    text_free(&message);
}

static uint32_t mistaken_lanes(struct init_launch *check, const struct located_access *access,
                               struct marks marks)
{
    if (access->warp->launch->request.library_call && !is_callers_input(access->buffer))
        return 0;
    /* Copies, matrices and textures take whole tiles, of which the program may use only a part. */
    if (!is_access(access->op->insn))
        return is_in_untouched_buffer(access) ? access->lanes : 0;
    uint32_t lanes = 0;
    EACH_LANE (lane, reads_unwritten_word(marks, access) ? access->lanes : 0)
        lanes |= (uint32_t)is_mistake(check, access, lane, marks) << lane;
    /* In a scan, what the last lanes read never reaches the first, whose results may be all that is used. */
    const bool is_tail =
        lanes && lanes != access->lanes && first_lane(lanes) > last_lane(access->lanes & ~lanes);
    return is_tail && read_site_of(check, access->op->insn)->scans ? 0 : lanes;
}

static bool on_located_access(void *self, const struct located_access *access)
{
    const struct init_cluster *inits = cluster_of(self, access->warp->block);
    const struct marks marks = marks_of(inits, access);
    if (access->is_compiled || !marks.written)
        return !access->is_compiled;
    if (access->intent != INTENT_WRITE && !was_reported(access->op->insn, FINDING_UNINITIALIZED)) {
        const uint32_t lanes = mistaken_lanes(inits->check, access, marks);
        if (lanes)
            report(access, lanes);
    }
    if (access->intent != INTENT_READ)
        mark(marks, access);
    return true;
}

struct observer *init_check_create(const struct emu_engine *engine)
{
    if (!(engine->settings.checks & EMU_CHECK_INIT))
        return NULL;
    struct observer *observer = must_calloc(1, sizeof *observer);
    *observer = (struct observer){.self = observer,
                                  .needs_one_worker = true,
                                  .on_launch_begin = on_launch_begin,
                                  .on_launch_end = on_launch_end,
                                  .on_block = on_block,
                                  .on_located_access = on_located_access,
                                  .on_runtime_write = on_runtime_write,
                                  .on_host_write = on_host_write,
                                  .on_host_operation = on_host_operation,
                                  .destroy = free,
                                  .shadow_size = shadow_size};
    return observer;
}
