/* Making, checking and editing tensor maps. */
#include <inttypes.h>
#include <string.h>

#include "emu/isa/async/tensor.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"

_Static_assert(sizeof(struct tensor_map) <= EMU_TENSOR_MAP_BYTES, "the user provides the storage");

enum { MOST_BOX = 256, MOST_STEP = 8, STRIDE_BITS = 40 };
enum { MOST_PIXELS = 1024, INTERLEAVE_32 = 2, LEAST_IMAGE_RANK = 3 };
enum { PADDED_ROW = 128, PADDED_ALIGNMENT = 32, WIDE_PIXELS = 128 };

enum ptx_type tensor_element_type(uint32_t type)
{
    static const uint8_t types[EMU_TENSOR_TYPE_COUNT] = {
        PTX_U8,  PTX_U16,  PTX_U32, PTX_S32, PTX_U64, PTX_S64, PTX_F16, PTX_F32,
        PTX_F64, PTX_BF16, PTX_F32, PTX_F32, PTX_F32, PTX_U4,  PTX_U4,  PTX_U8};
    return types[type];
}

uint32_t tensor_element_bits(uint32_t type)
{
    return type == EMU_TENSOR_U6_PADDED ? 6 : ptx_type_bits(tensor_element_type(type));
}

/* The dimensions of an image share 16 bits for a corner. */
static bool corner_fits(const struct tensor_map *map, int32_t corner)
{
    const int32_t bound = 1 << (16 / (is_wide(map->mode) ? 1 : map->rank - 2) - 1);
    return corner >= -bound && corner < bound;
}

static const char *fault_in_image(const struct tensor_map *map, uint32_t i)
{
    if (!corner_fits(map, map->lower[i - 1]) || !corner_fits(map, map->upper[i - 1]))
        return "its corners must fit 16, 8 or 5 bits, for a rank of 3, 4 or 5";
    return (int64_t)map->extents[i] + map->upper[i - 1] <= map->lower[i - 1] ? "its corners leave no pixels"
                                                                             : NULL;
}

static const char *fault_in_dimension(const struct tensor_map *map, uint32_t i)
{
    if (!map->extents[i] || map->extents[i] > 1ull << 32)
        return "its size must be from 1 to 2^32";
    if ((!i || !is_im2col(map->mode)) && (!map->box[i] || map->box[i] > MOST_BOX))
        return "its box must be from 1 to 256 elements";
    if (!map->steps[i] || map->steps[i] > MOST_STEP)
        return "its element stride must be from 1 to 8";
    if (i && (map->strides[i - 1] % TENSOR_CHUNK || map->strides[i - 1] >> STRIDE_BITS))
        return "its stride must be a multiple of 16 bytes, below 2^40";
    if (i && map->interleave && map->strides[i - 1] % slice_bytes(map))
        return "its stride must be a multiple of the interleave";
    if (i && is_padded(map) && map->strides[i - 1] % PADDED_ALIGNMENT)
        return "its stride must be a multiple of 32 bytes, for a padded type";
    return is_im2col(map->mode) && i && i + 1 < map->rank ? fault_in_image(map, i) : NULL;
}

static const char *fault_in_padded_type(const struct tensor_map *map)
{
    if (map->box[0] != PADDED_ROW || map->extents[0] % PADDED_ROW)
        return "a padded type needs a first dimension that is a multiple of 128 elements, and a box of 128 "
               "in it";
    if (map->address % PADDED_ALIGNMENT || map->interleave)
        return "a padded type needs an address that is a multiple of 32, and no interleave";
    return (map->swizzle && map->swizzle != SWIZZLE_128) || map->atomicity == ATOMS_OF_32_FLIPPED
               ? "a padded type needs no swizzle, or one of 128 bytes without the flip"
               : NULL;
}

