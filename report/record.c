#include "report/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/demangle.h"
#include "report/identity.h"
#include "report/source_text.h"
#include "report/tensor.h"
#include "report/wording.h"

json_t *string_value(const char *text)
{
    if (!text)
        return json_null();
    struct text valid = {0};
    add_as_utf8(&valid, text);
    json_t *value = json_string(text_string(&valid));
    text_free(&valid);
    return value;
}

/* What is not known is null, so that every record has the same keys. */
static void set_string(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, string_value(text));
}

static void set_name(json_t *object, const char *key, const char *name, char *(*demangler)(const char *))
{
    char *plain = name ? demangler(name) : NULL;
    set_string(object, key, plain);
    free(plain);
}

json_t *number_value(uint64_t number)
{
    return number <= INT64_MAX ? json_integer((json_int_t)number) : json_real((double)number);
}

static void set_nonzero(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, number ? number_value(number) : json_null());
}

/* As a string, since many readers of JSON round numbers to 53 bits. */
static json_t *address_value(uint64_t address) { return json_sprintf("0x%" PRIx64, address); }

static json_t *index_value(bool known, const uint32_t index[3])
{
    if (!known)
        return json_null();
    return json_pack("[III]", (json_int_t)index[0], (json_int_t)index[1], (json_int_t)index[2]);
}

static void set_binary(json_t *object, const struct place_frame *frame)
{
    struct text position = {0};
    if (frame->binary)
        text_printf(&position, "%s+0x%" PRIx64, basename(frame->binary), frame->offset);
    set_string(object, "binary", position.chars);
    text_free(&position);
}

static json_t *stack_value(const struct place *place)
{
    json_t *stack = json_array();
    for (size_t i = 0; i < place->count; i++) {
        const struct finding_frame *source = &place->frames[i].source;
        json_t *frame = json_object();
        set_name(frame, "function", source->function, demangle);
        set_string(frame, "file", source->file);
        set_nonzero(frame, "line", source->line);
        json_object_set_new(frame, "inlined", json_boolean(source->inlined));
        set_binary(frame, &place->frames[i]);
        json_array_append_new(stack, frame);
    }
    return stack;
}

static json_t *tensor_value(const struct finding_tensor *tensor, int64_t offset)
{
    int64_t *numbers = must_calloc(tensor->rank + 1, sizeof *numbers);
    json_t *shape = json_array(),
           *index = tensor_index_at(tensor, offset, numbers) ? json_array() : json_null();
    for (uint32_t i = 0; i < tensor->rank; i++) {
        json_array_append_new(shape, json_integer(tensor->axes[i].size));
        if (json_is_array(index))
            json_array_append_new(index, json_integer(numbers[i]));
    }
    free(numbers);
    return json_pack("{s:s, s:o, s:o}", "type", tensor->type, "shape", shape, "index", index);
}

static json_t *buffer_value(const struct located_finding *located)
{
    const struct finding_buffer *buffer = located->finding->buffer;
    if (!buffer)
        return json_null();
    json_t *object = json_object();
    set_name(object, "name", buffer->name, demangle_variable);
    json_object_set_new(object, "size", number_value(buffer->size));
    const int64_t offset = (int64_t)(located->finding->address - buffer->start);
    json_object_set_new(object, "offset", json_integer(offset));
    if (buffer->tensor)
        json_object_set_new(object, "tensor", tensor_value(buffer->tensor, offset));
    set_nonzero(object, "argument", buffer->argument);
    json_object_set_new(object, "allocated", stack_value(&located->allocated));
    json_object_set_new(object, "freed", buffer->freed ? stack_value(&located->freed) : json_null());
    return object;
}

static json_t *other_value(const struct located_finding *located)
{
    const struct finding_other *other = located->finding->other;
    if (!other)
        return json_null();
    const struct place_frame *own = located->other.own;
    json_t *object = json_object();
    set_string(object, "access", other->access);
    set_name(object, "kernel", other->kernel, demangle);
    set_string(object, "file", own ? own->source.file : NULL);
    set_nonzero(object, "line", own ? own->source.line : 0);
    json_object_set_new(object, "block",
                        index_value(other->kernel && !other->thread_is_unknown, other->block));
    json_object_set_new(object, "thread",
                        index_value(other->kernel && !other->thread_is_unknown, other->thread));
    json_object_set_new(object, "stack", stack_value(&located->other));
    return object;
}

