#include "debugger/cuda_commands.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/expression.h"
#include "models/model.h"
#include "report/demangle.h"
#include "report/wording.h"

enum { LANES = 32 };

struct cuda_command {
    struct debug_target *target;
    struct debug_thread focus;
    struct debug_block block; /* the focus's */
    struct text *out;
};

static bool fail(struct text *out, const char *message)
{
    text_printf(out, "%s\n", message);
    return false;
}

bool take_word(const char **line, const char *word)
{
    const char *start = *line + strspn(*line, " \t"), *end = start + strnlen(start, strlen(word));
    if (!starts_with(start, word) || isalnum((unsigned char)*end) || *end == '_')
        return false;
    *line = end + strspn(end, " \t");
    return true;
}

static bool find_launch(const struct debug_target *target, uint64_t launch, struct debug_block *block)
{
    for (size_t i = 0; debug_block(target, i, block); i++)
        if (block->launch == launch)
            return true;
    return false;
}

static void print_position(struct text *out, uint64_t index, const uint32_t shape[3])
{
    text_printf(out, "(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", index % shape[0], index / shape[0] % shape[1],
                index / shape[0] / shape[1]);
}

void describe_thread(const struct debug_target *target, struct debug_thread thread, struct text *out)
{
    struct debug_block block;
    if (!find_launch(target, thread.launch, &block))
        return;
    text_printf(out, "block ");
    print_position(out, thread.block, block.grid);
    text_printf(out, " thread ");
    print_position(out, thread.index, block.shape);
}

/* Listing */

static void start_row(const struct cuda_command *c, bool has_focus)
{
    text_printf(c->out, has_focus ? "* " : "  ");
}

static void print_state(const struct cuda_command *c, struct debug_thread thread, struct text *out)
{
    static const char *const names[] = {[DEBUG_GONE] = "gone",
                                        [DEBUG_ENDED] = "ended",
                                        [DEBUG_FAULTED] = "faulted",
                                        [DEBUG_NEW] = "not started",
                                        [DEBUG_READY] = "ready",
                                        [DEBUG_SPINNING] = "spinning",
                                        [DEBUG_AT_BARRIER] = "waits at barrier",
                                        [DEBUG_AT_COLLECTIVE] = "waits for other lanes"};
    const struct debug_thread_state state = debug_thread_state(c->target, thread);
    struct debug_scope scope;
    text_printf(out, "%s", names[state.status]);
    if (state.status == DEBUG_AT_BARRIER)
        text_printf(out, " %u", state.barrier);
    if (state.status != DEBUG_ENDED && state.status != DEBUG_NEW && scope_at(c->target, thread, 0, &scope)) {
        text_printf(out, " at ");
        describe_source(&scope.source, out);
    }
}

static void list_kernels(const struct cuda_command *c)
{
    struct debug_block block, first;
    for (size_t i = 0; debug_block(c->target, i, &block); i++) {
        if (!find_launch(c->target, block.launch, &first) || first.index != block.index)
            continue;
        char *name = demangle_briefly(block.kernel);
        start_row(c, block.launch == c->focus.launch);
        text_printf(c->out, "kernel %u  grid (%u,%u,%u)  block (%u,%u,%u)  %s\n", block.launch_number,
                    block.grid[0], block.grid[1], block.grid[2], block.shape[0], block.shape[1],
                    block.shape[2], name);
        free(name);
    }
}

static void list_blocks(const struct cuda_command *c)
{
    struct debug_block block;
    for (size_t i = 0; debug_block(c->target, i, &block); i++) {
        uint32_t live = 0;
        for (struct debug_thread each = {block.launch, block.index, 0}; each.index < block.thread_count;
             each.index++)
            live += debug_thread_state(c->target, each).status != DEBUG_ENDED;
        start_row(c, block.launch == c->focus.launch && block.index == c->focus.block);
        text_printf(c->out, "kernel %u  block ", block.launch_number);
        print_position(c->out, block.index, block.grid);
        text_printf(c->out, "  %u of %u threads live\n", live, block.thread_count);
    }
}

