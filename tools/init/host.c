/* The host's copies and memsets, and the routines of math libraries. */
#include "tools/init/state.h"

/* Bytes of one buffer. */
struct span {
    const struct buffer *buffer; /* NULL for the host's own memory */
    struct marks *marks;         /* or NULL, and then the rest is too */
    const uint8_t *start, *end;
};

static struct span span_in(const struct buffer *buffer, struct emu_row row)
{
    struct marks *marks =
        buffer && buffer_holds(buffer, row.start, row.size) ? marks_of_buffer(buffer) : NULL;
    const uint8_t *start = marks ? marks->start + (row.start - buffer->is.start) : NULL;
    return (struct span){buffer, marks, start, marks ? start + row.size : NULL};
}

static struct span span_of(const struct emu_rows *rows, uint64_t index)
{
    const struct emu_row row = emu_row_at(rows, index);
    return span_in(buffer_at(row.start), row);
}

/* Whether none of the rows needs a look. */
static bool is_in_defined_buffer(const struct emu_rows *rows)
{
    struct marks *marks = marks_of_buffer(buffer_at(rows->address));
    if (marks)
        marks_advance(marks);
    return !marks || marks_all_defined_below(marks, marks->end);
}

static uint32_t rest_of_word(const uint8_t *at, const uint8_t *end)
{
    return (uint32_t)min_u64(4 - (uintptr_t)at % 4, (uint64_t)(end - at));
}

/* Bytes that were never written, or only copied from such, may be padding. */
static void report_results_in(struct init_check *check, struct span span, const char *call,
                              const struct host_stack *caller)
{
    uint32_t previous = 0;
    for (const uint8_t *at = span.start;
         (at = marks_find_undefined(span.marks, at, span.end, true)) < span.end;
         at += rest_of_word(at, span.end)) {
        const struct shadow shadow = load_shadow(check, span.marks, at, rest_of_word(at, span.end));
        if (!shadow.bits || !(shadow.origin & ORIGIN_COMPUTED) || shadow.origin == previous)
            continue;
        struct text use = {0};
        text_printf(&use, "the host, in a result that %s copies", call);
        report_use_on_host(check, shadow.origin, use.chars, caller);
        text_free(&use);
        previous = shadow.origin;
    }
}

void follow_host_range(void *self, const struct buffer *buffer, const struct emu_range *range)
{
    const struct span span = span_in(buffer, (struct emu_row){range->address, range->size});
    if (span.marks && range->write)
        marks_fill(span.marks, span.start, range->size);
    else if (span.marks && span.marks->details)
        report_results_in(self, span, range->call, NULL);
}

/* Copies */

/* Where the bytes that were never written end, to within a word. */
static const uint8_t *end_of_unwritten(const struct span *span, const uint8_t *at)
{
    const uint8_t *chunk_end = at + MARK_CHUNK_BYTES - (at - span->marks->start) % MARK_CHUNK_BYTES;
    const uint8_t *end = span->end < chunk_end ? span->end : chunk_end;
    while (at < end && !span->marks->is_managed &&
           !__atomic_load_n(mark_of(span->marks, at), __ATOMIC_RELAXED))
        at += rest_of_word(at, end);
    return at;
}

static void copy_between_buffers(const struct init_check *check, struct span to, struct span from)
{
    for (const uint8_t *at = from.start; at < from.end;) {
        const uint8_t *undefined = marks_find_undefined(from.marks, at, from.end, false);
        marks_fill(to.marks, to.start + (at - from.start), (uint64_t)(undefined - at));
        if (undefined == from.end)
            return;
        const uint8_t *target = to.start + (undefined - from.start);
        at = end_of_unwritten(&from, undefined);
        if (at > undefined) {
            marks_clear(to.marks, target, (uint64_t)(at - undefined));
            continue;
        }
        const uint32_t size = (uint32_t)min_u64(rest_of_word(at, from.end), rest_of_word(target, to.end));
        store_shadow(NULL, to.marks, target, size, load_shadow(check, from.marks, at, size));
        at += size;
    }
}

