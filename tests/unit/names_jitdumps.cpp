// SPDX-License-Identifier: MIT
// Names from a jitdump. Times are made up, and are in the first second after boot.
#include "kernel/clock.hpp"
#include "runtimes/jitdump/dump.hpp"
#include "unit/names.hpp"

#include <fcntl.h>
#include <unistd.h>

using namespace names;

namespace {

template <typename... Numbers>
std::string packed(Numbers... numbers) {
    return (std::string(reinterpret_cast<const char *>(&numbers), sizeof numbers) + ...);
}

std::string dump_header(uint32_t version = 1, uint64_t flags = 0, uint32_t padding = 0) {
    return packed(0x4a695444U, version, 40U, 0U, padding, 7U, uint64_t{0}, flags);
}

std::string dump_record(uint32_t type, uint64_t time, const std::string &body) {
    return packed(type, static_cast<uint32_t>(16 + body.size()), time) + body;
}

// The code is 256 times the name's first letter, and its index is its time.
std::string code_load(uint64_t time, uint64_t start, const std::string &name, uint32_t pid = 7) {
    return dump_record(0, time,
                       packed(pid, pid, start, start, uint64_t{256}, time) + name + '\0' +
                           std::string(256, name[0]));
}

std::string code_move(uint64_t time, uint64_t from, uint64_t to, uint64_t index) {
    return dump_record(1, time, packed(7U, 7U, to, from, to, uint64_t{256}, index));
}

struct LineEntry {
    uint64_t address;
    uint32_t line;
    std::string file;
};

std::string debug_info(uint64_t start, const std::vector<LineEntry> &entries) {
    std::string body = packed(start, uint64_t{entries.size()});
    for (const LineEntry &entry : entries) {
        body += packed(entry.address, entry.line, 0U) + entry.file + '\0';
    }
    return dump_record(2, 1, body);
}

struct FilledMemory final : RemoteMemory {
    explicit FilledMemory(char filler) : byte(filler) {}

    size_t read_some(uint64_t /*address*/, std::span<uint8_t> out) override {
        std::ranges::fill(out, byte);
        return byte != 0 ? out.size() : 0;
    }

    char byte;
};

// A process with pid 7, and its dump.
struct Dumper {
    explicit Dumper(const std::string &content, jitdump::CodeLog::Writer writer = {7},
                    size_t memory = plenty)
        : budget(memory, 0) {
        folder.write("dump", content);
        dump.emplace("dump", open_path(folder.path("dump")),
                     jitdump::Dump::Owner{.writer = writer, .maps_dump = [this] { return lives; }},
                     budget);
    }

    void write(std::string_view bytes, int flag = O_APPEND) const {
        const Fd file(open(folder.path("dump").c_str(), O_WRONLY | O_CLOEXEC | flag));
        assert_int_equal(::write(file.get(), bytes.data(), bytes.size()), bytes.size());
    }

    // `code` is the byte that fills the process's memory, or 0 if that cannot be read.
    CodePlace sample(uint64_t address, uint64_t time, char code = 0) {
        FilledMemory memory(code);
        return dump->place_of(address, time, memory).value_or(CodePlace{address});
    }

    std::string name(CodePlace place) { return functions(dump->name({&place, 1}, plenty)); }
    std::string name_at(uint64_t address, uint64_t time, char code = 0) {
        return name(sample(address, time, code));
    }
    bool notes(MissingNames missing) { return dump->take_missing_names() == missing; }

    // As "file:line", with spaces between.
    std::string lines(std::initializer_list<uint64_t> addresses) {
        std::vector<CodePlace> places;
        for (const uint64_t address : addresses) {
            places.push_back(sample(address, 100));
        }
        std::string all;
        for (const Symbol &symbol : dump->name(places, plenty)) {
            const SourceLine &line = symbol.lines.at(0);
            all += fmt::format(" {}:{}", line.source_file.view(), line.number);
        }
        return all.substr(1);
    }

