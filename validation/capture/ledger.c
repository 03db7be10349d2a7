#include "validation/capture/ledger.h"

#include <pthread.h>
#include <string.h>

/* An entry stays until its handle is used again. */
static struct {
    pthread_mutex_t lock;
    struct map modules, kernels;
    ARRAY(struct allocation) allocations; /* by address */
    host_images images;
    struct map tensor_maps, tensor_map_starts; /* by their bytes, and by the first few, to scan quickly */
    struct arena arena;
} ledger = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

void ledger_lock(void) { pthread_mutex_lock(&ledger.lock); }
void ledger_unlock(void) { pthread_mutex_unlock(&ledger.lock); }

static struct host_module *module_of(const void *handle)
{
    return map_get(&ledger.modules, (const void *)&handle, sizeof handle);
}

static void name_module(const void *handle, struct host_module *module)
{
    if (module != module_of(handle))
        map_put(&ledger.modules, arena_copy(&ledger.arena, (const void *)&handle, sizeof handle),
                sizeof handle, module);
}

struct host_module *ledger_add_module(void *handle, enum module_kind kind)
{
    struct host_module *module = ARENA_NEW(&ledger.arena, struct host_module, 1);
    *module = (struct host_module){.handle = handle, .kind = kind};
    name_module(handle, module);
    return module;
}

void ledger_alias_module(const void *alias, const void *handle) { name_module(alias, module_of(handle)); }

void ledger_unload_module(const void *handle)
{
    struct host_module *module = module_of(handle);
    if (!module)
        return;
    binary_close(module->binary);
    code_free(&module->units);
    text_free(&module->problem);
    *module = (struct host_module){.kind = module->kind, .is_read = true};
}

void ledger_add_variable(const void *handle, struct host_variable variable)
{
    struct host_module *module = module_of(handle);
    if (module)
        ARRAY_PUSH(module->variables, variable);
}

const struct host_kernel *ledger_kernel(const void *key)
{
    return map_get(&ledger.kernels, (const void *)&key, sizeof key);
}

/* Some programs look a kernel up for each launch. */
static void add_kernel(struct host_kernel kernel)
{
    const struct host_kernel *known = ledger_kernel(kernel.key);
    if (known && known->module == kernel.module && strcmp(known->name, kernel.name) == 0)
        return;
    kernel.name = arena_string(&ledger.arena, kernel.name, strlen(kernel.name));
    struct host_kernel *kept = arena_copy(&ledger.arena, &kernel, sizeof kernel);
    map_put(&ledger.kernels, (const void *)&kept->key, sizeof kept->key, kept);
}

void ledger_add_kernel(const void *handle, const void *key, const char *name)
{
    if (module_of(handle))
        add_kernel((struct host_kernel){key, name, module_of(handle)});
}

void ledger_alias_kernel(const void *alias, const void *key)
{
    const struct host_kernel *kernel = ledger_kernel(key);
    if (kernel)
        add_kernel((struct host_kernel){alias, kernel->name, kernel->module});
}

/* How many start at or below the address. */
static size_t rank_of(uint64_t address)
{
    size_t low = 0, high = ledger.allocations.count;
    if (!high || address < ledger.allocations.items->start)
        return 0;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (ledger.allocations.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct allocation *ledger_allocation(uint64_t address)
{
    const size_t rank = rank_of(address);
    struct allocation *below = rank ? &ledger.allocations.items[rank - 1] : NULL;
    return below && address - below->start <= below->size ? below : NULL;
}

void ledger_free(uint64_t start, uint64_t size)
{
    struct allocation *items = ledger.allocations.items;
    const size_t end = rank_of(start + size - 1);
    size_t first = end;
    while (first && items[first - 1].start + items[first - 1].size > start)
        first--;
    if (first < end)
        memmove(items + first, items + end, (ledger.allocations.count - end) * sizeof *items);
    ledger.allocations.count -= end - first;
}

void ledger_allocate(uint64_t start, uint64_t size, bool is_mapping)
{
    const struct allocation added = {.start = start, .size = size, .is_mapping = is_mapping};
    if (!size)
        return;
    ledger_free(start, size); /* what was freed in a way that we did not see */
    const size_t rank = rank_of(start);
    ARRAY_PUSH(ledger.allocations, added);
    struct allocation *place = &ledger.allocations.items[rank];
    memmove(place + 1, place, (ledger.allocations.count - 1 - rank) * sizeof *place);
    *place = added;
}

void ledger_remove_image(struct host_image image)
{
    for (size_t i = ledger.images.count; i--;)
        if (ledger.images.items[i].handle == image.handle &&
            ledger.images.items[i].is_surface == image.is_surface)
            ledger.images.items[i] = ledger.images.items[--ledger.images.count];
}

void ledger_add_image(struct host_image image)
{
    ledger_remove_image(image); /* a reset frees handles unseen */
    ARRAY_PUSH(ledger.images, image);
}

const host_images *ledger_images(void) { return &ledger.images; }

const struct recorded_tensor_map *ledger_tensor_map(const void *bytes)
{
    return map_get(&ledger.tensor_map_starts, bytes, sizeof(uint64_t))
               ? map_get(&ledger.tensor_maps, bytes, TENSOR_MAP_BYTES)
               : NULL;
}

void ledger_add_tensor_map(const struct recorded_tensor_map *map)
{
    if (ledger_tensor_map(map->bytes))
        return;
    struct recorded_tensor_map *kept = arena_copy(&ledger.arena, map, sizeof *map);
    map_put(&ledger.tensor_maps, kept->bytes, TENSOR_MAP_BYTES, kept);
    map_put(&ledger.tensor_map_starts, kept->bytes, sizeof(uint64_t), kept);
}
