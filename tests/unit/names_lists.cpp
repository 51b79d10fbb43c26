// SPDX-License-Identifier: MIT
// Names of kernel code.
#include "base/text.hpp"
#include "process/kernel_symbols.hpp"
#include "unit/names.hpp"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace names;

namespace {

using Addresses = std::vector<uint64_t>;

// "function+offset[module]" for each, or "?".
std::string describe(KernelSymbols &symbols, const Addresses &addresses) {
    std::string text;
    for (const KernelSymbol &each : symbols.name(addresses)) {
        text += each.symbol.lines.empty() ? "? "
                                          : fmt::format("{}+{}[{}] ", functions({each.symbol}),
                                                        each.symbol.offset, each.module);
    }
    return std::string(trim(text));
}

struct DescribedKernel {
    unit::Folder folder;
    Kernel kernel{folder.path("sys"), folder.path("proc")};
    KernelSymbols symbols{kernel};
};

constexpr std::string_view kallsyms = "0000000000000000 A fixed_percpu_data\n"
                                      "0000000000001000 A cpu_number\n"
                                      "0000000000010000 T first\n"
                                      "0000000000010000 T _stext\n"
                                      "0000000000010100 t second\n"
                                      "0000000000010200 W weak\n"
                                      "0000000000010300 T __last_text_end\n"
                                      "0000000000010300 T _etext\n"
                                      "0000000000020000 D data\n"
                                      "0000000000030000 t last\n"
                                      "0000000000040100 t later\t[high]\n"
                                      "0000000000040000 t earlier\t[high]\n"
                                      "0000000000040010 t $x\t[high]\n"
                                      "0000000000008000 T below\t[low]\n"
                                      "0000000000008100 d table\t[low]\n"
                                      "0000000000050000 t bpf_prog_0123456789abcdef_f\t[bpf]\n";

void require_live_names() {
    if (!MAY_ASK_THE_KERNEL) {
        print_message("missing: a build with PERFATTACH_TESTS=all\n");
        skip();
    }
    const bool is_possible = [] {
        KernelSymbols symbols(Kernel::real());
        symbols.name(Addresses{1});
        return geteuid() == 0 && !symbols.why_unavailable();
    }();
    if (!is_possible) {
        print_message("missing: root, able to see kernel addresses\n");
        skip();
    }
}

} // namespace

TEST(a_listed_kernel_symbol_ends_with_its_function_or_module) {
    DescribedKernel machine;
    machine.folder.write("proc/kallsyms", kallsyms);
    machine.folder.write("proc/modules", "high 512 0 - Live 0x0000000000040000 (O)\n"
                                         "low 4096 1 high, Live 0x0000000000008000\n");
    const Addresses addresses{0x1000,  0x8001,  0x8100,  0xffff,  0x10000,
                              0x100ff, 0x10100, 0x102ff, 0x10300, 0x20000,
                              0x30001, 0x40020, 0x401ff, 0x40200, 0x50100};
    const std::string expected = "? below+1[low] ? ? first+0[] first+255[] second+0[] weak+255[] "
                                 "? ? ? earlier+32[high] later+255[high] ? ?";
    assert_text(describe(machine.symbols, addresses), expected);
    // Alone, an address lets the reading stop early, or is remembered.
    for (size_t i = 0; i < addresses.size(); i++) {
        KernelSymbols fresh(machine.kernel);
        assert_text(describe(fresh, {addresses[i]}), split(expected, ' ')[i]);
        assert_text(describe(machine.symbols, {addresses[i]}), split(expected, ' ')[i]);
    }
    assert_false(machine.symbols.why_unavailable().has_value());
}

TEST(the_kernels_functions_are_remembered_but_modules_come_and_go) {
    DescribedKernel machine;
    machine.folder.write("proc/kallsyms", kallsyms);
    assert_text(describe(machine.symbols, {0x10100, 0x60000}), "second+0[] ?");
    machine.folder.write("proc/kallsyms", "10000 T first\n60000 t loaded\t[new]\n");
    machine.folder.write("proc/modules", "new 4096 0 - Live 0x60000\n");
    assert_text(describe(machine.symbols, {0x10105}), "second+5[]");
    assert_text(describe(machine.symbols, {0x60000}), "loaded+0[new]");
}

