/* What a checker or a debugger gets to see. */
#include "emu/state/observer.h"
#include "rig.h"

struct tally {
    uint32_t blocks, accesses, accessing_lanes, meetings, syncs[SYNC_BARRIER_LEAVE + 1];
    uint64_t last_address;
};

static void count_block(void *self, struct block *block, enum block_event event)
{
    (void)block;
    ((struct tally *)self)->blocks += event == BLOCK_ENDS;
}

static void count_access(void *self, const struct warp_access *access)
{
    struct tally *tally = self;
    if (access->insn->kind != INSN_STORE)
        return;
    tally->accesses++;
    tally->meetings += access->warp->has_met;
    access->warp->has_met = false;
    tally->accessing_lanes += count_lanes(access->lanes);
    tally->last_address = access->addresses[first_lane(access->lanes)];
}

static void count_sync(void *self, const struct warp_sync *sync)
{
    ((struct tally *)self)->syncs[sync->kind]++;
}

static void each_event_comes_once_for_a_warp(void **state)
{
    (void)state;
    EACH_PATH(path)
    {
        struct tally tally = {0};
        struct observer observer = {
            .self = &tally, .on_block = count_block, .on_access = count_access, .on_sync = count_sync};
        struct rig rig;
        rig_open(&rig, (struct emu_settings){.path = path});
        engine_add_observer(rig.engine, &observer);
        rig_load_text(
            &rig, PTX_HEADER KERNEL(
                      ".local .u32 x; st.local.u32 [x], 1; bar.warp.sync -1; fence.sc.gpu; bar.sync 0;" STORE(
                          "1")));
        const uint64_t out = rig_allocate(&rig, 4ull * 3 * 40);
        assert_int_equal(rig_launch(&rig, 3, 40, out, 0, 0), EMU_OK);
        assert_int_equal(tally.blocks, 3);
        assert_int_equal(tally.accesses, 2 * 6);
        assert_int_equal(tally.accessing_lanes, 2 * 120);
        assert_int_equal(tally.last_address, out + 4ull * (80 + 32));
        assert_int_equal(tally.syncs[SYNC_FENCE], 6);
        assert_int_equal(tally.syncs[SYNC_WARP] + tally.meetings, 6);
        assert_int_equal(tally.syncs[SYNC_BARRIER_LEAVE] + 2 * tally.syncs[SYNC_BLOCK], 6);
        assert_int_equal(tally.syncs[SYNC_BARRIER_ARRIVE], tally.syncs[SYNC_BARRIER_LEAVE]);
        rig_close(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_event_comes_once_for_a_warp)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