    unit::Folder folder;
    Budget budget;
    bool lives = true;
    std::optional<jitdump::Dump> dump;
};

// The first bytes of a record, as a writer with a full buffer leaves them.
constexpr size_t cut_record = 10;

} // namespace

TEST(the_latest_load_before_a_sample_names_it) {
    Dumper jit(dump_header() + code_load(10, 0x1000, "first") + dump_record(4, 11, "unwinding") +
               dump_record(99, 12, "") + code_load(20, 0x1000, "_ZN3jit4workEv"));
    const std::array places{jit.sample(0xfff, 15),  jit.sample(0x1000, 9),  jit.sample(0x1000, 15),
                            jit.sample(0x10ff, 19), jit.sample(0x10ff, 20), jit.sample(0x1100, 25)};
    const std::vector<Symbol> symbols = jit.dump->name(places, plenty);
    assert_text(functions(symbols), "? ? first first jit::work ?");
    assert_int_equal(symbols[3].offset, 0xff);
    assert_false(jit.dump->take_missing_names().has_value());
    // Its code has been forgotten.
    assert_text(jit.name_at(0x1000, 15), "?");
}

TEST(code_that_is_overwritten_in_part_is_gone) {
    Dumper jit(dump_header() + code_load(10, 0x1000, "a") + code_load(11, 0x1100, "b") +
               code_load(12, 0x1200, "c") + code_load(20, 0x1001, "d"));
    assert_text(jit.name_at(0x1000, 30) + jit.name_at(0x1100, 30) + jit.name_at(0x1101, 30) +
                    jit.name_at(0x1200, 30),
                "?d?c");
}

TEST(moved_code_keeps_its_name_and_lines) {
    Dumper jit(dump_header() + debug_info(0x1000, {{0x1000, 3, "a"}, {0x1010, 4, "a"}}) +
               code_load(10, 0x1000, "mover") + code_load(11, 0x2000, "victim") +
               code_load(12, 0x3000, "other") + code_move(20, 0x1000, 0x2000, 10) +
               code_move(21, 0x2000, 0x3000, 99));
    assert_text(jit.name_at(0x2000, 15), "victim");
    assert_text(jit.name_at(0x2000, 20), "mover");
    assert_text(jit.name_at(0x1000, 20), "?");
    assert_text(jit.lines({0x200f, 0x2010}), "a:3 a:4");
    assert_text(jit.name_at(0x3000, 100), "?");
}

TEST(lines_are_read_as_each_writer_places_them) {
    const auto lines = [](uint32_t padding, const std::vector<LineEntry> &entries,
                          uint64_t start = 0x1000) {
        return Dumper(dump_header(1, 0, padding) + debug_info(start, entries) +
                      dump_record(4, 1, "") + code_load(10, 0x1000, "f"))
            .lines({0x1000, 0x1008, 0x1050, 0x10ff});
    };
    constexpr uint32_t v8 = 0xdeadbeef;
    const std::vector<LineEntry> biased{{0x1048, 1, "a"}, {0x1090, 2, "\xff"}, {0x113f, 3, "b"}};
    assert_text(lines(0, {{0x1008, 1, "a"}, {0x1050, 2, "b"}}), ":0 a:1 b:2 b:2");
    assert_text(lines(v8, biased), ":0 a:1 a:2 b:3");
    const std::string none = ":0 :0 :0 :0";
    assert_text(lines(0, biased), none);
    assert_text(lines(0, {{0x1000, 1, "a"}, {0x1050, 2, "a"}, {0x1008, 3, "a"}}), none);
    assert_text(lines(0, {{0x1000, 1, "a"}, {0x1101, 2, "a"}}), none);
    assert_text(lines(0, {{0x2000, 1, "a"}}, 0x2000), none);
    assert_text(lines(v8, {{0x1040, 1, std::string("\x87g\0stray memory", 15)}}), none);
}

