#include "validation/capture/memory.h"

#include <stdlib.h>
#include <string.h>

#include "validation/capture/images.h"
#include "validation/capture/ledger.h"
#include "validation/capture/vendor.h"

enum { LOWEST_ADDRESS = 1 << 16, TENSOR_MAP_ALIGNMENT = 64 };

static struct allocation *mapping_at(uint64_t address)
{
    struct allocation *found = ledger_allocation(address);
    return found && found->is_mapping && address - found->start < found->size ? found : NULL;
}

/* Mappings that touch are one buffer. */
static void add_reached(struct capture *capture, uint64_t address)
{
    struct allocation *allocation = ledger_allocation(address);
    if (!allocation || allocation->visit == capture->number)
        return;
    while (allocation->is_mapping && mapping_at(allocation->start - 1))
        allocation = mapping_at(allocation->start - 1);
    struct recorded_buffer buffer = {.address = allocation->start};
    while (allocation) {
        allocation->visit = capture->number;
        buffer.before.size += allocation->size;
        allocation = allocation->is_mapping ? mapping_at(buffer.address + buffer.before.size) : NULL;
    }
    ARRAY_PUSH(capture->buffers, buffer);
}

/* When the emulator stands in, a handle is an address too. */
static bool is_handle(uint64_t word)
{
    const host_images *images = ledger_images();
    for (size_t i = 0; i < images->count; i++)
        if (images->items[i].handle == word)
            return true;
    return false;
}

/* Such as memory from another process, or from a runtime that has no hooks. Asking is too slow to do for
 * every word of a buffer. */
static void discover(struct capture *capture, uint64_t address)
{
    const struct allocation *known = ledger_allocation(address);
    if (address < LOWEST_ADDRESS || is_handle(address) || (known && address - known->start < known->size))
        return;
    uint64_t start = 0, size = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&start, &size};
    const CUresult error = CUDA(cuPointerGetAttributes, unsigned, CUpointer_attribute *, void **,
                                uint64_t)(COUNT_OF(asked), asked, answers, address);
    /* Beside mappings, the range is their whole reservation. */
    if (error || address - start >= size || mapping_at(start) || (known && known->is_mapping))
        return;
    ledger_allocate(start, size, false);
    ARRAY_PUSH(capture->discovered, start);
}

void memory_add_address(struct capture *capture, uint64_t address)
{
    discover(capture, address);
    add_reached(capture, address);
}

static void add_tensor_maps(struct capture *capture, const uint8_t *bytes, uint64_t address, uint64_t size)
{
    for (uint64_t at = -address % TENSOR_MAP_ALIGNMENT;
         capture->uses_tensor_maps && at + TENSOR_MAP_BYTES <= size; at += TENSOR_MAP_ALIGNMENT) {
        const struct recorded_tensor_map *map = ledger_tensor_map(bytes + at);
        if (map) {
            ARRAY_PUSH(capture->tensor_maps, *map);
            memory_add_address(capture, map->address);
        }
    }
}

static void scan(struct capture *capture, const uint8_t *bytes, uint64_t address, uint64_t size,
                 void (*add)(struct capture *, uint64_t))
{
    for (uint64_t at = -address % sizeof address, word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        add(capture, word);
    }
    add_tensor_maps(capture, bytes, address, size);
}

void memory_add_arguments(struct capture *capture, const uint8_t *block, uint64_t size)
{
    scan(capture, block, 0, size, memory_add_address);
}

/* A piece at a time, since the card may have more memory than the host. */
static bool store_memory(struct capture *capture, uint64_t address, struct content *content, bool before)
{
    enum { PIECE_BYTES = 64 * CHUNK_BYTES };
    uint32_t *chunks = ARENA_NEW(&capture->arena, uint32_t, chunk_count(content->size));
    uint8_t *bytes = must_realloc(NULL, min_u64(content->size, PIECE_BYTES), 1);
    CUresult error = cudaSuccess;
    for (uint64_t at = 0; at < content->size; at += PIECE_BYTES) {
        const uint64_t piece = min_u64(PIECE_BYTES, content->size - at);
        error = CUDA(cuMemcpy, void *, uint64_t, size_t)(bytes, address + at, piece);
        if (error)
            break;
        memcpy(chunks + at / CHUNK_BYTES, writer_store(capture->writer, &capture->arena, bytes, piece).chunks,
               chunk_count(piece) * sizeof *chunks);
        if (before)
            scan(capture, bytes, address + at, piece, add_reached);
    }
    free(bytes);
    content->chunks = chunks;
    return !error;
}

/* A pointer to a variable is an argument like any other, and the driver knows the memory around it. */
static bool holds_variable(const struct capture *capture, const struct recorded_buffer *buffer)
{
    for (size_t i = 0; buffer->kind == BUFFER_ALLOCATION && i < capture->discovered.count; i++)
        for (size_t k = 0; capture->discovered.items[i] == buffer->address && k < capture->buffers.count; k++)
            if (capture->buffers.items[k].kind == BUFFER_VARIABLE &&
                capture->buffers.items[k].address - buffer->address < buffer->before.size)
                return true;
    return false;
}

bool memory_store_all(struct capture *capture, bool before)
{
    for (size_t i = capture->buffers.count; before && i--;)
        if (holds_variable(capture, &capture->buffers.items[i]))
            capture->buffers.items[i] = capture->buffers.items[--capture->buffers.count];
    for (size_t i = 0; i < capture->buffers.count; i++) {
        const uint64_t address = capture->buffers.items[i].address;
        struct content content = {.size = capture->buffers.items[i].before.size};
        if (address >= ARRAY_ADDRESSES ? !images_store_array(capture, address, &content)
                                       : !store_memory(capture, address, &content, before))
            return false;
        *(before ? &capture->buffers.items[i].before : &capture->buffers.items[i].after) = content;
    }
    return true;
}
