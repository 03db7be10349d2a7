/* The words of an opcode that a form's mnemonic spells out, as typed fields. They choose among the variants
 * of one family of instructions, and each family reads only its own. */
#ifndef PTX_PARSER_KEYWORDS_H
#define PTX_PARSER_KEYWORDS_H

#include <stdbool.h>
#include <stdint.h>

enum element {
    ELEMENT_F16,
    ELEMENT_BF16,
    ELEMENT_TF32,
    ELEMENT_F32,
    ELEMENT_F64,
    ELEMENT_E4M3,
    ELEMENT_E5M2,
    ELEMENT_E2M3,
    ELEMENT_E3M2,
    ELEMENT_E2M1,
    ELEMENT_S8,
    ELEMENT_U8,
    ELEMENT_S4,
    ELEMENT_U4,
    ELEMENT_B1,
    ELEMENT_S32,
};

enum matrix { MATRIX_A, MATRIX_B, MATRIX_C };

/* The .kind of a product. Those from KIND_MXF8F6F4 on are scaled by blocks, and those from KIND_MXF4 on pack
 * two elements into a byte. */
enum product_kind {
    KIND_NONE,
    KIND_F16,
    KIND_TF32,
    KIND_I8,
    KIND_F8F6F4,
    KIND_MXF8F6F4,
    KIND_MXF4,
    KIND_MXF4NVF4
};

enum tensor_mode { TENSOR_TILED, TENSOR_FOUR_ROWS, TENSOR_IM2COL, TENSOR_IM2COL_W, TENSOR_IM2COL_W128 };

/* Of tcgen05.ld, st and cp. */
enum move_shape {
    SHAPE_32X32,
    SHAPE_16X32X2,
    SHAPE_16X64,
    SHAPE_16X128,
    SHAPE_16X256,
    SHAPE_128X256,
    SHAPE_128X128,
    SHAPE_64X128_02_13,
    SHAPE_64X128_01_23,
    SHAPE_32X128,
    SHAPE_4X256,
};

enum tensor_field {
    FIELD_ADDRESS = 1,
    FIELD_RANK,
    FIELD_BOX,
    FIELD_EXTENT,
    FIELD_STRIDE,
    FIELD_STEP,
    FIELD_TYPE,
    FIELD_INTERLEAVE,
    FIELD_SWIZZLE,
    FIELD_ATOMICITY,
    FIELD_FILL
};

enum level_choice { LEVEL_BASE, LEVEL_GIVEN, LEVEL_FROM_GRADIENTS };
enum surface_edge { EDGE_TRAP = 1, EDGE_CLAMP, EDGE_ZERO };

enum query {
    QUERY_WIDTH = 1,
    QUERY_HEIGHT,
    QUERY_DEPTH,
    QUERY_LAYERS,
    QUERY_LEVELS,
    QUERY_NORMALIZED,
    QUERY_FILTER,
    QUERY_CHANNEL_TYPE,
    QUERY_CHANNEL_ORDER,
    QUERY_MODE, /* of addresses, in each of three dimensions */
    QUERY_SAMPLES = QUERY_MODE + 3,
    QUERY_LAYOUT,
};

enum video_operation { VADD = 1, VSUB, VABSDIFF, VMIN, VMAX, VAVRG, VSET, VSHL, VSHR, VMAD };
enum second_operation { SECOND_NONE, SECOND_ADD, SECOND_MIN, SECOND_MAX };

struct ptx_keywords {
    uint32_t dimensions; /* of a tensor, or of a texture's coordinates */
    bool shared_cluster;
    uint32_t cta_group; /* 1 or 2 blocks; 0 if it names none */
    uint32_t axis;      /* that clusterlaunchcontrol asks for, from 1; or 0 */

    struct {
        bool parity, drops, expects_bytes, completes_bytes, no_increment;
    } mbarrier;

    struct {
        bool bulk, multicast, waits_for_all, has_cache_hint, bypasses_l1, has_byte_mask;
        enum tensor_mode mode;
        enum tensor_field field;
    } copy;

    struct matrix_keywords {
        uint32_t m, n, k;
        enum element types[4]; /* these two in the order of their words */
        bool by_column[2];
        uint32_t type_count, layout_count;
        enum matrix role; /* in a product, of what wmma loads or stores */
        uint32_t count;   /* of the matrices that ldmatrix or stmatrix moves, or of tcgen05's shapes */
        bool transposed, sparse, differing_bits;
        uint32_t packed_bits; /* of the elements that are spread out to a byte each; or 0 */
        enum product_kind kind;
        uint32_t scale_count, scale_block; /* for each row; or else, the elements that share a scale */
        bool ue4m3_scales;
    } matrix;

    struct {
        enum move_shape shape;
        bool halves; /* .pack::16b or .unpack::16b */
        bool weight_stationary, shifts_a;
        bool waits_for_stores, fences_before;
    } tcgen05;

    struct {
        bool layered, cube, formatted;
        enum level_choice level;
        uint32_t gathered; /* the channel, from 1; or 0 */
        enum surface_edge edge;
        enum query query;
    } texture;

    struct {
        enum video_operation operation;
        uint32_t elements;
        enum second_operation second;
        bool signed_d, signed_a, signed_b, saturates, plus_one;
        uint32_t shift;
    } video;
};

/* For an opcode that fits a form. */
struct ptx_keywords ptx_decode_keywords(const char *opcode);

#endif
