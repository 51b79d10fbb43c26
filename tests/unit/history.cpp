// SPDX-License-Identifier: MIT
// What a process had mapped, by time.
#include "process/history.hpp"

#include "unit/scripted_profiler.hpp"

using namespace unit;

namespace {

struct Past {
    using Kind = Change::Kind;

    explicit Past(size_t memory = 64 << 20) : budget(memory, 0) {}

    static Change exec(uint64_t time, pid_t pid) { return {Kind::exec, time, pid, pid}; }
    static Change map(uint64_t time, pid_t pid, uint64_t start, uint64_t limit, const char *path) {
        return {
            .kind = Kind::map, .time = time, .pid = pid, .extent = {start, limit, 0, 1, 1, path}};
    }

    // Such as "/lib+0x10".
    std::string code_at(uint64_t time, pid_t pid, uint64_t address) {
        history.advance_to(time);
        const Region *region = history.process(pid, pid).region_at(address);
        return region ? fmt::format("{}+{:#x}", region->path, region->offset_of(address)) : "none";
    }

    EmptyMachine machine;
    Budget budget;
    History history{machine, budget, [] {}};
};

} // namespace

TEST(changes_apply_in_the_order_of_their_times_and_no_sooner) {
    Past past;
    past.history.enqueue({Past::map(30, 1, 0x2000, 0x3000, "/new"), Past::exec(10, 1)});
    past.history.enqueue({Past::map(20, 1, 0x1000, 0x4000, "/old")});
    assert_text(past.code_at(25, 1, 0x2010), "/old+0x1010");
    assert_text(past.code_at(35, 1, 0x2010), "/new+0x10");
    assert_text(past.code_at(35, 1, 0x3010), "/old+0x2010");
}

TEST(a_child_keeps_its_mappings_when_its_parent_execs) {
    Past past;
    past.history.enqueue({Past::exec(10, 1),
                          Past::map(20, 1, 0x1000, 0x2000, "/app"),
                          {Change::Kind::fork, 30, 2, 2, 1, 1},
                          Past::exec(40, 1)});
    assert_text(past.code_at(50, 2, 0x1000), "/app+0x0");
    assert_text(past.code_at(50, 1, 0x1000), "none");
}

TEST(procfs_tells_of_an_unknown_process_but_not_of_what_it_maps_later) {
    Past past;
    past.machine.write("proc/1/task/1/maps", "1000-2000 r-xp 00000000 00:01 1 /app\n"
                                             "2000-3000 rw-p 00001000 00:01 1 /app\n"
                                             "5000-6000 r-xp 00000000 00:01 1 /later\n");
    past.history.enqueue({Past::map(100, 1, 0x5000, 0x6000, "/later")});
    assert_text(past.code_at(50, 1, 0x1000), "/app+0x0");
    assert_text(past.code_at(50, 1, 0x2000), "none");
    assert_text(past.code_at(50, 1, 0x5000), "none");
    assert_text(past.code_at(150, 1, 0x5000), "/later+0x0");
}

TEST(after_lost_records_only_what_procfs_still_shows_is_trusted) {
    Past past;
    past.machine.write("proc/1/task/1/maps", "1000-2000 r-xp 00000000 00:01 1 /stays\n");
    past.history.enqueue({Past::exec(10, 1),
                          Past::map(20, 1, 0x1000, 0x2000, "/stays"),
                          Past::map(20, 1, 0x5000, 0x6000, "/goes"),
                          {.time = 30, .until = 60}});
    assert_text(past.code_at(50, 1, 0x1000), "/stays+0x0");
    assert_text(past.code_at(50, 1, 0x5000), "none");
    assert_true(past.history.take_loss());
    assert_false(past.history.take_loss());
}

TEST(a_full_history_forgets_the_processes_that_were_sampled_longest_ago) {
    Past past(1 << 20);
    for (pid_t pid = 1; pid <= 2000; pid++) {
        past.history.enqueue({Past::exec(pid, pid), Past::map(pid, pid, 0x1000, 0x2000, "/app")});
        assert_text(past.code_at(pid, 1, 0x1000), "/app+0x0");
        assert_true(past.budget.used(Budget::history) <= past.budget.allowance(Budget::history));
    }
    assert_text(past.code_at(2000, 2, 0x1000), "none");
    assert_text(past.code_at(2000, 2000, 0x1000), "/app+0x0");
}