TEST(samples_of_the_same_code_have_one_place) {
    Dumper jit(dump_header() + code_load(10, 0x1000, "a") + code_load(20, 0x2000, "b"));
    const CodePlace known = jit.sample(0x1000, 15);
    const CodePlace awaited = jit.sample(0x3000, 30);
    const uint64_t now = monotonic_now();
    jit.write(code_load(now, 0x4000, "c") + std::string(cut_record, 0));
    assert_true(jit.sample(0x1000, now + 1, 'a') == known);
    assert_true(jit.sample(0x3000, now + 1) == awaited);
}

TEST(memory_must_confirm_a_record_while_its_writer_holds_others_back) {
    const std::string held = code_load(20, 0x2000, "new") + code_load(90, 0x9000, "last");
    Dumper jit(dump_header() + code_load(10, 0x1000, "kept") + code_load(11, 0x2000, "old") +
               code_load(12, 0x3000, "unread") + held.substr(0, cut_record));
    const std::array places{jit.sample(0x1000, 30, 'k'), jit.sample(0x2000, 30, 'n'),
                            jit.sample(0x3000, 30)};
    assert_text(functions(jit.dump->name(places, plenty)), "kept ? ?");
    assert_true(jit.notes(MissingNames::buffered_dump));
    jit.lives = false;
    assert_text(functions(jit.dump->name(places, plenty)), "kept ? ?");
    jit.write(held.substr(cut_record));
    assert_text(functions(jit.dump->name(places, plenty)), "kept new unread");
}

TEST(a_late_record_takes_the_name_from_samples_on_both_of_its_sides) {
    const std::string held = code_load(20, 0x1000, "same bytes") + code_load(21, 0x2000, "one") +
                             code_load(40, 0x2000, "two") + code_load(90, 0x9000, "last");
    Dumper jit(dump_header() + code_load(10, 0x1000, "stale") + held.substr(0, cut_record));
    const std::array places{jit.sample(0x1000, 30, 's'), jit.sample(0x2000, 30, 'o')};
    assert_true(jit.sample(0x2000, 50, 't') == places[1]);
    jit.write(held.substr(cut_record));
    assert_text(functions(jit.dump->name(places, plenty)), "? ?");
    assert_true(jit.notes(MissingNames::buffered_dump));
    assert_text(jit.name_at(0x1000, 60) + ", " + jit.name_at(0x2000, 60), "same bytes, two");
}

TEST(a_dump_that_is_written_at_exit_gives_names) {
    Dumper jit("");
    const CodePlace place = jit.sample(0x1000, 30);
    assert_true(jit.dump->may_lack_name(place));
    jit.write(dump_header() + code_load(10, 0x1000, "old") + code_load(20, 0x1000, "late"));
    assert_text(jit.name(place), "?");
    jit.lives = false;
    assert_text(jit.name(place), "late");
}

TEST(a_dump_that_ends_with_a_full_block_is_not_taken_as_flushed) {
    for (const size_t size : {4095, 4096}) {
        const std::string start = dump_header() + code_load(10, 0x1000, "a");
        Dumper jit(start + dump_record(4, 11, std::string(size - start.size() - 16, 0)));
        assert_text(jit.name_at(0x1000, 30), size == 4096 ? "?" : "a");
    }
}

