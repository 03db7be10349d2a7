/* Copies a box of a tensor to or from shared memory, a row at a time. A row is consecutive bytes of
 * the tensor: part of its first dimension, or if it is interleaved, one slice. */
#include <string.h>

#include "emu/isa/async/copy.h"
#include "emu/isa/async/tensor.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "ptx_parser/float_format.h"

enum { SHARED_ALIGNMENT = 128, GATHERED_ROWS = 4, FLIPPED_BYTES = 8 };

struct box {
    struct delivery *delivery;
    struct tensor_map map;
    bool loading;
    uint64_t shared; /* where the next piece goes, before any swizzle */
    struct swizzle swizzle;
    uint32_t rows, halo; /* so far; the pixels that a wide im2col adds */
    int64_t corner[EMU_TENSOR_MOST_RANK];
    int64_t position[EMU_TENSOR_MOST_RANK]; /* of the current row, before im2col's offsets */
    uint16_t offsets[EMU_TENSOR_MOST_RANK];
    uint32_t first_outer; /* the first dimension that rows follow each other in */
    uint32_t row_bytes;
    /* Where a row's bytes that are within the first dimension start in it, and in the tensor's row. */
    uint32_t skipped, inside;
    uint64_t start;
};

static bool read_map(struct box *box)
{
    const struct delivery *d = box->delivery;
    const struct extent extent = {box->loading ? d->from : d->to, EMU_TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT,
                                  INTENT_READ, PTX_GLOBAL};
    const uint8_t *bytes = reach_extent(d->warp, d->op, d->lane, &extent);
    if (!bytes)
        return false;
    memcpy(&box->map, bytes, sizeof box->map);
    struct text why = {0};
    const enum emu_status status = tensor_map_check(&box->map, &why);
    if (status != EMU_OK)
        fault_illegal(d->warp, d->op, d->lane, status == EMU_UNSUPPORTED ? FINDING_UNSUPPORTED : FINDING_TRAP,
                      "unusable tensor map (%s)", why.chars);
    text_free(&why);
    return status == EMU_OK;
}

/* One beyond where im2col's window may start, in a dimension of the image. */
static int64_t image_end(const struct tensor_map *map, uint32_t i)
{
    return (int64_t)map->extents[i] + map->upper[i - 1];
}

static uint32_t operand_word(const struct box *box, uint32_t index)
{
    const struct delivery *d = box->delivery;
    return source_row(d->warp, d->op, COPY_MORE + index)[d->lane];
}

static bool read_coordinate(struct box *box, uint32_t i)
{
    const struct delivery *d = box->delivery;
    const struct tensor_map *map = &box->map;
    const int64_t at = (int32_t)operand_word(box, i);
    box->corner[i] = box->position[i] = at;
    if (at < 0 && !box->loading)
        return fault_illegal(d->warp, d->op, d->lane, FINDING_OUT_OF_BOUNDS,
                             "a store to a tensor at a negative coordinate");
    const bool wide = is_wide(map->mode);
    if (!is_im2col(map->mode) || !i || i + 1 == map->rank || (wide && i > 1))
        return true;
    if (box->loading)
        box->offsets[i] = (uint16_t)operand_word(box, map->rank + i - !wide);
    return ((wide || at >= map->lower[i - 1]) && at < image_end(map, i)) ||
           fault_illegal(d->warp, d->op, d->lane, FINDING_OUT_OF_BOUNDS,
                         "coordinate %u of an im2col copy is outside its map's corners", i);
}

static bool read_halo(struct box *box)
{
    const struct delivery *d = box->delivery;
    const uint32_t limit = box->map.mode == TENSOR_IM2COL_W ? 512 : WARP_SIZE;
    box->halo = (uint16_t)operand_word(box, box->map.rank);
    return (box->halo < limit && box->offsets[1] < WARP_SIZE) ||
           fault_illegal(d->warp, d->op, d->lane, FINDING_TRAP,
                         "a wide im2col copy needs a halo below %u and an offset below 32", limit);
}

static bool read_corner(struct box *box)
{
    static const char *const names[] = {[TENSOR_TILED] = "a tiled",
                                        [TENSOR_IM2COL] = "an im2col",
                                        [TENSOR_IM2COL_W] = "an im2col::w",
                                        [TENSOR_IM2COL_W128] = "an im2col::w::128"};
    const struct delivery *d = box->delivery;
    const struct tensor_plan *plan = d->op->insn->plan.tensor;
    const bool four_rows = plan->mode == TENSOR_FOUR_ROWS;
    const enum tensor_mode mode = four_rows ? TENSOR_TILED : plan->mode;
    if (plan->rank != box->map.rank)
        return fault_illegal(d->warp, d->op, d->lane, FINDING_TRAP,
                             "a copy in %u dimensions through a tensor map of %u", plan->rank, box->map.rank);
    if (mode != box->map.mode)
        return fault_illegal(d->warp, d->op, d->lane, FINDING_TRAP, "%s copy through %s tensor map",
                             names[mode], names[box->map.mode]);
    if (four_rows && box->map.box[1] != 1)
        return fault_illegal(d->warp, d->op, d->lane, FINDING_TRAP,
                             "a gather or scatter through a tensor map whose box has %u rows, not 1",
                             box->map.box[1]);
    /* The coordinates of the four rows follow that of the column. */
    for (uint32_t i = 0; i < (four_rows ? 1 + GATHERED_ROWS : plan->rank); i++)
        if (!read_coordinate(box, i))
            return false;
    return !is_wide(mode) || read_halo(box);
}

