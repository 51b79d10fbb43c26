// SPDX-License-Identifier: MIT
// Names of code from a JIT.
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "process/process_files.hpp"
#include "runtimes/jit/perf_map.hpp"
#include "unit/names.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

using namespace names;

namespace {

// A process with pid 7, and its /tmp.
struct Jit {
    explicit Jit(uint64_t began_at = 0, uid_t user = getuid())
        : map({open_path(tmp.path("")), 7, {user, {}, true}, began_at, [this] {
                   return ended_at;
               }}) {}

    void append(std::string_view lines, off_t offset = 0) const {
        const Fd file(open(tmp.path("perf-7.map").c_str(),
                           O_WRONLY | O_CREAT | O_CLOEXEC | (offset == 0 ? O_APPEND : 0), 0644));
        assert_int_equal(pwrite(file.get(), lines.data(), lines.size(), offset), lines.size());
    }

    // A time that is told apart from those of the writes around it.
    static uint64_t a_while_later() {
        std::this_thread::sleep_for(std::chrono::milliseconds(25));
        const uint64_t time = monotonic_now();
        std::this_thread::sleep_for(std::chrono::milliseconds(25));
        return time;
    }

    CodePlace sample(uint64_t address) { return map.place_of(address, a_while_later()); }
    std::string name(CodePlace place) { return functions(map.name({&place, 1}, plenty)); }

    unit::Folder tmp;
    uint64_t ended_at = 0;
    PerfMap map;
};

std::vector<Symbol> from_map(const std::string &content, const std::vector<uint64_t> &addresses) {
    Jit jit;
    jit.append(content);
    const uint64_t time = Jit::a_while_later();
    std::vector<CodePlace> places;
    places.reserve(addresses.size());
    for (const uint64_t address : addresses) {
        places.push_back(jit.map.place_of(address, time));
    }
    return jit.map.name(places, plenty);
}

// This process, as if it had begun after the map was made, and had written these lines to it.
std::string names_after_an_earlier_process(int flags, bool stays_open, const std::string &lines,
                                           const std::vector<uint64_t> &addresses,
                                           std::optional<MissingNames> lack) {
    const unit::Folder tmp;
    tmp.write("perf-7.map", "1000 10 stale\n");
    const uint64_t began_at = Jit::a_while_later();
    Fd file(open(tmp.path("perf-7.map").c_str(), O_WRONLY | O_CLOEXEC | flags));
    assert_int_equal(write(file.get(), lines.data(), lines.size()), lines.size());
    if (!stays_open) {
        file = Fd();
    }
    ProcessFiles process(Kernel::real(), std::make_shared<Image>(getpid(), began_at));
    PerfMap map({.tmp = open_path(tmp.path("")),
                 .pid = 7,
                 .rights = {getuid(), {}, true},
                 .began_at = began_at,
                 .lowest_random_address = 0x8000,
                 .has_written_all_of = [&](std::string_view name, const FileStamp &stamp) {
                     return process.has_written_all_of(name, stamp);
                 }});
    const uint64_t time = Jit::a_while_later();
    std::vector<CodePlace> places;
    places.reserve(addresses.size());
    for (const uint64_t address : addresses) {
        places.push_back(map.place_of(address, time));
    }
    const std::string names = functions(map.name(places, plenty));
    assert_true(map.take_missing_names() == lack);
    return names;
}

// These lines, then blank ones, and then the start of another that ends a block of 4,096 bytes.
std::string as_block(std::string lines, std::string_view cut_line) {
    lines.resize(4096 - cut_line.size(), '\n');
    return lines.append(cut_line);
}

} // namespace

TEST(a_perf_map_names_the_bytes_of_each_entry) {
    const auto symbols = from_map("1000 10 first\n2000 20 JS:*second /a b.js:1\n",
                                  {0xfff, 0x1000, 0x100f, 0x1010, 0x201f, 0x2020});
    assert_text(functions(symbols), "? first first ? JS:*second /a b.js:1 ?");
    assert_int_equal(symbols[4].offset, 0x1f);
}

