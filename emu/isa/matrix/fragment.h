/* How the lanes of a warp hold matrices.
 *
 * A matrix is cut into blocks of eight lines: rows of A and C, columns of B. Lane L has the L % 4'th quarter
 * of line L / 4 of each block. A quarter of A or B is one register; one of C is two elements. */
#ifndef EMU_ISA_MATRIX_FRAGMENT_H
#define EMU_ISA_MATRIX_FRAGMENT_H

#include "emu/isa/matrix/factor.h"
#include "emu/memory/access.h"

struct fragment {
    enum matrix matrix;
    uint32_t bits;          /* of an element */
    uint32_t panels, depth; /* blocks across the lines, and along them */
    uint32_t quarter;       /* elements */
    uint32_t words;         /* in a lane; wmma repeats those of f16 until there are eight */
};

struct fragment fragment_of(enum matrix matrix, enum element element, uint32_t lines, uint32_t length);

struct block_place {
    uint32_t panel, along;
};

/* Where the block that comes at this index among a lane's registers lies. */
static inline struct block_place place_of_block(const struct fragment *fragment, uint32_t index)
{
    const uint32_t paired = fragment->matrix != MATRIX_B && fragment->panels > 1, rest = index >> paired;
    if (fragment->panels <= 1u + paired) /* spares the common shapes a division */
        return (struct block_place){index & paired, rest};
    return (struct block_place){(rest / fragment->depth << paired) + (index & paired),
                                rest % fragment->depth};
}

/* How wgmma reads a factor from shared memory. */
struct shared_factor {
    bool used, transposed;
};

/* The sources that give A its scales, and then likewise B. */
enum { SCALE_DATA, SCALE_BYTE, SCALE_THREAD, SCALE_SOURCES };

/* The sources are C, A, B, any metadata, any scales, and for wgmma whether C counts. A factor in shared
 * memory is the two words of its descriptor. */
struct mma_plan {
    struct product product;
    struct fragment a, b, c, d;
    uint32_t a_at, b_at, metadata_at, scales_at; /* among the sources */
    struct factor_form a_form, b_form;
    bool ue4m3_scales;
    uint32_t selector;
    struct shared_factor shared_a, shared_b;
    bool a_by_column, b_by_row; /* only the shape m8n8k4 of f16 cares */
};

handler exec_mma, exec_mma_f64, exec_mma_quad;

/* The first and the last of those, with any multiplier. False after a fault. */
bool run_mma(struct warp *warp, const struct op *op, multiplier *multiply);
bool run_mma_quad(struct warp *warp, const struct op *op, multiplier *multiply);

/* The rows of A or columns of B from `first` on, as the descriptor in this source lays them out: the blocks
 * of one panel after another. */
bool read_shared_blocks(struct warp *warp, const struct op *op, uint32_t source,
                        const struct fragment *fragment, bool transposed, uint32_t first,
                        struct matrix_block *blocks);

/* As the 8x8 matrix of 16 bits that it is. */
void transpose_block(struct matrix_block *block);

/* The sources are a generic address, the stride or nothing, and what is stored. */
enum { MOVE_ADDRESS, MOVE_STRIDE = 2, MOVE_DATA };

/* A run is a row of a row-major matrix, or a column of another. */
struct wmma_plan {
    struct fragment fragment;
    bool lines_are_contiguous;
    uint32_t run_count, run_bytes;
};

/* In bytes. */
static inline uint64_t wmma_stride(const struct warp *warp, const struct op *op)
{
    const struct wmma_plan *plan = op->insn->plan.wmma;
    return (uint64_t)*row(warp, op->s[MOVE_STRIDE]) * plan->fragment.bits / 8;
}

static inline struct extent wmma_first_run(const struct warp *warp, const struct op *op, enum intent intent)
{
    const struct wmma_plan *plan = op->insn->plan.wmma;
    const uint64_t address = pair(warp, op->s[MOVE_ADDRESS], op->s[MOVE_ADDRESS + 1], 0);
    /* The ISA asks for more everywhere, but only here do cards insist. */
    const bool through_ldmatrix =
        address >> 32 == WINDOW_SHARED && plan->fragment.matrix != MATRIX_C && plan->fragment.bits == 16;
    const uint32_t align = through_ldmatrix ? LINE_BYTES : plan->fragment.bits == 64 ? 8 : 4;
    return (struct extent){address, plan->run_bytes, align, intent, op->insn->ptx.modifiers.space};
}

handler exec_wmma_load, exec_wmma_store;

struct ldmatrix_plan {
    uint32_t count; /* registers, each of which has eight rows */
    bool transposed;
    bool of_bytes;
    uint32_t packed_bits;  /* of an element in memory, if that is less than a byte */
    bool checks_all_lanes; /* as sm_75 does, even those that name no row */
};

handler exec_ldmatrix, exec_stmatrix, exec_movmatrix;

#endif