/* The threads from `first` on that are state the same, on one row. Returns how many they are. */
static uint32_t list_run_of_threads(const struct cuda_command *c, const struct debug_block *block,
                                    struct debug_thread first)
{
    struct text state = {0}, other = {0};
    print_state(c, first, &state);
    struct debug_thread end = first;
    while (++end.index < block->thread_count) {
        other.length = 0;
        print_state(c, end, &other);
        if (strcmp(state.chars, other.chars) != 0)
            break;
    }
    const uint32_t count = end.index - first.index;
    start_row(c, first.launch == c->focus.launch && first.block == c->focus.block &&
                     c->focus.index - first.index < count);
    describe_thread(c->target, first, c->out);
    text_printf(c->out, " to ");
    print_position(c->out, end.index - 1, block->shape);
    text_printf(c->out, "  %u thread%s  %s\n", count, plural(count), state.chars);
    text_free(&state);
    text_free(&other);
    return count;
}

static void list_threads(const struct cuda_command *c)
{
    struct debug_block block;
    for (size_t i = 0; debug_block(c->target, i, &block); i++)
        for (struct debug_thread first = {block.launch, block.index, 0}; first.index < block.thread_count;)
            first.index += list_run_of_threads(c, &block, first);
}

static void list_warps(const struct cuda_command *c)
{
    for (uint32_t first = 0; first < c->block.thread_count; first += LANES) {
        const uint32_t count = (uint32_t)min_u64(c->block.thread_count - first, LANES);
        for (uint32_t rest = UINT32_MAX >> (LANES - count); rest;) {
            const uint32_t lane = (uint32_t)__builtin_ctz(rest);
            const struct debug_thread thread = {c->focus.launch, c->focus.block, first + lane};
            const uint32_t lanes = (debug_thread_state(c->target, thread).lanes & rest) | 1u << lane;
            start_row(c, c->focus.index - first < LANES && lanes >> (c->focus.index - first) & 1);
            text_printf(c->out, "warp %2u  lanes 0x%08x  ", first / LANES, lanes);
            print_state(c, thread, c->out);
            text_printf(c->out, "\n");
            rest &= ~lanes;
        }
    }
}

/* With the value of an expression, or else with what each is state. */
static void list_lanes_with(const struct cuda_command *c, const char *expression)
{
    struct debug_thread thread = c->focus;
    thread.index -= thread.index % LANES;
    for (uint32_t lane = 0; lane < LANES && thread.index < c->block.thread_count; lane++, thread.index++) {
        struct debug_scope scope;
        start_row(c, thread.index == c->focus.index);
        text_printf(c->out, "lane %2u  thread ", lane);
        print_position(c->out, thread.index, c->block.shape);
        text_printf(c->out, "  ");
        if (expression && debug_thread_state(c->target, thread).status > DEBUG_ENDED &&
            scope_at(c->target, thread, 0, &scope))
            expression_print(&scope, expression, 0, c->out);
        else
            print_state(c, thread, c->out);
        text_printf(c->out, "\n");
    }
}

static void list_lanes(const struct cuda_command *c) { list_lanes_with(c, NULL); }

static void list_registers(const struct cuda_command *c)
{
    struct debug_scope scope;
    for (uint32_t i = 0; scope_at(c->target, c->focus, 0, &scope) && i < scope.function->ptx->register_count;
         i++) {
        const struct ptx_register *reg = &scope.function->ptx->registers[i];
        text_printf(c->out, "%-8s ", reg->name);
        expression_print(&scope, reg->name, ptx_type_bits(reg->type) >= 64 ? 'x' : 0, c->out);
        text_printf(c->out, "\n");
    }
}

static void list_launch_trace(const struct cuda_command *c)
{
    char *name = demangle_briefly(c->block.kernel);
    text_printf(c->out, "kernel %u  %s  was launched %s\n", c->block.launch_number, name,
                c->block.launcher ? "from" : "by no call of the host's");
    word_host_stack(c->out, c->block.launcher);
    free(name);
}

