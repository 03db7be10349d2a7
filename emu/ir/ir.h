/* What PTX is lowered to before it becomes handlers.
 *
 * Every value is a predicate or 32 bits; a 64-bit register is two values, low half first. So any row of a
 * warp's register file can hold any value without disturbing other lanes, and packing is only copying.
 * A narrower register has unspecified upper bits. Only terminators are conditional.
 * emu/ir/listing.h prints it. */
#ifndef EMU_IR_IR_H
#define EMU_IR_IR_H

#include "base/alloc.h"
#include "emu/emu.h"
#include "ptx_parser/forms.h"

enum ir_value_kind {
    VALUE_REGISTER,
    VALUE_CONSTANT,
    VALUE_INVARIANT, /* the same in every block of a launch, so computed once for a warp's storage */
    VALUE_FIXED,     /* a row that others reach too: a call's arguments, or a word of local memory */
};

/* The parts of a warp's register file, in order. */
enum row_pool {
    POOL_PREDICATE,
    POOL_SCRATCH, /* dead whenever other lanes can run, so written without regard to the mask */
    POOL_TRANSFER,
    POOL_INVARIANT,
    POOL_FRAME,
    POOL_LOCAL,
    POOL_COUNT
};

struct value {
    enum ir_value_kind kind;
    enum row_pool pool;
    uint32_t slot;
    bool is_predicate;
    bool uniform;   /* known to be equal in all lanes */
    bool temporary; /* made while lowering one statement */
    bool pinned;    /* has a row of its own throughout its routine */
    bool placed;
    uint32_t constant;
    uint32_t at; /* bytes from the start of the warp */

    /* liveness.h */
    uint32_t number, first, last, definitions, uses;
    bool stable;     /* one definition, which every use follows */
    bool persistent; /* live while other lanes may run */

    struct insn *definition; /* the latest that the optimiser has passed */
};

enum insn_kind {
    INSN_COMPUTE, /* a pure function, named by `ptx`, with one result */
    INSN_CARRY,   /* the carry out of the INSN_COMPUTE with the same `ptx` */
    INSN_SPECIAL,
    INSN_LINEAR, /* this and the next are in emu/isa/warp/linear.h */
    INSN_SUMMARY,
    INSN_ARGUMENT, /* a word of the kernel's argument block */
    INSN_LOAD,
    INSN_STORE,
    INSN_ATOMIC,
    INSN_FENCE,
    INSN_SLEEP,
    INSN_ALLOCA,
    INSN_STACK_SAVE,
    INSN_STACK_RESTORE,
    INSN_BUILTIN,
    INSN_EFFECT, /* any other with a handler in the table of forms: copies, mbarriers, matrices, textures */
    INSN_STATEMENT, /* the start of a PTX statement, for observers */
    /* Where its source is `undefined_when`, nothing has written its result, which it leaves as it is. With
     * no result, the next instruction needs following there. See emu/state/definedness.h. */
    INSN_UNDEFINED,
    /* Other lanes may run during these. */
    INSN_COLLECTIVE,
    INSN_BARRIER,
    INSN_WAIT, /* as INSN_EFFECT */
    INSN_CALL,
    /* These end a block. With a condition, successors[0] is for true and successors[1] for false. */
    INSN_JUMP,
    INSN_BRANCH,
    INSN_SWITCH,
    INSN_EXIT_IF, /* its one successor is for the lanes that stay */
    INSN_EXIT,
    INSN_RETURN,
    INSN_TRAP,
    INSN_UNSUPPORTED,
    INSN_KIND_COUNT
};

enum builtin { BUILTIN_PRINTF, BUILTIN_ASSERT, BUILTIN_MALLOC, BUILTIN_FREE, BUILTIN_DEVICE_CALL };

enum addressing {
    ADDRESS_NARROW,  /* HIGH is a constant window, and LOW + offset wraps inside it */
    ADDRESS_WIDE,    /* HIGH:LOW + offset */
    ADDRESS_INDEXED, /* as WIDE, with HIGH:LOW uniform, + INDEX * scale */
};

/* The sources of an access. What is stored follows, as whole words. */
enum { SOURCE_LOW, SOURCE_HIGH, SOURCE_INDEX, SOURCE_DATA };

struct access {
    enum addressing addressing;
    uint32_t size; /* bytes for each lane; loads of 1 or 2 zero-extend */
    uint32_t scale;
    bool signed_index;
    bool cannot_race; /* in shared memory, so it needs no event */
    uint64_t offset;
};

/* The sources and results of an INSN_COLLECTIVE, and the sources of an INSN_BARRIER. */
enum { SOURCE_MEMBERS, SOURCE_A, SOURCE_B, SOURCE_C };
enum { RESULT_VALUE, RESULT_PREDICATE };
enum { SOURCE_BARRIER, SOURCE_THREADS, SOURCE_VOTE };

struct call_site {
    struct routine *callee; /* NULL when the sources hold an address */
    struct routine **candidates;
    uint32_t candidate_count;
    bool recursive;
    struct value **saved; /* when recursive: what is live across it, the caller's link first */
    uint32_t saved_count;
};

/* The calls that an instruction was copied through, outermost first. */
struct inlining {
    const struct insn *call;
    const struct inlining *within;
};

