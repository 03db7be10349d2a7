/* Breakpoints and watchpoints. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/console/state.h"
#include "debugger/names.h"

static struct point *new_point(struct console *console, const char *text, size_t length)
{
    struct point *point = must_calloc(1, sizeof *point);
    point->console = console;
    point->text = arena_string(&point->arena, text, length);
    return point;
}

static bool keep_point(struct console *console, struct point *point, bool valid)
{
    if (valid) {
        point->number = ++console->last_number;
        ARRAY_PUSH(console->points, point);
    } else {
        point_free(point);
    }
    return valid;
}

void point_free(struct point *point)
{
    free(point->sites.items);
    text_free(&point->shown);
    arena_free(&point->arena);
    free(point);
}

static void delete_point(struct console *console, const struct point *point)
{
    size_t kept = 0;
    for (size_t i = 0; i < console->points.count; i++) {
        if (console->points.items[i] == point)
            point_free(console->points.items[i]);
        else
            console->points.items[kept++] = console->points.items[i];
    }
    console->points.count = kept;
}

/* Places */

static bool is_in_file(const struct finding_frame *source, const char *file, size_t length)
{
    const size_t whole = strlen(source->file);
    return length <= whole && !strncmp(source->file + whole - length, file, length) &&
           (length == whole || !length || source->file[whole - length - 1] == '/');
}

/* A line without code stands for the next one in its function. */
static uint64_t find_line(const struct debug_function *function, const char *file, size_t length,
                          uint32_t line)
{
    uint64_t best = 0;
    uint32_t best_line = UINT32_MAX;
    bool reaches_back = false;
    for (uint64_t pc = function->start; pc < function->end - STATEMENT_BYTES; pc += STATEMENT_BYTES) {
        struct finding_frame frames[DEEPEST_SOURCE];
        const size_t count = function_source(function, pc, frames);
        for (size_t i = 0; i < count; i++) {
            const bool own = i + 1 == count;
            if (!is_in_file(&frames[i], file, length) || (!own && frames[i].line != line))
                continue;
            reaches_back |= frames[i].line <= line;
            if (frames[i].line >= line && frames[i].line < best_line) {
                best = max_u64(pc, function->body);
                best_line = frames[i].line;
            }
        }
    }
    return reaches_back ? best : 0;
}

/* The function's own body, or the first copy that is inlined into it. */
static uint64_t find_function(const struct debug_function *function, const char *name)
{
    if (name_matches(function->ptx->name, name))
        return function->body;
    const char *last = NULL;
    for (uint64_t pc = function->start; pc < function->end; pc += STATEMENT_BYTES) {
        struct finding_frame frames[DEEPEST_SOURCE];
        if (function_source(function, pc, frames) > 1 && frames->function != last &&
            name_matches(last = frames->function, name))
            return pc;
    }
    return 0;
}

static uint64_t find_place(const struct debug_function *function, const char *place)
{
    const char *colon = strrchr(place, ':'), *digits = colon ? colon + 1 : place;
    if (!isdigit((unsigned char)*digits))
        return find_function(function, place);
    return find_line(function, place, colon ? (size_t)(colon - place) : 0,
                     (uint32_t)strtoul(digits, NULL, 10));
}

static bool parse_condition(struct console *console, struct breakpoint_site *site)
{
    struct point *point = site->point;
    site->condition = point->condition ? condition_parse(&point->arena, console->target, site->pc,
                                                         point->condition, console->out)
                                       : NULL;
    return site->condition || !point->condition || console_error(console, "%s", "");
}

static bool add_sites(struct console *console, struct point *point, const struct debug_image *image)
{
    bool valid = true;
    for (size_t i = 0; i < image->functions.count; i++) {
        const struct debug_function *function = &image->functions.items[i];
        struct breakpoint_site site = {point, function,
                                       function->opaque ? 0 : find_place(function, point->text), NULL};
        if (!site.pc)
            continue;
        valid &= parse_condition(console, &site);
        ARRAY_PUSH(point->sites, site);
    }
    return valid;
}

/* Adds the image's sites to the breakpoints, or forgets all that refers to it. */
static void follow_image(struct console *console, const struct debug_image *image, bool loaded)
{
    for (size_t i = console->points.count; i--;) {
        struct point *point = console->points.items[i];
        if (loaded && !point->watched.size && !add_sites(console, point, image))
            text_printf(console->out, "Breakpoint %u will stop whatever its condition.\n", point->number);
        if (loaded)
            continue;
        size_t kept = 0;
        for (size_t k = 0; k < point->sites.count; k++)
            if (point->sites.items[k].function->image != image)
                point->sites.items[kept++] = point->sites.items[k];
        point->sites.count = kept;
        for (size_t k = 0; k < kept; k++) /* a condition may name the image's variables */
            parse_condition(console, &point->sites.items[k]);
        if (point->watched.size) /* a watched value's type may be the image's */
            delete_point(console, point);
    }
}

