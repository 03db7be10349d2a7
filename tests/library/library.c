/* libptxemu, through its header alone. */
#include <pthread.h>
#include <ptxemu.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, PTXEMU_OK)
#define assert_contains(text, part) assert_string_equal(strstr(text, part) ? part : text, part)
#define assert_fails(call, status, part) \
    (assert_int_equal(call, status), assert_contains(ptxemu_last_error(), part))

enum { COUNT = 64 };

struct rig {
    ptxemu_device *device;
    ptxemu_module *module;
    ptxemu_kernel *put;
    ptxemu_address buffer; /* of COUNT ints */
};

static struct rig open_rig(const char *option)
{
    struct rig rig;
    assert_ok(ptxemu_device_create((const char *[]){"check=memory,sync", option, NULL}, &rig.device));
    assert_ok(ptxemu_module_load_file(rig.device, "kernels.ptx", &rig.module));
    assert_ok(ptxemu_module_kernel(rig.module, "put(int*, int)", &rig.put));
    assert_ok(ptxemu_allocate(rig.device, COUNT * sizeof(int32_t), &rig.buffer));
    return rig;
}

static ptxemu_shape one_block(uint32_t threads)
{
    return (ptxemu_shape){.size = sizeof(ptxemu_shape), .grid = {1}, .block = {threads}};
}

static ptxemu_status put(const struct rig *rig, ptxemu_shape shape, int32_t value)
{
    const ptxemu_argument arguments[] = {{&rig->buffer, sizeof rig->buffer}, {&value, sizeof value}};
    return ptxemu_launch(rig->put, &shape, arguments, 2);
}

/* With the buffer as its argument, if it has one. */
static ptxemu_status launch(const struct rig *rig, const char *name, ptxemu_shape shape, size_t count)
{
    ptxemu_kernel *kernel;
    assert_ok(ptxemu_module_kernel(rig->module, name, &kernel));
    return ptxemu_launch(kernel, &shape, &(ptxemu_argument){&rig->buffer, sizeof rig->buffer}, count);
}

static int32_t read_int(const struct rig *rig, ptxemu_address address)
{
    int32_t value = -1;
    ptxemu_copy_from_device(rig->device, &value, address, sizeof value);
    return value;
}

static int32_t calls_of(const struct rig *rig)
{
    ptxemu_address address;
    size_t size;
    assert_ok(ptxemu_module_variable(rig->module, "stats::calls", &address, &size));
    assert_int_equal(size, sizeof(int32_t));
    return read_int(rig, address) - 40;
}

static void runs_a_kernel(void **state)
{
    (void)state;
    const struct rig rig = open_rig(NULL);
    assert_ok(put(&rig, (ptxemu_shape){.size = sizeof(ptxemu_shape), .grid = {4}, .block = {COUNT / 4}}, 7));
    assert_int_equal(read_int(&rig, rig.buffer + 4 * (COUNT - 1)), 7);
    assert_int_equal(calls_of(&rig), COUNT);
    assert_int_equal(ptxemu_finding_count(rig.device), 0);
    assert_ok(ptxemu_free(rig.device, rig.buffer));
    ptxemu_module_unload(rig.module);
    ptxemu_device_destroy(rig.device);
}

