#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "report/tensor.h"

enum { RANK = 3, ELEMENT_BYTES = 4 };

static void indices_follow_strides(void **state)
{
    (void)state;
    static const struct {
        struct finding_axis axes[RANK];
        int64_t offset;
        bool has_index;
        int64_t index[RANK];
    } rows[] = {
        {{{2, 12}, {3, 4}, {4, 1}}, 75, true, {1, 1, 2}},
        {{{2, 12}, {3, 4}, {4, 1}}, 96, true, {2, 0, 0}},  /* just past the end */
        {{{2, 12}, {3, 4}, {4, 1}}, -1, true, {-1, 2, 3}}, /* just before the start */
        {{{2, 1}, {3, 8}, {4, 2}}, 52, true, {1, 1, 2}},   /* permuted */
        {{{1, 12}, {3, 4}, {4, 1}}, 48, true, {0, 3, 0}},  /* an axis of one element tells nothing */
        {{{1, 1}, {1, 1}, {1, 1}}, 20, true, {5, 0, 0}},   /* unless they all are */
        {{{2, 24}, {3, 8}, {4, 2}}, 12, false, {0, 0, 0}}, /* in a gap */
    };
    struct finding_tensor *tensor = must_calloc(1, sizeof *tensor + sizeof rows[0].axes);
    tensor->element_bytes = ELEMENT_BYTES;
    tensor->rank = RANK;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int64_t index[RANK];
        memcpy(tensor->axes, rows[i].axes, sizeof rows[i].axes);
        assert_int_equal(tensor_index_at(tensor, rows[i].offset, index), rows[i].has_index);
        if (rows[i].has_index)
            assert_memory_equal(index, rows[i].index, sizeof index);
    }
    free(tensor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(indices_follow_strides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