static void describe_sites(const struct point *point, struct text *out)
{
    struct finding_frame frames[DEEPEST_SOURCE];
    if (!point->sites.count) {
        text_printf(out, "(%s) pending", point->text);
        return;
    }
    function_source(point->sites.items->function, point->sites.items->pc, frames);
    text_printf(out, "at ");
    describe_source(frames, out);
    if (point->sites.count > 1)
        text_printf(out, " (%zu locations)", point->sites.count);
}

bool command_break(struct console *console, const char *arguments, int lifetime)
{
    const char *condition = strstr(arguments, " if ");
    size_t length = condition ? (size_t)(condition - arguments) : strlen(arguments);
    while (length && arguments[length - 1] == ' ')
        length--;
    if (!length)
        return console_error(console, "Usage: break FUNCTION|LINE|FILE:LINE [if EXPRESSION]");
    struct point *point = new_point(console, arguments, length);
    const struct debug_scope scope = current_scope(console);
    if (isdigit((unsigned char)*arguments) && !strchr(point->text, ':') && scope.function)
        point->text = arena_printf(&point->arena, "%s:%s", basename(scope.source.file), point->text);
    point->temporary = lifetime == TEMPORARY;
    point->condition = condition ? arena_printf(&point->arena, "%s", condition + strlen(" if ")) : NULL;
    bool valid = true;
    for (size_t i = 0; i < debug_image_count(console->target); i++)
        valid &= add_sites(console, point, debug_image(console->target, i));
    if (!keep_point(console, point, valid))
        return false;
    text_printf(console->out, "Breakpoint %u ", point->number);
    describe_sites(point, console->out);
    text_printf(console->out, ".\n");
    return true;
}

static struct point *take_point(struct console *console, const char **arguments)
{
    char *end;
    const uint64_t number = strtoull(*arguments, &end, 10);
    for (size_t i = 0; i < console->points.count; i++) {
        if (console->points.items[i]->number == number) {
            *arguments = end + strspn(end, " \t");
            return console->points.items[i];
        }
    }
    console_error(console, "No breakpoint number %.*s.", (int)strcspn(*arguments, " \t"), *arguments);
    return NULL;
}

bool command_condition(struct console *console, const char *arguments, UNUSED int variant)
{
    struct point *point = take_point(console, &arguments);
    if (!point || point->watched.size)
        return point && console_error(console, "A watchpoint cannot have a condition.");
    point->condition = *arguments ? arena_printf(&point->arena, "%s", arguments) : NULL;
    bool valid = true;
    for (size_t i = 0; i < point->sites.count; i++)
        valid &= parse_condition(console, &point->sites.items[i]);
    return valid;
}

bool command_delete(struct console *console, const char *arguments, UNUSED int variant)
{
    while (!*arguments && console->points.count)
        delete_point(console, console->points.items[0]);
    while (*arguments) {
        const struct point *point = take_point(console, &arguments);
        if (!point)
            return false;
        delete_point(console, point);
    }
    return true;
}

static const char *watch_kind(const struct point *point)
{
    return point->watched.accesses == DEBUG_WRITE  ? "Watchpoint"
           : point->watched.accesses == DEBUG_READ ? "Read watchpoint"
                                                   : "Access watchpoint";
}

bool command_watch(struct console *console, const char *arguments, int accesses)
{
    if (!take_word(&arguments, "-l"))
        take_word(&arguments, "-location");
    struct point *point = new_point(console, arguments, strlen(arguments));
    const struct debug_scope scope = current_scope(console);
    const struct expression *expression = expression_parse(&point->arena, &scope, arguments, console->out);
    const char *problem =
        expression && expression_evaluate(expression, &scope, &point->value, console->out) ? NULL : "";
    if (!problem && (!point->value.in_memory || !point->value.type->size))
        problem = "That value is not in memory.";
    if (!problem && !debug_make_watchpoint(console->target, console->focus, point->value.address,
                                           point->value.type->size, (uint32_t)accesses, &point->watched))
        problem = "That is in a register, where only changes can be watched.";
    if (!keep_point(console, point, !problem))
        return console_error(console, "%s", problem);
    point->frame = scope.sp;
    value_print(console->target, console->focus, point->value, 0, &point->shown);
    text_printf(console->out, "%s %u: %s\n", watch_kind(point), point->number, point->text);
    return true;
}

