// SPDX-License-Identifier: MIT
// Names from sound binaries, of each language and linker.
#include "base/text.hpp"
#include "binary/demangle.hpp"
#include "unit/names.hpp"
#include "unwind/function_starts.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

using namespace names;

namespace {

void assert_names_itself(std::string_view name, std::string_view source) {
    assert_names(*open_alone(name), places_of(name), source);
}

std::string path_by_id(const Binary &binary) {
    const std::string &id = binary.build_id();
    return "usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
}

// Whether a stripped fixture gets its static function's name from this file at this path.
bool is_named_with(const std::string &name, const std::string &path, const std::string &debug) {
    const unit::Folder root;
    root.write("bin/program", content_of(fixture(name + ".stripped")));
    root.write(path, debug);
    const auto places = places_of(name);
    const auto binary = open_within(root, "bin/program");
    if (functions(name_places(*binary, places, false)) == functions(places, "hidden")) {
        return false;
    }
    assert_names(*binary, places, "program.c");
    return true;
}

void assert_assembly_is_named(std::string_view name) {
    const uint64_t outer = address_in(fixture(name), "outer");
    std::vector<uint64_t> addresses{0,  15, 16, 31, 32, 40,  63,  64,
                                    79, 80, 95, 96, 97, 112, 143, 144};
    for (uint64_t &address : addresses) {
        address += outer;
    }
    const auto symbols = name_in(*open_alone(name), addresses, true);
    assert_text(functions(symbols), "outer outer nested nested outer outer outer ? ? work work "
                                    "sizeless ? ? untyped ?");
    assert_int_equal(symbols[3].offset, 15);
    assert_int_equal(symbols[6].offset, 63);
}

void assert_stubs_match(const std::string &objdump, std::string_view name) {
    const auto binary = open_alone(name);
    const std::string listing = output_of(objdump + " -d '" + fixture(name) + "'");
    int stubs = 0;
    for (std::string_view line : split(listing, '\n')) {
        if (line.ends_with("@plt>:")) {
            const uint64_t start = parse_digits(take_word(line), 16).value();
            const auto symbols = name_in(*binary, std::array{start + 7}, false);
            assert_text("<" + functions(symbols) + ">:", line);
            assert_int_equal(symbols[0].offset, 7);
            stubs++;
        }
    }
    assert_true(stubs >= 2);
}

} // namespace

TEST(a_pie_has_the_same_names_wherever_it_is_loaded) {
    assert_names_itself("bfd", "program.c");
    assert_names_itself("bfd", "program.c");
    assert_false(open_alone("bfd")->has_only_managed_code());
}

TEST(a_program_at_a_fixed_address_with_dwarf_4_is_named) {
    assert_names_itself("fixed", "program.c");
}

TEST(gold_gives_the_same_names) {
    require_fixture("gold", "ld.gold");
    assert_names_itself("gold", "program.c");
}

TEST(lld_gives_the_same_names_though_offsets_differ_from_addresses) {
    require_fixture("lld", "ld.lld");
    const uint64_t offset = places_of("lld")[0].file_offset;
    assert_int_not_equal(open_alone("lld")->address_of(offset).value(), offset);
    assert_names_itself("lld", "program.c");
}

TEST(the_build_id_is_the_linkers) {
    assert_text(open_alone("other_id")->build_id(), "0123456789abcdef");
    assert_text(open_alone("no_id")->build_id(), "");
    assert_false(open_alone("bfd")->address_of(uint64_t{1} << 30).has_value());
}

TEST(a_stripped_function_does_not_take_an_exported_neighbours_name) {
    const auto places = places_of("bfd");
    assert_text(functions(name_places(*open_alone("bfd.stripped"), places, true)),
                functions(places, "hidden"));
}

TEST(a_symbol_names_its_own_bytes_only) {
    assert_assembly_is_named("shapes");
}

TEST(a_32_bit_file_is_named) {
    require_fixture("shapes32", "an x86-64 machine");
    assert_assembly_is_named("shapes32");
}

TEST(plt_stubs_are_named_as_objdump_names_them) {
    for (const char *name : {"bfd", "bfd.stripped", "fixed", "gold", "lld", "ibt"}) {
        if (access(fixture(name).c_str(), F_OK) == 0) {
            assert_stubs_match("objdump", name);
        }
    }
}

TEST(arm64_plt_stubs_are_named) {
    require_fixture("arm64", "aarch64-linux-gnu-gcc");
    assert_stubs_match("aarch64-linux-gnu-objdump", "arm64");
}

TEST(debug_files_are_found_by_build_id_and_by_link) {
    const std::string debug = content_of(fixture("bfd.debug"));
    assert_true(is_named_with("bfd", path_by_id(*open_alone("bfd")), debug));
    for (const std::string folder : {"bin", "bin/.debug", "usr/lib/debug/bin"}) {
        assert_true(is_named_with("bfd", folder + "/bfd.debug", debug));
    }
    assert_false(is_named_with("bfd", "elsewhere/bfd.debug", debug));
}

