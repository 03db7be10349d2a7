#include "emu/state/fault.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "emu/state/address.h"
#include "emu/state/block.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

enum { MOST_CALLS = 64, MOST_OPERANDS = 20 };

struct fault_report {
    struct finding finding;
    const void *site; /* the statement, or else the function, that faulted */
    enum emu_status status;
    struct arena arena;
};

/* Innermost first. Returns how many were written. */
static size_t add_inlined_calls(const struct insn *insn, const struct insn **calls, size_t capacity)
{
    size_t depth = 0;
    for (const struct inlining *step = insn->inlined; step; step = step->within)
        depth++;
    size_t place = depth;
    for (const struct inlining *step = insn->inlined; step; step = step->within)
        if (--place < capacity)
            calls[place] = step->call;
    return min_u64(depth, capacity);
}

size_t lane_call_stack(const struct warp *warp, uint32_t lane, const struct insn *insn,
                       const struct insn **calls, size_t capacity)
{
    const struct lane_stack *stack = warp->stacks ? &warp->stacks[lane] : NULL;
    size_t count = 0, saved = stack ? stack->saved.count : 0;
    const uint32_t *link = NULL;
    while (count < capacity) {
        calls[count++] = insn;
        count += add_inlined_calls(insn, calls + count, capacity - count);
        insn = insn->inlined ? insn->inlined->call : insn;
        if (!insn->routine->link)
            break;
        insn = warp->launch->kernel->ops[link ? *link : row(warp, insn->routine->link->at)[lane]].insn;
        link = NULL;
        if (stack && insn->call->recursive) {
            saved -= insn->call->saved_count;
            link = &stack->saved.items[saved];
        }
    }
    return count;
}

size_t lane_frames(const struct warp *warp, uint32_t lane, const struct insn *insn,
                   struct finding_frame frames[MOST_LANE_FRAMES])
{
    const struct insn *calls[MOST_CALLS];
    const size_t call_count = lane_call_stack(warp, lane, insn, calls, MOST_CALLS);
    size_t count = 0;
    for (size_t i = 0; i < call_count && count < MOST_LANE_FRAMES; i++)
        count += statement_frames(calls[i]->routine->function, calls[i]->statement, frames + count,
                                  MOST_LANE_FRAMES - count);
    return count;
}

static void describe_frame(struct text *out, const struct finding_frame *frame)
{
    const char *slash = strrchr(frame->file, '/');
    text_printf(out, "%s:%u", slash ? slash + 1 : frame->file, frame->line);
}

void describe_place(struct text *out, const struct warp *warp, uint32_t lanes, const struct insn *insn)
{
    struct finding_frame frames[MOST_LANE_FRAMES];
    const size_t count = lane_frames(warp, first_lane(lanes), insn, frames);
    describe_frame(out, finding_user_frame(frames, count));
}

void describe_calls(struct text *out, const struct warp *warp, uint32_t lanes, const struct insn *insn)
{
    enum { MOST_CALLERS_NAMED = 6 };
    struct finding_frame frames[MOST_LANE_FRAMES];
    const size_t count = lane_frames(warp, first_lane(lanes), insn, frames);
    const struct finding_frame *first = finding_user_frame(frames, count);
    for (const struct finding_frame *frame = first;
         frame < frames + count && frame <= first + MOST_CALLERS_NAMED; frame++) {
        text_printf(out, "%s", frame == first ? "" : " from ");
        describe_frame(out, frame);
    }
}

static void add_frames(struct fault_report *report, const struct warp *warp, uint32_t lane,
                       const struct insn *insn)
{
    struct finding_frame *frames = ARENA_NEW(&report->arena, struct finding_frame, MOST_LANE_FRAMES);
    report->finding.frame_count = lane_frames(warp, lane, insn, frames);
    report->finding.frames = frames;
}

static const char *statement_text(struct arena *arena, const struct ptx_module *module, struct ptx_span span)
{
    char *text = arena_alloc(arena, span.length + 1), *end = text;
    for (const char *c = module->text + span.offset; c < module->text + span.offset + span.length; c++) {
        if (!isspace((unsigned char)*c))
            *end++ = *c;
        else if (end > text && end[-1] != ' ')
            *end++ = ' ';
    }
    return text;
}