static bool measure_rows(struct box *box)
{
    const struct delivery *d = box->delivery;
    const struct tensor_map *map = &box->map;
    if (map->interleave) {
        box->row_bytes = box->inside = slice_bytes(map);
        return true;
    }
    const int64_t bits = tensor_element_bits(map->type), first = box->corner[0] * bits / 8,
                  length = (int64_t)map->extents[0] * bits / 8;
    box->first_outer = 1;
    box->row_bytes = map->box[0] * (uint32_t)bits / 8;
    box->skipped = first < 0 ? (uint32_t)min_u64((uint64_t)-first, box->row_bytes) : 0;
    box->start = first < 0 ? 0 : (uint64_t)first;
    box->inside =
        first < length ? (uint32_t)min_u64((uint64_t)length - box->start, box->row_bytes - box->skipped) : 0;
    if (is_padded(map))
        return box->corner[0] % map->box[0] == 0 ||
               fault_illegal(d->warp, d->op, d->lane, FINDING_MISALIGNED,
                             "a box of a padded type starts at a column that is not a multiple of 128");
    if (box->corner[0] * bits % (8ll * TENSOR_CHUNK))
        return fault_illegal(d->warp, d->op, d->lane, FINDING_MISALIGNED,
                             "a tensor's box starts at a column that is not a multiple of 16 bytes");
    return !map->swizzle || map->swizzle == SWIZZLE_96 || box->row_bytes == box->swizzle.width ||
           fault_illegal(d->warp, d->op, d->lane, FINDING_UNSUPPORTED,
                         "unsupported tensor box that is narrower than its swizzle");
}

/* Where the current row's bytes are; false if it is outside the tensor. */
static bool find_row(const struct box *box, uint64_t *address)
{
    const struct tensor_map *map = &box->map;
    *address = map->address + box->start;
    for (uint32_t i = box->first_outer; i < map->rank; i++) {
        const uint64_t position = (uint64_t)(box->position[i] + box->offsets[i]);
        if (position >= map->extents[i])
            return false;
        *address += position * (i ? map->strides[i - 1] : box->row_bytes);
    }
    return box->inside;
}

/* False after the last. */
static bool next_row_of_tile(struct box *box)
{
    for (uint32_t i = box->first_outer; i < box->map.rank; i++) {
        box->position[i] += box->map.steps[i];
        if (box->position[i] < box->corner[i] + box->map.box[i])
            return true;
        box->position[i] = box->corner[i];
    }
    return false;
}

/* A column's pixels run between the corners, and on into the next image. A wide one keeps to one row of each.
 */
static void advance_pixel(struct box *box)
{
    const struct tensor_map *map = &box->map;
    const uint32_t image = map->rank - 1u, end = is_wide(map->mode) ? 2 : image;
    uint32_t i = 1;
    for (; i < end && (box->position[i] += map->steps[i]) >= image_end(map, i); i++)
        box->position[i] = map->lower[i - 1];
    if (i == end)
        box->position[image]++;
}

/* After the 128 pixels come those that follow each 32 of them: the first of all four halos, then the second.
 */
static bool next_pixel_of_halos(struct box *box)
{
    const uint32_t index = box->rows - box->map.box[1];
    memcpy(box->position, box->corner, sizeof box->position);
    for (uint32_t n = (index % WARPGROUP + 1) * WARP_SIZE + index / WARPGROUP; n; n--)
        advance_pixel(box);
    return index < WARPGROUP * box->halo;
}

static bool next_row(struct box *box)
{
    const enum tensor_mode mode = box->delivery->op->insn->plan.tensor->mode;
    box->rows++;
    if (mode == TENSOR_TILED)
        return next_row_of_tile(box);
    if (mode == TENSOR_FOUR_ROWS) {
        box->position[1] = box->corner[1 + box->rows % GATHERED_ROWS];
        return box->rows < GATHERED_ROWS;
    }
    if (mode == TENSOR_IM2COL_W128 && box->rows >= box->map.box[1])
        return next_pixel_of_halos(box);
    advance_pixel(box);
    return box->rows < box->map.box[1] + box->halo;
}

/* The next `size` bytes of the box, of which the first `taken` are within the tensor, at `address`. The host
 * has that at `far`. */
