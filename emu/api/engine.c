#include "emu/state/engine.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "emu/memory/address_space.h"
#include "emu/native/native.h"
#include "emu/sched/launch.h"
#include "emu/sched/scheduler.h"
#include "emu/state/observer.h"
#include "report/progress.h"

struct emu_engine *emu_engine_create(const struct emu_settings *settings)
{
    if (!address_space_init())
        return NULL;
    struct emu_engine *engine = must_calloc(1, sizeof *engine);
    engine->settings = *settings;
    pthread_mutex_init(&engine->order.lock, NULL);
    engine->progress = progress_board_open(false);
    engine->native = native_builder_create(&engine->settings);
    engine->scheduler = scheduler_create(&engine->settings);
    return engine;
}

void emu_engine_finish(struct emu_engine *engine)
{
    for (const struct observer *each = engine->observers; each; each = each->next)
        if (each->on_finish)
            each->on_finish(each->self);
    native_builder_finish(engine->native);
}

void emu_engine_destroy(struct emu_engine *engine)
{
    scheduler_destroy(engine->scheduler);
    native_builder_destroy(engine->native);
    while (engine->observers) {
        const struct observer *observer = engine->observers;
        engine->observers = observer->next;
        if (observer->destroy)
            observer->destroy(observer->self);
    }
    emu_predecessors_clear(&engine->order.started);
    pthread_mutex_destroy(&engine->order.lock);
    progress_board_close(engine->progress);
    free(engine);
}

/* How many devices hold each key: the bits below KEY_NO_DEVICE. When those run out, devices share them, and
 * lose only the check of one's kernels against the other's memory. */
static uint32_t key_holders[62];
static pthread_mutex_t key_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t take_key(void)
{
    size_t least_held = 0;
    pthread_mutex_lock(&key_lock);
    for (size_t i = 1; i < COUNT_OF(key_holders); i++)
        if (key_holders[i] < key_holders[least_held])
            least_held = i;
    key_holders[least_held]++;
    pthread_mutex_unlock(&key_lock);
    return 1ull << least_held;
}

static void return_key(uint64_t key)
{
    pthread_mutex_lock(&key_lock);
    key_holders[__builtin_ctzll(key)]--;
    pthread_mutex_unlock(&key_lock);
}

static void set_default_limits(struct emu_device *device)
{
    device->limits[EMU_LIMIT_STACK] = 1 << 10;
    device->limits[EMU_LIMIT_PRINTF] = 1 << 20;
    device->limits[EMU_LIMIT_HEAP] = 8 << 20;
    device->limits[EMU_LIMIT_PENDING_LAUNCHES] = 2048;
}

static struct emu_device *new_device(struct emu_engine *engine, const struct gpu_model *model,
                                     struct emu_device *card)
{
    struct emu_device *device = must_calloc(1, sizeof *device);
    device->engine = engine;
    device->model = model;
    device->card = card ? card : device;
    device->key = card ? card->key : take_key();
    device->reachable = device->key | KEY_ANY_DEVICE;
    set_default_limits(device);
    pthread_mutex_init(&device->output_lock, NULL);
    return device;
}

struct emu_device *emu_device_create(struct emu_engine *engine, const struct gpu_model *model)
{
    return new_device(engine, model, NULL);
}

struct emu_device *emu_device_create_context(struct emu_device *card)
{
    return new_device(card->engine, card->model, card);
}

void emu_device_reset(struct emu_device *device)
{
    buffer_destroy_all(device);
    device->memory_used = device->heap_used = 0;
    set_default_limits(device);
}

void emu_device_destroy(struct emu_device *device)
{
    buffer_destroy_all(device);
    if (device->card == device)
        return_key(device->key);
    pthread_mutex_destroy(&device->output_lock);
    text_free(&device->output);
    text_free(&device->assertions);
    free(device);
}

uint64_t emu_device_limit(const struct emu_device *device, enum emu_limit limit)
{
    return device->limits[limit];
}

void emu_device_set_limit(struct emu_device *device, enum emu_limit limit, uint64_t value)
{
    device->limits[limit] = value;
}

void emu_device_set_peer_access(struct emu_device *device, struct emu_device *peer, bool enabled)
{
    if (enabled)
        device->reachable |= peer->key;
    else
        device->reachable &= ~peer->key | device->key;
}

uint64_t emu_device_memory_used(const struct emu_device *device) { return device->memory_used; }

void emu_launch(const struct emu_launch_request *request)
{
    scheduler_submit(request->kernel->program->device->engine->scheduler, launch_create(request));
}
