/* Fetches from the base level of one texture, by all running lanes at once. Cubemaps, gathers, sRGB, vast
 * coordinates and whatever faults are the plain handler's. */
#define NEEDS_EIGHT_LANES
#include "emu/isa/texture/instructions.h"
#include "emu/isa/warp/effect.h"
#include "emu/simd/simd.h"
#include "ptx_parser/float_format.h"

#define SIGN 0x80000000u
#define FARTHEST 0x1p22f /* a position in steps of a weight then fits 32 bits */
enum { MOST_AXES = 3 };

typedef double f64x8 __attribute__((vector_size(64)));

/* A word for each lane. */
struct lanes {
    u32v at[CHUNKS];
};

/* Texels, by their offsets in bytes. Those in the border have offset 0 and all ones in `outside`. */
struct places {
    struct lanes offsets, outside;
};

/* What the lanes ask for along one axis: a texel, the next one, and how many steps of weight the next has. */
struct taps {
    struct places places[2];
    struct lanes shares;
};

struct fetch {
    const struct texture *texture;
    const uint8_t *bytes;
    struct lanes running, layer_offsets;
    struct taps axes[MOST_AXES];
};

INLINE bool is_zero(const struct lanes *lanes)
{
    return all_zero(lanes->at[0] | lanes->at[1] | lanes->at[2] | lanes->at[3]);
}

INLINE u32v floor_of(f32v value)
{
    const i32v cut = __builtin_convertvector(value, i32v);
    return (u32v)cut + (u32v)(__builtin_convertvector(cut, f32v) > value);
}

static u32v repeat(u32v indices, int32_t extent, bool mirrored)
{
    const int32_t period = mirrored ? 2 * extent : extent;
    i32v inside = (i32v)indices % period;
    inside += inside >> 31 & period;
    return mirrored ? min_signed((u32v)inside, (u32v)(period - 1 - inside)) : (u32v)inside;
}

INLINE void place_along(const struct texture *texture, uint32_t axis, enum emu_address_mode mode,
                        const struct lanes *indices, uint32_t step, struct places *places)
{
    const struct texture_level *level = texture->levels;
    const uint32_t last = (uint32_t)level->extent[axis] - 1,
                   stride = axis == 0 ? texture->texel_bytes
                                      : (uint32_t)(axis == 1 ? level->row_bytes : level->slice_bytes);
    EACH_CHUNK (i) {
        const u32v wanted = indices->at[i] + step;
        u32v inside = min_signed(max_signed(wanted, splat(0)), splat(last));
        const u32v outside = (u32v)(inside != wanted);
        if ((mode == EMU_ADDRESS_WRAP || mode == EMU_ADDRESS_MIRROR) && !all_zero(outside))
            inside = repeat(wanted, (int32_t)last + 1, mode == EMU_ADDRESS_MIRROR);
        places->offsets.at[i] = inside * stride;
        places->outside.at[i] = mode == EMU_ADDRESS_BORDER ? outside : splat(0);
    }
}

/* False if a position is too far out. */
INLINE bool find_taps(struct fetch *fetch, uint32_t axis, const u32v *coordinates, bool linear)
{
    const struct texture *texture = fetch->texture;
    const float scale = texture->sampler.normalized_coordinates ? (float)texture->levels->extent[axis] : 1;
    struct taps *taps = &fetch->axes[axis];
    struct lanes indices;
    u32v farthest = {0};
    EACH_CHUNK (i) {
        f32v position = (f32v)(coordinates[i] & fetch->running.at[i]) * scale;
        farthest = max_unsigned(farthest, (u32v)position & ~SIGN);
        position *= linear ? (float)WEIGHT_STEPS : 1.0f;
        indices.at[i] = floor_of(position);
        if (linear) {
            const f32v rest = position - __builtin_convertvector((i32v)indices.at[i], f32v);
            const u32v fixed = indices.at[i] - (u32v)(rest >= 0.5f) - WEIGHT_STEPS / 2;
            indices.at[i] = (u32v)((i32v)fixed >> WEIGHT_BITS);
            taps->shares.at[i] = fixed % WEIGHT_STEPS & fetch->running.at[i];
        }
    }
    for (uint32_t step = 0; step <= linear; step++)
        place_along(texture, axis, texture->sampler.address_modes[axis], &indices, step, &taps->places[step]);
    return all_zero((u32v)(farthest >= bits_of_float(FARTHEST)));
}