TEST(an_unknown_format_or_clock_gives_a_note) {
    const std::string load = code_load(10, 0x1000, "a");
    const uint64_t wall_clock = uint64_t{1'700'000'000} * second;
    for (const std::string &content :
         {dump_header(2) + load, dump_header(1, 1) + load, "JiTD" + dump_header().substr(3) + load,
          dump_header() + code_load(wall_clock, 0x1000, "a")}) {
        Dumper jit(content);
        assert_text(jit.name_at(0x1000, 30, 'a'), "?");
        assert_true(jit.notes(MissingNames::unknown_dump));
    }
    Dumper earlier(dump_header() + load, {.pid = 7, .began_at = 2 * second});
    assert_text(earlier.name_at(0x1000, 3 * second, 'a'), "?");
}

TEST(memory_must_confirm_the_records_before_damage) {
    const std::string before = code_load(10, 0x1000, "a") + code_load(20, 0x2000, "b");
    // The last is a buffer that was flushed twice.
    for (const std::string &damage : {std::string(16, 0), dump_record(0, 21, "short"),
                                      dump_record(4, UINT64_MAX / 2, ""), before.substr(99)}) {
        Dumper jit(dump_header() + before);
        jit.write(damage + code_load(25, 0x3000, "c") + code_load(90, 0x9000, "last"));
        assert_text(jit.name_at(0x1000, 15), "a");
        assert_text(jit.name_at(0x1000, 30) + jit.name_at(0x2000, 30, 'x'), "??");
        assert_true(jit.notes(MissingNames::damaged_dump));
        assert_text(jit.name_at(0x1000, 31, 'a') + jit.name_at(0x3000, 31), "ac");
    }
}

TEST(a_rewritten_dump_does_not_name_earlier_samples) {
    for (const std::string &name : {std::string("o"), std::string(99, 'o')}) {
        Dumper jit(dump_header() + code_load(10, 0x1000, "first"));
        const CodePlace before = jit.sample(0x1000, 15);
        jit.write(dump_header(1, 0, name.size() / 99) + code_load(10, 0x1000, name), O_TRUNC);
        assert_text(jit.name(before), "?");
        assert_true(jit.notes(MissingNames::changed));
        assert_text(jit.name_at(0x1000, 30, 'f'), "?");
        assert_text(jit.name_at(0x1000, 30, 'o'), name);
    }
}

TEST(a_parent_and_its_child_each_get_their_own_records) {
    const std::string content = dump_header() + code_load(10, 0x1000, "both") +
                                code_load(30, 0x2000, "parent") + code_load(31, 0x2000, "p8", 8) +
                                code_load(32, 0x1000, "b7");
    Dumper parent(content);
    assert_text(parent.name_at(0x1000, 40) + " " + parent.name_at(0x2000, 40), "b7 parent");
    Dumper child(content, {.pid = 8, .began_at = 20, .is_inherited = true});
    assert_text(child.name_at(0x1000, 40, 'x'), "?");
    assert_text(child.name_at(0x1000, 40, 'b') + " " + child.name_at(0x2000, 40, 'p'), "both p8");
}

TEST(a_long_dump_is_read_in_parts) {
    std::string content = dump_header() + code_load(10, 0x1000, "stale");
    for (int i = 0; i < 100'000; i++) {
        content += dump_record(4, 11, "");
    }
    Dumper jit(content + code_load(20, 0x1000, "same bytes"));
    const CodePlace place = jit.sample(0x1000, 30, 's');
    assert_true(jit.dump->may_lack_name(place));
    assert_text(jit.name_at(0x1000, 31, 'x') + jit.name(place), "??");
    assert_text(jit.name_at(0x1000, 32, 's'), "same bytes");
    assert_text(jit.name(place), "same bytes");
}

TEST(only_live_code_is_charged_and_it_stays_within_the_budget) {
    constexpr size_t memory = 64 << 10;
    std::string reused = dump_header();
    std::string spread = dump_header();
    for (uint64_t i = 1; i <= 2000; i++) {
        reused += code_load(i, 0x1000, std::to_string(i));
        spread += code_load(i, 0x1000 * i, std::to_string(i));
    }
    assert_text(Dumper(reused, {7}, memory).name_at(0x1000, 3000), "2000");
    Dumper jit(spread, {7}, memory);
    assert_text(jit.name_at(0x1000, 3000) + jit.name_at(uint64_t{0x1000} * 2000, 3000), "1?");
    assert_true(jit.notes(MissingNames::large_dump));
    assert_in_range(jit.budget.in_use(), memory / 4, memory / 2);
    jit.dump->close();
    assert_int_equal(jit.budget.in_use(), 0);
}