static const char *fault_in_rows(const struct tensor_map *map)
{
    if (map->interleave > INTERLEAVE_32)
        return "there is no such interleave";
    if (map->swizzle > SWIZZLE_96 || map->atomicity > ATOMS_OF_64 ||
        (map->atomicity && map->swizzle != SWIZZLE_128))
        return "there is no such swizzle";
    if (is_padded(map))
        return fault_in_padded_type(map);
    if (map->type == EMU_TENSOR_U4 && map->extents[0] % 2)
        return "the first dimension must be a whole number of bytes";
    if (map->interleave == INTERLEAVE_32)
        return map->address % slice_bytes(map) || map->swizzle != SWIZZLE_32
                   ? "an interleave of 32 bytes needs that alignment and that swizzle"
                   : NULL;
    const uint32_t row_bits = map->box[0] * tensor_element_bits(map->type),
                   widest = map->swizzle == SWIZZLE_96 ? 96 : TENSOR_CHUNK << map->swizzle;
    if (map->interleave)
        return NULL;
    if (row_bits % (8 * TENSOR_CHUNK))
        return "the box's first dimension must be a multiple of 16 bytes";
    return map->swizzle && row_bits > 8 * widest ? "the box's first dimension is wider than the swizzle"
                                                 : NULL;
}

static const char *fault_in_whole(const struct tensor_map *map)
{
    if (!map->rank || map->rank > EMU_TENSOR_MOST_RANK)
        return "the rank must be from 1 to 5";
    if (map->type >= EMU_TENSOR_TYPE_COUNT || map->mode > TENSOR_IM2COL_W128 || map->mode == TENSOR_FOUR_ROWS)
        return "there is no such element type or mode";
    if ((is_im2col(map->mode) || map->interleave) && map->rank < LEAST_IMAGE_RANK)
        return "the rank must be at least 3, for im2col or an interleave";
    if (is_im2col(map->mode) && (!map->box[1] || map->box[1] > MOST_PIXELS))
        return "a column must have from 1 to 1024 pixels";
    if (map->address % TENSOR_CHUNK)
        return "the tensor's address must be a multiple of 16";
    if (map->fill > (ptx_type_class(tensor_element_type(map->type)) == PTX_FLOAT))
        return "the fill must be zero, or NaN for a floating-point type";
    return fault_in_rows(map);
}

enum emu_status tensor_map_check(const struct tensor_map *map, struct text *why)
{
    if (map->mark != TENSOR_MAP_MARK) {
        text_printf(why, "it was not made by cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col");
        return EMU_INVALID_VALUE;
    }
    if (is_im2col(map->mode) && map->interleave) {
        text_printf(why, "im2col of an interleaved layout is not supported");
        return EMU_UNSUPPORTED;
    }
    const char *fault = fault_in_whole(map);
    for (uint32_t i = 0; !fault && i < map->rank; i++)
        if ((fault = fault_in_dimension(map, i)))
            text_printf(why, "dimension %u: ", i);
    if (fault)
        text_printf(why, "%s", fault);
    return fault ? EMU_INVALID_VALUE : EMU_OK;
}

/* What does not fit stays invalid. */
static uint8_t narrow(uint64_t value) { return (uint8_t)min_u64(value, UINT8_MAX); }
static uint16_t narrow_box(uint64_t value) { return (uint16_t)min_u64(value, UINT16_MAX); }

/* False if a corner does not fit. */
static bool set_im2col(struct tensor_map *map, const struct emu_tensor_im2col *im2col)
{
    bool fits = true;
    map->mode = !im2col->wide               ? TENSOR_IM2COL
                : im2col->always_128_pixels ? TENSOR_IM2COL_W128
                                            : TENSOR_IM2COL_W;
    map->box[0] = narrow_box(im2col->channels);
    map->box[1] = im2col->always_128_pixels ? WIDE_PIXELS : narrow_box(im2col->pixels);
    const uint32_t corners = im2col->wide ? 1 : MOST_IMAGE_RANK;
    for (uint32_t i = 0; i < corners && map->rank <= EMU_TENSOR_MOST_RANK && i + 2 < map->rank; i++) {
        map->lower[i] = (int16_t)im2col->lower[i];
        map->upper[i] = (int16_t)im2col->upper[i];
        fits &= map->lower[i] == im2col->lower[i] && map->upper[i] == im2col->upper[i];
    }
    return fits;
}