INLINE uint32_t word_at(const uint8_t *bytes, uint32_t size)
{
    uint32_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

INLINE void gather(const uint8_t *bytes, const struct lanes *offsets, uint32_t size, struct lanes *words)
{
    for (uint32_t i = 0; i < CHUNKS; i++) {
        const uint32_t *at = (const uint32_t *)&offsets->at[i];
        if (size == 4 && all_zero((offsets->at[i] - lane_numbers(0) * 4) ^ at[0]))
            words->at[i] = load_unaligned(bytes + at[0]);
        else
            words->at[i] = (u32v){word_at(bytes + at[0], size), word_at(bytes + at[1], size),
                                  word_at(bytes + at[2], size), word_at(bytes + at[3], size),
                                  word_at(bytes + at[4], size), word_at(bytes + at[5], size),
                                  word_at(bytes + at[6], size), word_at(bytes + at[7], size)};
    }
}

/* The f16 in the top bits of each lane. */
INLINE u32v from_f16(u32v top)
{
    const u32v magnitude = top >> 3 & 0x0fffe000, infinity = splat(0x7c00 << 13);
    const u32v special =
        choose((u32v)(magnitude == infinity), splat(bits_of_float(INFINITY)), splat(bits_of_float(NAN)));
    return choose((u32v)(magnitude >= infinity), special, (u32v)((f32v)magnitude * 0x1p112f)) | (top & SIGN);
}

/* A channel of fewer than 32 bits, which starts at this bit of the words. */
static void decode_channel(const struct texture *texture, const struct lanes *words, uint32_t start,
                           struct lanes *channel)
{
    const struct emu_texel_format *format = &texture->resource.shape.format;
    const bool is_signed = format->kind == EMU_CHANNEL_SIGNED || format->kind == EMU_CHANNEL_SNORM;
    const float most = (float)((1 << (format->bits - is_signed)) - 1);
    for (uint32_t i = 0; i < CHUNKS; i++) {
        const u32v top = words->at[i] << (32 - start - format->bits);
        const i32v integer =
            is_signed ? (i32v)top >> (32 - format->bits) : (i32v)(top >> (32 - format->bits));
        if (format->kind == EMU_CHANNEL_FLOAT) {
            channel->at[i] = from_f16(top);
        } else if (texture->sampler.normalized_reads) {
            const f32v value = __builtin_convertvector(integer, f32v) / most;
            channel->at[i] = choose((u32v)(value < -1), splat(bits_of_float(-1)), (u32v)value);
        } else {
            channel->at[i] = (u32v)integer;
        }
    }
}

/* The channels that the format has. */
static void read_texels(const struct fetch *fetch, const struct lanes *offsets, struct lanes texels[CHANNELS])
{
    const struct texture *texture = fetch->texture;
    const struct emu_texel_format *format = &texture->resource.shape.format;
    struct lanes words;
    for (uint32_t channel = 0, bit = 0; channel < format->channels; channel++, bit += format->bits) {
        if (texture->texel_bytes == 1)
            gather(fetch->bytes, offsets, 1, &words);
        else if (texture->texel_bytes == 2 && !bit)
            gather(fetch->bytes, offsets, 2, &words);
        else if (bit % 32 == 0)
            gather(fetch->bytes + bit / 8, offsets, 4, format->bits == 32 ? &texels[channel] : &words);
        if (format->bits < 32)
            decode_channel(texture, &words, bit % 32, &texels[channel]);
    }
}

/* The texels at one corner of the lanes' footprints, which has a bit for each axis. */
INLINE void read_corner(const struct fetch *fetch, uint32_t axes, uint32_t corner, const float *border,
                        struct lanes texels[CHANNELS])
{
    struct places sum = {.offsets = fetch->layer_offsets};
    for (uint32_t axis = 0; axis < axes; axis++) {
        const struct places *along = &fetch->axes[axis].places[corner >> axis & 1];
        EACH_CHUNK (i) {
            sum.offsets.at[i] += along->offsets.at[i];
            sum.outside.at[i] |= along->outside.at[i];
        }
    }
    read_texels(fetch, &sum.offsets, texels);
    for (uint32_t channel = fetch->texture->resource.shape.format.channels; channel < CHANNELS; channel++)
        EACH_CHUNK (i)
            texels[channel].at[i] = splat(absent_channel(fetch->texture, channel));
    if (!is_zero(&sum.outside))
        for (uint32_t channel = 0; channel < CHANNELS; channel++)
            EACH_CHUNK (i)
                texels[channel].at[i] =
                    choose(sum.outside.at[i], splat(bits_of_float(border[channel])), texels[channel].at[i]);
}

/* Exact: it has at most 24 bits. */
INLINE f32v weight_of(const struct fetch *fetch, uint32_t axes, uint32_t corner, uint32_t chunk)
{
    f32v weight = (f32v){0} + 1;
    for (uint32_t axis = 0; axis < axes; axis++) {
        const f32v share =
            __builtin_convertvector((i32v)fetch->axes[axis].shares.at[chunk], f32v) / WEIGHT_STEPS;
        weight *= corner >> axis & 1 ? share : 1 - share;
    }
    return weight;
}

/* `texels` has the first corner, which stands as it is where it has all the weight. */
INLINE void blend(const struct fetch *fetch, uint32_t axes, struct lanes texels[CHANNELS])
{
    const struct texture *texture = fetch->texture;
    /* Weights add up to exactly 1, so an absent channel changes only in a border. */
    const uint32_t channels =
        has_border(&texture->sampler) ? CHANNELS : texture->resource.shape.format.channels;
    struct lanes others[(1 << MOST_AXES) - 1][CHANNELS];
    const uint32_t corners = 1u << axes;
    for (uint32_t corner = 1; corner < corners; corner++)
        read_corner(fetch, axes, corner, texture->sampler.border, others[corner - 1]);
    for (uint32_t channel = 0; channel < channels; channel++) {
        for (uint32_t i = 0; i < CHUNKS; i++) {
            f64x8 sum = {0};
#pragma GCC unroll 8
            for (uint32_t corner = 0; corner < corners; corner++) {
                const f32v weight = weight_of(fetch, axes, corner, i);
                const u32v texel =
                    (corner ? others[corner - 1] : texels)[channel].at[i] & (u32v)(weight != 0);
                sum += __builtin_convertvector(weight, f64x8) * __builtin_convertvector((f32v)texel, f64x8);
            }
            const u32v rounded = (u32v) __builtin_convertvector(sum, f32v);
            const u32v is_nan = (u32v)((i32v)(rounded & ~SIGN) > (int32_t)bits_of_float(INFINITY));
            texels[channel].at[i] = choose((u32v)(weight_of(fetch, axes, 0, i) == 1), texels[channel].at[i],
                                           choose(is_nan, splat(~SIGN), rounded));
        }
    }
}

/* False unless the running lanes share a texture that is served here. */
INLINE bool open_texture(struct warp *warp, const struct op *op, struct fetch *fetch)
{
    const uint64_t handle =
        pair(warp, op->s[TEXEL_HANDLE], op->s[TEXEL_HANDLE + 1], first_lane(warp->active));
    const struct texture *texture = fetch->texture = find_object(warp, handle, TEXTURE_OBJECT);
    if (!texture || texture->bytes - 1 >= INT32_MAX || texture->sampler.srgb)
        return false;
    fetch->bytes = locate_texels(warp, texture, INTENT_READ);
    u32v differences = {0};
    EACH_CHUNK (i) {
        fetch->running.at[i] = only_in(warp->active, i, splat(UINT32_MAX));
        differences |= ((chunks(warp, op->s[TEXEL_HANDLE])[i] ^ (uint32_t)handle) |
                        (chunks(warp, op->s[TEXEL_HANDLE + 1])[i] ^ (uint32_t)(handle >> 32))) &
                       fetch->running.at[i];
        fetch->layer_offsets.at[i] = splat((uint32_t)texture->levels->offset);
        if (texture->layers > 1)
            fetch->layer_offsets.at[i] +=
                min_unsigned(chunks(warp, op->s[TEXEL_LAYER])[i], splat(texture->layers - 1)) *
                (uint32_t)texture->levels->slice_bytes;
    }
    return fetch->bytes && all_zero(differences);
}

INLINE bool has_shares(const struct fetch *fetch, uint32_t axes)
{
    bool any = false;
    for (uint32_t axis = 0; axis < axes; axis++)
        any |= !is_zero(&fetch->axes[axis].shares);
    return any;
}

INLINE const struct op *tex(struct warp *warp, const struct op *op, uint32_t axes)
{
    static const float zeros[CHANNELS];
    const bool by_index = op->insn->plan.tex->integer_coordinates;
    struct fetch fetch;
    if (!open_texture(warp, op, &fetch))
        return exec_tex(warp, op);
    const struct emu_sampler *sampler = &fetch.texture->sampler;
    for (uint32_t axis = 0; axis < axes; axis++) {
        const u32v *coordinates = chunks(warp, op->s[TEXEL_COORDINATES + axis]);
        if (by_index)
            place_along(fetch.texture, axis, EMU_ADDRESS_BORDER, (const struct lanes *)coordinates, 0,
                        fetch.axes[axis].places);
        else if (sampler->linear ? !find_taps(&fetch, axis, coordinates, true)
                                 : !find_taps(&fetch, axis, coordinates, false))
            return exec_tex(warp, op);
    }
    struct lanes texels[CHANNELS];
    read_corner(&fetch, axes, 0, by_index ? zeros : sampler->border, texels);
    if (!by_index && sampler->linear && has_shares(&fetch, axes))
        blend(&fetch, axes, texels);
    for (uint32_t channel = 0; channel < CHANNELS; channel++)
        commit(warp, op, op->insn->results[channel]->at, texels[channel].at);
    return op + 1;
}

HANDLER(tex_1d) { return tex(warp, op, 1); }
HANDLER(tex_2d) { return tex(warp, op, 2); }
HANDLER(tex_3d) { return tex(warp, op, 3); }

void VARIANT(vectorize_tex)(struct op *op)
{
    static handler *const fetchers[] = {tex_1d, tex_2d, tex_3d};
    const struct tex_plan *plan = op->insn->plan.tex;
    if (!plan->cube && !plan->gathered && !plan->half_results && !plan->has_offsets &&
        plan->level == LEVEL_BASE)
        op->run = fetchers[plan->dimensions - 1];
}
