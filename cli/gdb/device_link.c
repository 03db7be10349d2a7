/* The bridge's conversation with the stub. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/gdb/bridge.h"
#include "gdbstub/peer.h"

void text_list_clear(text_list *list)
{
    while (list->count)
        text_free(&list->items[--list->count]);
}

void keep_packet(text_list *list, const char *packet, size_t key_length, bool keep)
{
    for (size_t i = list->count; i--;) {
        if (strncasecmp(list->items[i].chars, packet, key_length) == 0) {
            text_free(&list->items[i]);
            list->items[i] = list->items[--list->count];
        }
    }
    if (keep) {
        ARRAY_PUSH(*list, (struct text){0});
        text_printf(&list->items[list->count - 1], "%s", packet);
    }
}

void device_close(struct bridge *bridge)
{
    struct device_link *device = &bridge->device;
    close(device->link.file);
    device->link = (struct connection){.file = -1};
    device->running = false;
    device->unwanted = 0;
}

void device_send(struct bridge *bridge, const char *packet)
{
    packet_send(&bridge->device.link, &(struct text){.chars = (char *)packet, .length = strlen(packet)});
}

const char *device_read(struct bridge *bridge)
{
    struct device_link *device = &bridge->device;
    if (!packet_receive(&device->link, &device->reply)) {
        device_close(bridge);
        return NULL;
    }
    const bool is_text = *device->reply.chars == 'O' && strcmp(device->reply.chars, "OK") != 0;
    if (is_text && !device->unwanted)
        packet_send(&bridge->gdb, &device->reply);
    if (is_text)
        return NULL;
    if (!device->unwanted)
        return device->reply.chars;
    device->unwanted--;
    return NULL;
}

/* The stub lives in the program, where a stopped thread may hold a lock that it needs, such as malloc's. Its
 * threads then all sleep, and the reply is given up on. Without `wanted`, waits only for the unwanted ones.
 */
static const char *await_reply(struct bridge *bridge, bool wanted)
{
    enum { TICK_MS = 250, TICKS_TO_GIVE_UP = 4 };
    struct device_link *device = &bridge->device;
    for (int sleepy_ticks = 0; device->link.file >= 0 && (wanted || device->unwanted);) {
        struct pollfd files[] = {{device->link.file, POLLIN, 0},
                                 {bridge->host.lost ? -1 : bridge->host.link.file, POLLIN, 0}};
        const bool has_news = connection_has_input(&device->link) || gdbserver_has_news(&bridge->host);
        const bool is_quiet = poll(files, COUNT_OF(files), has_news ? 0 : TICK_MS) == 0 && !has_news;
        if (files[1].revents || gdbserver_has_news(&bridge->host))
            gdbserver_listen(&bridge->host, 0);
        const char *reply =
            files[0].revents || connection_has_input(&device->link) ? device_read(bridge) : NULL;
        if (reply)
            return reply;
        sleepy_ticks = is_quiet && gdbserver_ours_sleep(&bridge->host) ? sleepy_ticks + 1 : 0;
        if (sleepy_ticks == TICKS_TO_GIVE_UP) {
            device->unwanted += wanted;
            return NULL;
        }
    }
    return NULL;
}

const char *device_await(struct bridge *bridge) { return await_reply(bridge, true); }

static bool send_formatted(struct bridge *bridge, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static bool send_formatted(struct bridge *bridge, const char *format, va_list arguments)
{
    struct text packet = {0};
    text_vprintf(&packet, format, arguments);
    if (bridge->device.link.file >= 0)
        device_send(bridge, packet.chars);
    text_free(&packet);
    return bridge->device.link.file >= 0;
}

const char *device_ask(struct bridge *bridge, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const bool sent = send_formatted(bridge, format, arguments);
    va_end(arguments);
    return sent ? device_await(bridge) : NULL;
}

void device_tell(struct bridge *bridge, const char *format, ...)
{
    enum { MOST_UNREAD = 32 }; /* or both sides could wait for room to write */
    va_list arguments;
    va_start(arguments, format);
    bridge->device.unwanted += send_formatted(bridge, format, arguments);
    va_end(arguments);
    if (bridge->device.unwanted == MOST_UNREAD)
        await_reply(bridge, false);
}

bool device_maps_for_host(struct bridge *bridge, uint64_t address)
{
    const char *reply = device_ask(bridge, PACKET_HOST_REACHES "%" PRIx64, address);
    return reply && strcmp(reply, "OK") == 0;
}

/* Only the first process of a run to use the device is debugged. Another runs on when its link closes. */
void device_accept(struct bridge *bridge)
{
    struct device_link *device = &bridge->device;
    const int file = accept4(device->listener, NULL, NULL, SOCK_CLOEXEC);
    if (file < 0 || device->is_taken || !peer_is_user(file, getuid())) {
        close(file);
        return;
    }
    device->link = (struct connection){.file = file, .no_acks = true};
    device->is_taken = true;
    device_tell(bridge, "qSupported:%s", bridge->reads_xml ? "xmlRegisters=" : "");
    device_tell(bridge, PACKET_BRIDGED "%x", bridge->inferior.process);
    for (size_t i = 0; i < bridge->modules.count; i++) {
        const struct image_place *place = &bridge->modules.items[i].place;
        device_tell(bridge, PACKET_EXPECT "%" PRIx64 ",%" PRIx64 ",%" PRIx64, place->digest, place->start,
                    place->code_end);
    }
    for (size_t i = 0; i < device->settings.count; i++)
        device_tell(bridge, "%s", device->settings.items[i].chars);
    for (size_t i = 0; i < device->points.count; i++)
        device_tell(bridge, "%s", device->points.items[i].chars);
}