TEST(the_debug_file_of_another_build_is_refused) {
    const std::string other = content_of(fixture("other_id"));
    assert_false(is_named_with("bfd", path_by_id(*open_alone("bfd")), other));
    assert_false(is_named_with("bfd", "bin/bfd.debug", other));
    const std::string debug = content_of(fixture("no_id.debug"));
    assert_true(is_named_with("no_id", "bin/no_id.debug", debug));
    assert_false(is_named_with("no_id", "bin/no_id.debug", debug + "changed"));
}

TEST(names_outlive_the_files_and_their_root) {
    std::shared_ptr<Binary> binary;
    {
        const unit::Folder root;
        root.write("program", content_of(fixture("bfd.stripped")));
        root.write("bfd.debug", content_of(fixture("bfd.debug")));
        binary = open_within(root, "program");
        assert_int_equal(unlink(root.path("program").c_str()), 0);
        root.write("program", content_of(fixture("cpp")));
    }
    assert_names(*binary, places_of("bfd"), "program.c");
}

TEST(our_own_debug_files_serve_a_root_that_has_none) {
    Dl_info libc{};
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    const bool is_installed = [&] {
        const auto binary = Binary::open(open_path(libc.dli_fname), {Fd(), Rights()}, "");
        return access(("/" + path_by_id(*binary)).c_str(), F_OK) == 0;
    }();
    if (!is_installed) {
        print_message("missing: the C library's debug file\n");
        skip();
    }
    const unit::Folder root;
    const auto binary =
        Binary::open(open_path(libc.dli_fname), {open_path(root.path("")), Rights::all()}, "/libc");
    const uint64_t address = address_in(libc.dli_fname, "malloc");
    const auto symbols = name_in(*binary, std::array{address}, true);
    assert_text(functions(symbols), "malloc");
    assert_true(symbols[0].lines.back().source_file.view().ends_with("malloc.c"));
}

TEST(mini_debug_info_adds_to_the_exported_names) {
    require_fixture("mini", "xz");
    const auto places = places_of("mini");
    assert_text(functions(name_places(*open_alone("mini"), places, false)), functions(places));
}

TEST(dwarf_that_dwz_moved_is_found_in_the_root_only) {
    require_fixture("dwz", "dwz");
    const auto places = places_of("dwz");
    const unit::Folder root;
    root.write("program", content_of(fixture("dwz")));
    // The shared file is at its recorded path in our root, but not in this one.
    for (const Symbol &symbol : name_places(*open_within(root, "program"), places, true)) {
        assert_int_equal(symbol.lines.size(), 1);
        assert_int_not_equal(symbol.lines[0].number, 0);
    }
    root.write(fixture("dwz.shared").substr(1), content_of(fixture("dwz.shared")));
    assert_names(*open_within(root, "program"), places, "program.cpp");
}

TEST(compressed_dwarf_gives_lines) {
    assert_names_itself("compressed", "program.c");
    assert_names_itself("zstd", "program.c");
}

TEST(split_dwarf_gives_inlined_frames_from_a_dwo_file) {
    const auto binary = Binary::open(open_path(fixture("split")), {open_path("/"), Rights::all()},
                                     fixture("split"));
    assert_names(*binary, places_of("split"), "program.c");
}

TEST(split_dwarf_gives_inlined_frames_from_a_dwp_file) {
    require_fixture("packaged.dwp", "dwp");
    const unit::Folder root;
    root.write("program", content_of(fixture("packaged")));
    root.write("program.dwp", content_of(fixture("packaged.dwp")));
    assert_names(*open_within(root, "program"), places_of("packaged"), "program.c");
}

TEST(split_dwarf_without_its_other_part_still_gives_lines) {
    const auto places = places_of("split");
    const auto symbols = name_places(*open_alone("split"), places, true);
    assert_text(functions(symbols), functions(places));
    for (const Symbol &symbol : symbols) {
        assert_int_equal(symbol.lines.size(), 1);
        assert_int_not_equal(symbol.lines[0].number, 0);
    }
}

TEST(a_stripped_function_still_has_its_start) {
    const auto places = places_of("bfd");
    const auto named = name_places(*open_alone("bfd"), places, false);
    const auto binary = open_alone("bfd.stripped");
    std::vector<uint64_t> addresses;
    addresses.reserve(places.size());
    for (const Place &place : places) {
        addresses.push_back(binary->address_of(place.file_offset).value());
    }
    auto stripped = name_in(*binary, addresses, false);
    find_function_starts(binary->fd(), addresses, stripped, plenty);
    for (size_t i = 0; i < places.size(); i++) {
        assert_int_not_equal(named[i].offset, 0);
        assert_int_equal(stripped[i].offset, named[i].offset);
    }
}

