#include "gdbstub/packet.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"

static const char hex_digits[] = "0123456789abcdef";

static int hex_value(int c)
{
    return c >= '0' && c <= '9' ? c - '0' : (c | ' ') >= 'a' && (c | ' ') <= 'f' ? (c | ' ') - 'a' + 10 : -1;
}

/* False if the peer is gone. */
static bool fill(struct connection *connection, int flags)
{
    ssize_t count;
    do
        count = recv(connection->file, connection->input, sizeof connection->input, flags);
    while (count < 0 && errno == EINTR);
    connection->next = 0;
    connection->end = count > 0 ? (size_t)count : 0;
    return count > 0 || (count < 0 && errno == EAGAIN && flags & MSG_DONTWAIT);
}

static int next_byte(struct connection *connection)
{
    if (connection->next == connection->end && !fill(connection, 0))
        return EOF;
    return (unsigned char)connection->input[connection->next++];
}

/* A peer that has gone is noticed by the next read. */
static void send_all(const struct connection *connection, const char *bytes, size_t size)
{
    while (size) {
        const ssize_t count = send(connection->file, bytes, size, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return;
        bytes += count > 0 ? count : 0;
        size -= count > 0 ? (size_t)count : 0;
    }
}

static uint8_t checksum(const struct text *packet)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < packet->length; i++)
        sum += (uint8_t)packet->chars[i];
    return sum;
}

/* From after a '$'. */
static bool read_body(struct connection *connection, struct text *packet)
{
    packet->length = 0;
    text_append(packet, "", 0);
    for (int c; (c = next_byte(connection)) != '#';) {
        if (c == EOF || packet->length > MOST_PACKET_BYTES)
            return false;
        if (c == '$')
            packet->chars[packet->length = 0] = '\0';
        else
            text_append(packet, &(char){(char)c}, 1);
    }
    const int high = hex_value(next_byte(connection)), low = hex_value(next_byte(connection));
    return high >= 0 && low >= 0 && high * 16 + low == checksum(packet);
}

bool packet_receive(struct connection *connection, struct text *packet)
{
    for (int c; (c = next_byte(connection)) != EOF;) {
        connection->interrupted |= c == INTERRUPT_BYTE;
        if (c != '$' && c != '%')
            continue;
        connection->is_notification = c == '%';
        const bool sound = read_body(connection, packet);
        if (!connection->no_acks && !connection->is_notification)
            send_all(connection, sound ? "+" : "-", 1);
        if (sound)
            return true;
    }
    return false;
}

void packet_send(struct connection *connection, const struct text *packet)
{
    struct text framed = {0};
    text_append(&framed, "$", 1);
    text_append(&framed, text_string(packet), packet->length);
    text_printf(&framed, "#%02x", checksum(packet));
    send_all(connection, framed.chars, framed.length);
    text_free(&framed);
}

bool connection_wants_stop(void *self)
{
    struct connection *connection = self;
    if (connection->next == connection->end && !fill(connection, MSG_DONTWAIT))
        return true;
    bool interrupted = connection->interrupted;
    while (connection_has_input(connection) && connection->input[connection->next] != '$')
        interrupted |= connection->input[connection->next++] == INTERRUPT_BYTE;
    connection->interrupted = false;
    return interrupted || connection_has_input(connection);
}

void append_hex(struct text *out, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const uint8_t byte = ((const uint8_t *)bytes)[i];
        text_append(out, (const char[]){hex_digits[byte >> 4], hex_digits[byte & 15]}, 2);
    }
}

void append_binary(struct text *out, const void *bytes, size_t size)
{
    for (const char *c = bytes; size--; c++) {
        if (*c && strchr("$#}*", *c))
            text_append(out, (const char[]){'}', (char)(*c ^ ' ')}, 2);
        else
            text_append(out, c, 1);
    }
}

void read_binary(const char *escaped, size_t length, void *bytes, size_t room)
{
    for (size_t from = 0, to = 0; from < length && to < room; from++)
        ((char *)bytes)[to++] =
            (char)(escaped[from] == '}' && from + 1 < length ? escaped[++from] ^ ' ' : escaped[from]);
}

bool read_hex_number(const char **at, uint64_t *number)
{
    size_t count = 0;
    for (*number = 0; hex_value(**at) >= 0; ++*at, count++)
        *number = *number << 4 | (uint64_t)hex_value(**at);
    return count && count <= 2 * sizeof *number;
}

bool read_hex_bytes(const char **at, size_t size, struct text *out)
{
    for (; size; size--, *at += 2) {
        if (hex_value((*at)[0]) < 0 || hex_value((*at)[1]) < 0)
            return false;
        text_append(out, &(char){(char)(hex_value((*at)[0]) * 16 + hex_value((*at)[1]))}, 1);
    }
    return true;
}

bool read_literal(const char **at, const char *literal)
{
    const bool found = starts_with(*at, literal);
    *at += found ? strlen(literal) : 0;
    return found;
}

bool read_pair(const char **at, uint64_t *first, uint64_t *second)
{
    return read_hex_number(at, first) && read_literal(at, ",") && read_hex_number(at, second);
}

bool append_part(struct text *out, const char *range, const struct text *whole)
{
    uint64_t offset, size;
    if (!read_pair(&range, &offset, &size))
        return false;
    offset = min_u64(offset, whole->length);
    size = min_u64(min_u64(size, MOST_PACKET_BYTES / 2 - 1), whole->length - offset);
    text_printf(out, offset + size < whole->length ? "m" : "l");
    append_binary(out, text_string(whole) + offset, size);
    return true;
}

void packet_print(struct connection *connection, const char *text)
{
    enum { CHUNK = 2048 };
    struct text packet = {0};
    for (size_t done = 0, length = strlen(text); done < length; done += CHUNK) {
        packet.length = 0;
        text_append(&packet, "O", 1);
        append_hex(&packet, text + done, min_u64(length - done, CHUNK));
        packet_send(connection, &packet);
    }
    text_free(&packet);
}
