/* The state of one kernel's compilation, and its passes in order. */
#ifndef EMU_COMPILE_COMPILER_H
#define EMU_COMPILE_COMPILER_H

#include "emu/ir/kernel.h"
#include "ptx_parser/instruction.h"

/* Where a variable is for this kernel. */
struct placement {
    const struct ptx_variable *variable; /* the key */
    bool address_taken;
    uint32_t address;      /* in its window */
    struct value *pointer; /* holds the address instead, for a local of a recursive function */
    struct placement *next_local;
    struct value **words; /* of a parameter that lives in registers */
};

enum { MOST_PARAMETER_BYTES = 64 << 10 };

struct op;

struct compiler {
    struct emu_kernel *kernel;
    struct arena *arena; /* the kernel's */
    bool optimize;       /* if not, each register also keeps a row of its own, for the debugger to show */
    void (*vectorize)(struct op *op); /* or NULL */
    bool observe_accesses, observe_effects, observe_statements;
    bool locate_accesses;  /* for observers that leave the optimiser free */
    uint32_t value_checks; /* those of init and numeric that are on */

    struct ptx_checker checker;
    struct map placements, routines, constants, invariants, fixed, call_targets;
    struct map member_arrays; /* a struct frame_part, by the statement that takes its address */
    ARRAY(struct object) objects[OBJECT_WINDOWS];
    ARRAY(struct placement *) variables;
    ARRAY(struct value *) shared_values; /* those that belong to no routine */
    ARRAY(struct insn *) setup;
    uint32_t pool_size[POOL_COUNT], inlined_size;
    bool uses_mapa, uses_descriptors;
    uint32_t shared_tags; /* with only one, shared addresses are checked against the whole window */
    struct value *const *term_factors[MOST_BLOCK_TERMS];

    const char *listed_pass; /* after which the routines are printed to `listing`; or NULL */
    struct text *listing;

    /* The first error, and where. */
    struct text error;
    const struct ptx_function *error_function;
    uint32_t error_statement;
};

/* call_graph.c: finds the routines, orders them, and places their variables. */
bool build_call_graph(struct compiler *compiler);
struct placement *placement_of(struct compiler *compiler, const struct ptx_variable *variable);
/* Returns its address in the window. */
uint32_t add_object(struct compiler *compiler, enum window window, uint64_t offset, uint64_t size,
                    const struct ptx_variable *variable);
bool lives_in_local_memory(const struct placement *placement);
/* Gives each routine the first slot after those of all its callers. Returns the slots needed. */
uint64_t stack_along_calls(const struct emu_kernel *kernel, enum row_pool pool);
struct routine *routine_of(const struct compiler *compiler, const struct ptx_function *definition);

/* Parameters are copied as whole words. */
static inline uint64_t local_size(const struct ptx_variable *variable)
{
    return variable->space == PTX_PARAM ? align_up(variable->size, 4) : variable->size;
}

/* The parts of a call statement; a list that it lacks is empty. False if it is malformed. */
struct call_shape {
    const struct ptx_operand *target, *results, *arguments, *hint;
    uint32_t result_count, argument_count;
};
bool read_call(const struct ptx_statement *statement, struct call_shape *shape);
bool is_call(const struct ptx_statement *statement);

/* The functions that the indirect calls of one signature could mean. */
struct call_targets {
    struct routine **routines;
    uint32_t count;
    const struct routine *scanned_for, *lowered_for; /* the latest callers, so that each looks once */
    bool recursive;                                  /* for the latter */
};
struct call_targets *targets_of(struct compiler *compiler, const struct call_shape *shape);

/* descriptors.c */
bool takes_descriptor(enum ptx_opcode opcode);
bool tag_may_reach_descriptor(struct compiler *compiler);

/* escaping_locals.c */
bool local_may_escape(struct compiler *compiler, const struct ptx_function *function);