enum emu_status emu_tensor_map_encode(const struct emu_tensor_tiling *tiling, void *map, struct text *why)
{
    struct tensor_map made;
    memset(&made, 0, sizeof made);
    made.mark = TENSOR_MAP_MARK;
    made.address = tiling->address;
    made.type = narrow(tiling->type);
    made.rank = narrow(tiling->rank);
    made.interleave = narrow(tiling->interleave);
    made.swizzle = (uint8_t)min_u64(tiling->swizzle, SWIZZLE_128);
    made.atomicity = narrow(tiling->swizzle - made.swizzle);
    made.fill = narrow(tiling->fill);
    for (uint32_t i = 0; tiling->rank <= EMU_TENSOR_MOST_RANK && i < tiling->rank; i++) {
        made.extents[i] = tiling->extents[i];
        made.box[i] = tiling->im2col ? 0 : narrow_box(tiling->box[i]);
        made.steps[i] = narrow(tiling->steps[i]);
        if (i)
            made.strides[i - 1] = tiling->strides[i - 1];
    }
    if (tiling->im2col && !set_im2col(&made, tiling->im2col)) {
        text_printf(why, "a corner does not fit 16 bits");
        return EMU_INVALID_VALUE;
    }
    const enum emu_status status = tensor_map_check(&made, why);
    if (status == EMU_OK)
        memcpy(memset(map, 0, EMU_TENSOR_MAP_BYTES), &made, sizeof made);
    return status;
}

bool emu_tensor_map_replace_address(void *map, uint64_t address)
{
    struct tensor_map edited;
    memcpy(&edited, map, sizeof edited);
    if (edited.mark != TENSOR_MAP_MARK || address % TENSOR_CHUNK)
        return false;
    edited.address = address;
    memcpy(map, &edited, sizeof edited);
    return true;
}

/* PTX numbers three of the types otherwise than the driver does. */
static uint8_t type_from_ptx(uint64_t number)
{
    static const uint8_t moved[] = {EMU_TENSOR_F32_FTZ, EMU_TENSOR_F64, EMU_TENSOR_BF16};
    return number - EMU_TENSOR_F64 < COUNT_OF(moved) ? moved[number - EMU_TENSOR_F64] : narrow(number);
}

static void replace(struct tensor_map *map, enum tensor_field field, uint32_t dimension, uint64_t value)
{
    /* A map may be built from zeros in this way. */
    map->mark = TENSOR_MAP_MARK;
    switch (field) {
    case FIELD_ADDRESS: map->address = value; break;
    case FIELD_RANK: map->rank = narrow(value + 1); break;
    case FIELD_BOX: map->box[dimension] = narrow_box(value); break;
    case FIELD_EXTENT: map->extents[dimension] = value; break;
    case FIELD_STRIDE:
        if (dimension < COUNT_OF(map->strides))
            map->strides[dimension] = value;
        break;
    case FIELD_STEP: map->steps[dimension] = narrow(value); break;
    case FIELD_TYPE: map->type = type_from_ptx(value); break;
    case FIELD_INTERLEAVE: map->interleave = narrow(value); break;
    case FIELD_SWIZZLE: map->swizzle = narrow(value); break;
    case FIELD_ATOMICITY: map->atomicity = narrow(value); break;
    case FIELD_FILL: map->fill = narrow(value); break;
    }
}

static uint8_t *reach_map(struct warp *warp, const struct op *op, uint32_t lane, uint32_t source,
                          enum intent intent, enum ptx_space space)
{
    const struct extent extent = {source_pair(warp, op, source, lane), EMU_TENSOR_MAP_BYTES,
                                  TENSOR_MAP_ALIGNMENT, intent, space};
    return reach_extent(warp, op, lane, &extent);
}

const struct op *exec_tensormap_replace(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        uint8_t *place = reach_map(warp, op, lane, REPLACE_MAP, INTENT_WRITE, op->insn->ptx.modifiers.space);
        if (!place)
            return NULL;
        struct tensor_map map;
        memcpy(&map, place, sizeof map);
        replace(&map, source_row(warp, op, REPLACE_FIELD)[lane],
                source_row(warp, op, REPLACE_DIMENSION)[lane], source_pair(warp, op, REPLACE_VALUE, lane));
        memcpy(place, &map, sizeof map);
    }
    return op + 1;
}

const struct op *exec_tensormap_copy(struct warp *warp, const struct op *op)
{
    const uint32_t lane = first_lane(warp->active);
    uint8_t *to = reach_map(warp, op, lane, 0, INTENT_WRITE, PTX_GLOBAL);
    const uint8_t *from = to ? reach_map(warp, op, lane, 2, INTENT_READ, PTX_SHARED) : NULL;
    if (!from)
        return NULL;
    memcpy(to, from, EMU_TENSOR_MAP_BYTES);
    atomic_thread_fence(memory_order_release);
    return op + 1;
}
