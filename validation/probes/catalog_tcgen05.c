/* Probes of tensor memory. Each fills 128 columns, runs a statement, and records the first 64 and A. */
#include <string.h>

#include "validation/probes/catalog_async.h"

enum { COLUMN_A = 64, COLUMN_METADATA = 80, COLUMN_SCALES = 96 };

struct tensor_probe {
    const char *variant;
    uint32_t group;                /* of blocks */
    const char *sums, *factors;    /* the kinds of value in D; and in A and the tile */
    const char *metadata, *scales; /* or NULL */
    const char *statement;         /* finds the allocation in %t1, and its warp's lanes in %t2 */
    uint64_t descriptor;           /* but for the address. %u0 is for the tile, and %u1 for its second half */
    bool is_operation;             /* which one thread issues */
};

#define MEET "tcgen05.fence::before_thread_sync; " CLUSTER_SYNC "tcgen05.fence::after_thread_sync; "

static void add_tensor_probe(struct catalog *catalog, struct tensor_probe p)
{
    const char *statement =
        !p.is_operation
            ? arena_printf(&catalog->arena, "$%s; tcgen05.wait::st.sync.aligned; ", p.statement)
            : arena_printf(
                  &catalog->arena,
                  "mov.u32 %%t3, %%cluster_ctarank; setp.eq.and.u32 %%q0, %%t3, 0, %%q0; @%%q0 $%s; "
                  "@%%q0 tcgen05.commit.cta_group::%u.mbarrier::arrive::one.shared::cluster%s; " AWAIT_BARRIER
                  " ",
                  p.statement, p.group,
                  p.group == 2 ? ".multicast::cluster.b64 [barrier], 3" : ".b64 [barrier]");
    catalog_add(catalog,
                (struct probe_setting){"tensor memory", p.variant,
                                       .shape = p.group == 2 ? SHAPE_CLUSTER : SHAPE_WARPGROUP},
                ".shared .align 8 .b64 barrier; .shared .b32 slot; setp.eq.u32 %%q0, %%thread, 0; "
                "setp.lt.u32 %%q3, %%thread, 32; "
                "@%%q0 mbarrier.init.shared.b64 [barrier], 1; @%%q3 "
                "tcgen05.alloc.cta_group::%u.sync.aligned.shared::cta.b32 [slot], 128; "
                "mov.u32 %%t0, #%s; bfe.u32 %%t0, %%t0, 4, 14; cvt.u64.u32 %%u0, %%t0; or.b64 %%u0, %%u0, "
                "%#llx; add.u64 %%u1, %%u0, %d; "
                "fence.proxy.async; " MEET
                "ld.shared.u32 %%t1, [slot]; and.b32 %%t2, %%thread, 96; mad.lo.u32 %%t2, %%t2, 65536, %%t1; "
                "tcgen05.st.sync.aligned.32x32b.x64.b32 [%%t2], {<%s*64}; "
                "tcgen05.st.sync.aligned.32x32b.x16.b32 [%%t2+%d], {<%s*16}; "
                "tcgen05.st.sync.aligned.32x32b.x4.b32 [%%t2+%d], {<%s*4}; "
                "tcgen05.st.sync.aligned.32x32b.x32.b32 [%%t2+%d], {<%s*32}; "
                "tcgen05.wait::st.sync.aligned; " MEET "%s" MEET
                "tcgen05.ld.sync.aligned.32x32b.x64.b32 {>%s*64}, [%%t2]; "
                "tcgen05.ld.sync.aligned.32x32b.x8.b32 {>b32*8}, [%%t2+%d]; "
                "tcgen05.wait::ld.sync.aligned; " MEET
                "@%%q3 tcgen05.dealloc.cta_group::%u.sync.aligned.b32 %%t1, 128;",
                p.group, p.factors, (unsigned long long)p.descriptor, TILE_BYTES / 2 / 16, p.sums, COLUMN_A,
                p.factors, COLUMN_METADATA, p.metadata ? p.metadata : "metadata", COLUMN_SCALES,
                p.scales ? p.scales : "ue8m0bytes", statement, p.sums, COLUMN_A, p.group);
}

