#include "emu/isa/device_runtime/printf.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "emu/isa/scalar/scalar.h"
#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/observed_access.h"
#include "emu/state/launch.h"
#include "ptx_parser/float_format.h"

/* A card's records are bigger than their format pointer and arguments; counting no more than those never
 * drops output that it would keep. */
enum { LEAST_RECORD_BYTES = 8, WIDEST_FIELD = 1 << 16 };

static bool read_bytes(const struct device_reader *reader, uint64_t address, uint32_t size, uint64_t *value)
{
    const struct location from = locate(reader->warp, reader->lane, address, size, INTENT_READ, PTX_GENERIC);
    if (!from.bytes) {
        fault_access(reader->warp, reader->op, 1u << reader->lane, address, size, INTENT_READ, PTX_GENERIC);
        return false;
    }
    const struct marks *marks = marks_at(reader->warp, address);
    for (uint32_t at = 0; at < size; at += 4) {
        const struct extent part = {address + at, min_u64(size, 4), 1, INTENT_READ, PTX_GENERIC};
        uint8_t *bytes = from.bytes + (size_t)at / 4 * from.word_stride;
        if (!marks_defined(marks, bytes, part.size))
            reader->warp->launch->definedness->print(
                &(struct lane_extent){reader->warp, reader->op, reader->lane, &part, bytes});
    }
    *value = 0;
    for (uint32_t i = 0; i < size; i++)
        *value |= (uint64_t)from.bytes[i / 4 * from.word_stride + i % 4] << 8 * i;
    return true;
}

bool read_device_string(const struct device_reader *reader, uint64_t address, size_t limit, struct text *out)
{
    uint64_t byte = 1;
    text_append(out, "", 0);
    for (size_t i = 0; i < limit && byte; i++) {
        if (!read_bytes(reader, address + i, 1, &byte))
            return false;
        if (byte)
            text_append(out, &(char){(char)byte}, 1);
    }
    return true;
}

struct formatter {
    const struct device_reader *reader;
    const char *next;
    uint64_t arguments, offset, string_bytes;
    int32_t count;
    struct text out;
};

static bool next_argument(struct formatter *formatter, uint32_t size, uint64_t *value)
{
    const uint64_t offset = align_up(formatter->offset, size);
    formatter->offset = offset + size;
    formatter->count++;
    return read_bytes(formatter->reader, formatter->arguments + offset, size, value);
}

static bool read_number(struct formatter *formatter, int *number)
{
    int64_t value = 0;
    if (*formatter->next == '*') {
        uint64_t word;
        formatter->next++;
        if (!next_argument(formatter, 4, &word))
            return false;
        value = (int32_t)word;
    }
    for (; isdigit((unsigned char)*formatter->next); formatter->next++)
        value = value < WIDEST_FIELD ? value * 10 + (*formatter->next - '0') : value;
    *number = (int)(value > WIDEST_FIELD ? WIDEST_FIELD : value < -WIDEST_FIELD ? -WIDEST_FIELD : value);
    return true;
}

struct conversion {
    char flags[8], letter;
    int width, precision;
    uint32_t bits;
};

static bool read_conversion(struct formatter *formatter, struct conversion *c)
{
    *c = (struct conversion){.precision = -1, .bits = 32};
    for (size_t count = 0; *formatter->next && strchr("-+ #0", *formatter->next); formatter->next++)
        if (!strchr(c->flags, *formatter->next))
            c->flags[count++] = *formatter->next;
    if (!read_number(formatter, &c->width))
        return false;
    if (*formatter->next == '.') {
        formatter->next++;
        if (!read_number(formatter, &c->precision))
            return false;
    }
    for (; *formatter->next && strchr("hlLzjt", *formatter->next); formatter->next++)
        c->bits = *formatter->next != 'h' ? 64 : c->bits == 16 ? 8 : 16;
    c->letter = *formatter->next;
    formatter->next += c->letter != '\0';
    return true;
}