static void each_fault_is_a_finding_and_the_device_goes_on(void **state)
{
    (void)state;
    const struct rig rig = open_rig(NULL);
    for (size_t i = 0; i < 2; i++) {
        assert_fails(put(&rig, one_block(COUNT + 3), 1), PTXEMU_KERNEL_FAULT, "and 2 more threads");
        assert_int_equal(ptxemu_finding_count(rig.device), i + 1);
    }
    const ptxemu_finding *finding = ptxemu_finding_at(rig.device, 0);
    assert_string_equal(finding->kind, "out-of-bounds");
    assert_string_equal(finding->severity, "error");
    assert_string_equal(finding->message, "out-of-bounds write of 4 bytes in put(int*, int)");
    assert_string_equal(finding->kernel, "put(int*, int)");
    assert_string_equal(finding->file, "kernels.ptx");
    assert_int_equal(finding->line, 21);
    assert_int_equal(finding->thread[0], COUNT);
    assert_contains(finding->text, "0 bytes past the end of a 256-byte buffer (argument 1)");
    assert_contains(finding->json, "\"count\": 3");
    assert_null(ptxemu_finding_at(rig.device, 2));

    ptxemu_findings_clear(rig.device);
    assert_ok(put(&rig, one_block(COUNT), 9));
    assert_int_equal(read_int(&rig, rig.buffer), 9);
    assert_int_equal(ptxemu_finding_count(rig.device), 0);
    ptxemu_device_destroy(rig.device);
}

static void devices_are_independent(void **state)
{
    (void)state;
    const struct rig checked = open_rig("check=race"), small = open_rig("gpu=t4");
    assert_ok(launch(&checked, "put(int*)", one_block(COUNT), 1));
    assert_ok(launch(&small, "put(int*)", one_block(COUNT), 1));
    assert_string_equal(ptxemu_finding_at(checked.device, 0)->kind, "race");
    assert_int_equal(ptxemu_finding_count(small.device), 0);

    ptxemu_shape shape = one_block(1);
    shape.shared_bytes = 100 << 10;
    assert_ok(launch(&checked, "far_in_shared", shape, 0));
    assert_fails(launch(&small, "far_in_shared", shape, 0), PTXEMU_LAUNCH_REFUSED, "102400 bytes");

    struct rig mixed = small;
    mixed.buffer = checked.buffer;
    assert_fails(put(&mixed, one_block(1), 1), PTXEMU_KERNEL_FAULT, "another device");
    assert_fails(ptxemu_copy_to_device(small.device, checked.buffer, "", 1), PTXEMU_INVALID_ARGUMENT,
                 "another device");
    assert_fails(ptxemu_free(small.device, checked.buffer), PTXEMU_INVALID_ARGUMENT, "another device");

    ptxemu_device_destroy(small.device);
    assert_ok(put(&checked, one_block(5), 1));
    assert_int_equal(calls_of(&checked), 5);
    ptxemu_device_destroy(checked.device);
}

enum { LAUNCHES = 50, THREADS = 4 };

static void *put_often(void *rig)
{
    for (int32_t i = 0; i < LAUNCHES; i++)
        if (put(rig, one_block(COUNT), i) != PTXEMU_OK)
            return rig;
    return NULL;
}

static void threads_share_devices(void **state)
{
    (void)state;
    struct rig rigs[] = {open_rig(NULL), open_rig("workers=2")};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, put_often, &rigs[i % 2]);
    for (size_t i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
    /* The other device's idle workers are no reason to think that the spin might end. */
    assert_ok(put(&rigs[0], one_block(1), 0));
    assert_fails(launch(&rigs[0], "spin", one_block(1), 1), PTXEMU_KERNEL_FAULT, "deadlock");
    assert_int_equal(calls_of(&rigs[1]), THREADS / 2 * LAUNCHES * COUNT);
    ptxemu_device_destroy(rigs[0].device);
    ptxemu_device_destroy(rigs[1].device);
}

