/* Probes of the instructions that came with Blackwell, other than those of tensor memory. */
#include "validation/probes/catalog_async.h"

static const struct probe_setting narrow = {.family = "narrow"},
                                  warpgroup = {.family = "narrow", .shape = SHAPE_WARPGROUP};

static void add_conversions(struct catalog *catalog)
{
    static const char *const patterns[] = {
        "cvt.rn.satfinite(|.relu).(e2m3x2|e3m2x2|s2f6x2).(f32 >b16, <f32, <f32|f16x2 >b16, <f16x2|bf16x2 "
        ">b16, <bf16x2);",
        ".reg .b8 pair; $cvt.rn.satfinite(|.relu).e2m1x2.(f32 pair, <f32, <f32|f16x2 pair, <f16x2|bf16x2 "
        "pair, <bf16x2); cvt.u32.u8 >b32, pair;",
        "cvt.rn(|.relu).f16x2.(e2m3x2|e3m2x2) >f16x2, <b16_tame;",
        ".reg .b8 pair; cvt.u8.u32 pair, <b32_tame; $cvt.rn(|.relu).f16x2.e2m1x2 >f16x2, pair;",
        "cvt.(rz|rp)(|.satfinite).ue8m0x2.(f32 >b16, <f32, <f32|bf16x2 >b16, <bf16x2);",
        "cvt.rn.bf16x2.(ue8m0x2|s2f6x2) >bf16x2, <b16;",
        "cvt.rn.satfinite.scaled::n2::ue8m0.(s2f6x2.f32 >b16, <f32, <f32|bf16x2.s2f6x2 >bf16x2, <b16), <b16;",
        "cvt.rs(|.relu)(|.satfinite).(f16x2.f32 >f16x2|bf16x2.f32 >bf16x2), <f32, <f32, <b32;",
        "cvt.rs(|.relu).satfinite.(e4m3x4.f32 >b32|e5m2x4.f32 >b32|e2m3x4.f32 >b32|e3m2x4.f32 "
        ">b32|e2m1x4.f32 >b16), {(<f32|<f32_tame)*4}, <b32_tame;",
        "redux.sync.(min|max)(|.abs)(|.NaN).f32 >f32, (<f32|<f32_tame), -1;",
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        catalog_add(catalog, narrow, "%s", patterns[i]);
}

/* Each register of a factor holds values of `kind`. */
static void add_mma(struct catalog *catalog, const char *words, uint32_t k, const char *kind,
                    const char *scales)
{
    for (uint32_t sparse = 0; sparse < 2; sparse++)
        catalog_add(catalog, warpgroup,
                    "mma%s.sync.aligned.m16n8k%u.row.col.%s {>f32*4}, {<%s*4}, {<%s*%u}, {<f32_tame*4}%s%s;",
                    sparse ? ".sp::ordered_metadata" : "", k << sparse, words, kind, kind, 2u << sparse,
                    sparse ? ", <metadata, 0" : "", scales);
}

static void add_matrices(struct catalog *catalog)
{
#define SCALES(kind, choices) ", <" kind "bytes, " choices ", <" kind "bytes, {0, (0|3)}"
    add_mma(catalog, "kind::f8f6f4.f32.(e4m3|e5m2).e4m3.f32", 32, "e4m3x4_tame", "");
    add_mma(catalog, "kind::f8f6f4.f32.(e3m2|e2m3).e2m3.f32", 32, "fp6bytes", "");
    add_mma(catalog, "kind::f8f6f4.f32.e2m1.(e2m1|e4m3).f32", 32, "fp4bytes", "");
    add_mma(catalog, "kind::mxf8f6f4.block_scale.f32.(e4m3|e2m3).e3m2.f32.ue8m0", 32, "fp6bytes",
            SCALES("ue8m0", "({0, 0}|{3, 1})"));
    add_mma(catalog, "kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", 64, "b32_tame",
            SCALES("ue8m0", "({0, 0}|{2, 1})"));
    add_mma(catalog, "kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3", 64, "b32_tame",
            SCALES("ue4m3", "{0, (0|1)}"));
#undef SCALES
    const char *const row = "mov.u32 %t0, #b32_tame; mad.lo.u32 %t0, %thread, 48, %t0;";
    for (uint32_t count = 1; count <= 4; count *= 2) {
        catalog_add(catalog, warpgroup,
                    "%s $ldmatrix.sync.aligned.m16n16.x%u.trans.shared.(b8|b8x16.b6x16_p32|b8x16.b4x16_p64) "
                    "{>b32*%u}, [%%t0];",
                    row, count, 2 * count);
        catalog_add(
            catalog, warpgroup,
            "%s $ldmatrix.sync.aligned.m8n16.x%u.shared.b8x16.(b6x16_p32|b4x16_p64) {>b32*%u}, [%%t0];", row,
            count, count);
        catalog_add(catalog, warpgroup,
                    "%s $stmatrix.sync.aligned.m16n8.x%u.trans.shared.b8 [%%t0], {<b32_tame*%u};", row, count,
                    count);
    }
}

#define LOAD(words, operands, more)                                                                 \
    EXPECT_BYTES "@%%q0 $cp.async.bulk.tensor." words COUNTED " [#b32_tame], [~b32_tame, " operands \
                 "], [barrier]" more "; " AWAIT_BARRIER

static struct probe_setting copy_setting(struct catalog *catalog, struct layout layout)
{
    struct probe_setting setting = tensor_setting(catalog, layout);
    setting.family = "gather";
    return setting;
}

static void add_tensor_copies(struct catalog *catalog)
{
    enum { SWIZZLE_128 = 3, LAST_SWIZZLE = 6, ROW = 128, PIXELS = 24, HALO = 2 };
    const struct layout tiled = {.channels = 1, .width = 64, .height = 64, .box_width = ROW / 4};
    for (struct layout rows = tiled; rows.swizzle <= SWIZZLE_128; rows.swizzle += SWIZZLE_128) {
        rows.mode = LAYOUT_ROWS;
        catalog_add(catalog, copy_setting(catalog, rows),
                    LOAD("2d.shared::cluster.global.tile::gather4", "{8, 5, 70, 0, 5}", ""), 4 * ROW);
        catalog_add(catalog, copy_setting(catalog, rows),
                    BY_ONE_THREAD "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group "
                                  "[~b32_tame, {8, 5, 70, 0, 9}], [#b32_tame]; " AWAIT_BULK);
    }
    for (struct layout atoms = tiled; ++atoms.swizzle <= LAST_SWIZZLE;)
        if (atoms.swizzle > SWIZZLE_128)
            catalog_add(catalog, copy_setting(catalog, atoms),
                        LOAD("2d.shared::cluster.global.tile", "{4, 3}", ""), TENSOR_BOX_HEIGHT * ROW);
    struct layout wide = {.channels = 16,
                          .width = 50,
                          .height = 2,
                          .depth = 2,
                          .pixels = PIXELS,
                          .step = 1,
                          .padding = 1,
                          .swizzle = 2,
                          .mode = LAYOUT_WIDE};
    catalog_add(catalog, copy_setting(catalog, wide),
                LOAD("4d.shared::cluster.global.im2col::w", "{0, (-1|40), 1, 0}", ", {2, (0|1)}"),
                4 * wide.channels * (PIXELS + HALO));
    wide.mode = LAYOUT_WIDE_128;
    catalog_add(catalog, copy_setting(catalog, wide),
                LOAD("4d.shared::cluster.global.im2col::w::128", "{0, -1, 0, 0}", ", {2, 0}"),
                4 * wide.channels * (128 + 4 * HALO));
}

static void add_bulk_stores(struct catalog *catalog)
{
    const struct probe_setting bulk = {.family = "gather", .shape = SHAPE_WARPGROUP};
    catalog_add(catalog, bulk,
                "mov.u32 %%t0, #b32_tame; " BY_ONE_THREAD "st.bulk.weak.shared::cta [%%t0], 1000, 0;");
    catalog_add(catalog, bulk,
                BY_ONE_THREAD "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [&b32_tame], [#b32_tame], "
                              "1024, 0x1f35; " AWAIT_BULK);
    /* Both blocks of the launch are running, so there is none to cancel. */
    catalog_add(catalog, (struct probe_setting){.family = "gather", .shape = SHAPE_CLUSTER},
                ".reg .b128 reply; .shared .align 16 .b8 answer[16]; " EXPECT_BYTES CLUSTER_SYNC
                "@%%q0 $clusterlaunchcontrol.try_cancel.async.shared::cta" COUNTED
                ".b128 [answer], [barrier]; " AWAIT_BARRIER
                " ld.shared.b128 reply, [answer]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 "
                ">pred, reply; " CLUSTER_SYNC,
                16);
}

void catalog_add_blackwell(struct catalog *catalog)
{
    add_conversions(catalog);
    add_matrices(catalog);
    add_tensor_copies(catalog);
    add_bulk_stores(catalog);
}
