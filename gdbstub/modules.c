/* The files that gdb gets: the executable by vFile, and each module from memory, by the JIT interface. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gdbstub/elf.h"
#include "gdbstub/session.h"

#define EXECUTABLE_NAME "/ptxemu-device"
#define FIRST_ENTRY 0x2e0000000000u

enum { JIT_REGISTER = 1, JIT_UNREGISTER = 2, ENTRY_BYTES = 32 };

bool handle_executable_name(struct gdb_session *session, const char *arguments)
{
    const char *range = strchr(arguments, ':');
    return range && append_part(&session->reply, range + 1,
                                &(struct text){.chars = EXECUTABLE_NAME, .length = strlen(EXECUTABLE_NAME)});
}

static bool names_executable(const char *arguments)
{
    struct text name = {0};
    append_hex(&name, EXECUTABLE_NAME, strlen(EXECUTABLE_NAME));
    const bool matches = read_literal(&arguments, name.chars) && *arguments == ',';
    text_free(&name);
    return matches;
}

static bool reply_with_bytes(struct gdb_session *session, uint64_t result, const void *bytes, size_t size)
{
    text_printf(&session->reply, "F%" PRIx64 ";", result);
    append_binary(&session->reply, bytes, size);
    return true;
}

static bool read_executable(struct gdb_session *session, const char *arguments)
{
    uint64_t size, offset;
    if (!read_pair(&arguments, &size, &offset))
        return false;
    offset = min_u64(offset, session->executable.length);
    size = min_u64(size, session->executable.length - offset);
    return reply_with_bytes(session, size, session->executable.chars + offset, size);
}

static bool describe_executable(struct gdb_session *session)
{
    enum { STATUS_BYTES = 64, MODE = 8, SIZE = 28 };
    uint8_t status[STATUS_BYTES] = {0};
    memcpy(status + MODE, &(uint32_t){htobe32(S_IFREG | S_IRUSR)}, sizeof(uint32_t));
    memcpy(status + SIZE, &(uint64_t){htobe64(session->executable.length)}, sizeof(uint64_t));
    return reply_with_bytes(session, sizeof status, status, sizeof status);
}

/* The only file is our executable, as descriptor 3. Nothing here touches the host's files. */
bool handle_file(struct gdb_session *session, const char *arguments)
{
    if (read_literal(&arguments, "pread:3,"))
        return read_executable(session, arguments);
    if (read_literal(&arguments, "fstat:3"))
        return describe_executable(session);
    if (read_literal(&arguments, "setfs:") || read_literal(&arguments, "close:"))
        text_printf(&session->reply, "F0");
    else if (read_literal(&arguments, "open:") && names_executable(arguments))
        text_printf(&session->reply, "F3");
    else
        text_printf(&session->reply, "F-1,2"); /* no such file */
    return true;
}

static const char *listing_folder(struct gdb_session *session)
{
    if (!session->listings) {
        const char *temporary = session->scratch ? session->scratch : getenv("TMPDIR");
        struct text path = {0};
        text_printf(&path, "%s/ptxemu-ptx-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
        if (!(session->listings = mkdtemp(path.chars)))
            text_free(&path);
    }
    return session->listings;
}

/* gdb reads source only from its own disk. */
static char *write_listing(struct gdb_session *session, const struct ptx_module *ptx)
{
    if (!listing_folder(session))
        return NULL;
    struct text path = {0};
    text_printf(&path, "%s/%s", session->listings, basename(ptx->name));
    if (access(path.chars, F_OK) == 0)
        text_printf(&path, ".%" PRIu64 ".ptx", session->module_count);
    FILE *file = fopen(path.chars, "wxe");
    if (file) {
        fwrite(ptx->text, 1, ptx->text_length, file);
        fclose(file);
    }
    return path.chars;
}

void modules_add(struct gdb_session *session, const struct debug_image *image)
{
    struct jit_module module = {.image = image, .entry = FIRST_ENTRY + (++session->module_count << 32)};
    module.listing = needs_listing(image) ? write_listing(session, image->module) : NULL;
    write_module(image, module.listing ? module.listing : image->module->name, &module.elf, &module.code);
    ARRAY_PUSH(session->modules, module);
    session->jit_action = JIT_REGISTER;
    session->jit_entry = module.entry;
}

static void free_module(struct jit_module *module)
{
    if (module->listing)
        unlink(module->listing);
    free(module->listing);
    text_free(&module->elf);
    text_free(&module->code);
}

void modules_remove(struct gdb_session *session, const struct debug_image *image)
{
    size_t kept = 0;
    for (size_t i = 0; i < session->modules.count; i++) {
        struct jit_module *module = &session->modules.items[i];
        if (module->image != image) {
            session->modules.items[kept++] = *module;
            continue;
        }
        session->jit_action = JIT_UNREGISTER;
        session->jit_entry = module->entry;
        free_module(module);
    }
    session->modules.count = kept;
}

void modules_free(struct gdb_session *session)
{
    for (size_t i = 0; i < session->modules.count; i++)
        free_module(&session->modules.items[i]);
    free(session->modules.items);
    if (session->listings)
        rmdir(session->listings);
    free(session->listings);
}

struct reading {
    uint64_t address;
    uint8_t *bytes;
    size_t size, count;
};

static void read_from(struct reading *reading, uint64_t start, const void *region, size_t size)
{
    const uint64_t offset = reading->address - start;
    if (offset >= size)
        return;
    reading->count = min_u64(reading->size, size - offset);
    memcpy(reading->bytes, (const uint8_t *)region + offset, reading->count);
}

size_t modules_read(const struct gdb_session *session, uint64_t address, uint8_t *bytes, size_t size)
{
    struct reading reading = {address, bytes, size, 0};
    const struct jit_module *modules = session->modules.items;
    const size_t count = session->modules.count;
    const uint64_t descriptor[] = {JIT_VERSION | (uint64_t)session->jit_action << 32, session->jit_entry,
                                   count ? modules[0].entry : 0};
    read_from(&reading, JIT_DESCRIPTOR, descriptor, sizeof descriptor);
    read_from(&reading, IDLE_FUNCTION, session->idle_code.chars, session->idle_code.length);
    /* gdb reads the entry of a module that it is to drop. */
    read_from(&reading, session->jit_entry, (const uint8_t[ENTRY_BYTES]){0},
              session->jit_entry ? ENTRY_BYTES : 0);
    for (size_t i = 0; i < count; i++) {
        const uint64_t entry[] = {i + 1 < count ? modules[i + 1].entry : 0, i ? modules[i - 1].entry : 0,
                                  modules[i].entry + ENTRY_BYTES, modules[i].elf.length};
        read_from(&reading, modules[i].entry, entry, sizeof entry);
        read_from(&reading, modules[i].entry + ENTRY_BYTES, modules[i].elf.chars, modules[i].elf.length);
        read_from(&reading, modules[i].image->start, modules[i].code.chars, modules[i].code.length);
    }
    return reading.count;
}
