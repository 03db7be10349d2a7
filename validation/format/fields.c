#include "validation/format/fields.h"

#include <string.h>

#include "validation/format/container.h"

static bool require(struct fields *fields, bool condition)
{
    fields->malformed |= !condition;
    return !fields->malformed;
}

static void raw(struct fields *fields, void *bytes, size_t size)
{
    if (!size)
        return;
    if (fields->out) {
        text_append(fields->out, bytes, size);
    } else if (require(fields, size <= fields->left)) {
        memcpy(bytes, fields->next, size);
        fields->next += size;
        fields->left -= size;
    }
}

#define NUMBERS(fields, lvalue) raw((fields), &(lvalue), sizeof(lvalue))

static uint8_t choice(struct fields *fields, uint32_t value, uint32_t greatest)
{
    uint8_t byte = (uint8_t)value;
    NUMBERS(fields, byte);
    return require(fields, byte <= greatest) ? byte : 0;
}

static void string(struct fields *fields, const char **text)
{
    uint32_t length = *text ? (uint32_t)strlen(*text) : 0;
    NUMBERS(fields, length);
    if (!fields->out) {
        length = require(fields, length <= fields->left) ? length : 0;
        *text = arena_alloc(fields->arena, length + 1);
    }
    raw(fields, (void *)*text, length);
}

/* Room for the items that follow, each of which takes at least eight bytes. */
static void *list(struct fields *fields, void *items, uint32_t *count, size_t item_size)
{
    NUMBERS(fields, *count);
    if (fields->out)
        return items;
    *count = require(fields, *count <= fields->left / 8) ? *count : 0;
    return arena_alloc(fields->arena, *count * item_size);
}

static void content(struct fields *fields, struct content *content)
{
    NUMBERS(fields, content->size);
    const uint64_t count = chunk_count(content->size);
    if (!fields->out) {
        if (!require(fields, count <= fields->left / sizeof(uint32_t)))
            return;
        content->chunks = ARENA_NEW(fields->arena, uint32_t, count);
    }
    raw(fields, (void *)content->chunks, count * sizeof(uint32_t));
    for (uint64_t i = 0; !fields->out && i < count; i++) {
        const size_t number = fields->so_far->first_chunk + content->chunks[i];
        ((uint32_t *)content->chunks)[i] = (uint32_t)number;
        require(fields, number < fields->so_far->chunks.count &&
                            fields->so_far->chunks.items[number].header.size ==
                                min_u64(CHUNK_BYTES, content->size - i * CHUNK_BYTES));
    }
}

void fields_origin(struct fields *fields, struct origin *origin)
{
    origin->emulated = choice(fields, origin->emulated, true);
    origin->probes = choice(fields, origin->probes, true);
    NUMBERS(fields, origin->compute_capability);
    string(fields, &origin->card);
    string(fields, &origin->driver);
    string(fields, &origin->toolkit);
    string(fields, &origin->date);
    string(fields, &origin->subject);
}

void fields_code(struct fields *fields, struct recorded_code *code)
{
    code->units = list(fields, code->units, &code->unit_count, sizeof *code->units);
    for (uint32_t i = 0; i < code->unit_count; i++) {
        string(fields, &code->units[i].name);
        content(fields, &code->units[i].ptx);
    }
}

static void buffer(struct fields *fields, struct recorded_buffer *buffer)
{
    buffer->kind = choice(fields, buffer->kind, BUFFER_TENSOR);
    string(fields, &buffer->name);
    string(fields, &buffer->element);
    string(fields, &buffer->layout);
    NUMBERS(fields, buffer->address);
    content(fields, &buffer->before);
}

void fields_launch(struct fields *fields, struct recorded_launch *launch)
{
    NUMBERS(fields, launch->code);
    if (!fields->out &&
        require(fields, fields->so_far->first_code + launch->code < fields->so_far->codes.count))
        launch->code += (uint32_t)fields->so_far->first_code;
    string(fields, &launch->kernel);
    string(fields, &launch->label);
    string(fields, &launch->obstacle);
    NUMBERS(fields, launch->grid);
    NUMBERS(fields, launch->block);
    NUMBERS(fields, launch->cluster);
    NUMBERS(fields, launch->shared_bytes);
    NUMBERS(fields, launch->stack_bytes);
    NUMBERS(fields, launch->heap_bytes);
    launch->cooperative = choice(fields, launch->cooperative, true);
    content(fields, &launch->arguments);
    launch->buffers = list(fields, launch->buffers, &launch->buffer_count, sizeof *launch->buffers);
    for (uint32_t i = 0; i < launch->buffer_count; i++)
        buffer(fields, &launch->buffers[i]);
}

void fields_handles(struct fields *fields, struct recorded_launch *launch)
{
    launch->images = list(fields, launch->images, &launch->image_count, sizeof *launch->images);
    raw(fields, launch->images, launch->image_count * sizeof *launch->images);
    launch->tensor_maps =
        list(fields, launch->tensor_maps, &launch->tensor_map_count, sizeof *launch->tensor_maps);
    raw(fields, launch->tensor_maps, launch->tensor_map_count * sizeof *launch->tensor_maps);
}

void fields_result(struct fields *fields, struct recorded_launch *launch)
{
    launch->outcome = choice(fields, launch->outcome, LAUNCH_FAULTED);
    string(fields, &launch->error);
    for (uint32_t i = 0; launch->outcome == LAUNCH_FINISHED && i < launch->buffer_count; i++) {
        content(fields, &launch->buffers[i].after);
        require(fields, launch->buffers[i].after.size == launch->buffers[i].before.size);
    }
}

void fields_fact(struct fields *fields, struct recorded_fact *fact)
{
    string(fields, &fact->question);
    string(fields, &fact->answer);
}