/* For lines of up to 64 bytes, of which 128 fit in half of the tile. */
static const uint64_t unswizzled = 1ull << 46 | 512ull / 16 << 32 | 128 / 16 << 16;

static void add_moves(struct catalog *catalog)
{
    static const char *const moves[] = {
        "tcgen05.ld.sync.aligned.(32x32b.x4|16x64b.x4|16x128b.x2|16x256b.x1)(|.pack::16b).b32 {>b32*4}, "
        "[%t2+(0|3)]",
        "tcgen05.st.sync.aligned.(32x32b.x4|16x64b.x4|16x128b.x2|16x256b.x1)(|.unpack::16b).b32 [%t2+(0|3)], "
        "{<b32_tame*4}",
        "tcgen05.ld.sync.aligned.16x32bx2.x4(|.pack::16b).b32 {>b32*4}, [%t2+(0|0x100000)], 11",
        "tcgen05.st.sync.aligned.16x32bx2.x4(|.unpack::16b).b32 [%t2+(0|0x100000)], 11, {<b32_tame*4}",
        "tcgen05.ld.red.sync.aligned.32x32b.x4.(min|max)(.u32|.s32|.f32|.abs.NaN.f32) {>b32*4}, >b32, [%t2]",
    };
    struct tensor_probe p = {.group = 1, .sums = "f32", .factors = "b32_tame", .descriptor = unswizzled};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        p.statement = moves[i];
        add_tensor_probe(catalog, p);
    }
}

static void add_copies(struct catalog *catalog, uint32_t group)
{
    struct tensor_probe p = {
        .group = group, .sums = "f32", .factors = "b32_tame", .descriptor = unswizzled, .is_operation = true};
    p.statement = arena_printf(
        &catalog->arena,
        "tcgen05.cp.cta_group::%u.(128x256b|128x128b|4x256b|64x128b.warpx2::02_13|64x128b.warpx2::01_23|"
        "32x128b.warpx4)(|.b8x16.b6x16_p32|.b8x16.b4x16_p64) [%%t1], %%u0",
        group);
    add_tensor_probe(catalog, p);
    p.statement = arena_printf(&catalog->arena, "tcgen05.shift.cta_group::%u.down [%%t1+8]", group);
    add_tensor_probe(catalog, p);
}

static const struct product_kind {
    const char *name, *factors, *sums, *scales;
    uint32_t types; /* as the instruction descriptor has them */
} product_kinds[] = {
#define TYPES(d, a, b) ((d) << 4 | (a) << 7 | (b) << 10)
#define UE8M0 (1 << 23)
    {"f16", "f16x2", "f32", NULL, TYPES(1, 0, 0)},
    {"f16", "f16x2", "f16x2", NULL, TYPES(0, 0, 0)},
    {"f16", "bf16x2", "f32", NULL, TYPES(1, 1, 1)},
    {"tf32", "tf32", "f32", NULL, TYPES(1, 2, 2)},
    {"i8", "b32", "s32", NULL, TYPES(2, 1, 0)},
    {"f8f6f4", "e4m3x4", "f32", NULL, TYPES(1, 0, 1)},
    {"f8f6f4", "e4m3x4", "f16x2", NULL, TYPES(0, 0, 0)},
    {"f8f6f4", "fp4bytes", "f32", NULL, TYPES(1, 5, 3)},
    {"mxf8f6f4.block_scale", "fp6bytes", "f32", "ue8m0bytes", TYPES(1, 4, 0) | UE8M0},
    {"mxf4.block_scale", "b32", "f32", "ue8m0bytes", TYPES(2, 1, 1) | UE8M0},
    {"mxf4nvf4.block_scale.block16", "b32", "f32", "ue4m3bytes", TYPES(0, 1, 1)},
#undef TYPES
#undef UE8M0
};

struct product_way {
    uint32_t m, n, group;
    const char *style;
    bool sparse, is_stationary;
    const char *suffix, *last; /* more of the opcode, and more operands; or NULL */
    uint32_t flags;            /* of the instruction descriptor */
    uint64_t descriptor;       /* or 0 */
};

