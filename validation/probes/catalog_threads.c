/* Probes of warps, memory, video instructions and the approximate functions. */
#include <inttypes.h>

#include "validation/probes/catalog_async.h"

/* Each statement is given %t0 for its member mask. */
static void add_collectives(struct catalog *catalog, const char *variant, const char *before,
                            const char *after)
{
    static const char *const statements[] = {
        "shfl.sync.(up|down|bfly|idx).b32 >b32|>pred, <b32, <lane, (<segment|31|0), %t0",
        "vote.sync.(all|any|uni).pred >pred, (<pred|<rare|!<rare), %t0",
        "vote.sync.ballot.b32 >b32, (<pred|!<rare), %t0",
        "match.any.sync.(b32 >b32, <few|b64 >b32, <few64), %t0",
        "match.all.sync.(b32 >b32, <few|b64 >b32, <few64), %t0",
        "match.all.sync.b32 >b32|>pred, %t0, %t0",
        "redux.sync.(add|min|max).(u32|s32) >b32, <b32, %t0",
        "redux.sync.(and|or|xor).b32 >b32, <b32, %t0",
        "elect.sync >b32|>pred, %t0",
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        catalog_add(catalog, (struct probe_setting){.family = "warp", .variant = variant}, "%s $%s; %s",
                    before, statements[i], after);
}

void catalog_add_warps(struct catalog *catalog)
{
    add_collectives(catalog, "whole warp", "mov.b32 %t0, -1;", "");
    add_collectives(
        catalog, "some lanes branch around it",
        "mov.b32 %t1, <few; setp.ne.u32 %q0, %t1, 0; vote.sync.ballot.b32 %t0, %q0, -1; @!%q0 bra past;",
        "past:");
    add_collectives(catalog, "half warps",
                    "setp.lt.u32 %q0, %lane, 16; selp.b32 %t0, 0xffff, 0xffff0000, %q0;", "");
    const struct probe_setting warp = {.family = "warp"};
    catalog_add(catalog, warp, "mov.u32 >b32, %%lanemask_(eq|le|lt|ge|gt);");
    catalog_add(catalog, warp,
                "mov.b32 %%t1, <b32; setp.ne.u32 %%q0, <few, 0; @%%q0 bra other; "
                "$shfl.sync.bfly.b32 %%t2, %%t1, 1, 31, -1; bra joined; other: not.b32 %%t1, %%t1; "
                "shfl.sync.bfly.b32 %%t2, %%t1, 2, 31, -1; joined: mov.b32 >b32, %%t2;");
    catalog_add(catalog, warp, "setp.ne.u32 %%q0, <few, 0; @%%q0 bra past; $activemask.b32 >b32; past:");
    catalog_add(catalog, warp,
                "(bar|barrier).red.(popc.u32 >u32|and.pred >pred|or.pred >pred), 1, (<pred|<rare);");
}

enum { UINT32_ELEMENTS = 2 };

struct probe_setting tensor_setting(struct catalog *catalog, struct layout layout)
{
    if (!layout.element_bytes) {
        layout.format = UINT32_ELEMENTS;
        layout.element_bytes = sizeof(uint32_t);
    }
    const char *text = layout_text(&catalog->arena, layout);
    return (struct probe_setting){"asynchronous", text, SHAPE_WARPGROUP, .resource = BUFFER_TENSOR,
                                  .layout = text};
}

static void add_tiled_copies(struct catalog *catalog)
{
    for (uint32_t swizzle = 0; swizzle < 4; swizzle++) {
        const struct probe_setting tensor = tensor_setting(
            catalog,
            (struct layout){
                .channels = 1, .width = 64, .height = 64, .box_width = 4u << swizzle, .swizzle = swizzle});
        catalog_add(catalog, tensor,
                    EXPECT_BYTES
                    "@%%q0 $cp.async.bulk.tensor.2d.shared::cluster.global.tile" COUNTED
                    " [#b32_tame], [~b32_tame, {(4, 3|60, 56|-4, -2)}], [barrier]; " AWAIT_BARRIER,
                    (16u << swizzle) * TENSOR_BOX_HEIGHT);
        catalog_add(catalog, tensor,
                    BY_ONE_THREAD "cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group "
                                  "[~b32_tame, {(4, 3|60, 56)}], [#b32_tame]; " AWAIT_BULK);
    }
    for (uint32_t interleave = 1; interleave <= 2; interleave++) {
        const struct layout layout = {.channels = 4 * interleave,
                                      .width = 16,
                                      .height = 20,
                                      .depth = 2,
                                      .box_width = 8,
                                      .swizzle = interleave - 1,
                                      .interleave = interleave};
        catalog_add(catalog, tensor_setting(catalog, layout),
                    EXPECT_BYTES "@%%q0 $cp.async.bulk.tensor.3d.shared::cluster.global.tile" COUNTED
                                 " [#b32_tame], [~b32_tame, {(0, 0, 0|12, 7, 1)}], [barrier]; " AWAIT_BARRIER,
                    16 * interleave * layout.box_width * TENSOR_BOX_HEIGHT);
    }
}

static void add_im2col_copies(struct catalog *catalog)
{
    struct layout layout = {.channels = 8, .width = 9, .height = 7, .depth = 2, .pixels = 48, .padding = 1};
    for (layout.step = 2; layout.step > 0; layout.step--)
        catalog_add(catalog, tensor_setting(catalog, layout),
                    EXPECT_BYTES "@%%q0 $cp.async.bulk.tensor.4d.shared::cluster.global.im2col" COUNTED
                                 " [#b32_tame], [~b32_tame, {(0, -1, -1, 0|4, 3, 5, 0)}], [barrier], {(0, "
                                 "0|2, 1)}; " AWAIT_BARRIER,
                    4 * layout.channels * layout.pixels);
    layout.step = 1;
    layout.padding = 0;
    catalog_add(catalog, tensor_setting(catalog, layout),
                BY_ONE_THREAD "cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group "
                              "[~b32_tame, {(0, 3, 5, 0|4, 0, 4, 1)}], [#b32_tame]; " AWAIT_BULK);
}

static void add_asynchronous(struct catalog *catalog)
{
    const struct probe_setting group = {.family = "asynchronous", .shape = SHAPE_WARPGROUP};
    for (int bypasses = 0; bypasses < 2; bypasses++)
        catalog_add(
            catalog, group,
            "mov.u32 %%t0, #b32_tame; mad.lo.u32 %%t0, %%thread, 16, %%t0; $cp.async.%s.shared.global "
            "[%%t0], [@b32*4], %s(|, 3|, <pred); cp.async.wait_all;",
            bypasses ? "cg" : "ca", bypasses ? "16" : "(4|8|16)");
    catalog_add(catalog, group,
                EXPECT_BYTES "@%%q0 $cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                             "[#b32_tame], [&b32_tame], 1024, [barrier]; " AWAIT_BARRIER,
                1024);
    catalog_add(catalog, group,
                BY_ONE_THREAD
                "cp.async.bulk.global.shared::cta.bulk_group [&b32_tame], [#b32_tame], 1024; " AWAIT_BULK);
    static const char *const types[] = {"u32", "s32", "u64",  "s64", "b32",
                                        "b64", "f16", "bf16", "f32", "f64"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        catalog_add(catalog, group,
                    BY_ONE_THREAD
                    "cp.reduce.async.bulk.global.shared::cta.bulk_group.(add|add.noftz|min|max|inc|"
                    "dec|and|or|xor).%s [&%s], [#%s], 4096; " AWAIT_BULK,
                    types[i], types[i], types[i]);
    catalog_add(
        catalog, group,
        "mov.u32 %%t0, #b32_whole; mad.lo.u32 %%t0, %%thread, 8, %%t0; add.u32 %%t1, <few, 2; "
        "mbarrier.init.shared.b64 [%%t0], %%t1; $mbarrier.(arrive|arrive_drop).noComplete.shared.b64 %%u0, "
        "[%%t0], 1; mbarrier.pending_count.b64 >u32, %%u0; mbarrier.arrive.shared.b64 %%u1, [%%t0]; "
        "mbarrier.test_wait.shared.b64 >pred, [%%t0], %%u1; mbarrier.inval.shared.b64 [%%t0]; "
        "st.shared.u64 [%%t0], 0;");
    add_tiled_copies(catalog);
    add_im2col_copies(catalog);
}

/* Each thread sends `bytes` to its place in the other block's tile. */
static void add_remote_store(struct catalog *catalog, const char *statement, uint32_t bytes)
{
    catalog_add(
        catalog, (struct probe_setting){.family = "cluster", .shape = SHAPE_CLUSTER},
        EXPECT_BYTES
        "mov.u32 %%t0, #b32; mad.lo.u32 %%t0, %%thread, 16, %%t0; mov.u32 %%t1, barrier; "
        "mov.u32 %%t2, %%cluster_ctarank; xor.b32 %%t2, %%t2, 1; mapa.shared::cluster.u32 %%t0, %%t0, %%t2; "
        "mapa.shared::cluster.u32 %%t1, %%t1, %%t2; barrier.cluster.arrive; barrier.cluster.wait; "
        "$%s, [%%t1]; barrier.cluster.arrive; barrier.cluster.wait; " AWAIT_BARRIER
        " barrier.cluster.arrive; barrier.cluster.wait;",
        128 * bytes, statement);
}

static void add_remote_stores(struct catalog *catalog)
{
#define REDUCE "red.async.relaxed.cluster.shared::cluster" COUNTED
    add_remote_store(catalog, "st.async.shared::cluster" COUNTED ".b32 [%t0], <b32", 4);
    add_remote_store(
        catalog, "st.async.shared::cluster" COUNTED ".(v4.b32 [%t0], {<b32*4}|v2.b64 [%t0], {<b64*2})", 16);
    add_remote_store(
        catalog, REDUCE ".(add.s32|min.s32|max.u32|inc.u32|dec.u32|and.b32|or.b32|xor.b32) [%t0], <b32", 4);
    add_remote_store(catalog, REDUCE ".add.u64 [%t0], <u64", 8);
#undef REDUCE
}

static void add_clusters(struct catalog *catalog)
{
    const struct probe_setting cluster = {.family = "cluster", .shape = SHAPE_CLUSTER};
    catalog_add(
        catalog, cluster,
        "mov.u32 >u32, %%(cluster_ctarank|cluster_nctarank|cluster_ctaid.x|cluster_nctaid.x|clusterid.x|"
        "nclusterid.x|total_smem_size|dynamic_smem_size);");
    catalog_add(
        catalog, cluster,
        "mov.u32 %%t0, #b32_tame; mad.lo.u32 %%t0, %%thread, 4, %%t0; xor.b32 %%t1, %%index, 128; "
        "shr.u32 %%t1, %%t1, 7; mapa.shared::cluster.u32 %%t0, %%t0, %%t1; barrier.cluster.arrive; "
        "barrier.cluster.wait; $(ld.shared::cluster.u32 >b32, [%%t0]|st.shared::cluster.u32 [%%t0], <b32|"
        "atom.shared::cluster.add.u32 >b32, [%%t0], <b32|getctarank.shared::cluster.u32 >u32, %%t0); "
        "barrier.cluster.arrive; barrier.cluster.wait;");
}

void catalog_add_memory(struct catalog *catalog)
{
    const struct probe_setting memory = {.family = "memory"};
    catalog_add(catalog, memory,
                "ld(|.global|.global.nc|.volatile.global).(u8|s8|b8|u16|s16|b16|u32|s32|b32|f32) "
                "(>b16|>b32|>b64), [@b64_tame];");
    catalog_add(catalog, memory, "st(|.global).(u8|s8|u16|s16|u32|b32|b64) [@b64_tame], (<b16|<b32|<b64);");
    catalog_add(catalog, memory,
                "ld.global.(v2.b16 {>b16*2}|v4.s8 {>b32*4}|v4.b32 {>b32*4}|v2.b64 {>b64*2}), [@b64_tame*2];");
    catalog_add(catalog, memory,
                "mov.(b32 >b32, {<b16*2}|b64 >b64, {<b16*4}|b64 >b64, {<b32*2}|b32 {>b16*2}, <b32|"
                "b64 {>b16*4}, <b64|b64 {>b32*2}, <b64);");
    /* Shared atomics are done by other hardware than global ones, which treats subnormals differently. */
    static const char *const types[] = {"u32",   "s32",  "u64",    "s64", "f16",
                                        "f16x2", "bf16", "bf16x2", "f32", "f64"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        catalog_add(catalog, (struct probe_setting){.family = "atomic"},
                    "mov.u32 %%t0, #%s; mad.lo.u32 %%t0, %%thread, 8, %%t0; "
                    "$atom.shared.(add|add.noftz|min|max|inc|dec).%s >%s, [%%t0], <%s;",
                    types[i], types[i], types[i], types[i]);
    add_asynchronous(catalog);
    add_clusters(catalog);
    add_remote_stores(catalog);
}

void catalog_add_video(struct catalog *catalog)
{
#define SIGNS "(u32.u32.u32|s32.s32.s32|u32.s32.s32|s32.u32.s32)"
    static const char *const patterns[] = {
        "v(add|sub|absdiff|min|max)." SIGNS "(|.sat) >b32, (<b32, <b32|<b32.b1, <b32.h1);",
        "v(add|sub|absdiff|min|max)." SIGNS
        "(|.sat)(.add >b32|.min >b32|.max >b32| >b32.b1| >b32.h1), <b32, <b32, <b32;",
        "vsh(l|r).(u32|s32).(u32|s32).u32(|.sat).(clamp|wrap) >b32, <b32(|.h1), <count;",
        "vmad." SIGNS "(|.po)(|.sat)(|.shr7|.shr15) >b32, (<b32, <b32|<b32.h0, <b32.b2), <b32;",
        "vmad." SIGNS "(|.sat) >b32, (-<b32, <b32, <b32|<b32, <b32, -<b32);",
        "vset.(u32|s32).(u32|s32).(eq|ne|lt|le|gt|ge)( >b32, <b32, <b32.b1|.add >b32, <b32, <b32, <b32);",
        "v(add|sub|avrg|absdiff|min|max)2." SIGNS
        "(|.sat|.add) (>b32, <u16x2, <u16x2|>b32.h1, <u16x2.h02, <u16x2.h31), <b32;",
        "v(add|sub|avrg|absdiff|min|max)4." SIGNS
        "(|.sat|.add) (>b32, <u8x4, <u8x4|>b32.b20, <u8x4.b0527, <u8x4.b6143), <b32;",
        "vset2.(u32|s32).(u32|s32).(eq|ne|lt|le|gt|ge)(|.add) >b32, <u16x2, <u16x2, <b32;",
        "vset4.(u32|s32).(u32|s32).(eq|ne|lt|le|gt|ge)(|.add) >b32, <u8x4, <u8x4, <b32;",
    };
#undef SIGNS
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        catalog_add(catalog, (struct probe_setting){.family = "video"}, "%s", patterns[i]);
}

static void add_ramp(struct catalog *catalog, const char *opcode, const char *type, struct ramp whole)
{
    enum { PIECE = 1 << 18 };
    for (uint32_t done = 0; done < whole.count; done += PIECE) {
        const struct ramp ramp = {whole.first + done * whole.step, whole.step,
                                  (uint32_t)min_u64(PIECE, whole.count)};
        const char *variant =
            arena_printf(&catalog->arena, "from %#" PRIx64 " by %#" PRIx64, ramp.first, ramp.step);
        catalog_add(catalog, (struct probe_setting){"dense", variant, .ramp = ramp}, "%s.%s >%s, <%s;",
                    opcode, type, type, type);
    }
}

/* The hardware interpolates in tables that are indexed by the fraction, so a binade or two, whole, give its
 * bits. The functions whose results are noisier, and so compress worse, are sampled. */
void catalog_add_approximations(struct catalog *catalog)
{
    enum { ONE = 0x3f800000, BINADE = 1 << 23 };
    const struct ramp every_half = {0, 1, 1 << 16}, across_floats = {0, 65537, 1 << 16};
    add_ramp(catalog, "(ex2|tanh).approx", "f16", every_half);
    add_ramp(catalog, "(ex2.approx.ftz|tanh.approx)", "bf16", every_half);
    catalog_add(catalog, (struct probe_setting){"dense", .ramp = every_half},
                "cvt.rn.f16x2.(e4m3x2|e5m2x2) >f16x2, <b16;");
    add_ramp(catalog, "(rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh).approx", "f32", across_floats);
    add_ramp(catalog, "(rcp|rsqrt).approx.ftz", "f64", (struct ramp){0x3ffull << 52, 1ull << 32, 1 << 21});
    add_ramp(catalog, "(rcp|ex2).approx.ftz", "f32", (struct ramp){ONE, 1, BINADE});
    add_ramp(catalog, "(sqrt|rsqrt).approx.ftz", "f32", (struct ramp){ONE, 1, 2 * BINADE});
    add_ramp(catalog, "lg2.approx.ftz", "f32", (struct ramp){ONE - BINADE, 7, 9 << 18});
    add_ramp(catalog, "(sin.approx.ftz|cos.approx.ftz|tanh.approx)", "f32",
             (struct ramp){ONE - 3 * BINADE, 47, 1 << 20});
}