static void list_devices(struct debug_target *target, struct debug_thread focus, struct text *out)
{
    if (!debug_card(target, 0))
        text_printf(out, "The program has not used a device yet.\n");
    const struct gpu_model *card;
    for (uint32_t device = 0; (card = debug_card(target, device)); device++) {
        struct debug_block block;
        uint32_t blocks = 0;
        for (size_t i = 0; debug_block(target, i, &block); i++)
            blocks += block.device == device;
        const bool has_focus = find_launch(target, focus.launch, &block) && block.device == device;
        text_printf(
            out,
            "%c device %u  %s  sm_%u  %u SMs  %u warps per SM  %u lanes per warp  %u block%s under way\n",
            has_focus ? '*' : ' ', device, card->name, card->compute_capability, card->sm_count,
            card->threads_per_sm / LANES, LANES, blocks, plural(blocks));
    }
}

static bool list(const struct cuda_command *c, const char *line)
{
    static const struct {
        const char *name;
        void (*list)(const struct cuda_command *c);
    } lists[] = {{"kernels", list_kernels},
                 {"blocks", list_blocks},
                 {"threads", list_threads},
                 {"warps", list_warps},
                 {"lanes", list_lanes},
                 {"registers", list_registers},
                 {"launch trace", list_launch_trace}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (take_word(&line, lists[i].name) && !*line) {
            lists[i].list(c);
            return true;
        }
    }
    return fail(c->out, "Usage: info cuda devices|kernels|blocks|threads|warps|lanes|registers|launch trace");
}

/* Choosing */

/* "3", "3,1" or "(3,1,0)". Components that are left out are 0. */
static bool read_position(const char **line, const uint32_t shape[3], uint64_t *index)
{
    const bool bracketed = **line == '(';
    uint64_t stride = 1;
    *line += bracketed;
    *index = 0;
    for (size_t i = 0; i < 3 && (!i || **line == ','); stride *= shape[i++]) {
        char *end;
        const uint64_t number = strtoull(*line + (i > 0), &end, 10);
        if (end == *line + (i > 0) || number >= shape[i])
            return false;
        *index += stride * number;
        *line = end;
    }
    if (bracketed && **line != ')')
        return false;
    *line += bracketed;
    *line += strspn(*line, " \t");
    return true;
}

static bool choose_launch(struct cuda_command *c, uint64_t number)
{
    for (size_t i = 0; debug_block(c->target, i, &c->block); i++) {
        if (c->block.launch_number == number) {
            c->focus = (struct debug_thread){c->block.launch, c->block.index, 0};
            return true;
        }
    }
    return false;
}

static bool read_coordinate(struct cuda_command *c, const char **line)
{
    enum { KERNEL, BLOCK, THREAD, WARP, LANE, UNKNOWN };
    static const char *const words[] = {"kernel", "block", "thread", "warp", "lane"};
    size_t word = 0;
    while (word < UNKNOWN && !take_word(line, words[word]))
        word++;
    if (word == UNKNOWN)
        return fail(c->out, "Usage: cuda [kernel N] [block X[,Y,Z]] [thread X[,Y,Z]] [warp N] [lane N]\n"
                            "       cuda print EXPRESSION");
    if (!**line || isalpha((unsigned char)**line))
        return true; /* asks where the focus is */
    const uint32_t linear[] = {word == KERNEL ? UINT32_MAX : LANES, 1, 1};
    uint64_t index;
    bool valid = read_position(line,
                               word == BLOCK    ? c->block.grid
                               : word == THREAD ? c->block.shape
                                                : linear,
                               &index);
    if (word == KERNEL)
        valid = valid && choose_launch(c, index);
    else if (word == BLOCK)
        c->focus.block = index;
    else
        c->focus.index = (uint32_t)(word == THREAD ? index
                                    : word == WARP ? index * LANES + c->focus.index % LANES
                                                   : c->focus.index / LANES * LANES + index);
    if (valid && c->focus.index < c->block.thread_count)
        return true;
    text_printf(c->out, "There is no such %s.\n", words[word]);
    return false;
}