TEST(a_later_line_of_a_perf_map_wins) {
    assert_text(functions(from_map("1000 100 old\n1010 10 new\n2010 10 old\n2000 100 new\n",
                                   {0x1000, 0x1010, 0x1020, 0x2010})),
                "old new old new");
}

TEST(perf_maps_are_read_as_jits_write_them) {
    assert_text(
        functions(from_map("0x0000000000001000 0x10 java\r\n\nnonsense\n1000 10\n1000 0 no\n"
                           "1000 zz no\n 2A00\t1F   spaced \nffffffffffffff00 1000 wraps\n"
                           "3000 10 _ZN3jit4workEv",
                           {0, 0x1000, 0x2a1e, 0x3000, UINT64_MAX - 1})),
        "? java spaced jit::work wraps");
}

TEST(a_giant_line_of_a_perf_map_is_cut) {
    const auto symbols =
        from_map("1000 10 " + std::string(1 << 20, 'x') + "\n2000 10 next\n", {0x1000, 0x2000});
    assert_in_range(symbols[0].lines.at(0).function.size(), 4000, 4096);
    assert_text(functions({symbols[1]}), "next");
}

TEST(of_an_endless_perf_map_only_the_end_is_read) {
    for (const off_t size : {off_t{PerfMap::most_bytes}, off_t{1} << 38}) {
        Jit jit;
        jit.append("1000 10 early\n");
        jit.append("\n2000 10 late\n", size);
        assert_text(jit.name(jit.sample(0x1000)), "?");
        assert_text(jit.name(jit.sample(0x2000)), "late");
    }
}

TEST(replaced_code_has_the_name_that_it_had_when_it_was_sampled) {
    Jit jit;
    jit.append("1000 10 first\n2000 10 steady\n");
    const CodePlace before = jit.sample(0x1000);
    const CodePlace steady = jit.sample(0x2000);
    const uint64_t unsure = Jit::a_while_later();
    jit.append("1000 10 second\n");
    const CodePlace between = jit.map.place_of(0x1000, unsure);
    const CodePlace after = jit.sample(0x1000);
    for (int i = 0; i < 12; i++) {
        jit.append("3000 10 other\n");
        assert_true(jit.sample(0x2000) == steady);
    }
    jit.append("1000 10 third\n");
    assert_text(jit.name(jit.sample(0x1000)), "third");
    assert_text(jit.name(before), "first");
    assert_text(jit.name(between), "?");
    assert_text(jit.name(after), "second");
    assert_text(jit.name(steady), "steady");
}

TEST(a_map_that_is_written_at_exit_names_only_code_that_was_never_replaced) {
    Jit jit;
    const std::array places{jit.sample(0x1000), jit.sample(0x2000)};
    jit.append("1000 10 once\n2000 10 first\n2000 10 second\n");
    jit.ended_at = Jit::a_while_later();
    assert_text(functions(jit.map.name(places, plenty)), "once ?");
}

TEST(the_map_of_an_earlier_or_later_process_names_nothing) {
    Jit earlier(monotonic_now() + (second / 10));
    earlier.append("1000 10 stale\n");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    assert_text(earlier.name(earlier.sample(0x1000)), "?");
    earlier.append("2000 10 own\n");
    assert_text(earlier.name(earlier.sample(0x2000)), "own");
    assert_text(earlier.name(earlier.sample(0x1000)), "?");

    Jit later;
    const CodePlace place = later.sample(0x1000);
    later.ended_at = Jit::a_while_later();
    later.append("1000 10 successor\n");
    assert_text(later.name(place), "?");
}

TEST(a_map_that_is_appended_to_before_the_first_sample_keeps_none_of_its_stale_names) {
    for (const bool stays_open : {false, true}) {
        assert_text(
            names_after_an_earlier_process(O_APPEND, stays_open, "9000 10 random\n2000 10 last\n",
                                           {0x1000, 0x2000, 0x9000}, MissingNames::inherited_map),
            "? last random");
    }
}

