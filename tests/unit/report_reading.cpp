// SPDX-License-Identifier: MIT
// Reading, merging and comparing profiles.
#include "base/fd.hpp"
#include "base/text.hpp"
#include "profile/compare.hpp"
#include "profile/merge.hpp"
#include "report/gzip.hpp"
#include "report/reading.hpp"
#include "unit/report_samples.hpp"

#include <perfattach/profile_files.h>

#include <fcntl.h>
#include <unistd.h>

#include <set>

using namespace perfattach;
using namespace unit;

namespace {

constexpr std::array readable{PERFATTACH_FORMAT_PPROF, PERFATTACH_FORMAT_JSON,
                              PERFATTACH_FORMAT_FOLDED};

// The lines of its folded form, in order of their text.
std::string sorted_paths(const Profile &profile) {
    std::multiset<std::string> lines;
    const std::string folded = render(profile, PERFATTACH_FORMAT_FOLDED);
    for (const std::string_view line : split(folded, '\n')) {
        lines.emplace(line);
    }
    return std::string(trim(join(std::vector(lines.begin(), lines.end()), "\n")));
}

Profile through(const Profile &profile, perfattach_format format) {
    return parse_profile(render(profile, format), "file");
}

Profile parsed(std::string_view bytes) {
    return parse_profile(bytes, "file");
}

Profile merged(const Profile &first, const Profile &second) {
    return merge_profiles(std::array{&first, &second});
}

std::string zipped(std::string_view bytes) {
    std::string all;
    Output out([&](std::string_view piece) { all += piece; });
    Gzip gzip(out);
    gzip.write(bytes);
    gzip.finish();
    out.flush();
    return all;
}

std::string unzipped(std::string_view bytes) {
    std::string all;
    perfattach::gunzip(bytes, [&](std::string_view piece) { all += piece; });
    return all;
}

Profile with_faults() {
    Profile profile = sample_profile();
    profile.other_events = {{"page-faults", ""}};
    profile.flags |= PERFATTACH_PROFILE_WEIGHTED;
    profile.stacks[1].other_values = {7};
    profile.add_up();
    return profile;
}

std::string varint(uint64_t number) {
    std::string bytes;
    for (; number > 127; number >>= 7) {
        bytes += static_cast<char>(number | 128);
    }
    return bytes + static_cast<char>(number);
}
std::string field(uint32_t tag, uint64_t number) {
    return varint(tag << 3) + varint(number);
}
std::string message(uint32_t tag, const std::string &bytes) {
    return varint((tag << 3) | 2) + varint(bytes.size()) + bytes;
}

// A heap profile as another writer might make it: strings first, sparse ids, and nothing packed.
std::string heap_profile(const std::string &sample) {
    std::string bytes;
    for (const char *text : {"", "objects", "count", "space", "bytes", "make", "main"}) {
        bytes += message(6, text);
    }
    return bytes + message(2, sample) + message(1, field(1, 1) + field(2, 2)) +
           message(1, field(1, 3) + field(2, 4)) + message(5, field(1, 70) + field(3, 5)) +
           message(5, field(1, 80) + field(2, 6)) +
           message(4, field(1, 900) + message(4, field(1, 70)) + message(4, field(1, 80)));
}

} // namespace

TEST(every_readable_format_gives_back_its_stacks) {
    for (const Profile &profile : {sample_profile(), wall_profile(), with_faults()}) {
        for (const perfattach_format format : readable) {
            const Profile read = through(profile, format);
            assert_text(sorted_paths(read), sorted_paths(profile));
            assert_int_equal(read.is_wall(), profile.is_wall());
            // What one format lacks must not spoil another.
            for (const perfattach_format next : readable) {
                assert_text(sorted_paths(through(read, next)), sorted_paths(profile));
            }
        }
    }
}

TEST(pprof_gives_back_the_accounts) {
    Profile profile = with_faults();
    profile.title = "process 7 (app)";
    profile.lost_buffer = 1234;
    profile.lost_memory = 1;
    profile.lost_otherwise = 3;
    const Profile read = through(profile, PERFATTACH_FORMAT_PPROF);
    assert_text(read.title, profile.title);
    assert_text(read.event, profile.event);
    assert_text(read.other_events.at(0).name, "page-faults");
    assert_true(read.totals == profile.totals && read.other_totals == profile.other_totals);
    assert_true(read.lost_buffer == 1234 && read.lost_memory == 1 && read.lost_otherwise == 3);
    assert_true(read.time_ns == profile.time_ns && read.duration_ns == profile.duration_ns);
    assert_true(read.period == profile.period && read.source == profile.source);
    assert_int_equal(read.notes.size(), profile.notes.size());
    const std::string json = render(read, PERFATTACH_FORMAT_JSON);
    assert_holds(json, R"("kernelStack":["sys_read"],"count":30)");
    assert_holds(json, R"("page-faults":7})");
    assert_holds(json, "cut_by_copy");
}

