// SPDX-License-Identifier: MIT
// The folded, JSON and SVG formats. jq reads the JSON.
#include "base/text.hpp"
#include "report/report.hpp"
#include "unit/report_samples.hpp"

#include <algorithm>

using namespace perfattach;
using namespace unit;

namespace {

std::string jq(const Profile &profile, const std::string &filter) {
    const Folder folder;
    folder.write("profile.json", render(profile, PERFATTACH_FORMAT_JSON));
    return output_of(folder, "jq -cj '" + filter + "' profile.json");
}

Profile weighted_profile() {
    Profile profile = sample_profile();
    profile.flags = PERFATTACH_PROFILE_WEIGHTED;
    profile.unit = "";
    profile.stacks[3].values[event_weight] = 910'000;
    profile.totals[event_weight] = 1'000'000;
    return profile;
}

} // namespace

TEST(folded_merges_equal_lines_and_keeps_the_frame_count) {
    std::string tamed = awkward;
    std::ranges::replace(tamed, ';', ':');
    assert_text(render(sample_profile(), PERFATTACH_FORMAT_FOLDED),
                "app;main;work;helper 55\n"
                "app;main;libc.so.6+0x2724a;sys_read 30\n"
                "app;[truncated];work 10\n" +
                    tamed + ";" + tamed + ";[unknown]+0xdead 4\nworker_1 1\n");
}

TEST(folded_merges_lines_that_differ_only_in_the_profile) {
    Profile profile = sample_profile();
    profile.tasks[0].comm = "";
    profile.locations[3].lines[0].function = "x;y";
    profile.locations[5].lines[0].function = "x:y";
    profile.stacks = {{0, {3}, {2}}, {0, {5}, {1}}};
    assert_text(render(profile, PERFATTACH_FORMAT_FOLDED), "[unknown];x:y 3\n");
}

TEST(every_cause_of_a_cut_is_marked) {
    Profile profile = sample_profile();
    std::string ends;
    for (int end = PERFATTACH_STACK_NO_USER; end <= PERFATTACH_STACK_CUT_BAD_FRAME; end++) {
        profile.stacks = {{0, {3}, {1, 1}, static_cast<perfattach_stack_end>(end)}};
        ends += jq(profile, ".[0] | [.stackEnd, .truncated]");
        assert_text(render(profile, PERFATTACH_FORMAT_FOLDED),
                    end < 3 ? "app;work 1\n" : "app;[truncated];work 1\n");
    }
    assert_text(ends, R"(["no_user",false]["complete",false]["frame_pointers",false])"
                      R"(["cut_by_copy",true]["cut_by_depth",true]["cut_no_rule",true])"
                      R"(["cut_bad_frame",true])");
}

TEST(weights_count_where_periods_vary) {
    const Profile profile = weighted_profile();
    assert_holds(render(profile, PERFATTACH_FORMAT_FOLDED), "app;[truncated];work 910000\n");
    assert_holds(render(profile, PERFATTACH_FORMAT_SVG), "[truncated] (910,000 events, 91.00%)");
    assert_text(jq(profile, "map(select(.truncated) | .count, .weight)"), "[10,910000]");
}

TEST(wall_clock_time_has_its_state_in_each_format) {
    const std::string folded = render(wall_profile(), PERFATTACH_FORMAT_FOLDED);
    assert_holds(folded, "app;main;work;helper;[running] 40000\n"
                         "app;main;libc.so.6+0x2724a;sys_read;[blocked] 30000\n"
                         "app;main;work;helper;[runnable] 15000\n"
                         "app;[truncated];work;[blocked];[idle thread] 10000\n");
    assert_holds(folded, "\nworker 1;[no stack];[blocked] 1000\n");
    assert_text(
        jq(wall_profile(), "map([.state, .weight / 1e6, .idleThread])[2:]"),
        R"([["blocked",10,true],["runnable",15,false],["blocked",30,false],["running",40,false]])");
    assert_text(jq(wall_profile(), ".[0] | [.stackEnd, .truncated]"), R"(["unsampled",false])");
    // The 55 ms in `helper`.
    assert_holds(render(wall_profile(), PERFATTACH_FORMAT_SVG),
                 R"(<rect class="runnable" x="72.73%" width="27.27%")");
}

TEST(json_ascends_and_has_every_field) {
    const Profile profile = sample_profile();
    assert_text(jq(profile, "map(.count)"), "[1,4,10,15,30,40]");
    assert_text(
        jq(profile, ".[4]"),
        R"({"comm":"app","pid":10,"tid":10,"executable":"/bin/app",)"
        R"("mountNamespace":4026531841,"cgroup":"/pod/one","cgroupId":77,)"
        R"("containerId":"c0de","labels":{"pod":"web"},)"
        R"("userStack":["libc.so.6+0x2724a","main"],"kernelStack":["sys_read"],)"
        R"("count":30,"weight":30000,"values":{"cpu-clock":30000},)"
        R"("userKinds":["native","native"],"userRuntimes":["",""],"stackEnd":"complete","truncated":false})");
    assert_text(jq(profile, ".[5].userStack"), R"(["helper","work","main"])");
    assert_text(jq(profile, ".[0] | [.userStack, .kernelStack, .labels]"), "[[],[],{}]");
}