static void launches_are_checked(void **state)
{
    (void)state;
    const struct rig rig = open_rig(NULL);
    assert_fails(put(&rig, one_block(1025), 1), PTXEMU_LAUNCH_REFUSED, "1025");
    assert_string_equal(ptxemu_finding_at(rig.device, 0)->kind, "launch-limit");
    assert_int_equal(put(&rig, one_block(0), 1), PTXEMU_LAUNCH_REFUSED);
    ptxemu_shape shape = one_block(1);
    const ptxemu_argument wide[] = {{&rig.buffer, 8}, {&rig.buffer, 8}};
    assert_fails(ptxemu_launch(rig.put, &shape, wide, 1), PTXEMU_INVALID_ARGUMENT,
                 "the kernel is put(int*, int)");
    assert_fails(ptxemu_launch(rig.put, &shape, wide, 2), PTXEMU_INVALID_ARGUMENT,
                 "argument 2 has 8 bytes, not 4");
    assert_fails(ptxemu_launch(rig.put, &shape, NULL, 2), PTXEMU_INVALID_ARGUMENT, "argument 1 is NULL");
    shape.cluster[0] = 2;
    assert_fails(put(&rig, shape, 1), PTXEMU_LAUNCH_REFUSED, "clusters of (2,1,1)");
    assert_int_equal(calls_of(&rig), 0);
    ptxemu_device_destroy(rig.device);
}

/* What callers that are already built rely on. */
static void the_layouts_of_the_first_release_hold(void **state)
{
    (void)state;
    assert_int_equal(offsetof(ptxemu_finding, line), 7 * sizeof(char *));
    assert_int_equal(offsetof(ptxemu_finding, thread), 7 * sizeof(char *) + 16);
    const struct rig rig = open_rig(NULL);
    const ptxemu_argument arguments[] = {{&rig.buffer, 8}, {&(int32_t){1}, 4}};
    union {
        uint32_t words[64];
        ptxemu_shape shape;
    } caller = {{48, 2, 0, 0, 3}};
    assert_ok(ptxemu_launch(rig.put, &caller.shape, arguments, 2));
    caller.shape.size = sizeof caller;
    assert_ok(ptxemu_launch(rig.put, &caller.shape, arguments, 2));
    assert_int_equal(calls_of(&rig), 12);
    caller.words[63] = 1;
    assert_fails(ptxemu_launch(rig.put, &caller.shape, arguments, 2), PTXEMU_UNSUPPORTED, "does not know");
    caller.shape.size = 0;
    assert_fails(ptxemu_launch(rig.put, &caller.shape, arguments, 2), PTXEMU_INVALID_ARGUMENT, "sizeof");
    ptxemu_device_destroy(rig.device);
}

static void memory_is_checked(void **state)
{
    (void)state;
    const struct rig rig = open_rig("gpu=t4");
    char bytes[4 * COUNT + 1] = "";
    ptxemu_address address = 1;
    assert_fails(ptxemu_allocate(rig.device, SIZE_MAX, &address), PTXEMU_OUT_OF_MEMORY, "T4");
    assert_int_equal(address, 0);
    assert_ok(ptxemu_allocate(rig.device, 0, &address));
    assert_ok(ptxemu_free(rig.device, address));
    assert_fails(ptxemu_copy_to_device(rig.device, rig.buffer, bytes, sizeof bytes), PTXEMU_INVALID_ARGUMENT,
                 "out-of-bounds write of 257 bytes by ptxemu_copy_to_device");
    assert_fails(ptxemu_copy_to_device(rig.device, (uintptr_t)bytes, bytes, 1), PTXEMU_INVALID_ARGUMENT,
                 "host address");
    assert_fails(ptxemu_copy_from_device(rig.device, NULL, rig.buffer, 1), PTXEMU_INVALID_ARGUMENT, "NULL");
    assert_ok(ptxemu_free(rig.device, rig.buffer));
    assert_fails(ptxemu_free(rig.device, rig.buffer), PTXEMU_INVALID_ARGUMENT, "double free");
    assert_fails(ptxemu_copy_from_device(rig.device, bytes, rig.buffer, 1), PTXEMU_INVALID_ARGUMENT,
                 "use-after-free");
    ptxemu_device_destroy(rig.device);
}