TEST(json_gives_back_every_field) {
    Profile timed = sample_profile();
    timed.flags |= PERFATTACH_INFO_FLAG_TIMELINE;
    timed.stacks[0].times = {{timed.time_ns + 5, timed.period}};
    for (const Profile &profile : {with_faults(), timed}) {
        const std::string json = render(profile, PERFATTACH_FORMAT_JSON);
        assert_text(render(parsed(json), PERFATTACH_FORMAT_JSON), json);
    }
}

TEST(files_as_people_save_them_read_the_same) {
    const std::string expected = "app;main 2\napp;main;caf\u00e9 3";
    const std::string json =
        "\uFEFF\r\n[ {\"count\": 2, \"userStack\": [\"main\"], \"comm\": \"app\", \"later\": [{}]},"
        "\r\n{\"comm\":\"app\",\"userStack\":[\"caf\\u00e9\",\"main\"],\"kernelStack\":null,"
        "\"count\":3.0}]\r\n";
    for (const std::string &text : std::vector<std::string>{
             expected, "\uFEFFapp;main 2\r\n\r\napp;main;caf\u00e9 3\r\n",
             "app;main 2\rapp;main;caf\u00e9 3\r",
             "# taken in 2026\n  app;main\t1  \napp;main;caf\u00e9   3\n\napp;main 1",
             zipped("app;main 2\n") + zipped("app;main;caf\u00e9 3\n"),
             std::string(
                 reinterpret_cast<const char *>(u"\uFEFFapp;main 2\r\napp;main;caf\u00e9 3"), 56),
             json}) {
        assert_text(sorted_paths(parsed(text)), expected);
    }
    const Profile profile = sample_profile();
    assert_text(sorted_paths(parsed(unzipped(render(profile, PERFATTACH_FORMAT_PPROF)))),
                sorted_paths(profile));
    assert_text(sorted_paths(parsed("[unknown];f 1")), "[unknown];f 1");
    assert_text(sorted_paths(parsed("a\x1b[2J;b\xff 1")), "a?[2J;b? 1");
    assert_true(parsed("").stacks.empty() && parsed(" [ ]\n").stacks.empty());
}

TEST(another_programs_pprof_keeps_its_value_types) {
    const Profile heap = parsed(heap_profile(field(1, 900) + field(2, 3) + field(2, 4096)));
    for (const Profile &profile : {heap, through(heap, PERFATTACH_FORMAT_PPROF)}) {
        assert_text(sorted_paths(profile), "main;make 4096");
        assert_text(profile.event + "/" + profile.unit, "space/bytes");
        assert_text(profile.other_events.at(0).name, "objects");
        assert_int_equal(profile.other_totals.at(0), 3);
        assert_false(profile.has_counts());
    }
}