struct catch_up_goal {
    struct debug_target *target;
    uint64_t pc;
};

static bool has_caught_up(void *self, struct debug_thread thread)
{
    const struct catch_up_goal *goal = self;
    struct debug_frame frame;
    return debug_frame(goal->target, thread, 0, &frame) && frame.pc == goal->pc;
}

/* Runs a thread that has not started to where the old focus is, which is about where a card would have it. */
static void catch_up(const struct cuda_command *c, struct debug_thread old)
{
    struct debug_frame frame = {0};
    debug_frame(c->target, old, 0, &frame);
    struct catch_up_goal goal = {c->target, frame.pc - frame.pc % STATEMENT_BYTES};
    const struct debug_request request = {
        .motion = DEBUG_CATCH_UP, .thread = c->focus, .arrived = {has_caught_up, &goal}};
    const struct debug_stop stop = debug_resume(c->target, &request);
    if (stop.reason == DEBUG_FINDING)
        text_printf(c->out, "%s", stop.report);
}

/* Blocks begin in order, and only so many at once. NULL if it is resident, or can be. */
static const char *why_absent(const struct cuda_command *c)
{
    uint64_t oldest = UINT64_MAX, newest = 0;
    struct debug_block block;
    for (size_t i = 0; debug_block(c->target, i, &block); i++) {
        if (block.launch == c->focus.launch && block.index == c->focus.block)
            return NULL;
        oldest = block.launch == c->focus.launch ? min_u64(oldest, block.index) : oldest;
        newest = block.launch == c->focus.launch ? max_u64(newest, block.index) : newest;
    }
    if (c->focus.block < newest)
        return "That block has ended.";
    return c->focus.block - oldest < c->block.resident_blocks
               ? NULL
               : "The card has no room for that block yet; a breakpoint with a condition on blockIdx reaches "
                 "it.";
}

static bool choose(struct cuda_command *c, bool may_run, const char *line)
{
    const struct debug_thread old = c->focus;
    while (*line)
        if (!read_coordinate(c, &line))
            return false;
    const bool switching = !is_same_thread(old, c->focus);
    if (why_absent(c))
        return fail(c->out, why_absent(c));
    enum debug_status status = debug_thread_state(c->target, c->focus).status;
    if (switching && may_run && (status == DEBUG_GONE || status == DEBUG_NEW)) {
        catch_up(c, old);
        status = debug_thread_state(c->target, c->focus).status;
    }
    if (status == DEBUG_GONE)
        return fail(
            c->out,
            "That block has not begun, and cannot from a finding, from the past or with a watchpoint set.");
    if (switching && status == DEBUG_ENDED)
        return fail(c->out, "That thread has ended.");
    text_printf(c->out, "%skernel %u, ", switching ? "[Switching focus to CUDA " : "",
                c->block.launch_number);
    describe_thread(c->target, c->focus, c->out);
    text_printf(c->out, ", warp %u, lane %u%s\n", c->focus.index / LANES, c->focus.index % LANES,
                switching ? "]" : "");
    return true;
}

bool cuda_command(struct debug_target *target, struct debug_thread *focus, bool may_run, const char *line,
                  struct text *out)
{
    struct cuda_command c = {.target = target, .focus = *focus, .out = out};
    const bool lists = take_word(&line, "info");
    if (!take_word(&line, "cuda"))
        return fail(out, "The commands are `cuda` and `info cuda`.");
    if (lists && take_word(&line, "devices")) {
        list_devices(target, *focus, out);
        return true;
    }
    if (debug_thread_state(target, *focus).status == DEBUG_GONE) {
        if (!debug_block(target, 0, &c.block))
            return fail(out, "No CUDA kernel is running.");
        c.focus = (struct debug_thread){c.block.launch, c.block.index, 0};
    }
    find_launch(target, c.focus.launch, &c.block);
    if (lists)
        return list(&c, line);
    if (take_word(&line, "print")) {
        list_lanes_with(&c, line);
        return true;
    }
    if (!choose(&c, may_run, line))
        return false;
    *focus = c.focus;
    return true;
}
