// SPDX-License-Identifier: MIT
// Whatever is in a file, or in its place, the worst that comes of it is missing names.
#include "binary/demangle.hpp"
#include "binary/naming.hpp"
#include "kernel/fs/root.hpp"
#include "unit/names.hpp"
#include "unwind/call_frame_info.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

using namespace names;

namespace {

// A copy of a fixture, to be spoilt.
class Victim {
public:
    explicit Victim(std::string_view name)
        : original_(::open(fixture(name).c_str(), O_RDONLY | O_CLOEXEC)), sound_(original_) {
        root_.write("program", content_of(fixture(name)));
        file_ = Fd(::open(root_.path("program").c_str(), O_RDWR | O_CLOEXEC));
    }

    const ElfFile &sound() const { return sound_; }
    uint64_t size() const { return file_size(file_); }
    std::shared_ptr<Binary> open() const { return open_within(root_, "program"); }
    void resize(uint64_t size) const {
        assert_int_equal(ftruncate(file_.get(), static_cast<off_t>(size)), 0);
    }

    template <typename T>
    void put(uint64_t offset, const T &value) const {
        assert_int_equal(pwrite(file_.get(), &value, sizeof value, static_cast<off_t>(offset)),
                         sizeof value);
    }

    uint64_t header_of(std::string_view section) const {
        const auto index = sound_.section(section) - sound_.sections().data();
        return sound_.reader().get<Elf64_Ehdr>(0).e_shoff + (index * sizeof(Elf64_Shdr));
    }

private:
    Fd original_;
    ElfFile sound_;
    unit::Folder root_;
    Fd file_;
};

// A place to spoil: mostly in the headers or near the start of a table, where it matters.
uint64_t pick_offset(unit::Random &random, const Victim &victim) {
    const auto header = victim.sound().reader().get<Elf64_Ehdr>(0);
    const Section &section = random.pick(victim.sound().sections());
    switch (random.below(8)) {
    case 0:
        return random.below(header.e_phoff + (header.e_phnum * sizeof(Elf64_Phdr)));
    case 1:
        return header.e_shoff + random.below(header.e_shnum * sizeof(Elf64_Shdr));
    case 2:
    case 3:
        return section.offset + random.below(std::min<uint64_t>(section.size, 400) + 1);
    default:
        return section.offset + random.below(section.size + 1);
    }
}

void spoil_repeatedly(std::string_view name, int rounds) {
    const Victim victim(name);
    const Section &text = *victim.sound().section(".text");
    unit::Random random;
    std::vector<uint64_t> addresses;
    for (uint64_t at = 0; at < text.size + 128; at += 1 + (text.size / 100)) {
        addresses.push_back(text.address - 128 + at);
    }
    const std::string sound_names = functions(name_in(*victim.open(), addresses, true));
    assert_true(std::ranges::any_of(sound_names, isalpha));
    int named = 0;
    for (int round = 0; round < rounds; round++) {
        std::vector<uint64_t> offsets(1 + random.below(12));
        for (uint64_t &offset : offsets) {
            offset = std::min(pick_offset(random, victim), victim.size() - 8);
            if (random.one_in(3)) {
                victim.put(offset -= offset % 4, random.number());
            } else {
                victim.put(offset, static_cast<uint8_t>(random.bits()));
            }
        }
        if (const auto binary = victim.open()) {
            const auto symbols = name_in(*binary, addresses, true);
            assert_int_equal(symbols.size(), addresses.size());
            named += functions(symbols) == sound_names ? 1 : 0;
        }
        for (const uint64_t offset : offsets) {
            victim.put(offset, victim.sound().reader().get<uint64_t>(offset));
        }
    }
    assert_true(named > 0);
}

long peak_kilobytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

// As back references are written.
std::string in_base(size_t number, std::string_view digits) {
    std::string text(1, digits[number % digits.size()]);
    while ((number /= digits.size()) > 0) {
        text.insert(text.begin(), digits[number % digits.size()]);
    }
    return text;
}

} // namespace

TEST(only_elf_files_are_binaries) {
    const unit::Folder root;
    for (const std::string &content : {std::string(), std::string(100, '#'),
                                       "!<arch>\n" + std::string(100, ' '), std::string(ELFMAG)}) {
        root.write("program", content);
        assert_null(open_within(root, "program").get());
    }
    assert_null(Binary::open(open_path(root.path("")), {Fd(), Rights()}, "/").get());
    assert_null(Binary::open(Fd(), {Fd(), Rights()}, "").get());
}

TEST(a_file_that_shrinks_has_right_names_or_none) {
    const auto places = places_of("bfd");
    const Victim victim("bfd");
    const auto binary = victim.open();
    for (uint64_t size = victim.size(); size > 0;) {
        victim.resize(size -= std::min<uint64_t>(size, 97));
        victim.open();
        const auto symbols = name_places(*binary, places, true);
        for (size_t i = 0; i < places.size(); i++) {
            assert_true(symbols[i].lines.empty() || functions({symbols[i]}) == places[i].function);
        }
    }
}

