/* SPDX-License-Identifier: MIT */
/* Vendor event names. This is a program of its own, as libpfm4 reads its environment once. */
#include "support/support.h"

#include <sys/stat.h>

/* libpfm4 then encodes for this model, whatever the machine. */
__attribute__((constructor)) static void pretend_to_be_haswell(void) {
    setenv("LIBPFM_FORCE_PMU", "hsw", 1);
}

TEST(vendor_names_are_encoded_as_the_vendor_documents) {
    struct perf_set *set = open_set("hsw::BR_MISP_RETIRED.ALL_BRANCHES,INST_RETIRED:ANY_P,dummy",
                                    THREAD(.flags = PERF_SET_BEST_EFFORT));
    assert_int_equal(event_of(set, 0).config & 0xff, 0xc5);
    assert_int_equal(event_of(set, 1).config & 0xffff, 0xc0);
    assert_string_equal(event_of(set, 1).name, "INST_RETIRED:ANY_P");
}

TEST(a_unit_mask_is_not_taken_for_the_modifier_that_it_spells) {
    struct perf_set *set = open_set("hsw::L2_LINES_IN:I,L2_LINES_IN:I:u,INST_RETIRED:ANY_P:I,dummy",
                                    THREAD(.flags = PERF_SET_BEST_EFFORT));
    assert_int_equal(event_of(set, 0).config, 0x1f1);
    assert_int_equal(event_of(set, 1).config, 0x1f1);
    assert_int_equal(event_of(set, 2).config, 0xc0);
}

TEST(the_catalog_lists_vendor_names_where_there_is_a_core_pmu) {
    cover_folder(PMUS_PATH);
    mkdir(PMUS_PATH "/cpu", 0755);
    write_file(PMUS_PATH "/cpu/type", "4\n");
    const struct perfattach_catalog_opts opts = {.size = sizeof opts,
                                                 .kinds = PERFATTACH_EVENT_VENDOR};
    struct perfattach_catalog *catalog = NULL;
    const int count = assert_ok(perfattach_catalog_open(&opts, &catalog, &failure));
    perfattach_catalog_close(catalog);
    assert_true(count > 50);
}

TEST(a_vendors_e_counts_edges) {
    struct perf_set *set =
        open_set("hsw::UOPS_ISSUED:ANY:c=1:e,dummy", THREAD(.flags = PERF_SET_BEST_EFFORT));
    assert_int_equal(event_of(set, 0).config, 0x104010e);
}