static json_t *operands_value(const struct finding *finding)
{
    json_t *operands = json_array();
    for (size_t i = 0; i < finding->operand_count; i++)
        json_array_append_new(operands, json_pack("{so so}", "name", string_value(finding->operands[i].name),
                                                  "value", string_value(finding->operands[i].value)));
    return operands;
}

static void set_words(json_t *record, const struct located_finding *located)
{
    struct text headline = {0}, explanation = {0};
    word_headline(&headline, located->finding);
    word_explanation(&explanation, located, "");
    if (explanation.length)
        explanation.chars[explanation.length - 1] = '\0';
    set_string(record, "message", headline.chars);
    set_string(record, "detail", explanation.chars);
    text_free(&headline);
    text_free(&explanation);
}

static void set_fingerprint(json_t *record, uint64_t fingerprint)
{
    json_object_set_new(record, "fingerprint", json_sprintf("%016" PRIx64, fingerprint));
}

json_t *record_of_finding(const struct located_finding *located)
{
    const struct finding *finding = located->finding;
    const struct place_frame *own = located->where.own;
    json_t *record = json_object();
    set_string(record, "kind", finding_kind_name(finding->kind));
    set_string(record, "severity", finding_severity_name(finding->severity));
    set_words(record, located);
    set_name(record, "kernel", finding->kernel, demangle);
    set_string(record, "file", own ? own->source.file : NULL);
    set_nonzero(record, "line", own ? own->source.line : 0);
    json_object_set_new(record, "block", index_value(finding->thread_count, finding->block));
    json_object_set_new(record, "thread", index_value(finding->thread_count, finding->thread));
    json_object_set_new(record, "stack", stack_value(&located->where));
    set_string(record, "space", finding->space);
    json_object_set_new(record, "address",
                        finding->space || finding->buffer ? address_value(finding->address) : json_null());
    set_nonzero(record, "size", finding->access_size);
    json_object_set_new(record, "buffer", buffer_value(located));
    json_object_set_new(record, "other", other_value(located));
    set_string(record, "instruction", finding->instruction);
    json_object_set_new(record, "operands", operands_value(finding));
    json_object_set_new(record, "count", number_value(finding_count(finding)));
    set_fingerprint(record, finding_fingerprint(located));
    return record;
}

uint64_t record_count(const json_t *record)
{
    return (uint64_t)json_integer_value(json_object_get(record, "count"));
}

void record_add_count(json_t *record, uint64_t count)
{
    json_object_set_new(record, "count", number_value(record_count(record) + count));
}

const char *record_string(const json_t *record, const char *key)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : "";
}

bool record_is_error(const json_t *record)
{
    return strcmp(record_string(record, "severity"), finding_severity_name(FINDING_ERROR)) == 0;
}

bool record_is_incomplete(const json_t *record)
{
    return strcmp(record_string(record, "kind"), finding_kind_name(FINDING_INCOMPLETE)) == 0;
}

bool record_is_suppressed(const json_t *record) { return json_object_get(record, "suppression") != NULL; }

void record_suppress(json_t *record, uint32_t rule_line, const char *rule)
{
    json_object_set_new(record, "suppression",
                        json_pack("{so so}", "line", number_value(rule_line), "rule", string_value(rule)));
    /* It is not to be counted with the same line's findings that no rule, or another, covers. */
    set_fingerprint(record, strtoull(record_string(record, "fingerprint"), NULL, 16) + rule_line);
}

void record_mark_expected(json_t *record)
{
    json_object_set_new(record, "suppression", json_pack("{si ss}", "line", 0, "rule", "expected by a test"));
    set_fingerprint(record, ~strtoull(record_string(record, "fingerprint"), NULL, 16));
}

void add_json(struct text *out, const json_t *json, size_t flags)
{
    char *text = json_dumps(json, flags);
    text_printf(out, "%s\n", text ? text : "");
    free(text);
}