TEST(corrupt_files_cost_only_names) {
    for (const char *name : {"bfd", "cpp", "fixed", "mini", "dwz", "go", "cgo_lld"}) {
        if (access(fixture(name).c_str(), F_OK) == 0) {
            spoil_repeatedly(name, std::strstr(name, "go") ? 100 : 500);
        }
    }
}

TEST(huge_tables_take_little_memory) {
    constexpr uint64_t huge = uint64_t{192} << 20;
    const auto places = places_of("bfd");
    const Victim victim("bfd");
    const uint64_t end = victim.size();
    victim.resize(end + (2 * huge));
    const Section &symbols = *victim.sound().section(".symtab");
    for (uint64_t at = 0; at < symbols.size; at += sizeof(Elf64_Sym)) {
        victim.put(end + huge - symbols.size + at,
                   victim.sound().reader().get<Elf64_Sym>(symbols.offset + at));
    }
    victim.put(victim.header_of(".symtab") + offsetof(Elf64_Shdr, sh_offset), end);
    for (const char *section : {".symtab", ".strtab", ".debug_info"}) {
        victim.put(victim.header_of(section) + offsetof(Elf64_Shdr, sh_size), huge);
    }
    const long before = peak_kilobytes();
    assert_text(functions(name_places(*victim.open(), places, true, 1 << 20)), functions(places));

    // Millions of sections, counted in the first one's header.
    const auto header = victim.sound().reader().get<Elf64_Ehdr>(0);
    victim.put(header.e_shoff + offsetof(Elf64_Shdr, sh_size), huge / sizeof(Elf64_Shdr));
    victim.put(offsetof(Elf64_Ehdr, e_shnum), uint16_t{0});
    assert_null(victim.open().get());
    assert_in_range(peak_kilobytes() - before, 0, 16 << 10);
}

TEST(lines_that_do_not_fit_are_left_out) {
    const auto places = places_of("compressed");
    const auto symbols = name_places(*open_alone("compressed"), places, true, 500);
    assert_text(functions(symbols), functions(places));
    assert_int_equal(symbols[0].lines[0].number, 0);
}

TEST(mini_debug_info_that_does_not_fit_is_left_out) {
    require_fixture("bomb", "xz");
    const auto places = places_of("bomb");
    assert_text(functions(name_places(*open_alone("bomb"), places, false, 8 << 20)),
                functions(places, "hidden"));
    assert_text(functions(name_places(*open_alone("bomb"), places, false, 80 << 20)),
                functions(places));
}

TEST(a_limit_on_file_sizes_raises_no_signal) {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit none{0, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &none);
    const auto vdso = Binary::vdso();
    setrlimit(RLIMIT_FSIZE, &before);
    assert_null(vdso.get());
}

TEST(no_path_leads_out_of_the_root) {
    const unit::Folder outside;
    outside.write("secret", "outside");
    outside.write("root/secret", "in");
    const Fd root = open_path(outside.path("root"));
    const auto size_through = [&](const std::string &target) {
        unlink(outside.path("root/link").c_str());
        assert_int_equal(symlink(target.c_str(), outside.path("root/link").c_str()), 0);
        assert_false(
            static_cast<bool>(open_in_root(root, "/link", Rights::all(), FinalSymlink::refuse)));
        return file_size(open_in_root(root, "/link", Rights::all()));
    };
    assert_int_equal(size_through("/secret"), 2);
    assert_int_equal(size_through("../secret"), 2);
    assert_int_equal(size_through(outside.path("secret")), 0);
    assert_int_equal(size_through("link"), 0);
    assert_int_equal(file_size(open_in_root(root, "../secret", Rights::all())), 2);
    assert_false(static_cast<bool>(open_in_root(Fd(), outside.path("secret"), Rights::all())));

    const Fd secret = open_path(outside.path("secret"));
    unlink(outside.path("secret").c_str());
    const std::string magic_link = "/proc/self/fd/" + std::to_string(secret.get());
    assert_false(static_cast<bool>(open_in_root(open_path("/"), magic_link, Rights::all())));
    assert_false(static_cast<bool>(open_in_root(open_path("/"), "/dev/null", Rights::all())));
}

TEST(a_fifo_or_a_symlink_in_place_of_a_debug_file_is_not_opened) {
    const unit::Folder root;
    root.write("program", content_of(fixture("bfd.stripped")));
    root.write(".debug/other", "");
    assert_int_equal(mkfifo(root.path("bfd.debug").c_str(), 0600), 0);
    assert_int_equal(symlink(fixture("bfd.debug").c_str(), root.path(".debug/bfd.debug").c_str()),
                     0);
    const auto places = places_of("bfd");
    assert_text(functions(name_places(*open_within(root, "program"), places, true)),
                functions(places, "hidden"));
}