TEST(the_vdso_is_named) {
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!vdso) {
        print_message("missing: a vDSO\n");
        skip();
    }
    void *function = dlsym(vdso, "__vdso_clock_getres");
    function = function ? function : dlsym(vdso, "__kernel_clock_getres");
    const uint64_t offset = reinterpret_cast<uintptr_t>(function) - getauxval(AT_SYSINFO_EHDR);
    const auto symbols = name_places(*Binary::vdso(), {{offset + 1}}, false);
    assert_true(functions(symbols).ends_with("clock_getres"));
    assert_int_equal(symbols[0].offset, 1);
}

TEST(cpp_is_demangled) {
    assert_names_itself("cpp", "program.cpp");
}

TEST(rust_is_demangled) {
    require_fixture("rust", "rustc");
    assert_names_itself("rust", "");
    assert_names_itself("rust_v0", "");
}

TEST(demangling_drops_parameters_hashes_and_suffixes) {
    assert_text(demangle("_ZNSt6vectorIiSaIiEE9push_backERKi"),
                "std::vector<int, std::allocator<int> >::push_back");
    assert_text(demangle("_Z4workIiEvT_.cold"), "work<int>");
    assert_text(demangle("_ZZ4mainENKUliE_clEi"), "main::{lambda(int)#1}::operator()");
    assert_text(demangle("_Z4work" + std::string(2000, 'i')), "work");
    assert_text(demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123"), "core::fmt::write");
    assert_text(demangle("_RNvNtCs1234_5crate6module4work.llvm.123"), "crate::module::work");
    for (const char *plain : {"", "i", "main", "_Z", "_R", "_Rust", "_ZN4cut", "main.(*T).f"}) {
        assert_text(demangle(plain), plain);
    }
}

TEST(stripped_go_is_named_as_its_runtime_names_it) {
    require_fixture("go", "go");
    for (const char *name : {"go", "go_pie"}) {
        const auto places = places_of(name);
        assert_true(std::ranges::any_of(
            places, [](const Place &place) { return place.lines.starts_with("main.inner:"); }));
        assert_names(*open_alone(name), places, "program.go");
        assert_true(open_alone(name)->has_only_managed_code());
    }
}

// Go's compiler finds the calls of a profile by their distance from these.
TEST(go_frames_have_the_lines_on_which_their_functions_start) {
    require_fixture("go_1_20", "Go 1.20");
    std::string starts;
    for (const Symbol &symbol : name_places(*open_alone("go"), places_of("go"), false)) {
        for (const SourceLine &line : symbol.lines) {
            starts += fmt::format("{}:{} ", line.function.view(), line.start_number);
        }
    }
    assert_text(starts, "main.(*shape).draw:32 main.inner:27 main.outer:29 main.(*shape).draw:32 "
                        "main.main:37 ");
}

TEST(c_in_a_go_program_has_its_own_name_or_none) {
    require_fixture("cgo", "go");
    assert_names_itself("cgo", "program.go");
    assert_false(open_alone("cgo")->has_only_managed_code());

    // Nothing outside the Go code has a Go name, and nearly all within it has: the rest is padding.
    const Fd fd(open(fixture("cgo").c_str(), O_RDONLY | O_CLOEXEC));
    const ElfFile file(fd);
    std::vector<uint64_t> addresses(file.section(".text")->size / 16);
    std::ranges::generate(addresses, [at = file.section(".text")->address]() mutable {
        return std::exchange(at, at + 16);
    });
    const auto symbols = name_in(*open_alone("cgo.stripped"), addresses, false);
    const uint64_t start = address_in(fixture("cgo"), "runtime.text");
    const uint64_t end = address_in(fixture("cgo"), "runtime.etext");
    size_t named = 0;
    for (size_t i = 0; i < addresses.size(); i++) {
        if (addresses[i] < start || addresses[i] >= end) {
            assert_true(functions({symbols[i]}).find('.') == std::string::npos);
        } else if (!symbols[i].lines.empty()) {
            named++;
        }
    }
    assert_true(named > (end - start) / 16 * 9 / 10);
}

TEST(stripped_go_from_a_c_linker_is_named) {
    require_fixture("cgo_lld", "go and ld.lld");
    for (const char *name : {"cgo.stripped", "cgo_lld"}) {
        auto places = places_of(name);
        assert_text(functions(name_places(*open_alone(name), places, false)),
                    functions(places, "written_in_c"));
        std::erase_if(places, [](const Place &place) { return place.function == "written_in_c"; });
        assert_names(*open_alone(name), places, "program.go");
    }
}
