#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "options/table.h"

static int clear_variables(void **state)
{
    (void)state;
    for (const struct option_row *row = NULL; (row = option_next(row, FOR_RUN));)
        unsetenv(row->variable);
    return 0;
}

static struct settings accepted(void)
{
    struct settings settings;
    struct text error = {0};
    assert_true(settings_from_environment(&settings, &error));
    assert_string_equal(text_string(&error), "");
    return settings;
}

static void defaults_stand_for_empty_variables(void **state)
{
    (void)state;
    setenv("PTXEMU_WORKERS", "", true);
    const struct settings settings = accepted();
    assert_string_equal(settings.gpu, "h100");
    assert_int_equal(settings.devices, 1);
    assert_int_equal(settings.engine.workers, 0);
    assert_int_equal(settings.engine.checks,
                     EMU_CHECK_MEMORY | EMU_CHECK_SYNC | EMU_CHECK_RACE | EMU_CHECK_INIT);
    assert_null(settings.report);
    assert_false(settings.allow_newer_ptx);
}

static void every_variable_is_read(void **state)
{
    (void)state;
    setenv("PTXEMU_GPU", "RTX 4090", true);
    setenv("PTXEMU_DEVICES", "16", true);
    setenv("PTXEMU_CHECK", "memory", true);
    setenv("PTXEMU_WORKERS", "3", true);
    setenv("PTXEMU_SEED", "18446744073709551615", true);
    setenv("PTXEMU_REPORT", "out.json", true);
    setenv("PTXEMU_ALLOW_NEWER_PTX", "1", true);
    setenv("PTXEMU_INTERNAL_PATH", "plain", true);
    const struct settings settings = accepted();
    assert_string_equal(settings.gpu, "RTX 4090");
    assert_int_equal(settings.devices, 16);
    assert_int_equal(settings.engine.checks, EMU_CHECK_MEMORY);
    assert_int_equal(settings.engine.workers, 3);
    assert_int_equal(settings.engine.seed, UINT64_MAX);
    assert_string_equal(settings.report, "out.json");
    assert_true(settings.allow_newer_ptx);
    assert_int_equal(settings.engine.path, EMU_PATH_PLAIN);
}

static void check_refused(const char *variable, const char *value, const char *words)
{
    struct settings settings;
    struct text error = {0};
    setenv(variable, value, true);
    assert_false(settings_from_environment(&settings, &error));
    assert_ptr_equal(strstr(error.chars, variable), error.chars);
    assert_non_null(strstr(error.chars, words));
    text_free(&error);
    unsetenv(variable);
}

static void bad_values_are_refused_by_name(void **state)
{
    (void)state;
    check_refused("PTXEMU_DEVICES", "0", "from 1 to 16");
    check_refused("PTXEMU_DEVICES", "17", "from 1 to 16");
    check_refused("PTXEMU_WORKERS", "4294967297", "whole number");
    check_refused("PTXEMU_WORKERS", "2x", "whole number");
    check_refused("PTXEMU_SEED", "-1", "whole number");
    check_refused("PTXEMU_SEED", "18446744073709551616", "whole number");
    check_refused("PTXEMU_CHECK", "memory,", "unknown check ''");
    check_refused("PTXEMU_CHECK", "mem", "unknown check 'mem'");
    check_refused("PTXEMU_CHECK", "sync,leaks", "unknown check 'leaks'");
    check_refused("PTXEMU_ALLOW_NEWER_PTX", "yes", "neither 0 nor 1");
    check_refused("PTXEMU_PROFILE", "on", "neither 0 nor 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(defaults_stand_for_empty_variables, clear_variables),
        cmocka_unit_test_setup(every_variable_is_read, clear_variables),
        cmocka_unit_test_setup(bad_values_are_refused_by_name, clear_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
