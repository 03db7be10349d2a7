/* The kernel around a probe's statements, and the buffers that it is launched with: one for each operand. */
#include <stdio.h>
#include <string.h>

#include "validation/probes/probe.h"
#include "validation/probes/resource.h"

const char probe_scratch[] = ".reg .b32 %t<32>, %thread, %lane, %index, %word, %place; "
                             ".reg .b64 %u<8>, %at; .reg .pred %q<4>, %more; "
                             ".shared .align 1024 .b8 tile[16384];";
_Static_assert(TILE_BYTES == 16384, "as declared above");

struct probe_size {
    uint32_t blocks, threads;
};

static struct probe_size size_of_probe(const struct probe *probe)
{
    static const struct probe_size extents[] = {[SHAPE_WIDE] = {8, 256},
                                                [SHAPE_WARP] = {1, 32},
                                                [SHAPE_WARPGROUP] = {1, 128},
                                                [SHAPE_CLUSTER] = {2, 128}};
    struct probe_size extent = extents[probe->setting.shape];
    if (probe->setting.ramp.count)
        extent.blocks = probe->setting.ramp.count / extent.threads;
    return extent;
}

/* Leaves in %at the address of the buffer's part number `index`. */
static void write_address(struct text *ptx, uint32_t number, const char *index, uint32_t stride)
{
    text_printf(ptx, "ld.param.u64 %%at, [buffer%u];\ncvta.to.global.u64 %%at, %%at;\n", number);
    text_printf(ptx, "mov.u32 %%word, %s;\nmad.wide.u32 %%at, %%word, %u, %%at;\n", index, stride);
}

static void write_tile_copy(const struct probe *probe, uint32_t number, bool inward, struct text *ptx)
{
    const uint32_t step = 4 * size_of_probe(probe).threads;
    const char *label = inward ? "fill" : "drain";
    write_address(ptx, number, "%ctaid.x", TILE_BYTES);
    text_printf(ptx,
                "bar.sync 0;\nmad.wide.u32 %%at, %%thread, 4, %%at;\nmov.u32 %%place, tile;\n"
                "mad.lo.u32 %%place, %%thread, 4, %%place;\nmov.u32 %%t0, 0;\n%s:\n%s\n",
                label,
                inward ? "ld.global.b32 %word, [%at];\nst.shared.b32 [%place], %word;"
                       : "ld.shared.b32 %word, [%place];\nst.global.b32 [%at], %word;");
    text_printf(ptx,
                "add.u64 %%at, %%at, %u;\nadd.u32 %%place, %%place, %u;\nadd.u32 %%t0, %%t0, %u;\n"
                "setp.lt.u32 %%more, %%t0, %d;\n@%%more bra %s;\nbar.sync 0;\n",
                step, step, step, TILE_BYTES, label);
}

/* Results are loaded too, as zeros, so that one that is not written is recorded as such. */
static void write_transfers(const struct probe_operand *operand, uint32_t number, bool inward,
                            struct text *ptx)
{
    const uint32_t bytes = value_bytes(&operand->kind);
    write_address(ptx, number, "%index", bytes * operand->count);
    for (uint32_t i = 0; i < operand->count; i++) {
        if (bytes == 1 && inward)
            text_printf(ptx, "ld.global.u8 %%word, [%%at+%u];\nsetp.ne.u32 %%v%u_%u, %%word, 0;\n", i, number,
                        i);
        else if (bytes == 1)
            text_printf(ptx, "selp.u32 %%word, 1, 0, %%v%u_%u;\nst.global.u8 [%%at+%u], %%word;\n", number, i,
                        i);
        else if (inward)
            text_printf(ptx, "ld.global.b%u %%v%u_%u, [%%at+%u];\n", 8 * bytes, number, i, i * bytes);
        else
            text_printf(ptx, "st.global.b%u [%%at+%u], %%v%u_%u;\n", 8 * bytes, i * bytes, number, i);
    }
}

static void write_prologue(const struct probe *probe, uint32_t number, struct text *ptx)
{
    const struct probe_operand *operand = &probe->operands[number];
    switch (operand->role) {
    case '#': write_tile_copy(probe, number, true, ptx); break;
    case '~':
        text_printf(ptx, "ld.param.u64 %%v%u_0, [buffer%u];\n", number, number);
        /* The host wrote the map, and the card may have cached an earlier one at that address. */
        if (probe->setting.resource == BUFFER_TENSOR)
            text_printf(ptx, "fence.proxy.tensormap::generic.acquire.sys [%%v%u_0], 128;\n", number);
        break;
    case '@':
    case '&':
        write_address(ptx, number, operand->role == '@' ? "%index" : "0",
                      value_bytes(&operand->kind) * operand->count);
        text_printf(ptx, "mov.u64 %%v%u_0, %%at;\n", number);
        break;
    default: write_transfers(operand, number, true, ptx);
    }
}

