// SPDX-License-Identifier: MIT
// The kinds and runtimes of frames, in each format and back.
#include "profile/compare.hpp"
#include "profile/merge.hpp"
#include "report/frame_kinds.hpp"
#include "report/reading.hpp"
#include "unit/report_samples.hpp"

using namespace perfattach;
using namespace unit;

namespace {

constexpr std::string_view annotated_lines = "python;main;run_[0] 40\n"
                                             "python;main;run_[0];sys_read_[k] 25\n"
                                             "java;main;Shop.sell_[j];Cart.sum_[j] 20\n"
                                             "java;main;Shop.sell_[0] 10\n"
                                             "node;main;tick_[j] 5\n";

std::string annotated(const Profile &profile) {
    return render(profile, PERFATTACH_FORMAT_ANNOTATED);
}

Profile reread(const Profile &profile, perfattach_format format) {
    return parse_profile(render(profile, format), "file");
}

// Each stack's innermost frame.
std::string leaves(const Profile &profile) {
    std::string text;
    for (const Profile::Stack &stack : profile.stacks) {
        const Profile::Location &leaf = profile.locations[stack.locations.at(0)];
        const Profile::Mapping &mapping = profile.mappings[leaf.mapping];
        text += fmt::format("{}/{}/{}/{} ", leaf.lines.at(0).function.view(), kind_name(leaf.kind),
                            mapping.runtime, mapping.file);
    }
    return text;
}

} // namespace

TEST(folded_stacks_mark_a_runtimes_frames_and_annotated_ones_mark_all) {
    assert_text(render(managed_profile(), PERFATTACH_FORMAT_FOLDED),
                "python;main;run_[0] 40\n"
                "python;main;run_[0];sys_read 25\n"
                "java;main;Shop.sell_[j];Cart.sum_[j] 20\n"
                "java;main;Shop.sell_[0] 10\n"
                "node;main;tick 5\n");
    assert_text(annotated(managed_profile()), annotated_lines);
}

TEST(a_name_cannot_pose_as_another_kind) {
    Profile profile = managed_profile();
    profile.locations[0].lines[0].function = "main_[k]";
    profile.locations[2].lines[0].function = "run_[k]";
    profile.stacks.resize(1);
    assert_text(annotated(profile), "python;main_(k);run_[k]_[0] 40\n");
    assert_text(leaves(reread(profile, PERFATTACH_FORMAT_ANNOTATED)), "run_[k]/interpreted// ");
}

TEST(kinds_survive_every_readable_format_and_a_merge) {
    constexpr std::array formats{PERFATTACH_FORMAT_PPROF, PERFATTACH_FORMAT_JSON,
                                 PERFATTACH_FORMAT_ANNOTATED};
    for (const perfattach_format first : formats) {
        const Profile read = reread(managed_profile(), first);
        assert_text(annotated(merge_profiles(std::array{&read})), annotated_lines);
        for (const perfattach_format second : formats) {
            assert_text(annotated(reread(read, second)), annotated_lines);
        }
    }
    const std::string common = "run/interpreted/cpython/ sys_read/kernel//[kernel] "
                               "Cart.sum/jit/jvm/ Shop.sell/interpreted/jvm/ tick/jit//";
    const Profile from_pprof = reread(managed_profile(), PERFATTACH_FORMAT_PPROF);
    assert_text(leaves(from_pprof), common + "/memfd:code ");
    assert_text(leaves(merge_profiles(std::array{&from_pprof, &from_pprof})),
                common + "/memfd:code ");
    assert_text(leaves(reread(managed_profile(), PERFATTACH_FORMAT_JSON)), common + " ");
}

TEST(async_profilers_lines_start_with_a_frame) {
    const Profile profile = parse_profile("Main.main_[0];A.f_[1];B.g_[i] 3\nclone;gc 1\n", "");
    assert_text(render(profile, PERFATTACH_FORMAT_FOLDED),
                "Main.main_[0];A.f_[j];B.g_[j] 3\nclone;gc 1\n");
    assert_int_equal(profile.stacks.at(0).locations.size(), 3);
}

TEST(json_has_a_kind_and_a_runtime_for_each_user_name) {
    assert_holds(render(managed_profile(), PERFATTACH_FORMAT_JSON),
                 R"("userKinds":["jit","jit","native"],"userRuntimes":["jvm","jvm",""])");
    const auto leaf_with = [](std::string_view members) {
        return leaves(
            parse_profile(fmt::format(R"([{{{},"userStack":["f"],"count":1}}])", members), ""));
    };
    assert_text(leaf_with(R"("userKinds":["jit"],"userRuntimes":["jvm"])"), "f/jit/jvm/ ");
    assert_text(leaf_with(R"("userKinds":["jit","jit"],"userRuntimes":[])"), "f/native// ");
    assert_text(leaf_with(R"("userKinds":["kernel"],"userRuntimes":["a] b"])"), "f/native// ");
}

TEST(speedscope_tells_frames_apart_by_kind_and_source_file) {
    const std::string text = render(managed_profile(), PERFATTACH_FORMAT_SPEEDSCOPE);
    for (const char *frame : {R"("run","file":"[cpython interpreted code] /srv/a/job.py")",
                              R"("run","file":"[cpython interpreted code] /srv/b/job.py")",
                              R"("Cart.sum","file":"[jvm jit code] Cart.java")",
                              R"("Shop.sell","file":"[jvm interpreted code] Shop.java")",
                              R"("tick","file":"[jit code] /memfd:code")"}) {
        assert_holds(text, frame);
    }
}

TEST(the_flame_graph_has_a_class_and_a_legend_for_each_kind) {
    const std::string svg = render(managed_profile(), PERFATTACH_FORMAT_SVG);
    for (const char *part : {"main\tnative s", "run\tinterpreted s", "Shop.sell\tjit s",
                             "Shop.sell\tinterpreted s", "tick\tjit s", "sys_read\tkernel s",
                             "</tspan> JIT-compiled\n", "</tspan> interpreted\n"}) {
        assert_holds(svg, part);
    }
    assert_false(render(sample_profile(), PERFATTACH_FORMAT_SVG).find("</tspan> interpreted") !=
                 std::string::npos);

    Profile wall = wall_profile();
    wall.locations[3].kind = FrameKind::jit;
    assert_holds(render(wall, PERFATTACH_FORMAT_SVG), R"(<rect class="jit stripe")");
}

TEST(a_function_that_became_compiled_has_not_changed) {
    const Profile comparison =
        compare_profiles(parse_profile("java;f_[0] 900\njava;g_[j] 100\n", ""),
                         parse_profile("java;f_[j] 900\njava;g_[j] 100\n", ""));
    assert_holds(render(comparison, PERFATTACH_FORMAT_SVG), "f (90.00% before, 90.00% after)");
}
