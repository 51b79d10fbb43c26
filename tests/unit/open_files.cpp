// SPDX-License-Identifier: MIT
// When the files of profiled processes are closed.
#include "process/open_files.hpp"

#include "kernel/clock.hpp"
#include "unit/scripted_profiler.hpp"

#include <sys/resource.h>

using namespace unit;

namespace {

// It names everything "name" while it is open.
struct FakeFile final : NameSource {
    FakeFile() : NameSource("/fake") {}

    std::vector<Symbol> name(std::span<const CodePlace> places, size_t /*memory*/) override {
        return std::vector(places.size(), Symbol{{{is_open ? "name" : "closed"}}});
    }
    void close_files() override { is_open = false; }
    bool is_awaited() override { return will_be_written; }

    bool is_open = true;
    bool will_be_written = false;
};

// It has room for four files. Thread 1 is alive.
struct FileCache {
    FileCache() {
        machine.write("proc/1/root/file", "");
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        const rlimit low{32, limit.rlim_max};
        setrlimit(RLIMIT_NOFILE, &low);
        files.emplace(machine, 1 << 20);
        setrlimit(RLIMIT_NOFILE, &limit);
    }

    std::shared_ptr<FakeFile> add(pid_t user = 1) {
        // Files are ordered by a coarse clock.
        for (const auto before = coarse_now(); coarse_now() == before;) {
            pause_briefly();
        }
        auto file = std::make_shared<FakeFile>();
        files->add(file, user);
        return file;
    }

    EmptyMachine machine;
    std::optional<OpenFiles> files;
};

} // namespace

TEST(a_full_cache_closes_the_least_recently_used_file_that_is_not_pinned) {
    FileCache cache;
    const auto pinned = cache.add();
    const OpenFiles::Pin pin = cache.files->pin(pinned.get(), 1);
    const auto used_again = cache.add();
    const auto oldest = cache.add();
    const auto newer = cache.add();
    cache.files->pin(used_again.get(), 1);
    cache.add();
    assert_true(pinned->is_open && used_again->is_open && newer->is_open);
    assert_false(oldest->is_open);
    assert_false(static_cast<bool>(cache.files->pin(oldest.get(), 1)));
}

TEST(a_file_names_what_is_wanted_before_it_is_closed) {
    FileCache cache;
    Budget budget(64 << 20, 0);
    const auto file = cache.add();
    const std::shared_ptr<NameList> list = file->new_list(budget);
    const uint32_t index = list->want({0x10});
    assert_false(cache.files->close_unused(0));
    assert_false(file->is_open);
    assert_text(list->take(index).lines.at(0).function.view(), "name");
}

TEST(a_file_is_closed_soon_after_its_processes_have_gone_unless_it_is_awaited) {
    FileCache cache;
    const auto of_the_living = cache.add(1);
    const auto awaited = cache.add(2);
    const auto of_the_gone = cache.add(2);
    awaited->will_be_written = true;
    for (const uint64_t deadline = monotonic_now() + (30 * second);
         of_the_gone->is_open && monotonic_now() < deadline; pause_briefly()) {
        assert_true(cache.files->close_unused(3600 * second));
    }
    assert_false(of_the_gone->is_open);
    assert_true(of_the_living->is_open && awaited->is_open);
}