static bool issue_piece(struct box *box, uint32_t size, uint64_t address, uint8_t *far, uint32_t taken)
{
    struct delivery *d = box->delivery;
    const bool flipped = box->map.atomicity == ATOMS_OF_32_FLIPPED && (box->shared & SHARED_ALIGNMENT);
    const struct extent extent = {swizzled(box->shared, box->swizzle) ^ (flipped ? FLIPPED_BYTES : 0),
                                  d->pattern.kind == TRANSFER_PACK_6_BITS ? TENSOR_CHUNK : size,
                                  FLIPPED_BYTES, box->loading ? INTENT_WRITE : INTENT_READ, PTX_SHARED};
    uint8_t *near = reach_extent(d->warp, d->op, d->lane, &extent);
    if (!near)
        return false;
    struct async_transfer transfer = d->pattern;
    transfer.to = box->loading ? near : far;
    transfer.from = box->loading ? far : near;
    transfer.size = box->loading ? size : taken;
    transfer.taken = taken;
    follow_copy(d->warp, d->op, d->lane, box->loading ? extent.address : address,
                box->loading ? address : extent.address, &transfer);
    if (transfer.size)
        add_transfer(d->queue, &transfer);
    d->bytes += size;
    box->shared += is_padded(&box->map) ? TENSOR_CHUNK : size;
    return true;
}

/* Of the piece at this byte of a row: as much as lies together at both ends. */
static uint32_t piece_size(const struct box *box, uint32_t at)
{
    if (is_padded(&box->map))
        return TENSOR_CHUNK * tensor_element_bits(box->map.type) / 8;
    if (box->map.swizzle)
        return box->map.atomicity == ATOMS_OF_32_FLIPPED ? FLIPPED_BYTES : TENSOR_CHUNK;
    return at < box->skipped ? box->skipped : box->row_bytes - at;
}

static bool issue_row(struct box *box)
{
    const struct delivery *d = box->delivery;
    struct extent extent = {.size = box->inside,
                            .align = TENSOR_CHUNK,
                            .intent = box->loading ? INTENT_READ : INTENT_WRITE,
                            .space = PTX_GLOBAL};
    uint8_t *far = NULL;
    if (find_row(box, &extent.address) && !(far = reach_extent(d->warp, d->op, d->lane, &extent)))
        return false;
    for (uint32_t at = 0, size; at < box->row_bytes; at += size) {
        size = piece_size(box, at);
        const uint32_t along = at - box->skipped;
        const bool within = far && along < box->inside;
        if (!issue_piece(box, size, extent.address + along, within ? far + along : NULL,
                         within ? (uint32_t)min_u64(box->inside - along, size) : 0))
            return false;
    }
    return true;
}

static bool can_reduce(enum ptx_operation operation, enum ptx_type type)
{
    if (type == PTX_U4 || type == PTX_U8 || type == PTX_U16)
        return false;
    if (operation == PTX_INC || operation == PTX_DEC)
        return type == PTX_U32;
    if (operation == PTX_MIN || operation == PTX_MAX)
        return type != PTX_F32 && type != PTX_F64;
    return operation == PTX_ADD || ptx_type_class(type) != PTX_FLOAT;
}

static struct swizzle swizzle_of(const struct tensor_map *map)
{
    static const uint8_t widths[] = {TENSOR_CHUNK, 32, 64, 128, [SWIZZLE_96] = 32},
                         atoms[] = {TENSOR_CHUNK, 32, 32, 64};
    return (struct swizzle){widths[map->swizzle], atoms[map->atomicity], 0};
}

static bool issue_box(struct delivery *d)
{
    const bool loading = d->op->insn->plan.copy->to == PTX_SHARED;
    struct box box = {.delivery = d, .loading = loading, .shared = loading ? d->to : d->from};
    if (!read_map(&box))
        return false;
    box.swizzle = swizzle_of(&box.map);
    if (!read_corner(&box) || !measure_rows(&box))
        return false;
    if (box.shared % SHARED_ALIGNMENT)
        return fault_extent(d->warp, d->op, 1u << d->lane,
                            &(struct extent){box.shared, TENSOR_CHUNK, SHARED_ALIGNMENT,
                                             loading ? INTENT_WRITE : INTENT_READ, PTX_SHARED});
    d->pattern.type = (uint8_t)tensor_element_type(box.map.type);
    d->pattern.fill = box.map.fill ? OUT_OF_BOUNDS_NAN : 0;
    if (d->pattern.kind == TRANSFER_REDUCE && !can_reduce(d->pattern.operation, d->pattern.type))
        return fault_illegal(d->warp, d->op, d->lane, FINDING_TRAP, "no such reduction for a tensor of .%s",
                             ptx_type_name(d->pattern.type));
    if (!loading && box.map.type == EMU_TENSOR_U4_PADDED)
        return fault_illegal(
            d->warp, d->op, d->lane, FINDING_TRAP,
            "a store through a tensor map of padded 4-bit elements, which can only be loaded");
    if (loading && (box.map.type == EMU_TENSOR_TF32 || box.map.type == EMU_TENSOR_TF32_FTZ))
        d->pattern.kind = TRANSFER_ROUND_TO_TF32;
    if (!loading && box.map.type == EMU_TENSOR_U6_PADDED)
        d->pattern.kind = TRANSFER_PACK_6_BITS;
    do {
        if (!issue_row(&box))
            return false;
    } while (next_row(&box));
    return true;
}

const struct op *exec_tensor_copy(struct warp *warp, const struct op *op)
{
    return for_each_delivery(warp, op, issue_box);
}
