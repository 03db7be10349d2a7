#include "report/wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "report/demangle.h"
#include "report/output.h"
#include "report/source_text.h"
#include "report/symbols.h"
#include "report/tensor.h"

enum { LONGEST_SOURCE_LINE = 160, INNER_FRAMES_SHOWN = 12, OUTER_FRAMES_SHOWN = 4 };

static void add_function(struct text *out, const char *name)
{
    char *plain = demangle_briefly(name);
    add_printable(out, plain);
    free(plain);
}

/* Places */

static void add_position(struct text *out, const struct place_frame *frame)
{
    if (frame->source.file) {
        add_printable(out, relative_to_working_folder(frame->source.file));
        if (frame->source.line)
            text_printf(out, ":%" PRIu32, frame->source.line);
    } else if (frame->binary) {
        add_printable(out, basename(frame->binary));
        text_printf(out, "+0x%" PRIx64, frame->offset);
    } else {
        text_printf(out, "an unknown line");
    }
}

/* "at scale.cu:7" or, for want of a line, "in main (app+0x8f3a)". */
static void add_place(struct text *out, const struct place *place)
{
    const struct place_frame *frame = place->own;
    if (frame->source.file || !frame->source.function) {
        text_printf(out, "at ");
        add_position(out, frame);
        return;
    }
    text_printf(out, "in ");
    add_function(out, frame->source.function);
    text_printf(out, " (");
    add_position(out, frame);
    text_printf(out, ")");
}

static void add_source_line(struct text *out, const struct finding_frame *frame)
{
    if (!frame->file || frame->in_ptx)
        return;
    char *line = source_line_copy(frame->file, frame->line);
    if (line) {
        text_printf(out, "%7" PRIu32 " | ", frame->line);
        add_printable_start(out, line, LONGEST_SOURCE_LINE);
        text_printf(out, "\n");
    }
    free(line);
}

static void add_place_and_source(struct text *out, const struct place *place)
{
    if (!place->own)
        return;
    text_printf(out, "  ");
    add_place(out, place);
    text_printf(out, "\n");
    add_source_line(out, &place->own->source);
}

static void add_frame(struct text *out, const struct place_frame *frame, size_t number)
{
    text_printf(out, "    #%zu ", number);
    if (frame->source.function) {
        add_function(out, frame->source.function);
        text_printf(out, " at ");
    }
    add_position(out, frame);
    text_printf(out, "%s\n", frame->source.inlined ? " (inlined)" : "");
}

