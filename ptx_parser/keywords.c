#include "ptx_parser/keywords.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "ptx_parser/mnemonic.h"

#define KEYWORD(choices, member, value)                                                                \
    {                                                                                                  \
        choices, offsetof(struct ptx_keywords, member), sizeof((struct ptx_keywords){0}.member), value \
    }

/* A word sets the member of every row that has it. */
static const struct keyword {
    const char *choices;
    size_t offset, size;
    uint32_t value;
} keywords[] = {
    KEYWORD("1d|a1d", dimensions, 1),
    KEYWORD("2d|a2d", dimensions, 2),
    KEYWORD("3d|cube|acube", dimensions, 3),
    KEYWORD("4d", dimensions, 4),
    KEYWORD("5d", dimensions, 5),
    KEYWORD("shared::cluster", shared_cluster, true),
    KEYWORD("cta_group::1", cta_group, 1),
    KEYWORD("cta_group::2", cta_group, 2),
    KEYWORD("get_first_ctaid::x", axis, 1),
    KEYWORD("get_first_ctaid::y", axis, 2),
    KEYWORD("get_first_ctaid::z", axis, 3),

    KEYWORD("parity", mbarrier.parity, true),
    KEYWORD("arrive_drop", mbarrier.drops, true),
    KEYWORD("expect_tx", mbarrier.expects_bytes, true),
    KEYWORD("complete_tx", mbarrier.completes_bytes, true),
    KEYWORD("noinc", mbarrier.no_increment, true),

    KEYWORD("bulk", copy.bulk, true),
    KEYWORD("multicast::cluster|multicast::cluster::all", copy.multicast, true),
    KEYWORD("tile::gather4|tile::scatter4", copy.mode, TENSOR_FOUR_ROWS),
    KEYWORD("im2col|im2col_no_offs", copy.mode, TENSOR_IM2COL),
    KEYWORD("im2col::w", copy.mode, TENSOR_IM2COL_W),
    KEYWORD("im2col::w::128", copy.mode, TENSOR_IM2COL_W128),
    KEYWORD("cp_mask", copy.has_byte_mask, true),
    KEYWORD("wait_all", copy.waits_for_all, true),
    KEYWORD("L2::cache_hint", copy.has_cache_hint, true),
    KEYWORD("cg", copy.bypasses_l1, true),
    KEYWORD("global_address", copy.field, FIELD_ADDRESS),
    KEYWORD("rank", copy.field, FIELD_RANK),
    KEYWORD("box_dim", copy.field, FIELD_BOX),
    KEYWORD("global_dim", copy.field, FIELD_EXTENT),
    KEYWORD("global_stride", copy.field, FIELD_STRIDE),
    KEYWORD("element_stride", copy.field, FIELD_STEP),
    KEYWORD("elemtype", copy.field, FIELD_TYPE),
    KEYWORD("interleave_layout", copy.field, FIELD_INTERLEAVE),
    KEYWORD("swizzle_mode", copy.field, FIELD_SWIZZLE),
    KEYWORD("swizzle_atomicity", copy.field, FIELD_ATOMICITY),
    KEYWORD("fill_mode", copy.field, FIELD_FILL),

    KEYWORD("a", matrix.role, MATRIX_A),
    KEYWORD("b", matrix.role, MATRIX_B),
    KEYWORD("c|d", matrix.role, MATRIX_C),
    KEYWORD("trans", matrix.transposed, true),
    KEYWORD("sp|sp::ordered_metadata", matrix.sparse, true),
    KEYWORD("xor", matrix.differing_bits, true),
    KEYWORD("m16n16", matrix.m, 16),
    KEYWORD("b6x16_p32", matrix.packed_bits, 6),
    KEYWORD("b4x16_p64", matrix.packed_bits, 4),
    KEYWORD("kind::f16", matrix.kind, KIND_F16),
    KEYWORD("kind::tf32", matrix.kind, KIND_TF32),
    KEYWORD("kind::i8", matrix.kind, KIND_I8),
    KEYWORD("kind::f8f6f4", matrix.kind, KIND_F8F6F4),
    KEYWORD("kind::mxf8f6f4", matrix.kind, KIND_MXF8F6F4),
    KEYWORD("kind::mxf4", matrix.kind, KIND_MXF4),
    KEYWORD("kind::mxf4nvf4", matrix.kind, KIND_MXF4NVF4),
    KEYWORD("scale_vec::1X", matrix.scale_count, 1),
    KEYWORD("scale_vec::2X", matrix.scale_count, 2),
    KEYWORD("scale_vec::4X", matrix.scale_count, 4),
    KEYWORD("block16", matrix.scale_block, 16),
    KEYWORD("block32", matrix.scale_block, 32),
    KEYWORD("ue4m3", matrix.ue4m3_scales, true),

    KEYWORD("32x32b", tcgen05.shape, SHAPE_32X32),
    KEYWORD("16x32bx2", tcgen05.shape, SHAPE_16X32X2),
    KEYWORD("16x64b", tcgen05.shape, SHAPE_16X64),
    KEYWORD("16x128b", tcgen05.shape, SHAPE_16X128),
    KEYWORD("16x256b", tcgen05.shape, SHAPE_16X256),
    KEYWORD("128x256b", tcgen05.shape, SHAPE_128X256),
    KEYWORD("128x128b", tcgen05.shape, SHAPE_128X128),
    KEYWORD("warpx2::02_13", tcgen05.shape, SHAPE_64X128_02_13),
    KEYWORD("warpx2::01_23", tcgen05.shape, SHAPE_64X128_01_23),
    KEYWORD("32x128b", tcgen05.shape, SHAPE_32X128),
    KEYWORD("4x256b", tcgen05.shape, SHAPE_4X256),
    KEYWORD("pack::16b|unpack::16b", tcgen05.halves, true),
    KEYWORD("ws", tcgen05.weight_stationary, true),
    KEYWORD("ashift", tcgen05.shifts_a, true),
    KEYWORD("wait::st", tcgen05.waits_for_stores, true),
    KEYWORD("fence::before_thread_sync", tcgen05.fences_before, true),

    KEYWORD("a1d|a2d|acube", texture.layered, true),
    KEYWORD("cube|acube", texture.cube, true),
    KEYWORD("p", texture.formatted, true),
    KEYWORD("level", texture.level, LEVEL_GIVEN),
    KEYWORD("grad", texture.level, LEVEL_FROM_GRADIENTS),
    KEYWORD("r", texture.gathered, 1),
    KEYWORD("g", texture.gathered, 2),
    KEYWORD("b", texture.gathered, 3),
    KEYWORD("a", texture.gathered, 4),
    KEYWORD("trap", texture.edge, EDGE_TRAP),
    KEYWORD("clamp", texture.edge, EDGE_CLAMP),
    KEYWORD("zero", texture.edge, EDGE_ZERO),
    KEYWORD("width", texture.query, QUERY_WIDTH),
    KEYWORD("height", texture.query, QUERY_HEIGHT),
    KEYWORD("depth", texture.query, QUERY_DEPTH),
    KEYWORD("array_size", texture.query, QUERY_LAYERS),
    KEYWORD("num_mipmap_levels", texture.query, QUERY_LEVELS),
    KEYWORD("normalized_coords", texture.query, QUERY_NORMALIZED),
    KEYWORD("filter_mode", texture.query, QUERY_FILTER),
    KEYWORD("channel_data_type", texture.query, QUERY_CHANNEL_TYPE),
    KEYWORD("channel_order", texture.query, QUERY_CHANNEL_ORDER),
    KEYWORD("addr_mode_0", texture.query, QUERY_MODE),
    KEYWORD("addr_mode_1", texture.query, QUERY_MODE + 1),
    KEYWORD("addr_mode_2", texture.query, QUERY_MODE + 2),
    KEYWORD("num_samples", texture.query, QUERY_SAMPLES),
    KEYWORD("memory_layout", texture.query, QUERY_LAYOUT),

    KEYWORD("add", video.second, SECOND_ADD),
    KEYWORD("min", video.second, SECOND_MIN),
    KEYWORD("max", video.second, SECOND_MAX),
    KEYWORD("sat", video.saturates, true),
    KEYWORD("po", video.plus_one, true),
    KEYWORD("shr7", video.shift, 7),
    KEYWORD("shr15", video.shift, 15),
};

