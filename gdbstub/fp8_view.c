#include "gdbstub/fp8_view.h"

#include "emu/api/debug.h"
#include "ptx_parser/float_format.h"

size_t fp8_view_move(struct debug_target *target, struct debug_thread thread, uint64_t address,
                     uint8_t *bytes, size_t size, bool write)
{
    const struct float_format *half = format_of(PTX_F16),
                              *fp8 =
                                  format_of(address < fp8_view_start(PTX_E5M2X2) ? PTX_E4M3X2 : PTX_E5M2X2);
    size_t done = 0;
    for (uint16_t wide; address % 2 == 0 && done + sizeof wide <= size; done += sizeof wide) {
        const uint64_t real = behind_fp8_view(address + done);
        memcpy(&wide, bytes + done, sizeof wide);
        uint8_t narrow = (uint8_t)float_encode(fp8, float_decode(half, wide), PTX_NEAREST_EVEN, true);
        if (!(write ? debug_write(target, thread, real, &narrow, 1)
                    : debug_read(target, thread, real, &narrow, 1)))
            break;
        wide = debug_is_unassigned(target, thread, real, 1)
                   ? EMU_FRESH_BYTE * 0x0101
                   : (uint16_t)float_encode(half, float_decode(fp8, narrow), PTX_NEAREST_EVEN, false);
        memcpy(bytes + done, &wide, sizeof wide);
    }
    return done;
}