void word_host_stack(struct text *out, const struct host_stack *stack)
{
    struct arena arena = {0};
    size_t count = 0;
    const struct place_frame *frames = stack ? symbolize_host_stack(&arena, stack, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        add_frame(out, &frames[i], i);
    arena_free(&arena);
}

static void add_call_stack(struct text *out, const struct place *place)
{
    if (place->count < 2)
        return;
    text_printf(out, "  call stack:\n");
    size_t hidden = 0;
    for (size_t i = 0; i < place->count; i++) {
        if (i >= INNER_FRAMES_SHOWN && i + OUTER_FRAMES_SHOWN < place->count &&
            &place->frames[i] != place->own) {
            hidden++;
            continue;
        }
        if (hidden)
            text_printf(out, "    ... %zu more frame%s\n", hidden, plural(hidden));
        hidden = 0;
        add_frame(out, &place->frames[i], i);
    }
}

/* Memory */

static const char *article_for_number(uint64_t number)
{
    while (number >= 1000)
        number /= 1000;
    const bool eight = number == 8 || number / 10 == 8 || number / 100 == 8;
    return eight || number == 11 || number == 18 ? "an" : "a";
}

/* "a freed 256-byte buffer (argument 1)", "the 64-byte shared variable 'tile'" */
static void add_buffer(struct text *out, const struct finding_buffer *buffer)
{
    const char *article = buffer->name ? "the" : buffer->freed ? "a" : article_for_number(buffer->size);
    text_printf(out, "%s %s%" PRIu64 "-byte %s", article, buffer->freed ? "freed " : "", buffer->size,
                buffer->noun ? buffer->noun : "buffer");
    if (buffer->name) {
        char *name = demangle_variable(buffer->name);
        text_printf(out, " '");
        add_printable(out, name);
        text_printf(out, "'");
        free(name);
    }
    if (buffer->argument)
        text_printf(out, " (argument %" PRIu32 ")", buffer->argument);
}

static void add_distance(struct text *out, const struct finding *finding)
{
    const struct finding_buffer *buffer = finding->buffer;
    const uint64_t offset = finding->address - buffer->start;
    uint64_t excess = 0;
    if ((int64_t)offset < 0) {
        text_printf(out, "%" PRIu64 " byte%s before the start of ", -offset, plural(-offset));
    } else if (offset >= buffer->size) {
        const uint64_t past = offset - buffer->size;
        text_printf(out, "%" PRIu64 " byte%s past the end of ", past, plural(past));
    } else {
        if (offset == 0)
            text_printf(out, "the start of ");
        else
            text_printf(out, "%" PRIu64 " byte%s inside ", offset, plural(offset));
        if (finding->access_size > buffer->size - offset)
            excess = finding->access_size - (buffer->size - offset);
    }
    add_buffer(out, buffer);
    if (excess)
        text_printf(out, " and the access runs %" PRIu64 " byte%s past its end", excess, plural(excess));
}

static void add_address(struct text *out, const struct located_finding *located, const char *indent)
{
    const struct finding *finding = located->finding;
    text_printf(out, "%saddress is ", indent);
    if (finding->buffer)
        add_distance(out, finding);
    else
        text_printf(out, "0x%" PRIx64 " (%s)", finding->address, finding->space);
    if (located->allocated.own) {
        text_printf(out, ", allocated ");
        add_place(out, &located->allocated);
    }
    if (located->freed.own) {
        text_printf(out, ", freed ");
        add_place(out, &located->freed);
    }
    text_printf(out, "\n");
}

/* "that is index [4, 0] of a float32 tensor of shape [4, 100]" */
static void add_tensor(struct text *out, const struct finding *finding, const char *indent)
{
    const struct finding_tensor *tensor = finding->buffer->tensor;
    int64_t *index = must_calloc(tensor->rank + 1, sizeof *index);
    text_printf(out, "%s", indent);
    if (tensor_index_at(tensor, (int64_t)(finding->address - finding->buffer->start), index)) {
        text_printf(out, "that is index [");
        for (uint32_t i = 0; i < tensor->rank; i++)
            text_printf(out, "%s%" PRId64, i ? ", " : "", index[i]);
        text_printf(out, "] of");
    } else {
        text_printf(out, "the buffer holds");
    }
    text_printf(out, " %s %s tensor of shape [", tensor->type[0] == 'i' ? "an" : "a", tensor->type);
    for (uint32_t i = 0; i < tensor->rank; i++)
        text_printf(out, "%s%" PRId64, i ? ", " : "", tensor->axes[i].size);
    text_printf(out, "]\n");
    free(index);
}

void word_explanation(struct text *out, const struct located_finding *located, const char *indent)
{
    const struct finding *finding = located->finding;
    if (finding->buffer || finding->space)
        add_address(out, located, indent);
    if (finding->buffer && finding->buffer->tensor)
        add_tensor(out, finding, indent);
    for (const char *line = finding->detail; line && *line;) {
        const size_t length = strcspn(line, "\n");
        text_printf(out, "%s%.*s\n", indent, (int)length, line);
        line += length + (line[length] == '\n');
    }
}

/* The whole */

void word_headline(struct text *out, const struct finding *finding)
{
    text_printf(out, "%s", finding->message);
    if (finding->kernel) {
        text_printf(out, " in ");
        add_function(out, finding->kernel);
    }
}

static void add_thread(struct text *out, const uint32_t block[3], const uint32_t thread[3])
{
    text_printf(out, "  by block (%u,%u,%u) thread (%u,%u,%u)", block[0], block[1], block[2], thread[0],
                thread[1], thread[2]);
}

static void add_threads(struct text *out, const struct finding *finding)
{
    if (!finding->thread_count)
        return;
    add_thread(out, finding->block, finding->thread);
    const uint64_t others = finding->thread_count - 1;
    if (others)
        text_printf(out, ", and %" PRIu64 " more thread%s", others, plural(others));
    text_printf(out, "\n");
}

static void add_instruction(struct text *out, const struct finding *finding)
{
    if (!finding->instruction)
        return;
    /* Compilers align operands with tabs, and spread a call over several lines. */
    text_printf(out, " ");
    static const char blanks[] = " \t\r\n";
    for (const char *word = finding->instruction; *(word += strspn(word, blanks));) {
        const size_t length = strcspn(word, blanks);
        text_printf(out, " %.*s", (int)length, word);
        word += length;
    }
    for (size_t i = 0; i < finding->operand_count; i++)
        text_printf(out, "%s%s = %s", i ? ", " : "    ", finding->operands[i].name,
                    finding->operands[i].value);
    text_printf(out, "\n");
}

static void add_other_access(struct text *out, const struct located_finding *located)
{
    const struct finding_other *other = located->finding->other;
    if (!other)
        return;
    const enum finding_kind kind = located->finding->kind;
    const bool is_use = kind == FINDING_UNINITIALIZED || kind == FINDING_NUMERIC;
    text_printf(out, is_use ? "  it reaches %s" : "  the other access is the %s", other->access);
    if (other->kernel) {
        text_printf(out, " in ");
        add_function(out, other->kernel);
    }
    text_printf(out, "\n");
    add_place_and_source(out, &located->other);
    if (other->kernel && !other->thread_is_unknown) {
        add_thread(out, other->block, other->thread);
        text_printf(out, "\n");
    }
    add_call_stack(out, &located->other);
}

static void add_hints(struct text *out, const struct located_finding *located)
{
    const struct place_frame *frames[] = {located->where.own, located->allocated.own, located->freed.own};
    bool in_ptx = false, in_binary = false;
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        in_ptx |= frames[i] && frames[i]->source.in_ptx;
        in_binary |= frames[i] && frames[i]->binary && !frames[i]->source.file;
    }
    if (in_ptx)
        text_printf(out, "  note: this line is in the PTX; compile with -lineinfo to see the source line\n");
    if (in_binary)
        text_printf(out, "  note: compile with -g to see source lines in host code\n");
}

void word_finding(struct text *out, const struct located_finding *located, bool colour)
{
    const struct finding *finding = located->finding;
    const char *tint = !colour ? "" : finding->severity == FINDING_ERROR ? "\033[1;31m" : "\033[1;35m";
    const char *bold = colour ? "\033[0;1m" : "", *plain = colour ? "\033[0m" : "";
    text_printf(out, "ptxemu: %s%s:%s ", tint, finding_severity_name(finding->severity), bold);
    struct text headline = {0}, body = {0};
    word_headline(&headline, finding);
    add_printable(out, headline.chars);
    text_printf(out, "%s\n", plain);

    add_place_and_source(&body, &located->where);
    add_threads(&body, finding);
    word_explanation(&body, located, "  ");
    add_instruction(&body, finding);
    add_call_stack(&body, &located->where);
    add_other_access(&body, located);
    add_hints(&body, located);
    add_printable_lines(out, text_string(&body));
    text_free(&headline);
    text_free(&body);
}

void finding_print(const struct located_finding *located)
{
    struct text text = {0};
    word_finding(&text, located, wants_colour());
    write_text(STDERR_FILENO, &text);
    text_free(&text);
}
