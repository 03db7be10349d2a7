/* Memory, breakpoints and watchpoints, which go to the host or the device by their address. */
#include <inttypes.h>

#include "cli/gdb/bridge.h"
#include "emu/api/debug.h"
#include "gdbstub/elf.h"
#include "gdbstub/fp8_view.h"

static bool is_devices(uint64_t address)
{
    return (address >= DEBUG_SPACE_START && address < DEVICE_SPACE_END) || is_in_fp8_view(address);
}

static bool read_expected_code(struct bridge *bridge, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < bridge->modules.count; i++) {
        const struct expected_module *module = &bridge->modules.items[i];
        const uint64_t offset = address - module->place.start;
        if (offset < module->code.length) {
            append_hex(&bridge->reply, module->code.chars + offset,
                       min_u64(size, module->code.length - offset));
            return true;
        }
    }
    return false;
}

/* gdb has symbols there from the start, and reads them before there is a stub or a module. */
static bool read_unloaded(struct bridge *bridge, uint64_t address, uint64_t size)
{
    bridge->reply.length = 0;
    for (uint64_t i = 0; i < min_u64(size, JIT_DESCRIPTOR_BYTES); i++)
        text_printf(&bridge->reply, "%02x", address + i == JIT_DESCRIPTOR ? JIT_VERSION : 0);
    return address < DEBUG_CODE_START;
}

/* In host code, a device variable's name means an unused object. The user means the variable. 0 if the
 * address is not in such an object, or its module is not loaded. */
static uint64_t real_address_of(struct bridge *bridge, uint64_t address)
{
    uint64_t offset, start = 0;
    const struct expected_variable *variable =
        bridge->device.link.file >= 0 ? shadowed_variable_at(bridge, address, &offset) : NULL;
    const char *hex =
        variable ? device_ask(bridge, "m%" PRIx64 ",%zx", variable->table_entry, sizeof start) : NULL;
    struct text bytes = {0};
    if (hex && read_hex_bytes(&hex, sizeof start, &bytes))
        memcpy(&start, bytes.chars, sizeof start);
    text_free(&bytes);
    return start ? start + offset : 0;
}

bool answer_memory(struct bridge *bridge, const char *arguments)
{
    uint64_t address, size;
    if (!read_pair(&arguments, &address, &size))
        return false;
    const uint64_t real = is_devices(address) ? 0 : real_address_of(bridge, address);
    const char *reply =
        real ? device_ask(bridge, "%c%" PRIx64 ",%" PRIx64 "%s", *bridge->packet.chars, real, size, arguments)
             : NULL;
    if (reply) {
        text_printf(&bridge->reply, "%s", reply);
        return true;
    }
    if (!is_devices(address))
        return forward_to_host(bridge, "");
    if (*bridge->packet.chars == 'M')
        return forward_to_device(bridge, "");
    return read_expected_code(bridge, address, size) ||
           (forward_to_device(bridge, "") && *bridge->reply.chars != 'E') ||
           read_unloaded(bridge, address, size);
}

/* For the stub of now, and for one that connects later in this run. */
static void keep_for_device(struct bridge *bridge)
{
    const char *packet = bridge->packet.chars;
    const size_t key_length = strcspn(packet + strlen("Z0,"), ",") + strlen("Z0,,");
    keep_packet(&bridge->device.points, packet, key_length, *packet == 'Z');
}

static bool set_on_device(struct bridge *bridge)
{
    keep_for_device(bridge);
    device_tell(bridge, "%s", bridge->packet.chars);
    return true;
}

/* nvcc gives each kernel a host function of the same name and lines, which only launches it. A breakpoint by
 * name lands there too, and must not stop. When `step` puts one there, the user wants to enter the kernel. */
static bool set_host_breakpoint(struct bridge *bridge, uint64_t address)
{
    const char *kernel = kernel_stub_at(bridge, address);
    if (!kernel) {
        bridge_select_host(bridge);
        text_printf(&bridge->reply, "%s", gdbserver_set_breakpoint(&bridge->host, address, &bridge->packet));
        return true;
    }
    if (*bridge->packet.chars == 'Z' && bridge->host_has_stepped) {
        struct text packet = {0};
        text_printf(&packet, PACKET_ENTER);
        append_hex(&packet, kernel, strlen(kernel));
        keep_packet(&bridge->device.points, packet.chars, strlen(PACKET_ENTER), true);
        device_tell(bridge, "%s", packet.chars);
        text_free(&packet);
    }
    return bridge_ok(bridge);
}

/* Both sides can reach managed and pinned memory, and copies reach all of the host's. */
static bool set_watchpoint(struct bridge *bridge, uint64_t address)
{
    if (!is_devices(address))
        return forward_to_host(bridge, "") &&
               (strcmp(bridge->reply.chars, "OK") != 0 || set_on_device(bridge));
    if (bridge->device.link.file < 0)
        return set_on_device(bridge) && bridge_ok(bridge);
    if (*bridge->packet.chars == 'z' || device_maps_for_host(bridge, address))
        forward_to_host(bridge, ""); /* which has room for only a few bytes */
    bridge->reply.length = 0;
    return forward_to_device(bridge, "");
}

bool answer_point(struct bridge *bridge, const char *arguments)
{
    enum { SOFTWARE_BREAKPOINT, HARDWARE_BREAKPOINT };
    uint64_t type, address;
    if (!read_pair(&arguments, &type, &address))
        return false;
    if (bridge->general.process != bridge->inferior.process) /* a child of a fork */
        return is_devices(address) || kernel_stub_at(bridge, address) ? bridge_ok(bridge)
                                                                      : forward_to_host(bridge, "");
    if (type > HARDWARE_BREAKPOINT)
        return set_watchpoint(bridge, address);
    if (is_devices(address))
        return set_on_device(bridge) && bridge_ok(bridge);
    return set_host_breakpoint(bridge, address);
}
