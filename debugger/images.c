/* The list of loaded images. */
#include <stdlib.h>
#include <string.h>

#include "debugger/state.h"

void debug_expect_image(struct debug_target *target, struct image_place place)
{
    ARRAY_PUSH(target->expected, place);
}

static bool is_occupied(const struct debug_target *target, uint64_t start)
{
    for (size_t i = 0; i < target->images.count; i++)
        if (target->images.items[i]->start == start)
            return true;
    return false;
}

/* NULL unless the debugger has symbols for just this code. */
static struct debug_image *create_as_expected(const struct debug_target *target,
                                              const struct emu_program *program,
                                              const struct ptx_module *module)
{
    const uint64_t digest = target->expected.count ? module_digest(module) : 0;
    for (size_t i = 0; i < target->expected.count; i++) {
        const struct image_place *place = &target->expected.items[i];
        if (place->digest != digest || is_occupied(target, place->start))
            continue;
        struct debug_image *image = image_create(program, module, place->start);
        image->is_expected = image->code_end == place->code_end;
        if (image->is_expected)
            return image;
        image_free(image);
    }
    return NULL;
}

const struct debug_image *images_add(struct debug_target *target, const struct emu_program *program,
                                     const struct ptx_module *module)
{
    struct debug_image *image = create_as_expected(target, program, module);
    if (!image) {
        image = image_create(program, module, target->next_code);
        target->next_code = image->end;
    }
    for (size_t i = 0; i < image->functions.count; i++)
        map_put(&target->functions, &image->functions.items[i], 2 * sizeof(void *),
                &image->functions.items[i]);
    ARRAY_PUSH(target->images, image);
    debug_add_device(target, program->device);
    return image;
}

struct debug_image *images_take(struct debug_target *target, const struct emu_program *program)
{
    for (size_t i = 0; i < target->images.count; i++) {
        struct debug_image **place = &target->images.items[i], *image = *place;
        if (image->program == program) {
            memmove(place, place + 1, (--target->images.count - i) * sizeof(struct debug_image *));
            return image;
        }
    }
    return NULL;
}

void images_free(struct debug_target *target, struct debug_image *image)
{
    for (size_t i = 0; i < image->functions.count; i++)
        map_remove(&target->functions, &image->functions.items[i], 2 * sizeof(void *));
    target->last_routine = NULL;
    image_free(image);
}

const struct debug_function *function_of(struct debug_target *target, const struct warp *warp,
                                         const struct insn *insn)
{
    if (insn->routine != target->last_routine) {
        const void *const key[] = {warp->launch->kernel->program, insn->routine->function};
        target->last_routine = insn->routine;
        target->last_function = map_get(&target->functions, key, sizeof key);
    }
    return target->last_function;
}

size_t debug_image_count(const struct debug_target *target) { return target->images.count; }

const struct debug_image *debug_image(const struct debug_target *target, size_t index)
{
    return target->images.items[index];
}

const struct debug_function *debug_function_at(const struct debug_target *target, uint64_t pc)
{
    const struct debug_function *function = NULL;
    for (size_t i = 0; i < target->images.count && !function; i++)
        function = image_function_at(target->images.items[i], pc);
    return function;
}