static const char *format_value(struct arena *arena, enum ptx_type type, uint64_t bits)
{
    const uint32_t width = ptx_type_bits(type), unused = width < 64 ? 64 - width : 0;
    if (type == PTX_F32 || type == PTX_F64) {
        const uint32_t word = (uint32_t)bits;
        float narrow;
        double wide;
        memcpy(&narrow, &word, sizeof narrow);
        memcpy(&wide, &bits, sizeof wide);
        return arena_printf(arena, "%.*g", type == PTX_F32 ? 9 : 17, type == PTX_F32 ? narrow : wide);
    }
    if (ptx_type_class(type) == PTX_SIGNED)
        return arena_printf(arena, "%" PRId64, (int64_t)(bits << unused) >> unused);
    bits = bits << unused >> unused;
    const bool decimal = bits < 1u << 24 && ptx_type_class(type) != PTX_FLOAT;
    return arena_printf(arena, decimal ? "%" PRIu64 : "0x%" PRIx64, bits);
}

/* The optimiser may have left a register without a row, so its value is worked back from the access. */
static void add_operands(struct fault_report *report, const struct warp *warp, uint32_t lane,
                         const struct insn *insn)
{
    const struct ptx_function *function = insn->routine->function;
    const struct ptx_statement *statement = statement_of(insn);
    struct finding_operand *operands = ARENA_NEW(&report->arena, struct finding_operand, MOST_OPERANDS);
    size_t count = 0;
    const uint32_t address_at = insn->kind == INSN_STORE || insn->ptx.opcode == OP_red ? 0 : 1;
    const struct ptx_operand *address = &statement->operands[address_at];
    if (address->kind == PTX_OPERAND_ADDRESS && address->items->kind == PTX_OPERAND_REGISTER) {
        uint64_t value = lane_address(warp, insn, lane) - address->items->value;
        if (insn->ptx.modifiers.space != PTX_GENERIC && insn->access.addressing == ADDRESS_NARROW)
            value = (uint32_t)value;
        operands[count++] = (struct finding_operand){function->registers[address->items->index].name,
                                                     arena_printf(&report->arena, "0x%" PRIx64, value)};
    }
    const uint32_t bytes = ptx_type_bits(insn->ptx.type) / 8, words = (insn->access.size + 3) / 4;
    for (uint32_t i = address_at + 1, word = SOURCE_DATA; word < insn->source_count; i++, word += words) {
        uint8_t data[32 + 8] = {0};
        for (uint32_t k = 0; k < words; k++)
            memcpy(data + 4ull * k, &row(warp, insn->sources[word + k]->at)[lane], 4);
        const struct ptx_operand *operand = &statement->operands[i];
        const bool vector = operand->kind == PTX_OPERAND_VECTOR;
        for (uint32_t k = 0; k < (vector ? operand->count : 1) && bytes <= 8; k++) {
            const struct ptx_operand *item = vector ? &operand->items[k] : operand;
            uint64_t bits;
            memcpy(&bits, data + (size_t)k * bytes, sizeof bits);
            if (item->kind == PTX_OPERAND_REGISTER)
                operands[count++] =
                    (struct finding_operand){function->registers[item->index].name,
                                             format_value(&report->arena, insn->ptx.type, bits)};
        }
    }
    report->finding.operands = operands;
    report->finding.operand_count = count;
}