TEST(a_name_that_would_explode_stays_mangled) {
    // Each type is a template of the one before it, twice.
    std::string types = "1AIiE";
    for (size_t i = 1; i < 60; i++) {
        const std::string last = "S" + in_base(i, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") + "_";
        types.append("S0_I").append(last).append(last).append("E");
    }
    // Each tuple holds the one before it, twice.
    std::string tuples = "INvC1a1fTuuE";
    for (size_t i = 0, last = 8; i < 60; i++) {
        const std::string back =
            "B" +
            in_base(last - 1, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") +
            "_";
        last = tuples.size();
        tuples.append("T").append(back).append(back).append("E");
    }
    for (const std::string &name :
         {"_Z1fI" + types + "Evv", "_Z1fIDpFv" + types + "EEvv", "_R" + tuples + "E",
          std::string("_RINvC1a1fFGzzzzzzzzzz_EuE"),
          std::string("_RNvC1a1fINvC1a1fFGzzzzzzzzzz_EuE"), std::string("_RNvB_1a"),
          "_Z1fI" + std::string(4000, 'P') + "iEvv",
          "_RINvC1a1f" + std::string(4000, 'R') + "uE"}) {
        assert_text(demangle(name), name);
    }
    assert_text(demangle("_Z1fI" + types.substr(0, 16) + "Evv"), "f<A<int>, A<A<int>, A<int> > >");
    assert_text(demangle("_R" + tuples.substr(0, 20) + "E"),
                "a::f::<((), ()), (((), ()), ((), ()))>");
}

TEST(the_greatest_of_overlapping_claims_wins) {
    unit::Random random;
    for (size_t count = 0; count < 70; count++) {
        Claims<uint64_t> claims(count);
        std::vector<uint64_t> expected(count);
        for (int round = 0; round < 10; round++) {
            const Run run{random.below(count + 1), random.below(count + 1)};
            const uint64_t claim = random.bits();
            claims.add(run, claim);
            for (size_t i = run.first; i < run.last; i++) {
                expected[i] = std::max(expected[i], claim);
            }
        }
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(claims.winner(i), expected[i]);
        }
    }
}

namespace {

// Someone who owns none of the files.
Rights stranger() {
    return {.user = getuid() + 1, .groups = {getgid() + 1}};
}

} // namespace

TEST(a_debug_file_is_read_only_if_its_process_could_read_it) {
    const unit::Folder root;
    root.write("program", content_of(fixture("bfd.stripped")));
    root.write(".debug/bfd.debug", content_of(fixture("bfd.debug")));
    const auto places = places_of("bfd");
    const auto names_with = [&](mode_t folder, mode_t file) {
        chmod(root.path("").c_str(), 0755);
        chmod(root.path(".debug").c_str(), folder);
        chmod(root.path(".debug/bfd.debug").c_str(), file);
        const auto binary = Binary::open(open_path(root.path("program")),
                                         {open_path(root.path("")), stranger()}, "/program");
        return functions(name_places(*binary, places, false));
    };
    assert_text(names_with(0711, 0604), functions(places));
    assert_text(names_with(0755, 0660), functions(places, "hidden"));
    assert_text(names_with(0774, 0644), functions(places, "hidden"));
}

TEST(an_acl_can_grant_or_deny_what_the_mode_does_not) {
    const unit::Folder root;
    root.write("file", "text");
    chmod(root.path("").c_str(), 0755);
    const auto may_read = [&](uint16_t own, uint16_t mask, uint16_t others) {
        const struct {
            posix_acl_xattr_header header;
            std::array<posix_acl_xattr_entry, 5> entries;
        } acl{{POSIX_ACL_XATTR_VERSION},
              {{{ACL_USER_OBJ, ACL_READ},
                {ACL_USER, own, stranger().user},
                {ACL_GROUP_OBJ, 0},
                {ACL_MASK, mask},
                {ACL_OTHER, others}}}};
        if (setxattr(root.path("file").c_str(), "system.posix_acl_access", &acl, sizeof acl, 0)) {
            print_message("missing: a temporary folder with ACLs\n");
            skip();
        }
        return static_cast<bool>(open_in_root(open_path(root.path("")), "/file", stranger()));
    };
    assert_true(may_read(ACL_READ, ACL_READ, 0));
    assert_false(may_read(ACL_READ, ACL_WRITE, 0));
    assert_false(may_read(0, ACL_READ, ACL_READ));
}

TEST(unwind_rules_stay_within_their_cap_and_come_out_the_same) {
    const Fd file = open_path("/proc/self/exe");
    const Section text = *ElfFile(file).section(".text");
    // The index of functions must fit in half of the cap, and it grows with this program.
    const size_t cap =
        std::max<size_t>(256 << 10, 2 * ElfFile(file).section(".eh_frame_hdr")->size);
    CallFrameInfo capped(file, cap);
    CallFrameInfo roomy(file, plenty);
    size_t stated = 0;
    for (uint64_t at = 0; at < text.size; at += (text.size / 20'000) + 1) {
        const FrameRule &rule = capped.rule(text.address + at, false);
        const FrameRule &expected = roomy.rule(text.address + at, false);
        assert_true(rule.kind == expected.kind && rule.cfa.offset == expected.cfa.offset);
        assert_in_range(capped.memory(), 0, cap);
        stated += rule.kind == FrameRule::Kind::stated ? 1 : 0;
    }
    assert_true(stated > 5'000 && roomy.memory() > 2 * cap);
}