TEST(hidden_kernel_addresses_are_explained) {
    DescribedKernel machine;
    const auto why_unavailable = [&] {
        assert_text(describe(machine.symbols, {0x10000}), "?");
        throw machine.symbols.why_unavailable().value();
    };
    assert_refused(why_unavailable(), UNSUPPORTED, "CONFIG_KALLSYMS");
    machine.folder.write("proc/kallsyms", "0000000000000000 T first\n0000000000000000 t second\n");
    assert_refused(why_unavailable(), PERMISSION, "CAP_SYSLOG");
    machine.folder.write("proc/sys/kernel/perf_event_paranoid", "2\n");
    assert_refused(why_unavailable(), PERMISSION,
                   "kernel.perf_event_paranoid is 2; grant CAP_SYSLOG");
    machine.folder.write("proc/sys/kernel/kptr_restrict", "1\n");
    assert_refused(why_unavailable(), PERMISSION, "kernel.kptr_restrict is 1; grant CAP_SYSLOG");
    machine.folder.write("proc/sys/kernel/kptr_restrict", "2\n");
    assert_refused(why_unavailable(), PERMISSION, "from everyone; set it to 1");
    machine.folder.write("proc/kallsyms", kallsyms);
    assert_text(describe(machine.symbols, {0x10000}), "first+0[]");
    assert_false(machine.symbols.why_unavailable().has_value());
}

TEST(the_kernels_build_id_is_among_its_notes) {
    using namespace std::string_view_literals;
    const DescribedKernel machine;
    assert_text(machine.symbols.build_id(), "");
    machine.folder.write("sys/kernel/notes", "\4\0\0\0\1\0\0\0\3\0\0\0Xen\0x\0\0\0"
                                             "\4\0\0\0\2\0\0\0\3\0\0\0GNU\0\x01\xfe\0\0"sv);
    assert_text(machine.symbols.build_id(), "01fe");
}

TEST(the_running_kernel_agrees_with_its_list) {
    require_live_names();
    const std::string list = content_of("/proc/kallsyms");
    const auto address_of = [&](const std::string &name) {
        const size_t end = list.find(" T " + name + "\n");
        return parse_digits(list.substr(list.rfind('\n', end) + 1, 2 * sizeof(long)), 16).value();
    };
    KernelSymbols live(Kernel::real());
    assert_text(describe(live, {1, address_of("vfs_read") + 4}), "? vfs_read+4[]");

    DescribedKernel copy;
    copy.folder.write("proc/kallsyms", list);
    Addresses addresses;
    for (uint64_t at = address_of("_stext"), end = at + (4 << 20); at < end; at += 4001) {
        addresses.push_back(at);
    }
    assert_text(describe(live, addresses), describe(copy.symbols, addresses));
}

TEST(a_bpf_program_is_named_while_it_is_loaded_and_as_far_as_it_goes) {
    require_live_names();
    if (!SymbolPrinter() || content_of("/proc/sys/net/core/bpf_jit_kallsyms") != "1\n") {
        print_message("missing: BPF programs with symbols\n");
        skip();
    }
    KernelSymbols live(Kernel::real());
    live.name(Addresses{1});
    const std::array<bpf_insn, 2> code{{{BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}}};
    Fd program(bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "late", "MIT", code.data(), code.size(),
                             nullptr));
    uint64_t start = 0;
    bpf_prog_info info{};
    info.nr_jited_ksyms = 1;
    info.jited_ksyms = reinterpret_cast<uintptr_t>(&start);
    uint32_t size = sizeof info;
    assert_int_equal(bpf_obj_get_info_by_fd(program.get(), &info, &size), 0);
    const std::string name =
        "bpf_prog_" + hexadecimal({reinterpret_cast<char *>(info.tag), sizeof info.tag}) + "_late";
    assert_text(describe(live, {start + 4}), name + "+4[bpf]");
    // Some kernels count a few bytes after the code as the program's.
    assert_false(describe(live, {start + info.jited_prog_len + 64}).starts_with(name));
    program = Fd();
    // The kernel may drop the symbol a little after the program.
    for (int i = 0; i < 3000 && describe(live, {start + 4}).starts_with(name); i++) {
        usleep(10000);
    }
    assert_false(describe(live, {start + 4}).starts_with(name));
}
