// SPDX-License-Identifier: MIT
// Scripted samples and task records in, a profile out.
#include "unit/scripted_profiler.hpp"

using namespace unit;

extern "C" {
[[gnu::noinline]] void first_function() {
    asm volatile("nop");
}
[[gnu::noinline]] void second_function() {
    asm volatile("nop; nop");
}
}

namespace {

// A process 10 named "app", that has this program's code.
struct App : ScriptedProfiler {
    explicit App(uint32_t flags = 0) : ScriptedProfiler(flags) {
        exec(10, "app");
        map(10, code);
    }

    Extent code = own_code_at(code_start);
    uint64_t first = address_in(code, first_function);
    uint64_t second = address_in(code, second_function);
};

} // namespace

TEST(samples_are_counted_by_stack_and_named_from_the_mapped_file) {
    App app;
    app.sample(10, {app.second});
    app.sample(10, {app.first});
    app.sample(10, {app.first});
    const Profile profile = app.take();
    assert_text(describe(profile), "2 app 10/10 first_function, 1 app 10/10 second_function");
    assert_true(profile.totals == (Values{3, 3000}));
    assert_text(profile.tasks.at(0).executable, app.code.path);
    assert_true(profile.locations.at(0).kind == FrameKind::native && profile.notes.empty());
    assert_text(describe(app.take()), "");
}

TEST(a_sample_has_the_program_of_its_time) {
    App app;
    app.sample(10, {app.first});
    app.sample(10, {app.first});
    app.exec(10, "other");
    app.sample(10, {app.first});
    assert_text(describe(app.take()), "2 app 10/10 first_function, 1 other 10/10 ?");
}

TEST(a_child_has_its_parents_code_and_name) {
    App app;
    app.add({.kind = Change::Kind::fork, .pid = 11, .tid = 11, .parent_pid = 10, .parent_tid = 10});
    app.sample(11, {app.first});
    assert_text(describe(app.take()), "1 app 11/11 first_function");
}

TEST(what_a_sample_says_of_its_task_is_preferred_to_the_history) {
    App app;
    for (const auto mount_namespace : {std::optional<uint64_t>(77), std::optional<uint64_t>()}) {
        app.sample(10, {app.first}, [&](RawSample &sample) {
            sample.task = {"renamed", mount_namespace};
            sample.cgroup_id = 5;
        });
    }
    const Profile profile = app.take();
    assert_text(describe(profile), "2 renamed 10/10 first_function");
    assert_int_equal(profile.tasks.at(0).mount_namespace, 77);
    assert_int_equal(profile.tasks.at(0).cgroup_id, 5);
}

TEST(merged_threads_have_the_name_of_the_first) {
    App app(PERFATTACH_PROFILE_NO_THREADS);
    app.sample(10, {app.first});
    app.sample(10, {app.first}, [](RawSample &sample) {
        sample.tid = 12;
        sample.task = {"worker"};
    });
    assert_text(describe(app.take()), "2 app 10/0 first_function");
}

TEST(with_no_task_records_a_new_code_version_means_another_program) {
    App app;
    app.replay.gives_changes = false;
    for (const uint64_t image : {1, 1, 2}) {
        app.sample(10, {app.first}, [&](RawSample &sample) {
            sample.task = {"app"};
            sample.code_version = {image, 0};
        });
    }
    assert_text(describe(app.take()), "2 app 10/10 first_function, 1 app 10/10 ?");
}

TEST(after_lost_records_old_mappings_name_nothing_and_a_note_says_so) {
    App app;
    app.add({.kind = Change::Kind::lost});
    app.sample(10, {app.first});
    const Profile profile = app.take();
    assert_text(describe(profile), "1  10/10 ?");
    assert_int_equal(profile.notes.at(0).reason(), PERFATTACH_REASON_GAP);
}

TEST(kernel_frames_come_first_and_a_precise_address_can_take_their_place) {
    constexpr std::array<uint64_t, 1> in_kernel{0xffffffffc0000010};
    App app;
    app.add({.kind = Change::Kind::kernel_map,
             .extent = {0xffffffffc0000000, 0xffffffffc0001000, 0, 0, 0, "bpf_prog"}});
    for (const auto precise : {std::optional<uint64_t>(), {}, std::optional(app.second)}) {
        app.sample(10, {app.first}, [&](RawSample &sample) {
            sample.kernel = in_kernel;
            sample.precise_address = precise;
        });
    }
    const Profile profile = app.take();
    assert_text(describe(profile),
                "2 app 10/10 bpf_prog<first_function, 1 app 10/10 second_function");
    assert_true(profile.locations.at(0).kind == FrameKind::kernel);
    assert_int_equal(profile.locations.at(0).address, 0);
}

TEST(code_in_no_file_is_named_by_the_jit_runtime) {
    ScriptedProfiler profiler;
    const std::string status = fmt::format("Uid:\t{0}\t{0}\t{0}\t{0}\nNStgid:\t10\t1\n", getuid());
    profiler.machine.write("proc/10/status", status);
    profiler.machine.write("proc/10/maps", "10000-11000 rwxp 00000000 00:00 0\n");
    profiler.exec(10, "jit");
    profiler.map(10, {code_start, code_start + 0x1000});
    profiler.machine.write("proc/10/root/tmp/perf-1.map", "10000 10 generated\n");
    profiler.sample(10, {code_start});
    const Profile profile = profiler.take();
    assert_text(describe(profile), "1 jit 10/10 generated");
    assert_true(profile.locations.at(0).kind == FrameKind::jit);
    assert_true(profile.mappings.at(profile.locations.at(0).mapping).kind == FrameKind::jit);
}