bool list_points(struct console *console)
{
    if (!console->points.count)
        text_printf(console->out, "No breakpoints or watchpoints.\n");
    for (size_t i = 0; i < console->points.count; i++) {
        const struct point *point = console->points.items[i];
        text_printf(console->out, "%s %u ", point->watched.size ? watch_kind(point) : "Breakpoint",
                    point->number);
        if (point->watched.size)
            text_printf(console->out, "on %s", point->text);
        else
            describe_sites(point, console->out);
        if (point->condition)
            text_printf(console->out, " if %s", point->condition);
        text_printf(console->out, ", hit %u time%s\n", point->hits, plural(point->hits));
    }
    return true;
}

/* Stops */

/* A condition that cannot be evaluated stops, and the error is shown. */
static bool condition_holds(void *self, struct debug_thread thread)
{
    const struct breakpoint_site *site = self;
    struct console *console = site->point->console;
    const size_t printed = console->out->length;
    const bool holds = condition_is_true(site->condition, console->target, thread, console->out);
    if (console->out->length == printed)
        return holds;
    return !console_error(console, " in the condition of breakpoint %u", site->point->number);
}

static struct debug_stop resume_once(struct console *console, struct debug_request request,
                                     struct point **hit)
{
    ARRAY(struct debug_breakpoint) breakpoints = {0};
    ARRAY(struct debug_watchpoint) watchpoints = {0};
    ARRAY(struct point *) watchers = {0};
    for (size_t i = 0; i < console->points.count; i++) {
        struct point *point = console->points.items[i];
        for (struct breakpoint_site *site = point->sites.items;
             site && site < point->sites.items + point->sites.count; site++)
            ARRAY_PUSH(breakpoints,
                       (struct debug_breakpoint){site->pc, {site->condition ? condition_holds : NULL, site}});
        if (point->watched.size) {
            ARRAY_PUSH(watchpoints, point->watched);
            ARRAY_PUSH(watchers, point);
        }
    }
    request.breakpoints = breakpoints.items;
    request.breakpoint_count = breakpoints.count;
    request.watchpoints = watchpoints.items;
    request.watchpoint_count = watchpoints.count;
    const struct debug_stop stop = debug_resume(console->target, &request);
    *hit = stop.reason == DEBUG_WATCHPOINT ? watchers.items[stop.point]
           : stop.reason == DEBUG_BREAKPOINT
               ? ((struct breakpoint_site *)breakpoints.items[stop.point].condition.self)->point
               : NULL;
    free(breakpoints.items);
    free(watchpoints.items);
    free(watchers.items);
    return stop;
}

static bool has_returned(const struct console *console, const struct point *point)
{
    struct debug_frame frame;
    return point->watched.owner.launch &&
           (!debug_frame(console->target, point->watched.owner, 0, &frame) || frame.sp > point->frame);
}

/* False if there is nothing to report. */
static bool report_watchpoint(struct console *console, struct point *point, struct debug_thread thread)
{
    if (has_returned(console, point)) {
        text_printf(console->out, "Watchpoint %u is deleted, as its frame has returned.\n", point->number);
        delete_point(console, point);
        return false;
    }
    struct text now = {0};
    value_print(console->target, thread, point->value, 0, &now);
    const bool changed = strcmp(now.chars, point->shown.chars) != 0;
    const bool reported = changed || point->watched.accesses != DEBUG_WRITE || strstr(now.chars, "...");
    if (reported)
        text_printf(console->out, "%s %u: %s\n", watch_kind(point), point->number, point->text);
    if (changed && point->watched.accesses & DEBUG_WRITE)
        text_printf(console->out, "Old value = %s\nNew value = %s\n", point->shown.chars, now.chars);
    else if (reported)
        text_printf(console->out, "Value = %s\n", now.chars);
    text_free(&point->shown);
    point->shown = now;
    point->hits += reported;
    return reported;
}

struct debug_stop resume_at_points(struct console *console, struct debug_request request)
{
    for (;; request.whole_warp = false) {
        struct point *point;
        const struct debug_stop stop = resume_once(console, request, &point);
        if (stop.reason == DEBUG_IMAGE_LOADED || stop.reason == DEBUG_IMAGE_UNLOADING) {
            follow_image(console, stop.image, stop.reason == DEBUG_IMAGE_LOADED);
            continue;
        }
        if (stop.reason == DEBUG_WATCHPOINT && !report_watchpoint(console, point, stop.thread)) {
            const struct debug_condition *arrived = &request.arrived;
            if (request.motion == DEBUG_STEP && is_same_thread(stop.thread, request.thread) &&
                (!arrived->holds || arrived->holds(arrived->self, stop.thread)))
                return (struct debug_stop){.reason = DEBUG_STEPPED, .thread = stop.thread};
            continue;
        }
        if (stop.reason == DEBUG_BREAKPOINT) {
            point->hits++;
            text_printf(console->out, "Breakpoint %u, ", point->number);
            if (point->temporary)
                delete_point(console, point);
        }
        return stop;
    }
}
