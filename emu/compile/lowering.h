/* What the files that lower statements share. Each statement computes into temporaries and assigns last,
 * so that its results may be its sources too. */
#ifndef EMU_COMPILE_LOWERING_H
#define EMU_COMPILE_LOWERING_H

#include "emu/compile/compiler.h"

struct lowering {
    struct compiler *compiler;
    struct routine *routine;
    uint32_t index;
    const struct ptx_statement *statement;
    struct ptx_checked checked;

    struct basic_block *block; /* NULL after a terminator */
    ARRAY(struct insn *) insns;
    size_t first_insn;                 /* of this statement, among `insns` */
    struct basic_block **block_at;     /* by statement, where a branch goes; the last is the epilogue */
    ARRAY(struct basic_block *) ended; /* in the order of the text */
    struct value *carry;
    struct value *stack_at_entry; /* NULL unless the routine puts anything on the lane's stack */
    const char *unsupported;      /* what this statement lacks */
};

static inline const struct ptx_operand *operand_at(const struct lowering *l, uint32_t index)
{
    return &l->statement->operands[index];
}

/* One operand: a predicate, or up to 128 bits. */
struct words {
    struct value *at[REGISTER_WORDS];
};

static inline uint32_t words_in(enum ptx_type type) { return (ptx_type_bits(type) + 31) / 32; }
static inline struct words one_word(struct value *value) { return (struct words){{value}}; }

/* build.c */
struct insn *append(struct lowering *l, struct insn *insn);
struct value *temporary(struct lowering *l, bool is_predicate);
struct value *literal(struct lowering *l, uint32_t bits);
struct words wide_literal(struct lowering *l, uint64_t bits);
/* An INSN_COMPUTE or INSN_CARRY into temporaries. */
struct words compute(struct lowering *l, enum insn_kind kind, const struct ptx_instruction *ptx,
                     enum ptx_type result, const struct words *operands, const uint8_t *types,
                     uint32_t count);
/* The same for one-word operands; those that it does not take are NULL. */
struct value *compute_word(struct lowering *l, enum ptx_opcode opcode, enum ptx_type type, struct value *a,
                           struct value *b, struct value *c);
struct value *compare(struct lowering *l, enum ptx_type type, uint32_t relations, struct value *a,
                      struct value *b);
struct value *extract_bits(struct lowering *l, struct value *word, uint32_t position, uint32_t bits,
                           bool is_signed);
struct value *insert_bits(struct lowering *l, struct value *field, struct value *word, uint32_t position,
                          uint32_t bits);
/* Truncates, or extends as `type` asks. */
struct words resize(struct lowering *l, struct words value, enum ptx_type type, uint32_t bits);
/* Elements of `type`, side by side in words as in memory. */
void pack(struct lowering *l, const struct words *elements, uint32_t count, enum ptx_type type,
          struct value **words);
struct words unpack(struct lowering *l, struct value *const *words, uint32_t index, enum ptx_type type);

struct words add_offset(struct lowering *l, struct words value, uint64_t offset, enum ptx_type type);

struct words register_words(struct lowering *l, uint32_t index);
struct words read_operand(struct lowering *l, const struct ptx_operand *operand, enum ptx_type type);
/* The statement's operand, as its form types it. */
struct words source(struct lowering *l, uint32_t index);
void assign_value(struct lowering *l, struct value *to, struct value *from);
/* Extends into a wider register, and drops what goes to a sink. */
void assign(struct lowering *l, const struct ptx_operand *to, struct words value, enum ptx_type type);
/* To x or x|p. */
void assign_with_predicate(struct lowering *l, struct words value, struct value *truth);
/* The elements of a vector, or a lone operand as a vector of one. */
const struct ptx_operand *element(const struct ptx_operand *operand, uint32_t index);
/* Generic. */
struct words variable_address(struct lowering *l, const struct ptx_operand *operand);

/* For the passes that follow lowering: offers each instruction in turn to `rewrite`, which either appends
 * what takes its place and returns true, or returns false. */
typedef bool rewriter(struct lowering *l, struct insn *insn, void *self);
void rewrite_block_with(struct compiler *compiler, struct routine *routine, struct basic_block *block,
                        rewriter *rewrite, void *self);

bool lowering_error(struct lowering *l, struct ptx_span span, const char *message);
/* ptx_check_value, with a failure kept as the compiler's error. */
bool operand_fits(struct lowering *l, const struct ptx_operand *operand, enum ptx_type type, bool written,
                  bool relaxed);

/* lower.c */
void end_block(struct lowering *l, struct insn *terminator, struct basic_block *const *successors,
               uint32_t count);

/* The lowerings that the table of forms names. */
typedef void lowering_function(struct lowering *l);
#define ON_LOWERING(opcode, function) lowering_function function; // NOLINT(readability-redundant-declaration)
#include "ptx_parser/forms.def"

/* lower_arithmetic.c: one element of a packed type; any other is its own. */
enum ptx_type unpacked_type(enum ptx_type type);

/* lower_async.c: for the low word of a shared address, which may name its block as emu/state/cluster.h says.
 */
struct value *is_in_own_block(struct lowering *l, struct value *address);
struct value *with_explicit_rank(struct lowering *l, struct value *address);
struct value *without_rank(struct lowering *l, struct value *address);
struct value *without_own_rank(struct lowering *l, struct value *address);

/* lower_memory.c: the data of a load or a store, as whole words. read_data returns how many. */
uint32_t access_size(const struct lowering *l);
uint32_t read_data(struct lowering *l, const struct ptx_operand *operand, struct value **words);
void assign_data(struct lowering *l, const struct ptx_operand *to, struct value *const *words,
                 bool zero_extended);

/* lower_memory.c: where an operand in brackets points, taken to be in this space. */
struct words generic_address(struct lowering *l, const struct ptx_operand *operand, enum ptx_space space);

/* lower_memory.c: whole words of a function's or a call's .param variable. */
struct value *read_parameter_word(struct lowering *l, const struct ptx_variable *variable, uint32_t index);
void write_parameter_word(struct lowering *l, const struct ptx_variable *variable, uint32_t index,
                          struct value *value);

/* lower_memory.c: the lane's stack. */
struct value *save_stack(struct lowering *l);
void restore_stack(struct lowering *l, struct value *saved);
struct value *push_on_stack(struct lowering *l, struct words size, uint32_t align,
                            const struct ptx_variable *variable);

/* lower_call.c */
void lower_prologue(struct lowering *l);
void lower_epilogue(struct lowering *l);

#endif