/* frame_parts.c */
struct frame_part {
    uint64_t offset, addend; /* from the depot's address: as written, and with the part's own tag */
};
void divide_frame(struct compiler *compiler, struct routine *routine, const struct placement *depot);
bool takes_address_of_part(struct compiler *compiler, const struct ptx_function *function,
                           const struct ptx_statement *statement);
/* The part whose address the statement takes, or NULL. */
const struct frame_part *frame_part_taken(struct compiler *compiler, const struct routine *routine,
                                          const struct ptx_statement *statement);

/* member_arrays.c: adds parts for the member arrays that are indexed. */
void tag_member_arrays(struct compiler *compiler, const struct ptx_function *function,
                       const struct placement *depot);

/* lower.c: leaves the blocks in the order of the text, which the next three rely on. */
void lower_routine(struct compiler *compiler, struct routine *routine);

/* contract.c: fuses the multiplications and additions that ptxas fuses. */
void contract_products(struct compiler *compiler, struct routine *routine);

/* lower_arithmetic.c: turns an instruction on packed elements into one for each. */
void split_packed(struct compiler *compiler, struct routine *routine);

/* select.c: turns the guards of arithmetic into selections. */
void select_guarded(struct compiler *compiler, struct routine *routine);
bool is_guarded_arithmetic(const struct basic_block *block);

/* inline.c: the callees must have been optimised. */
void inline_calls(struct compiler *compiler, struct routine *routine);
/* Leaves no blocks to a routine that has been copied into all its callers. */
void drop_uncalled(struct emu_kernel *kernel);

/* order.c: drops unreachable blocks and lays out the rest for reconvergence. */
void order_blocks(struct compiler *compiler, struct routine *routine);

/* liveness.c: numbers the instructions and fills in each register's interval and flags. */
void find_liveness(struct routine *routine);

/* optimize.c */
void optimize_routine(struct compiler *compiler, struct routine *routine);

/* undefined.c */
void mark_unwritten_registers(struct compiler *compiler, struct routine *routine);
void watch_numbers(struct compiler *compiler, struct routine *routine);
/* Whether the numeric check must see it run. */
bool is_watched_number(const struct compiler *compiler, const struct insn *insn);

/* fuse.c */
void find_raceless_accesses(struct compiler *compiler, struct routine *routine);
void fuse_instructions(struct compiler *compiler, struct routine *routine);

/* allocate.c: gives each value a slot, and then an offset in the warp. */
void allocate_routine(struct compiler *compiler, struct routine *routine);
bool lay_out_warp(struct compiler *compiler);

/* emit.c */
void emit_kernel(struct compiler *compiler);

/* values.c */
struct value *new_register(struct compiler *compiler, struct routine *routine, bool is_predicate);
struct value *constant_word(struct compiler *compiler, uint32_t bits);
struct value *constant_predicate(struct compiler *compiler, bool truth);
struct value *fixed_row(struct compiler *compiler, enum row_pool pool, uint32_t slot);
struct insn *new_insn(struct compiler *compiler, enum insn_kind kind, uint32_t result_count,
                      uint32_t source_count);
struct insn *new_compute(struct compiler *compiler, enum ptx_opcode opcode, enum ptx_type type,
                         struct value *result, struct value *const *sources, uint32_t source_count);
struct insn *new_copy(struct compiler *compiler, struct value *to, struct value *from);
struct basic_block *new_block(struct compiler *compiler, struct routine *routine);
/* Replaces the branch that ends a block. */
void make_jump(struct basic_block *block, struct basic_block *to);

static inline bool is_copy(const struct insn *insn)
{
    return insn->kind == INSN_COMPUTE && insn->ptx.opcode == OP_mov;
}

/* Keeps the first error only. With no format, the diagnostic is in compiler->error already. Returns false. */
bool compile_error(struct compiler *compiler, const struct ptx_function *function, uint32_t statement,
                   struct ptx_span span, const char *format, ...) __attribute__((format(printf, 5, 6)));

#endif