static void add_product(struct catalog *catalog, const struct product_kind *kind, struct product_way way)
{
    struct arena *arena = &catalog->arena;
    const uint32_t instruction =
        kind->types | way.flags | way.sparse << 2 | way.n / 8 << 17 | way.m / 16 << 24;
    const uint64_t descriptor = way.descriptor ? way.descriptor : unswizzled;
    const char *a =
        way.flags ? "%u0" : arena_printf(arena, way.suffix ? "[%%t1+%d]" : "(%%u0|[%%t1+%d])", COLUMN_A);
    const char *statement = arena_printf(
        arena, "tcgen05.mma%s%s.cta_group::%u.kind::%s%s [%%t1], %s, %%u1%s, %#x%s, 1%s",
        way.is_stationary ? ".ws" : "", way.sparse ? ".sp" : "", way.group, kind->name,
        way.suffix ? way.suffix : "", a,
        way.sparse ? arena_printf(arena, ", [%%t1+%d]", COLUMN_METADATA) : "", instruction,
        kind->scales ? arena_printf(arena, ", [%%t1+%d], [%%t1+%d]", COLUMN_SCALES, COLUMN_SCALES + 16) : "",
        way.last ? way.last : "");
    add_tensor_probe(catalog,
                     (struct tensor_probe){arena_printf(arena, "%s%s, descriptor %#llx", kind->factors,
                                                        way.style, (unsigned long long)descriptor),
                                           way.group, arena_printf(arena, "%s%s", kind->sums, way.style),
                                           arena_printf(arena, "%s%s", kind->factors, way.style),
                                           strcmp(kind->name, "tf32") == 0 ? "metadata32" : "metadata",
                                           kind->scales, statement, descriptor, true});
}

static void add_layouts(struct catalog *catalog, const struct product_kind *kind, uint32_t group)
{
    for (int sparse = 0; sparse < 2; sparse++) {
        for (uint32_t rows = kind->scales && (sparse || group == 1) ? 128 : 64; rows <= 128; rows *= 2)
            add_product(catalog, kind,
                        (struct product_way){rows * group, 32, group, "_whole", .sparse = sparse});
        for (uint32_t rows = 32; !kind->scales && group == 1 && rows <= 128; rows *= 2)
            add_product(catalog, kind,
                        (struct product_way){rows, 64, 1, "_whole", sparse, .is_stationary = true});
    }
}

void catalog_add_tensor_pairs(struct catalog *catalog)
{
    add_copies(catalog, 2);
    for (size_t i = 0; i < COUNT_OF(product_kinds); i++)
        add_layouts(catalog, &product_kinds[i], 2);
}

/* Whole numbers show where the elements lie; the others show how sums are rounded. */
void catalog_add_tensor_memory(struct catalog *catalog)
{
    enum { NEGATES_A = 1 << 13, TRANSPOSES = 3 << 15 };
    const struct product_kind *halves = product_kinds;
    add_moves(catalog);
    add_copies(catalog, 1);
    for (size_t i = 0; i < COUNT_OF(product_kinds); i++) {
        add_product(catalog, &product_kinds[i], (struct product_way){128, 16, 1, .style = "_tame"});
        add_product(catalog, &product_kinds[i], (struct product_way){128, 16, 1, .style = ""});
        add_layouts(catalog, &product_kinds[i], 1);
    }
    add_product(catalog, halves, (struct product_way){128, 16, 1, "_whole", .suffix = ".ashift"});
    add_product(catalog, halves,
                (struct product_way){128, 16, 1, "_tame", .last = ", 3", .flags = NEGATES_A});
    add_product(
        catalog, halves,
        (struct product_way){32, 64, 1, "_whole", .is_stationary = true, .last = ", 0x0203028301020100"});
    for (uint64_t swizzle = 0; swizzle <= 6; swizzle += 2) {
        const uint64_t descriptor =
            swizzle << 61 | 1ull << 46 | 1024ull / 16 << 32 | (swizzle ? 2048 : 128) / 16 << 16;
        add_product(catalog, halves, (struct product_way){64, 16, 1, "_whole", .descriptor = descriptor});
        add_product(catalog, halves,
                    (struct product_way){64, 16, 1, "_whole", .flags = TRANSPOSES, .descriptor = descriptor});
    }
}