TEST(json_text_stays_text) {
    assert_text(jq(sample_profile(), ".[1] | [.comm, .executable, .cgroup, .userStack[1], "
                                     ".labels[.comm]] | unique[]"),
                awkward);
}

TEST(the_flame_graph_needs_no_script_to_be_seen) {
    const std::string svg = render(sample_profile(), PERFATTACH_FORMAT_SVG);
    for (const char *part : {
             R"(x="0.000%" y="-19" width="100.000%" height="18"><title>all (100 samples, 100.00%))",
             R"(x="14.000%" y="-57" width="85.000%" height="18"><title>main (85 samples, 85.00%))",
             R"(x="44.000%" y="-95" width="55.000%" height="18"><title>helper (55 samples, )",
             R"(<svg class="cut" x="4.000%" y="-57" width="10.000%")",
             "&lt;/text&gt;]]&gt;&lt;script&gt;&amp;amp;{} \u00e9? (4 samples",
             "100 samples of cpu-clock in 2.00 s",
             "ring source \u00b7 16 KiB stack copy \u00b7 10 samples with a cut stack",
             "1.5 ms unsampled",
             "Note: no names in &lt;??&gt;",
         }) {
        assert_holds(svg, part);
    }
}

TEST(an_empty_profile_is_valid) {
    assert_text(render({}, PERFATTACH_FORMAT_FOLDED), "");
    assert_text(jq({}, "."), "[]");
    assert_holds(render({}, PERFATTACH_FORMAT_SVG), "No samples");
}

TEST(a_very_deep_stack_is_whole) {
    const Profile profile = large_profile(1, 100'000);
    assert_int_equal(std::ranges::count(render(profile, PERFATTACH_FORMAT_FOLDED), ';'), 100'000);
    assert_text(jq(profile, ".[0].userStack | length"), "100000");
    assert_holds(render(profile, PERFATTACH_FORMAT_SVG), R"(data-rows="100002")");
}

TEST(many_stacks_are_streamed) {
    const Profile profile = large_profile(20'000, 4);
    for (const auto format : {PERFATTACH_FORMAT_PPROF, PERFATTACH_FORMAT_FOLDED,
                              PERFATTACH_FORMAT_JSON, PERFATTACH_FORMAT_SVG}) {
        size_t pieces = 0;
        write_report(profile, format, [&](std::string_view piece) {
            assert_in_range(piece.size(), 0, 80 * 1024);
            pieces++;
        });
        assert_in_range(pieces, 3, 1000);
    }
    assert_int_equal(split(render(profile, PERFATTACH_FORMAT_FOLDED), '\n').size(), 20'001);
}

TEST(speedscope_has_samples_at_their_times_and_those_with_none_at_the_end) {
    Profile profile{.unit = "ns",
                    .time_ns = 1000,
                    .end_ns = 1200,
                    .period = 10,
                    .flags = PERFATTACH_INFO_FLAG_TIMELINE};
    profile.mappings = {{"/bin/app"}};
    profile.locations = {{.lines = {{"inlined"}, {"\"main\""}}}};
    profile.tasks = {{.comm = "app", .pid = 1, .tid = 2}};
    profile.label_sets.push_back(LabelSet::parse("endpoint=/,trace_id=ab"));
    // The first two overlap, and a small gap follows; then a large one.
    profile.stacks = {{.locations = {0},
                       .values = {4, 40},
                       .labels = 1,
                       .times = {{1150, 10}, {1050, 10}, {1055, 10}}},
                      {.values = {1, 10}, .times = {{1070, 10}}}};
    const std::string text = render(profile, PERFATTACH_FORMAT_SPEEDSCOPE);
    assert_holds(text, R"~("name":"app (pid 1, tid 2)","unit":"nanoseconds",)~"
                       R"("samples":[[],[0,1,2],[0,1,2],[3],[],[0,1,2],[4,0,1,2],[]],)"
                       R"("weights":[35,10,10,10,75,10,10,40],"startValue":0,"endValue":200})");
    assert_holds(
        text, "{\"name\":\"[endpoint=/]\"},\n{\"name\":\"\\\"main\\\"\",\"file\":\"/bin/app\"},");
    assert_holds(text, "{\"name\":\"[no stack]\"},\n{\"name\":\"[time unknown]\"}]}}");
}
