/* The framing of gdb's remote protocol, for either end. */
#ifndef GDBSTUB_PACKET_H
#define GDBSTUB_PACKET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

enum { MOST_PACKET_BYTES = 0x20000, INTERRUPT_BYTE = 3 };

/* The console's own packets. Each carries a line in hex, and is answered as qRcmd is; or with the exit
 * status, once the program has ended. */
#define PACKET_CONSOLE "qptxemu.console:"
#define PACKET_COMPLETE "qptxemu.complete:"

/* From the bridge of `ptxemu gdb`, which shows gdb the host's threads beside the stub's. */
#define PACKET_BRIDGED "Qptxemu.bridged:"     /* PID: the process that the stub's threads are to be part of */
#define PACKET_EXPECT "Qptxemu.expect:"       /* DIGEST,START,CODE_END: see debug_expect_image */
#define PACKET_ENTER "Qptxemu.enter:"         /* KERNEL in hex: stop in its next launch */
#define PACKET_HOST_STOP "Qptxemu.host-stop"  /* the stop that gdb is told of is a host thread's */
#define PACKET_HOST_REACHES "qptxemu.mapped:" /* ADDRESS: is it in a buffer that host code can use? */

/* A bridged stub's threads have ids from here up, where Linux has none. */
enum { DEVICE_THREAD_BASE = 5000000 };

struct connection {
    int file;
    bool no_acks;
    bool interrupted;     /* between packets, and so for the next run */
    bool is_notification; /* the last packet was; only gdbserver sends them */
    size_t next, end;
    char input[4096];
};

/* Waits for a sound packet; a damaged or oversized one is refused and skipped. False once the peer is gone.
 */
bool packet_receive(struct connection *connection, struct text *packet);
void packet_send(struct connection *connection, const struct text *packet);

/* Reads what has arrived while the target runs: true for an interrupt or another packet, which is left to be
 * received, or if the peer is gone. */
bool connection_wants_stop(void *connection);

static inline bool connection_has_input(const struct connection *connection)
{
    return connection->next < connection->end;
}

void append_hex(struct text *out, const void *bytes, size_t size);
/* With the characters that frame packets escaped. */
void append_binary(struct text *out, const void *bytes, size_t size);
/* The other way, for as many bytes as there is room for. */
void read_binary(const char *escaped, size_t length, void *bytes, size_t room);
/* Answers "OFFSET,LENGTH" of a qXfer packet. False if that is not what `range` holds. */
bool append_part(struct text *out, const char *range, const struct text *whole);
/* Sends text for gdb to show, while it waits for a stop or for a monitor command. */
void packet_print(struct connection *connection, const char *text);

/* Each moves `*at` past what it has read, and gives false if that is not there. */
bool read_hex_number(const char **at, uint64_t *number);
bool read_hex_bytes(const char **at, size_t size, struct text *out);
/* Two numbers, with a comma between them. */
bool read_pair(const char **at, uint64_t *first, uint64_t *second);
bool read_literal(const char **at, const char *literal);

#endif