static void code_and_names_are_checked(void **state)
{
    (void)state;
    const struct rig rig = open_rig("gpu=t4");
    ptxemu_kernel *kernel;
    ptxemu_module *module;
    assert_ok(ptxemu_module_kernel(rig.module, "_Z3putPii", &kernel));
    assert_ptr_equal(kernel, rig.put);
    assert_fails(ptxemu_module_kernel(rig.module, "put", &kernel), PTXEMU_NOT_FOUND, "fits 2 kernels");
    assert_null(kernel);
    assert_fails(ptxemu_module_kernel(rig.module, "get", &kernel), PTXEMU_NOT_FOUND, "spin(.u64)");
    assert_fails(ptxemu_module_kernel(rig.module, "broken", &kernel), PTXEMU_INVALID_CODE, "kernels.ptx:54");
    assert_fails(ptxemu_module_variable(rig.module, "tile", &(ptxemu_address){0}, NULL), PTXEMU_NOT_FOUND,
                 "'tile'");
    assert_fails(ptxemu_module_load_file(rig.device, "none.ptx", &module), PTXEMU_NOT_FOUND, "none.ptx");
    assert_fails(ptxemu_module_load(rig.device, "int main", 8, &module), PTXEMU_INVALID_CODE, "module.ptx:1");

    char text[] = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() { ret; }";
    assert_fails(ptxemu_module_load(rig.device, text, strlen(text), &module), PTXEMU_INVALID_CODE, "sm_90");
    *strchr(text, '9') = '7';
    assert_ok(ptxemu_module_load(rig.device, text, strlen(text), &module));
    memset(text, 0, sizeof text);
    assert_ok(ptxemu_module_kernel(module, "k", &kernel));
    const ptxemu_shape shape = one_block(1024);
    assert_ok(ptxemu_launch(kernel, &shape, NULL, 0));
    ptxemu_device_destroy(rig.device);
}

static void options_and_handles_are_checked(void **state)
{
    (void)state;
    static const char *const wrong[][2] = {
        {"gpu=t5", "t5"}, {"check=speed", "speed"}, {"workers", "with a value"}, {"report=r.json", "report"}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        ptxemu_device *device;
        assert_fails(ptxemu_device_create((const char *[]){wrong[i][0], NULL}, &device),
                     PTXEMU_INVALID_ARGUMENT, wrong[i][1]);
        assert_null(device);
    }
    assert_fails(ptxemu_device_create(NULL, NULL), PTXEMU_INVALID_ARGUMENT, "'device' is NULL");
    assert_fails(ptxemu_free(NULL, 0), PTXEMU_INVALID_ARGUMENT, "the device is NULL");
    assert_fails(ptxemu_launch(NULL, NULL, NULL, 0), PTXEMU_INVALID_ARGUMENT, "'kernel' is NULL");
    assert_int_equal(ptxemu_finding_count(NULL), 0);
    ptxemu_module_unload(NULL);
    ptxemu_device_destroy(NULL);
}

static void a_forked_child_needs_a_device_of_its_own(void **state)
{
    (void)state;
    if (getenv("UNDER_QEMU")) /* qemu-user 7.2 aborts if such a child starts a thread */
        skip();
    const struct rig rig = open_rig(NULL);
    assert_ok(put(&rig, one_block(1), 1));
    const pid_t child = fork();
    if (child == 0) {
        const bool refused = put(&rig, one_block(1), 1) == PTXEMU_INVALID_ARGUMENT;
        ptxemu_device_destroy(rig.device);
        const struct rig own = open_rig(NULL);
        _exit(!refused || put(&own, one_block(1), 1) != PTXEMU_OK);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    ptxemu_device_destroy(rig.device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_a_kernel),
        cmocka_unit_test(each_fault_is_a_finding_and_the_device_goes_on),
        cmocka_unit_test(devices_are_independent),
        cmocka_unit_test(threads_share_devices),
        cmocka_unit_test(launches_are_checked),
        cmocka_unit_test(the_layouts_of_the_first_release_hold),
        cmocka_unit_test(memory_is_checked),
        cmocka_unit_test(code_and_names_are_checked),
        cmocka_unit_test(options_and_handles_are_checked),
        cmocka_unit_test(a_forked_child_needs_a_device_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
