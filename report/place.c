#include "report/place.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/callee.h"
#include "report/demangle.h"
#include "report/host_stack.h"
#include "report/library_code.h"
#include "report/symbols.h"
#include "report/toolkit.h"

const struct finding_frame *finding_user_frame(const struct finding_frame *frames, size_t count)
{
    const struct finding_frame *with_source = NULL;
    for (size_t i = 0; i < count; i++) {
        if (frames[i].in_ptx || !frames[i].file || !frames[i].line)
            continue;
        if (!is_toolkit_source(frames[i].file))
            return &frames[i];
        if (!with_source)
            with_source = &frames[i];
    }
    return with_source ? with_source : frames;
}

static struct place place_on_device(struct arena *arena, const struct finding_frame *sources, size_t count)
{
    struct place_frame *frames = ARENA_NEW(arena, struct place_frame, count);
    for (size_t i = 0; i < count; i++)
        frames[i].source = sources[i];
    return (struct place){frames, count, .own = frames + (finding_user_frame(sources, count) - sources)};
}

/* nvcc gives each kernel a host function of the same name and line, between the launch and its stub. */
static bool is_host_twin_of_kernel(const char *function, const char *callee)
{
    if (!function || !callee || !strstr(callee, "__device_stub_"))
        return false;
    char *plain = demangle_briefly(function);
    static const char anonymous[] = "(anonymous namespace)";
    const char *name = strstr(plain, anonymous) == plain ? plain + strlen(anonymous) : plain;
    const char *end = name + strcspn(name, "<("), *start = end;
    while (start > name && start[-1] != ':')
        start--;
    /* A stub's name holds the kernel's: mangled, or plain and followed by template arguments. */
    struct text mangled = {0}, templated = {0};
    text_printf(&mangled, "%d%.*s", (int)(end - start), (int)(end - start), start);
    text_printf(&templated, "__device_stub_%.*s", (int)(end - start), start);
    const bool twin = strstr(callee, mangled.chars) || (*end == '<' && strstr(callee, templated.chars));
    text_free(&mangled);
    text_free(&templated);
    free(plain);
    return twin;
}

static bool is_own_host_frame(const struct place_frame *frame, const struct place_frame *callee)
{
    const struct finding_frame *source = &frame->source;
    if (frame->binary && is_system_library(frame->binary))
        return false;
    if (callee && is_host_twin_of_kernel(source->function, callee->source.function))
        return false;
    if (source->file)
        return !is_toolkit_source(source->file);
    return !source->function || !is_toolkit_function(source->function);
}

/* The stack runs from the user's innermost frame to their outermost: wrappers and start-up code say nothing.
 */
static struct place place_on_host(struct arena *arena, const struct host_stack *stack)
{
    size_t count, first = 0, end = 0;
    const struct place_frame *frames = symbolize_host_stack(arena, stack, &count);
    for (size_t i = host_stack_library(stack) ? 1 : 0; i < count; i++) {
        if (!is_own_host_frame(&frames[i], i ? &frames[i - 1] : NULL))
            continue;
        if (!end)
            first = i;
        end = i + 1;
        if (frames[i].source.function && strcmp(frames[i].source.function, "main") == 0)
            break;
    }
    if (!end) {
        first = stack->python_depth ? count - stack->python_depth : 0;
        end = count;
    }
    return (struct place){
        .frames = frames + first, .count = end - first, .own = count ? frames + first : NULL};
}

static struct place locate(struct arena *arena, const struct finding_frame *frames, size_t count,
                           const struct host_stack *host)
{
    if (frames && count)
        return place_on_device(arena, frames, count);
    return host ? place_on_host(arena, host) : (struct place){0};
}

/* "cusparseSpMV", or else "cuSPARSE". */
static const char *name_library_call(struct arena *arena, const struct host_stack *stack)
{
    const uintptr_t callee = stack->depth > 1 ? callee_before(stack->addresses[1] + 1) : 0;
    const char *name = symbolize_function(arena, library_code_at(callee) ? callee : stack->addresses[0]);
    return name ? name : stack->library;
}

/* A library's kernels, with their threads and arguments, mean nothing to its user. */
static void blame_library_call(struct arena *arena, struct finding *finding)
{
    if (finding->kernel && finding->kind != FINDING_RACE && finding->kind != FINDING_UNINITIALIZED) {
        char *kernel = demangle_briefly(finding->kernel);
        finding->detail =
            arena_printf(arena, "%s%sit happened in %s's kernel %s", finding->detail ? finding->detail : "",
                         finding->detail ? "\n" : "", host_stack_library(finding->host), kernel);
        free(kernel);
    }
    const char *library = host_stack_library(finding->host);
    if (strncmp(finding->message, library, strlen(library)) !=
        0) /* else it is about the library as a whole */
        finding->kernel = name_library_call(arena, finding->host);
    finding->frame_count = finding->operand_count = finding->thread_count = 0;
    finding->instruction = NULL;
    if (finding->buffer) {
        struct finding_buffer *buffer = arena_copy(arena, finding->buffer, sizeof *buffer);
        buffer->argument = 0;
        finding->buffer = buffer;
    }
}

static const struct finding *as_the_user_sees_it(struct arena *arena, const struct finding *original)
{
    struct finding *finding = arena_copy(arena, original, sizeof *finding);
    if (host_stack_library(finding->host))
        blame_library_call(arena, finding);
    const struct finding_other *other = finding->other;
    if (other && host_stack_library(other->host)) {
        const struct finding_other of_call = {
            .access = arena_printf(arena, "%s in %s", other->access, name_library_call(arena, other->host)),
            .host = other->host};
        finding->other = arena_copy(arena, &of_call, sizeof of_call);
    }
    return finding;
}

struct located_finding locate_finding(const struct finding *finding)
{
    struct located_finding located = {0};
    located.finding = finding = as_the_user_sees_it(&located.arena, finding);
    located.where = locate(&located.arena, finding->frames, finding->frame_count, finding->host);
    const struct finding_buffer *buffer = finding->buffer;
    if (buffer) {
        located.allocated = locate(&located.arena, buffer->allocated_on_device, 1, buffer->allocated_on_host);
        located.freed = locate(&located.arena, buffer->freed_on_device, 1, buffer->freed_on_host);
    }
    const struct finding_other *other = finding->other;
    if (other)
        located.other = locate(&located.arena, other->frames, other->frame_count, other->host);
    return located;
}
