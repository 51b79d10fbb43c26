// SPDX-License-Identifier: MIT
// Real readers open the outputs: go tool pprof, and Chromium.
#include "base/fd.hpp"
#include "report/reading.hpp"
#include "unit/report_samples.hpp"

#include <fcntl.h>
#include <unistd.h>

using namespace perfattach;
using namespace unit;

namespace {

void require_program(const char *name) {
    if (output_of({}, fmt::format("command -v {} || true", name)).empty()) {
        print_message("skipped: needs %s\n", name);
        skip();
    }
}

} // namespace

TEST(go_tool_pprof_reads_every_frame) {
    require_program(GO_PROGRAM);
    const Folder folder;
    folder.write("cpu.pprof", render(sample_profile(), PERFATTACH_FORMAT_PPROF));
    const auto pprof = [&](const std::string &flags) {
        return output_of(folder, GO_PROGRAM " tool pprof -sample_index=samples " + flags +
                                     " cpu.pprof >out 2>&1 && tr -s ' \n' ' ' <out");
    };
    const std::string traces = pprof("-traces");
    for (const std::string &part : std::initializer_list<std::string>{
             "File: app Build ID: abcdef",
             "ring source 16 KiB stack copy 10 samples with a cut stack",
             " 40 helper (inline) work main -",
             " 30 sys_read libc.so.6+0x2724a main -",
             " 10 work [truncated] -",
             fmt::format(" 4 [unknown]+0xdead {} -", awkward),
             " 1 [no stack] -",
         }) {
        assert_holds(traces, part);
    }
    assert_holds(pprof("-top -lines -tagfocus=tid=11"), " 15 15.00% helper app.h:4 (inline)");
}

TEST(go_tool_pprof_keeps_frames_with_no_address_apart_and_sums_a_functions_kinds) {
    require_program(GO_PROGRAM);
    const Folder folder;
    folder.write("cpu.pprof", render(managed_profile(), PERFATTACH_FORMAT_PPROF));
    // With two files it merges, which is where equal addresses could become one location.
    const auto pprof = [&](const std::string &flags) {
        return output_of(folder, GO_PROGRAM " tool pprof -sample_index=samples " + flags +
                                     " cpu.pprof cpu.pprof >out 2>&1 && tr -s ' \n' ' ' <out");
    };
    const std::string lines = pprof("-top -lines");
    assert_holds(lines, " 80 40.00% run /srv/a/job.py:3 ");
    assert_holds(lines, " 50 25.00% run /srv/b/job.py:9 ");
    assert_holds(pprof("-top"), " 60 30.00% Shop.sell ");
    pprof("-proto -output merged.pprof");
    const Fd merged(open(folder.path("merged.pprof").c_str(), O_RDONLY | O_CLOEXEC));
    assert_holds(render(read_profile(merged.get(), ""), PERFATTACH_FORMAT_ANNOTATED),
                 "java;main;Shop.sell_[j];Cart.sum_[j] 40\njava;main;Shop.sell_[0] 20\n");
}

static void use_in_browser(const Profile &profile) {
    std::string svg = render(profile, PERFATTACH_FORMAT_SVG);
    svg.insert(svg.rfind("</svg>"), "<script href='file://" BROWSER_SCRIPT "'/>");
    const Folder folder;
    folder.write("graph.svg", svg);
    const std::string page = output_of(
        folder, fmt::format("HOME=$PWD chromium --headless {} --disable-gpu --disable-quic "
                            "--no-first-run --disable-background-networking --disable-sync "
                            "--disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' "
                            "--user-data-dir=data --window-size=1200,800 --dump-dom graph.svg",
                            geteuid() == 0 ? "--no-sandbox" : ""));
    const size_t verdict = page.find("<desc>");
    assert_text(verdict == std::string::npos ? page
                                             : page.substr(verdict, page.find("</desc>") - verdict),
                "<desc>passed");
}

TEST(the_flame_graph_works_in_chromium) {
    require_program("chromium");
    // One stack is too narrow to be drawn before a zoom, and deeper than all the others.
    Profile profile = sample_profile();
    for (Profile::Stack &stack : profile.stacks) {
        stack.values[sample_count] *= 100;
    }
    profile.stacks[4].values[sample_count]--;
    profile.stacks.push_back({2, {3, 3, 3, 3, 3, 6}, {1}});

    use_in_browser(profile);
    use_in_browser(wall_profile());
    use_in_browser(managed_profile());
}
