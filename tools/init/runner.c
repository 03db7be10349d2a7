/* Runs a warp one op at a time, for as long as any of its registers has a shadow. */
#include "tools/init/state.h"

bool step_unfollowed(struct warp *warp, const struct op *op, const struct op **next)
{
    *next = step_op(warp, op);
    const bool done = !warp->side_exit;
    warp->side_exit = NULL;
    return done;
}

static const struct op *follow_undefined(struct warp_shadow *s, const struct op *op)
{
    const uint32_t lanes = undefined_lanes(s->warp, op);
    if (!op->insn->result_count) {
        s->watched = lanes;
    } else if (!s->warp->launch->request.library_call) {
        const struct value *value = op->insn->results[0];
        EACH_LANE (lane, lanes)
            set_shadow(s, value, lane, (struct shadow){.bits = UINT32_MAX});
    }
    return op + 1;
}

static const struct op *follow_collective(struct warp_shadow *s, const struct op *op)
{
    require_defined(s, op, &op->insn->sources[SOURCE_MEMBERS], 1, s->warp->active, "a warp mask");
    return step_op(s->warp, op);
}

static const struct op *follow_call(struct warp_shadow *s, const struct op *op)
{
    const struct insn *insn = op->insn;
    require_defined(s, op, insn->sources, insn->source_count, s->warp->active, "the address of a call");
    for (uint32_t i = 0; insn->call->recursive && i < insn->call->saved_count; i++) {
        const struct value *value = insn->call->saved[i];
        EACH_LANE (lane, shadowed_lanes(s, value) & s->warp->active)
            ARRAY_PUSH(s->saved, (struct saved_shadow){value, lane, warp_stack(s->warp, lane)->depth,
                                                       shadow_of(s, value, lane)});
    }
    return step_op(s->warp, op);
}

static void restore_shadows(struct warp_shadow *s, const struct call_site *call, uint32_t lane)
{
    clear_shadows(s, call->saved, call->saved_count, 1u << lane);
    const uint32_t depth = warp_stack(s->warp, lane)->depth - 1;
    for (size_t i = s->saved.count; i--;) {
        struct saved_shadow *saved = &s->saved.items[i];
        if (saved->lane != lane)
            continue;
        if (saved->depth < depth)
            break;
        set_shadow(s, saved->value, lane, saved->shadow);
        memmove(saved, saved + 1, (--s->saved.count - i) * sizeof *saved);
    }
}

static const struct op *follow_return(struct warp_shadow *s, const struct op *op)
{
    struct warp *warp = s->warp;
    EACH_LANE (lane, warp->stacks ? warp->active : 0) {
        const struct call_site *call = warp->launch->kernel->ops[row(warp, op->s[0])[lane]].insn->call;
        if (call->recursive)
            restore_shadows(s, call, lane);
    }
    return step_op(warp, op);
}

static const char *use_by(const struct insn *insn)
{
    switch (insn->kind) {
    case INSN_EXIT_IF: return "a branch";
    case INSN_BARRIER: return "an operand of a barrier";
    case INSN_BUILTIN: return "an argument of a call to the device's runtime";
    case INSN_ALLOCA: return "the size of an allocation on the stack";
    default: return "an operand that controls an instruction";
    }
}

/* For an instruction whose every source matters, and whose results have values. */
static const struct op *follow_other(struct warp_shadow *s, const struct op *op)
{
    const struct insn *insn = op->insn;
    require_defined(s, op, insn->sources, insn->source_count, s->warp->active, use_by(insn));
    clear_shadows(s, insn->results, insn->result_count, s->warp->active);
    return step_op(s->warp, op);
}

static const struct op *follow(struct warp_shadow *s, const struct op *op)
{
    static follower *const followers[INSN_KIND_COUNT] = {
        [INSN_COMPUTE] = follow_compute,     [INSN_CARRY] = follow_compute,
        [INSN_LOAD] = follow_load,           [INSN_STORE] = follow_store,
        [INSN_ATOMIC] = follow_atomic,       [INSN_EFFECT] = follow_effect,
        [INSN_UNDEFINED] = follow_undefined, [INSN_COLLECTIVE] = follow_collective,
        [INSN_CALL] = follow_call,           [INSN_RETURN] = follow_return,
        [INSN_BRANCH] = follow_branch,       [INSN_SWITCH] = follow_branch,
    };
    const struct insn *insn = op->insn;
    s->last_reader = NULL;
    if (is_terminator(insn) && insn->kind != INSN_RETURN)
        drop_transfer_rows(s);
    const struct op *next = (followers[insn->kind] ? followers[insn->kind] : follow_other)(s, op);
    if (insn->kind != INSN_UNDEFINED)
        s->watched = 0;
    return next;
}

/* The lanes that such a shuffle waits for may yet exit. */
static bool waits_at_shuffle(const struct warp *warp)
{
    for (const struct path *path = warp->waiting; path < warp->waiting + warp->waiting_count; path++)
        if (path->wait == WAIT_COLLECTIVE && path->at->insn->ptx.opcode == OP_shfl)
            return true;
    return false;
}

static bool needs_shadows(const struct warp_shadow *s)
{
    return s->row_count || s->undecided || s->watched || s->saved.count || waits_at_shuffle(s->warp);
}

const struct op *run_shadowed(struct warp *warp, const struct op *op)
{
    enum { FEW_ROWS = 8, STEPS_BETWEEN_SWEEPS = 16 };
    struct warp_shadow *s = shadow_of_warp(warp);
    if (!warp->shadowed)
        forget_registers(s);
    warp->shadowed = true;
    bool must_step = warp->side_exit;
    warp->side_exit = NULL;
    for (uint32_t steps = 0; op;) {
        if (s->undecided & warp->active)
            leave_regions(s, op);
        if (!op_is_principal(warp, op)) {
            op = step_op(warp, op);
            continue;
        }
        if (s->row_count && (s->row_count <= FEW_ROWS || ++steps % STEPS_BETWEEN_SWEEPS == 0))
            drop_dead_rows(s, op->insn);
        if (!must_step && !needs_shadows(s)) {
            warp->shadowed = false;
            return op;
        }
        must_step = false;
        op = follow(s, op);
    }
    drop_exited_lanes(s);
    warp->shadowed = needs_shadows(s);
    return NULL;
}