TEST(a_map_that_its_process_has_emptied_and_holds_open_is_all_its_own) {
    assert_text(names_after_an_earlier_process(O_TRUNC, true, "1000 10 first\n2000 10 last\n",
                                               {0x1000, 0x2000}, std::nullopt),
                "first last");
}

TEST(only_addresses_that_the_kernel_has_drawn_for_this_program_are_random) {
    const auto lowest_in = [](pid_t pid) {
        return ProcessFiles(Kernel::real(), std::make_shared<Image>(pid, 0))
            .lowest_random_address();
    };
    const pid_t child = fork();
    if (child == 0) {
        pause();
        _exit(0);
    }
    const uint64_t in_child = lowest_in(child);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    assert_true(in_child == UINT64_MAX);

    const bool is_randomized = (personality(0xffffffff) & ADDR_NO_RANDOMIZE) == 0 &&
                               read_integer("/proc/sys/kernel/randomize_va_space") != 0;
    void *page = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page, 4096);
    assert_int_equal(reinterpret_cast<uintptr_t>(page) >= lowest_in(getpid()), is_randomized);
    assert_true(lowest_in(getpid()) > uint64_t{1} << 32);
}

TEST(while_lines_are_held_back_no_code_gets_a_name_that_one_of_them_may_replace) {
    Jit jit;
    jit.append(as_block("1000 10 first\n2000 10 steady\n", "3000 10 hal"));
    const std::array early{jit.sample(0x1000), jit.sample(0x2000), jit.sample(0x3000)};
    assert_text(functions(jit.map.name(early, plenty)), "? ? ?");
    assert_true(jit.map.take_missing_names() == MissingNames::buffered_map);

    jit.append(as_block("ves\n1000 10 second\n", "4000 10 cut"));
    assert_text(functions(jit.map.name(early, plenty)), "? steady halves");
    const CodePlace late = jit.sample(0x1000);
    assert_text(jit.name(late), "?");
    jit.append("_short\n");
    assert_text(jit.name(late), "second");
}

TEST(a_line_that_is_only_half_written_gives_no_name) {
    Jit jit;
    const CodePlace place = jit.sample(0x3000);
    jit.append(as_block("", "3000 10 hal"));
    assert_text(jit.name(place), "?");
    jit.append("ves\n");
    assert_text(jit.name(place), "halves");
}

TEST(a_rewritten_map_does_not_name_what_ran_before) {
    Jit jit;
    jit.append("1000 10 first\n");
    const CodePlace before = jit.sample(0x1000);
    jit.tmp.write("perf-7.map", "1000 10 other\n");
    assert_text(jit.name(jit.sample(0x1000)), "other");
    assert_text(jit.name(before), "?");
}

TEST(only_a_regular_file_of_the_right_owner_is_a_perf_map) {
    const auto is_opened = [](uid_t user, auto make) {
        Jit jit(0, user);
        jit.tmp.write("real", "1000 10 name\n");
        assert_int_equal(make(jit.tmp.path("real"), jit.tmp.path("perf-7.map")), 0);
        return jit.name(jit.sample(0x1000)) == "name";
    };
    using Path = const std::string &;
    const auto linked = [](Path real, Path map) { return link(real.c_str(), map.c_str()); };
    assert_true(is_opened(getuid(), linked));
    assert_false(is_opened(getuid(), [](Path, Path map) { return symlink("real", map.c_str()); }));
    assert_false(is_opened(getuid(), [](Path, Path map) { return mkfifo(map.c_str(), 0600); }));
    assert_false(is_opened(getuid(), [](Path, Path map) { return mkdir(map.c_str(), 0700); }));
    assert_int_equal(is_opened(12345, linked), getuid() == 0);
    if (getuid() == 0) {
        assert_false(is_opened(12345, [&](Path real, Path map) {
            return linked(real, map) + chown(map.c_str(), 1, 1);
        }));
    }
}