/* Where the declarations of the operands' registers end. */
static const char *first_statement(const struct probe *probe)
{
    const char *next = probe->body;
    for (uint32_t i = 0; i < probe->operand_count; i++)
        if (probe->operands[i].role != '#')
            next = strchr(next, ';') + strlen("; ");
    return next;
}

void probe_write_kernel(const struct probe *probe, const char *kernel, struct text *ptx)
{
    text_printf(ptx, "\n.visible .entry %s(", kernel);
    for (uint32_t i = 0; i < probe->operand_count; i++)
        text_printf(ptx, "%s.param .u64 buffer%u", i ? ", " : "", i);
    const char *statements = first_statement(probe);
    text_printf(ptx, ")%s\n{\n%s\n%.*s\n",
                probe->setting.shape == SHAPE_CLUSTER ? " .reqnctapercluster 2, 1, 1" : "", probe_scratch,
                (int)(statements - probe->body), probe->body);
    text_printf(ptx,
                "mov.u32 %%thread, %%tid.x;\nand.b32 %%lane, %%thread, 31;\nmov.u32 %%index, %%ctaid.x;\n"
                "mad.lo.u32 %%index, %%index, %u, %%thread;\n",
                size_of_probe(probe).threads);
    for (uint32_t i = 0; i < probe->operand_count; i++)
        write_prologue(probe, i, ptx);
    text_printf(ptx, "%s\n", statements);
    for (uint32_t i = 0; i < probe->operand_count; i++) {
        if (probe->operands[i].role == '#')
            write_tile_copy(probe, i, false, ptx);
        else if (strchr(">=", probe->operands[i].role))
            write_transfers(&probe->operands[i], i, false, ptx);
    }
    text_printf(ptx, "ret;\n}\n");
}

static uint64_t buffer_size(const struct probe *probe, const struct probe_operand *operand)
{
    const struct probe_size extent = size_of_probe(probe);
    switch (operand->role) {
    case '#': return TILE_BYTES * extent.blocks;
    case '&': return TILE_BYTES;
    case '~': return layout_bytes(probe->setting.layout);
    default: return (uint64_t)extent.blocks * extent.threads * operand->count * value_bytes(&operand->kind);
    }
}

static const char *buffer_noun(char role)
{
    switch (role) {
    case '<': return "source";
    case '>':
    case '=': return "result";
    case '@': return "cell";
    case '#': return "shared tile";
    default: return "memory";
    }
}

static bool takes_edges(const struct probe_operand *operand)
{
    return strchr("<=@", operand->role) && operand->count == 1 && !operand->kind.draw;
}

static void fill_ramp(struct ramp ramp, uint32_t bytes, uint8_t *to)
{
    for (uint64_t i = 0, value = ramp.first; i < ramp.count; i++, value += ramp.step)
        memcpy(to + i * bytes, &value, bytes);
}

void probe_prepare(const struct probe *probe, struct job *job)
{
    const struct probe_size extent = size_of_probe(probe);
    job_begin_launch(job, extent.blocks, extent.threads, probe->setting.shape == SHAPE_CLUSTER ? 2 : 0);
    uint32_t arity = 0, next_slot = 0;
    for (uint32_t i = 0; i < probe->operand_count; i++)
        arity += takes_edges(&probe->operands[i]);
    for (uint32_t i = 0; i < probe->operand_count; i++) {
        const struct probe_operand *operand = &probe->operands[i];
        const uint32_t bytes = value_bytes(&operand->kind);
        struct job_buffer *buffer = job_add_buffer(job, buffer_size(probe, operand));
        snprintf(buffer->name, sizeof buffer->name, "%s", buffer_noun(operand->role));
        snprintf(buffer->element, sizeof buffer->element, "%s", operand->kind.element);
        if (operand->role == '~') {
            buffer->kind = probe->setting.resource;
            snprintf(buffer->layout, sizeof buffer->layout, "%s", probe->setting.layout);
        }
        uint8_t *data = job->before + buffer->offset;
        if (operand->role == '>')
            memset(data, 0, buffer->size);
        else if (probe->setting.ramp.count)
            fill_ramp(probe->setting.ramp, bytes, data);
        else
            values_fill(&operand->kind, takes_edges(operand) ? next_slot++ : arity + i, arity, data,
                        buffer->size / bytes);
    }
}