TEST(corrupt_files_are_refused_with_the_cause) {
    const std::string pprof = render(sample_profile(), PERFATTACH_FORMAT_PPROF);
    for (const auto &[bytes, words] : std::vector<std::pair<std::string, const char *>>{
             {pprof.substr(0, pprof.size() - 9), "cut short"},
             {pprof + "junk", "corrupt"},
             {unzipped(pprof).substr(0, 150), "file"},
             {heap_profile(field(1, 901) + field(2, 1) + field(2, 1)), "location 901"},
             {heap_profile(field(1, 900) + field(2, 1)), "1 values"},
             {heap_profile(field(1, 900) + field(2, 1) + field(2, UINT64_MAX)), "negative"},
             {render(sample_profile(), PERFATTACH_FORMAT_OTLP), "pprof"},
             {render(sample_profile(), PERFATTACH_FORMAT_SVG), "flame graph"},
             {render(sample_profile(), PERFATTACH_FORMAT_SPEEDSCOPE), "speedscope"},
             {"PERFILE2h", "perf.data"},
             {"a;b 1\n\na;c\n", "line 3"},
             {"a;b -1", "line 1"},
             {"a;b 1 2\na;c 3 4\n", "differential"},
             {R"([{"count":1,"userStack":["a"]},)", "cut short"},
             {R"([{"count":-1,"userStack":[]}])", "count"},
             {R"([{"count":1,"userStack":[1]}])", "userStack"},
             {R"([{"name":"x"}])", "is no stack"},
             {R"([{"a":)" + std::string(100'000, '['), "too deeply"}}) {
        assert_refused(parsed(bytes), SYNTAX, words);
    }
}

TEST(huge_files_are_refused) {
    const Folder folder;
    folder.write("sparse", "");
    assert_int_equal(truncate(folder.path("sparse").c_str(), off_t{1} << 40), 0);
    const Fd sparse(open(folder.path("sparse").c_str(), O_RDONLY | O_CLOEXEC));
    assert_refused(read_profile(sparse.get(), "sparse"), LIMIT, "256 MiB");
    const std::string member = zipped(std::string(1 << 20, '\n'));
    std::string bomb;
    for (size_t size = 0; size <= PERFATTACH_READ_MAX_BYTES; size += 1 << 20) {
        bomb += member;
    }
    assert_refused(parsed(bomb), LIMIT, "unzipped");
    assert_refused(parsed("a 9223372036854775807\nb 1"), LIMIT, "63 bits");
    assert_refused(parsed(join(std::vector<std::string>(65'538, "a"), ";") + " 1"), LIMIT,
                   "more frames");

    std::string one_name_many_times = heap_profile(field(2, 1) + field(2, 1)) +
                                      message(6, std::string(1 << 20, 'x')) +
                                      message(5, field(1, 1) + field(2, 7));
    for (uint64_t id = 1; id < 2000; id++) {
        one_name_many_times += message(4, field(1, id) + field(3, id) + message(4, field(1, 1)));
    }
    assert_refused(parsed(one_name_many_times), LIMIT, "1 GiB");
}

TEST(a_merge_adds_up_stacks_and_losses) {
    Profile profile = with_faults();
    profile.lost_buffer = 2;
    const Profile twice = merged(profile, profile);
    assert_int_equal(twice.stacks.size(), profile.stacks.size());
    assert_int_equal(twice.stacks.front().values[sample_count], 80);
    assert_true(twice.other_totals.at(0) == 14 && twice.lost_buffer == 4);
    assert_int_equal(twice.duration_ns, 2 * profile.duration_ns);

    const Profile mixed =
        merged(through(profile, PERFATTACH_FORMAT_JSON), through(profile, PERFATTACH_FORMAT_PPROF));
    assert_text(sorted_paths(mixed), sorted_paths(twice));
    assert_text(sorted_paths(merged(parsed(""), profile)), sorted_paths(profile));
}

TEST(a_merge_of_two_rates_goes_by_time) {
    const auto at_period = [](const char *function, uint64_t period) {
        return parsed(fmt::format(
            R"([{{"comm":"a","userStack":["{0}"],"count":10,"weight":{1},"values":{{"cpu-clock":{1}}}}}])",
            function, 10 * period));
    };
    const Profile both = merged(at_period("fast", 1000), at_period("slow", 20000));
    assert_text(sorted_paths(both), "a;fast 10000\na;slow 200000");
    assert_text(sorted_paths(through(both, PERFATTACH_FORMAT_PPROF)), sorted_paths(both));
}

TEST(a_merge_leaves_out_what_some_lack_and_refuses_what_differs) {
    const Profile profile = sample_profile();
    const Profile fewer = merged(with_faults(), profile);
    assert_true(fewer.other_events.empty());
    assert_holds(render(fewer, PERFATTACH_FORMAT_SVG), "page-faults' are left out");
    const Profile counts = merged(profile, through(profile, PERFATTACH_FORMAT_FOLDED));
    assert_true(!counts.has_weights() && counts.totals[sample_count] == 200);
    assert_holds(render(counts, PERFATTACH_FORMAT_SVG), "the weights of");

    const Profile heap = parsed(heap_profile(field(1, 900) + field(2, 3) + field(2, 4096)));
    assert_refused(merged(profile, heap), INVALID_ARGUMENT, "'space'");
    assert_refused(merged(profile, wall_profile()), INVALID_ARGUMENT, "wall-clock");
    assert_refused(merged(parsed("a;b 1"), heap), INVALID_ARGUMENT, "has none");
    assert_refused(compare_profiles(heap, profile), INVALID_ARGUMENT, "'space'");
}

TEST(a_differential_flame_graph_colours_only_what_is_beyond_noise) {
    Profile comparison =
        compare_profiles(parsed("v1;main;gone 200\nv1;main;grew 300\nv1;main;same 500\n"),
                         parsed("v2;main;grew 980\nv2;main;same 1020\n"));
    assert_holds(render(comparison, PERFATTACH_FORMAT_SVG), "any change may be sampling noise");
    comparison.flags &= ~uint32_t{PERFATTACH_INFO_FLAG_UNKNOWN_UNIT};
    const std::string svg = render(comparison, PERFATTACH_FORMAT_SVG);
    assert_holds(svg, "</tspan> within sampling noise");
    for (const char *part :
         {"main\tsame\n", "gone\tless c2\n", "grew\tmore c1\n", "same\tsame\n",
          "gone (20.00% before, 0.00% after)", "grew (30.00% before, 49.00% after)",
          "1,000 before, 2,000 after (+100.0%)"}) {
        assert_holds(svg, part);
    }
    assert_text(sorted_paths(comparison), "main;grew 980\nmain;same 1020");
    assert_refused(merged(comparison, comparison), INVALID_ARGUMENT, "comparison");
}

TEST(the_unit_of_folded_values_stays_unknown) {
    const Profile folded = parsed("app;f 5000\n");
    const Profile counted = parsed(R"([{"comm":"app","userStack":["f"],"count":5}])");
    for (const perfattach_format format : readable) {
        assert_true(through(folded, format).has_unknown_unit());
        assert_int_equal(through(sample_profile(), format).has_unknown_unit(),
                         format == PERFATTACH_FORMAT_FOLDED);
    }
    assert_true(merged(counted, folded).has_unknown_unit());
    assert_true(compare_profiles(folded, counted).has_unknown_unit());
    assert_true(compare_profiles(counted, folded).has_unknown_unit());
    assert_false(compare_profiles(counted, merged(counted, parsed(""))).has_unknown_unit());
}

TEST(a_flame_graph_says_what_when_and_how) {
    Profile profile = sample_profile();
    profile.title = "process 7 (<app>)";
    profile.time_ns = 1'700'000'000'000'000'000;
    profile.period = 1'001'001;
    const std::string svg = render(profile, PERFATTACH_FORMAT_SVG);
    assert_holds(svg, ">process 7 (&lt;app&gt;)</text>");
    assert_holds(svg, "2023-11-14 22:13:20 UTC \u00B7 999 Hz");
}

TEST(the_first_events_samples_survive_json_and_merging) {
    // Ten samples of the clock and ninety of the faults, and one stack that has only faults.
    const auto with_period = [](uint64_t period) {
        return parsed(fmt::format(
            R"([{{"userStack":["f"],"count":60,"weight":{0}0,"period":{0},"values":{{"cpu-clock":{0}0,"faults":50}}}},)"
            R"({{"userStack":["g"],"count":40,"weight":0,"values":{{"cpu-clock":0,"faults":40}}}}])",
            period));
    };
    const Profile fast = with_period(1000);
    assert_int_equal(through(fast, PERFATTACH_FORMAT_JSON).period, 1000);
    assert_int_equal(merged(fast, with_period(3000)).period, 2000);
    assert_int_equal(compare_profiles(fast, fast).totals[sample_count], 10);
    assert_text(sorted_paths(fast), "f 10");
    const Profile folded = parsed("f 5");
    assert_int_equal(compare_profiles(folded, fast).totals[event_weight], 10);
    const Profile counts = merged(folded, fast);
    assert_true(counts.totals[sample_count] == 15 && counts.stacks.size() == 2);
}

TEST(the_function_that_starts_a_folded_stack_is_kept) {
    const Profile before = parsed("a;x 500\nb;x 100\nc 400\n");
    const std::string svg = render(compare_profiles(before, parsed("a;x 100\nb;x 500\nc 400\n")),
                                   PERFATTACH_FORMAT_SVG);
    for (const char *part : {"a\tless c2\n", "b\tmore c2\n", "c\tsame\n"}) {
        assert_holds(svg, part);
    }
    const Profile read = through(before, PERFATTACH_FORMAT_PPROF);
    assert_text(sorted_paths(read), "a;x 500\nb;x 100\nc 400");
    std::set<std::string_view> functions;
    for (const Profile::Location &location : read.locations) {
        functions.insert(location.lines.at(0).function.view());
    }
    assert_true(functions == (std::set<std::string_view>{"a", "b", "c", "x"}));
}

TEST(folded_stacks_may_be_empty_and_end_in_the_kernel) {
    const Profile profile = parsed("app;read;do_syscall_64;ksys_read 50\n 4\n");
    assert_int_equal(profile.totals[sample_count], 54);
    assert_holds(render(profile, PERFATTACH_FORMAT_JSON),
                 R"("userStack":["read"],"kernelStack":["ksys_read","do_syscall_64"])");
}