static void decode_matrix_word(struct matrix_keywords *matrix, struct ptx_word word)
{
    /* In the order of enum element. */
    const uint32_t type =
        ptx_word_among(word, "f16|bf16|tf32|f32|f64|e4m3|e5m2|e2m3|e3m2|e2m1|s8|u8|s4|u4|b1|s32");
    const uint32_t layout = ptx_word_among(word, "row|col");
    if (type && matrix->type_count < COUNT_OF(matrix->types))
        matrix->types[matrix->type_count++] = type - 1;
    if (layout && matrix->layout_count < COUNT_OF(matrix->by_column))
        matrix->by_column[matrix->layout_count++] = layout == 2;
    if (ptx_word_among(word, "x#"))
        matrix->count = (uint32_t)strtoul(word.start + 1, NULL, 10);
    if (ptx_word_among(word, "m#n#k#")) {
        char *rest;
        matrix->m = (uint32_t)strtoul(word.start + 1, &rest, 10);
        matrix->n = (uint32_t)min_u64(strtoul(rest + 1, &rest, 10), UINT32_MAX);
        matrix->k = (uint32_t)strtoul(rest + 1, &rest, 10);
    }
}

static void decode_video(struct ptx_keywords *decoded, const struct ptx_words *words)
{
    struct ptx_word name = words->at[0];
    const char last = name.start[name.length - 1];
    decoded->video.elements = last == '2' ? 2 : last == '4' ? 4 : 1;
    name.length -= decoded->video.elements > 1;
    /* In the order of enum video_operation. */
    decoded->video.operation = ptx_word_among(name, "vadd|vsub|vabsdiff|vmin|vmax|vavrg|vset|vshl|vshr|vmad");
    /* The last three types are those of d, a and b; vset has none for d. */
    for (size_t i = 1; i < words->count; i++) {
        const uint32_t type = ptx_word_among(words->at[i], "u32|s32");
        if (type) {
            decoded->video.signed_d = decoded->video.signed_a;
            decoded->video.signed_a = decoded->video.signed_b;
            decoded->video.signed_b = type == 2;
        }
    }
}

struct ptx_keywords ptx_decode_keywords(const char *opcode)
{
    struct ptx_keywords decoded = {0};
    struct ptx_words words;
    ptx_split_opcode(opcode, &words);
    for (size_t i = 1; i < words.count; i++) {
        for (const struct keyword *row = keywords; row < keywords + COUNT_OF(keywords); row++)
            if (ptx_word_among(words.at[i], row->choices))
                memcpy((char *)&decoded + row->offset, &row->value, row->size); /* hosts are little-endian */
        decode_matrix_word(&decoded.matrix, words.at[i]);
    }
    decode_video(&decoded, &words);
    return decoded;
}