static void follow_copy_of_rows(struct init_check *check, const struct emu_host_operation *operation)
{
    const struct buffer *target = buffer_at(operation->writes->address);
    const bool stays_on_device = target && !is_seen_by_host(target);
    for (uint64_t index = 0; index < emu_row_count(operation->reads); index++) {
        const struct span from = span_of(operation->reads, index), to = span_of(operation->writes, index);
        if (from.marks && !stays_on_device && !host_stack_library(operation->caller))
            report_results_in(check, from, operation->call, operation->caller);
        if (from.marks && to.marks && stays_on_device)
            copy_between_buffers(check, to, from);
        else if (to.marks)
            marks_fill(to.marks, to.start, (uint64_t)(to.end - to.start));
    }
}

/* Routines */

static void report_unwritten_operand(const struct emu_host_operation *operation, const struct emu_rows *rows,
                                     struct span span, const uint8_t *at)
{
    struct finding_buffer description;
    buffer_describe(span.buffer, &description);
    at -= (uint64_t)(at - span.start) % rows->element_bytes;
    struct text message = {0};
    text_printf(&message, "read of an uninitialised element of '%s' by %s", rows->name, operation->call);
    const struct finding finding = {.kind = FINDING_UNINITIALIZED,
                                    .message = message.chars,
                                    .detail = "no kernel, copy, memset or library call has given it a value",
                                    .host = operation->caller,
                                    .space = "global",
                                    .address = span.buffer->is.start + (uint64_t)(at - span.marks->start),
                                    .access_size = rows->element_bytes,
                                    .buffer = &description};
    finding_report(span.buffer->is.device->engine->settings.log, &finding);
    text_free(&message);
}

/* One of NVIDIA's libraries may compute on more of a workspace than it has filled. */
static bool may_be_workspace(const struct emu_host_operation *operation, struct span span,
                             const uint8_t *undefined)
{
    return host_stack_library(operation->caller) &&
           (buffer_belongs_to_library(span.buffer) || undefined > span.start ||
            span.marks->defined_end > span.marks->start);
}

static void check_operand(struct init_check *check, const struct emu_host_operation *operation,
                          const struct emu_rows *rows)
{
    for (uint64_t index = 0; index < emu_row_count(rows); index++) {
        const struct span span = span_of(rows, index);
        const uint8_t *at = marks_find_undefined(span.marks, span.start, span.end, false);
        if (at == span.end)
            continue;
        if (may_be_workspace(operation, span, at))
            return;
        const struct shadow shadow = load_shadow(check, span.marks, at, 1);
        if (!shadow.bits)
            continue;
        if (is_unread(shadow)) {
            report_unwritten_operand(operation, rows, span, at);
        } else {
            struct text use = {0};
            text_printf(&use, "the operand '%s' of %s", rows->name, operation->call);
            report_use_on_host(check, shadow.origin, use.chars, operation->caller);
            text_free(&use);
        }
        return;
    }
}

void follow_host_operation(void *self, const struct emu_host_operation *operation,
                           UNUSED struct emu_work_id id)
{
    struct init_check *check = self;
    if (operation->is_copy && !is_in_defined_buffer(operation->reads)) {
        follow_copy_of_rows(check, operation);
        return;
    }
    for (const struct emu_rows *rows = operation->reads; rows < operation->reads + operation->read_count;
         rows++)
        if (rows->name && !is_in_defined_buffer(rows))
            check_operand(check, operation, rows);
    for (const struct emu_rows *rows = operation->writes; rows < operation->writes + operation->write_count;
         rows++) {
        /* Rows that touch are filled as one, which spares the marks of whole chunks. */
        const bool is_dense = !rows->band.slope && rows->depth == 1 && rows->row_pitch == rows->width;
        const struct emu_rows all = {rows->address, rows->width * rows->height, 1, .depth = 1};
        const struct emu_rows *filled = is_dense ? &all : rows;
        for (uint64_t index = is_in_defined_buffer(rows) ? UINT64_MAX : 0; index < emu_row_count(filled);
             index++) {
            const struct span span = span_of(filled, index);
            if (span.marks)
                marks_fill(span.marks, span.start, (uint64_t)(span.end - span.start));
        }
    }
}
