/* The checked way to tensor memory, and to the matrices in shared memory that operations read. */
#ifndef EMU_ISA_TCGEN05_ACCESS_H
#define EMU_ISA_TCGEN05_ACCESS_H

#include "emu/isa/async/operations.h"
#include "emu/isa/matrix/factor.h"
#include "emu/isa/tcgen05/tcgen05.h"
#include "emu/state/address.h"

/* A thread at an instruction. */
struct issuer {
    struct warp *warp;
    const struct op *op; /* NULL once the operation has been checked, and is being carried out */
    uint32_t lane;
};

/* Faults the thread, with a line that says what to change. Returns false. */
bool refuse_issue(const struct issuer *by, enum finding_kind kind, const char *message, const char *advice,
                  ...) __attribute__((format(printf, 4, 5)));

/* The rank of the thread's block, or of the even one of its pair. */
uint32_t first_rank_of(const struct warp *warp, const struct tcgen05_plan *plan);

/* False after a fault, unless the block has the peer that the instruction needs. */
bool check_pair(const struct issuer *by);

struct tensor_memory *tensor_memory_in(const struct warp *warp, uint32_t rank);

static inline uint32_t lane_of_address(uint32_t address) { return address >> TENSOR_LANE_SHIFT; }
static inline uint32_t column_of_address(uint32_t address) { return (uint16_t)address; }

/* False after a fault, unless they lie in one allocation. `what` names the operand. */
bool reach_cells(const struct issuer *by, const struct tensor_cells *cells, enum intent intent,
                 const char *what);

/* Tells observers, a quarter of the lanes at a time. */
void observe_cells(const struct issuer *by, const struct tensor_cells *cells, enum intent intent);

void fill_shadows(const struct warp *warp, const struct tensor_cells *cells, struct cell_shadow shadow);
bool cells_are_defined(const struct warp *warp, const struct tensor_cells *cells);

enum { SHIFTED_COLUMNS = 8 };

/* Within each quarter of the lanes, all but the last take these columns from the next. */
void shift_rows(struct tensor_memory *memory, uint32_t column);
void shift_shadows(const struct warp *warp, uint32_t rank, uint32_t column);

enum { MOST_STORED_DEPTH = 4 };

/* Rows of A or columns of B, as a descriptor lays them out. */
struct shared_matrix {
    const char *name;
    uint64_t descriptor;
    uint32_t rank;
    uint32_t first_line, line_count, line_bytes;
    uint32_t element_bytes;
    uint32_t packed_bits; /* of the elements that take a byte once they are read; or 0 */
    bool transposed;
    struct cell_shadow *undefined; /* gets that of the first word that has one */
};

/* Eight lines to each panel, from `first` on. Elements come as factor.h has them. While the
 * operation is issued, the panels get the undefined bits instead. False after a fault. */
bool read_shared_matrix(const struct issuer *by, const struct shared_matrix *matrix,
                        struct matrix_block (*panels)[MOST_STORED_DEPTH], uint32_t first);

static inline uint64_t source_descriptor(const struct tensor_operation *operation, uint32_t source)
{
    return (uint64_t)operation->sources[source + 1] << 32 | operation->sources[source];
}

/* Checks the operation of each running lane, and queues it. */
const struct op *issue_operations(struct warp *warp, const struct op *op,
                                  bool (*check)(const struct issuer *, const struct tensor_operation *),
                                  void (*carry_out)(const struct tensor_operation *), multiplier *multiply);

#endif