struct insn {
    enum insn_kind kind;
    uint8_t result_count, source_count;
    uint8_t wide_operands;     /* of an INSN_COMPUTE: a bit for each operand that takes two sources */
    _Atomic uint32_t reported; /* a bit for each kind of finding */
    struct ptx_instruction ptx;
    struct value **results, **sources;
    struct routine *routine; /* that it was written in */
    const struct inlining *inlined;
    struct basic_block *block;
    uint32_t statement, position;
    uint32_t principal_op; /* the op that does its work; others may go before and after that */
    uint32_t number;       /* among its kernel's instructions that are not pure */
    union {
        struct access access;
        struct call_site *call;
        struct {
            uint32_t id, word; /* special.h */
        } special;
        struct {
            uint32_t offset, size;
        } argument;
        bool exit_when; /* INSN_EXIT_IF */
        bool undefined_when;
        struct {
            const struct ptx_variable *variable;
            uint32_t align;
        } alloca;
        struct {
            const struct builtin_signature *signature;
            const struct finding_frame *place;
        } builtin;
        struct {
            uint32_t term; /* its place among those that a block computes as it starts; or MOST_BLOCK_TERMS */
            uint32_t relations;       /* where `fused` is a comparison: those of this value to `bound` */
            const struct insn *fused; /* the next instruction, if one handler may do the work of both */
            const struct value *bound;
        } linear;
        /* Of an INSN_EFFECT: what its lowering has worked out for its handler. */
        union {
            const struct copy_plan *copy;
            const struct tensor_plan *tensor; /* starts with a copy_plan */
            const struct mma_plan *mma;
            const struct wmma_plan *wmma;
            const struct ldmatrix_plan *ldmatrix;
            const struct tcgen05_plan *tcgen05;
            const struct tex_plan *tex;
            const struct surface_plan *surface;
            const struct query_plan *query;
        } plan;
        const char *problem; /* INSN_UNSUPPORTED */
    };
};

struct basic_block {
    struct insn **insns; /* the last is the terminator */
    uint32_t insn_count;
    struct basic_block **successors;
    uint32_t successor_count, predecessor_count;
    uint32_t number, loop_depth;
    uint32_t first_op;
    bool guarded; /* as lowered: holds one statement, which the block before it branches around */
};

/* One function as one kernel uses it. Frames are laid out along the call graph, so only recursion needs a
 * stack. */
struct routine {
    const struct ptx_function *function;
    uint32_t number, component; /* routines that can call each other share a component */
    bool recursive, uses_alloca;
    bool locals_on_stack; /* as it is recursive, or may pass out the address of one */
    bool called;          /* other than by calls that were inlined */
    uint32_t size;        /* in instructions, once optimised */
    uint64_t address;
    ARRAY(struct routine *) callees;

    ARRAY(struct basic_block *) blocks; /* the entry first; once ordered, as they are laid out */
    ARRAY(struct value *) values;       /* of kind VALUE_REGISTER */
    struct value *link;                 /* the op that called it */
    struct value **registers;           /* REGISTER_WORDS for each PTX register; NULL where unused */

    struct placement *locals;
    const struct frame_part *frame_parts; /* by offset */
    uint32_t frame_part_count;
    uint32_t first_slot[POOL_COUNT], slot_count[POOL_COUNT];
    uint32_t live_words;
    uint32_t recursive_bytes; /* of its local variables, if they are on the stack */
    uint32_t saved_bytes;     /* the rest of ptxas's frame; 0 if that is not known */
};

enum { REGISTER_WORDS = 4, MOST_BLOCK_TERMS = 16 };

static inline bool is_terminator(const struct insn *insn) { return insn->kind >= INSN_JUMP; }
static inline bool may_suspend(const struct insn *insn)
{
    return insn->kind >= INSN_COLLECTIVE && !is_terminator(insn);
}
static inline bool is_pure(const struct insn *insn) { return insn->kind <= INSN_ARGUMENT; }
static inline bool is_access(const struct insn *insn)
{
    return insn->kind >= INSN_LOAD && insn->kind <= INSN_ATOMIC;
}

static inline bool is_matrix_product(const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    return insn->kind == INSN_EFFECT &&
           (opcode == OP_mma || opcode == OP_mma_quad || opcode == OP_mma_f64 || opcode == OP_wgmma);
}

/* Whether another thread may be watching or changing what it touches. */
static inline bool is_strong(const struct insn *insn)
{
    return insn->kind == INSN_ATOMIC || insn->ptx.modifiers.order != PTX_ORDER_WEAK;
}

/* Whether a thread could be waiting for what it reads to change. */
static inline bool is_poll(const struct insn *insn)
{
    return is_access(insn) && is_strong(insn) && insn->result_count && insn->ptx.modifiers.space != PTX_LOCAL;
}

static inline bool was_reported(const struct insn *insn, enum finding_kind kind)
{
    return insn->reported >> kind & 1;
}

static inline bool is_invariant(const struct value *value)
{
    return value->kind == VALUE_CONSTANT || value->kind == VALUE_INVARIANT;
}

static inline struct insn *terminator_of(const struct basic_block *block)
{
    return block->insns[block->insn_count - 1];
}

static inline bool loops_to_itself(const struct basic_block *block)
{
    for (uint32_t i = 0; i < block->successor_count; i++)
        if (block->successors[i] == block)
            return true;
    return false;
}

/* NULL for code that follows the last statement. */
static inline const struct ptx_statement *statement_of(const struct insn *insn)
{
    const struct ptx_function *function = insn->routine->function;
    return insn->statement < function->statement_count ? &function->statements[insn->statement] : NULL;
}

#endif