/* The host's printf is given a format that was built here from checked pieces, never the kernel's own. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static bool print_string(struct formatter *formatter, const struct conversion *c, uint64_t address)
{
    struct text string = {0};
    const bool readable =
        !address || read_device_string(formatter->reader, address,
                                       c->precision < 0 ? SIZE_MAX : (size_t)c->precision, &string);
    if (readable)
        text_printf(&formatter->out, strchr(c->flags, '-') ? "%-*s" : "%*s", c->width,
                    address ? string.chars : "(null)");
    formatter->string_bytes += string.length;
    text_free(&string);
    return readable;
}

static bool print_conversion(struct formatter *formatter)
{
    const char *start = formatter->next++;
    struct conversion c;
    if (!read_conversion(formatter, &c))
        return false;
    if (!c.letter || !strchr("cdiouxXpeEfFgGaAs", c.letter)) {
        text_append(&formatter->out, start, c.letter == '%' ? 1 : (size_t)(formatter->next - start));
        return true;
    }
    const bool integer = strchr("diouxX", c.letter), left = strchr(c.flags, '-');
    uint64_t value;
    if (!next_argument(formatter, c.letter == 'c' || (integer && c.bits < 64) ? 4 : 8, &value))
        return false;
    if (c.letter == 's')
        return print_string(formatter, &c, value);
    char format[24];
    snprintf(format, sizeof format, "%%%s*.*%s%c", c.flags, integer ? "ll" : "", c.letter);
    if (c.letter == 'c')
        text_printf(&formatter->out, left ? "%-*c" : "%*c", c.width, (int)(uint8_t)value);
    else if (c.letter == 'p')
        text_printf(&formatter->out, left ? "%-*p" : "%*p", c.width, (void *)(uintptr_t)value);
    else if (integer)
        text_printf(&formatter->out, format, c.width, c.precision,
                    (unsigned long long)extend(value, c.bits, strchr("di", c.letter)));
    else
        text_printf(&formatter->out, format, c.width, c.precision, double_from_bits(value));
    return true;
}

static void add_record(struct launch *launch, const struct text *text, uint64_t cost)
{
    struct printf_ring *ring = &launch->output;
    pthread_mutex_lock(&launch->lock);
    text_append(&ring->text, text->chars, text->length);
    ARRAY_PUSH(ring->records, (struct printf_record){(uint32_t)text->length, (uint32_t)cost});
    ring->cost += cost;
    ring->total_cost += cost;
    while (ring->cost > launch->device->limits[EMU_LIMIT_PRINTF]) {
        const struct printf_record *oldest = &ring->records.items[ring->first_record++];
        ring->first_char += oldest->length;
        ring->cost -= oldest->cost;
    }
    if (ring->first_record > ring->records.count / 2) {
        ring->records.count -= ring->first_record;
        ring->text.length -= ring->first_char;
        memmove(ring->records.items, ring->records.items + ring->first_record,
                ring->records.count * sizeof *ring->records.items);
        memmove(ring->text.chars, ring->text.chars + ring->first_char, ring->text.length + 1);
        ring->first_record = ring->first_char = 0;
    }
    pthread_mutex_unlock(&launch->lock);
}

bool device_printf(const struct device_reader *reader, uint64_t format, uint64_t arguments, int32_t *result)
{
    *result = -1;
    if (!format)
        return true;
    struct text pattern = {0};
    bool readable = read_device_string(reader, format, SIZE_MAX, &pattern);
    struct formatter formatter = {.reader = reader, .next = pattern.chars, .arguments = arguments};
    while (readable && *formatter.next) {
        const size_t plain = strcspn(formatter.next, "%");
        text_append(&formatter.out, formatter.next, plain);
        formatter.next += plain;
        readable = !*formatter.next || print_conversion(&formatter);
    }
    if (readable)
        add_record(reader->warp->launch, &formatter.out,
                   LEAST_RECORD_BYTES + formatter.offset + formatter.string_bytes);
    *result = formatter.count;
    text_free(&formatter.out);
    text_free(&pattern);
    return readable;
}

void printf_flush(struct launch *launch)
{
    struct printf_ring *ring = &launch->output;
    if (ring->text.length)
        device_print(launch->device, &(struct text){ring->text.chars + ring->first_char,
                                                    ring->text.length - ring->first_char, 0});
    if (ring->total_cost > ring->cost) {
        char detail[192];
        snprintf(detail, sizeof detail,
                 "the calls need at least %" PRIu64 " bytes, and the buffer has %" PRIu64
                 "; cudaDeviceSetLimit(cudaLimitPrintfFifoSize, BYTES) raises that",
                 ring->total_cost, (uint64_t)launch->device->limits[EMU_LIMIT_PRINTF]);
        const struct finding finding = {.kind = FINDING_LAUNCH_LIMIT,
                                        .severity = FINDING_WARNING,
                                        .message =
                                            "the printf buffer overflowed, and its earliest output is lost",
                                        .kernel = launch->kernel->info.function->name,
                                        .detail = detail};
        finding_report(launch->device->engine->settings.log, &finding);
    }
    text_free(&ring->text);
    free(ring->records.items);
    *ring = (struct printf_ring){0};
}