static const char *copy_string(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

static struct fault_report *new_report(const struct launch *launch, enum emu_status status,
                                       const struct finding *finding)
{
    struct fault_report *report = must_calloc(1, sizeof *report);
    report->status = status;
    report->finding = *finding;
    report->finding.message = copy_string(&report->arena, finding->message);
    report->finding.detail = copy_string(&report->arena, finding->detail);
    report->finding.kernel = launch->kernel->info.function->name;
    report->finding.host = launch->request.library_call;
    if (finding->buffer)
        report->finding.buffer = arena_copy(&report->arena, finding->buffer, sizeof *finding->buffer);
    return report;
}

static void free_report(struct fault_report *report)
{
    if (report)
        arena_free(&report->arena);
    free(report);
}

static struct fault_report *describe(const struct warp *warp, const struct insn *insn, uint32_t lanes,
                                     enum emu_status status, const struct finding *finding)
{
    struct fault_report *report = new_report(warp->launch, status, finding);
    const struct ptx_statement *statement = statement_of(insn);
    const uint32_t lane = first_lane(lanes);
    report->site = statement ? (const void *)statement : insn->routine->function;
    report->finding.thread_count = count_lanes(lanes);
    memcpy(report->finding.block, warp->block->id, sizeof warp->block->id);
    thread_id(warp, lane, report->finding.thread);
    add_frames(report, warp, lane, insn);
    if (statement && insn->kind != INSN_BUILTIN)
        report->finding.instruction =
            statement_text(&report->arena, insn->routine->function->module, statement->span);
    if (statement && is_access(insn) && insn->ptx.type != PTX_NO_TYPE)
        add_operands(report, warp, lane, insn);
    return report;
}

struct finding warp_describe(struct arena *arena, const struct warp *warp, const struct insn *insn,
                             uint32_t lanes, const struct finding *finding)
{
    struct fault_report *report = describe(warp, insn, lanes, EMU_OK, finding);
    struct finding kept = report->finding;
    kept.message = copy_string(arena, kept.message);
    kept.detail = copy_string(arena, kept.detail);
    kept.kernel = copy_string(arena, kept.kernel);
    kept.instruction = copy_string(arena, kept.instruction);
    kept.operands = NULL; /* the instruction may have overwritten them */
    kept.operand_count = 0;
    struct finding_frame *frames = arena_copy(arena, kept.frames, kept.frame_count * sizeof *frames);
    for (size_t i = 0; i < kept.frame_count; i++) {
        frames[i].function = copy_string(arena, frames[i].function);
        frames[i].file = copy_string(arena, frames[i].file);
    }
    kept.frames = frames;
    if (kept.buffer) {
        struct finding_buffer *buffer = arena_copy(arena, kept.buffer, sizeof *buffer);
        buffer->name = copy_string(arena, buffer->name);
        kept.buffer = buffer;
    }
    free_report(report);
    return kept;
}

static void keep_lowest(struct launch *launch, uint64_t block, struct fault_report *report)
{
    pthread_mutex_lock(&launch->lock);
    struct fault_report *kept = launch->fault;
    if (block < launch->failed_block) {
        launch->fault = report;
        launch->failed_block = block;
        report = kept;
    } else if (block == launch->failed_block && kept->site == report->site &&
               kept->finding.kind == report->finding.kind) {
        kept->finding.thread_count += report->finding.thread_count;
    }
    pthread_mutex_unlock(&launch->lock);
    free_report(report);
}

const struct op *warp_fault(struct warp *warp, const struct op *op, uint32_t lanes, enum emu_status status,
                            const struct finding *finding)
{
    block_end_access(warp->block);
    struct fault_report *report = describe(warp, op->insn, lanes, status, finding);
    if (warp->active)
        warp_suspend(warp, op, WARP_FAULTED);
    warp->state = WARP_FAULTED;
    observe_finding(warp, op, lanes, &report->finding);
    if (warp->block->replaying)
        free_report(report);
    else
        keep_lowest(warp->launch, warp->block->index, report);
    return NULL;
}

const struct op *warp_carry_on(struct warp *warp, const struct op *op, uint32_t lanes, enum emu_status status,
                               const struct finding *finding)
{
    struct fault_report *report = describe(warp, op->insn, lanes, status, finding);
    if (!warp->block->replaying)
        finding_report(warp->launch->device->engine->settings.log, &report->finding);
    observe_finding(warp, op, lanes, &report->finding);
    free_report(report);
    return op;
}

void warp_report(struct warp *warp, const struct op *op, uint32_t lanes, const struct finding *finding)
{
    const struct emu_settings *settings = &warp->launch->device->engine->settings;
    const bool about_sync = finding->kind == FINDING_BARRIER_DIVERGENCE || finding->kind == FINDING_WARP_MASK;
    const bool wanted =
        !about_sync || ((settings->checks & EMU_CHECK_SYNC) && !warp->launch->request.library_call);
    const uint32_t kind = 1u << finding->kind;
    if (!wanted || (atomic_fetch_or(&((struct insn *)op->insn)->reported, kind) & kind))
        return;
    struct fault_report *report = describe(warp, op->insn, lanes, EMU_OK, finding);
    finding_report(settings->log, &report->finding);
    observe_finding(warp, op, lanes, &report->finding);
    free_report(report);
}

void fault_without_thread(struct launch *launch, enum emu_status status, const char *message)
{
    const struct finding finding = {.kind = FINDING_UNSUPPORTED, .message = message};
    keep_lowest(launch, 0, new_report(launch, status, &finding));
}

enum emu_status fault_conclude(struct launch *launch)
{
    if (!launch->fault)
        return EMU_OK;
    const enum emu_status status = launch->fault->status;
    if (launch->fault->finding.message)
        finding_report(launch->device->engine->settings.log, &launch->fault->finding);
    if (launch->fault->finding.message && status > EMU_UNSUPPORTED) {
        launch->device->last_loss = status;
        launch->device->losses++;
        launch->device->engine->has_faulted = true;
    }
    free_report(launch->fault);
    return status;
}
