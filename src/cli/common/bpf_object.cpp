// SPDX-License-Identifier: MIT
#include "cli/common/bpf_object.hpp"

#include "cli/common/failure.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

namespace perfattach::cli {
namespace {

// libbpf's warnings, including verifier logs. Static, as its print callback takes no context.
std::string &warnings() {
    static std::string text;
    return text;
}

int keep_warning(libbpf_print_level level, const char *format, va_list arguments) {
    if (level == LIBBPF_WARN) {
        append_printf(warnings(), format, arguments);
    }
    return 0;
}

std::string libbpf_error(int code) {
    std::array<char, 128> text{};
    libbpf_strerror(code, text.data(), text.size());
    return text.data();
}

bool has_tail_calls(const bpf_object *object) {
    const bpf_map *map = nullptr;
    bpf_object__for_each_map(map, object) {
        if (bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY) {
            return true;
        }
    }
    return false;
}

} // namespace

Hook hook_of(const bpf_program *program) {
    const std::string section = bpf_program__section_name(program);
    const auto [prefix, place, has_place] = cut(section, '/');
    const std::string kind(cut(prefix, '.').before);
    if (bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT) {
        return {Hook::Kind::perf_event};
    }
    if (place.empty()) {
        return {};
    }
    if (kind == "tracepoint" || kind == "tp") {
        return {Hook::Kind::in_kernel,
                fmt::format("{}:{}", cut(place, '/').before, cut(place, '/').after)};
    }
    if ((kind == "kprobe" || kind == "kretprobe") && kind == prefix) {
        return {Hook::Kind::in_kernel, fmt::format("{}:{}", kind, place)};
    }
    // Without a colon, the rest of the section is only a label.
    const bool has_file =
        place.find(':') != std::string_view::npos && (prefix == kind || prefix == kind + ".s");
    if (has_file && (kind == "uprobe" || kind == "uretprobe" || kind == "usdt")) {
        return {kind == "usdt" ? Hook::Kind::usdt : Hook::Kind::uprobe,
                fmt::format("{}:{}", kind, place)};
    }
    constexpr auto others =
        std::to_array<std::string_view>({"raw_tp", "raw_tracepoint", "tp_btf", "ksyscall",
                                         "kretsyscall", "kprobe.multi", "kretprobe.multi"});
    return std::ranges::count(others, prefix) != 0 ? Hook{Hook::Kind::by_libbpf, section} : Hook();
}

std::string take_libbpf_warnings() {
    return std::exchange(warnings(), {});
}

BpfObject::BpfObject(const std::string &path, const std::vector<std::string> &names)
    : name_(in_quotes(path)) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
        fail_with_errno("cannot read " + name_);
    }
    if (!S_ISREG(status.st_mode)) {
        throw Failure(name_ + " is not a BPF object, nor even a regular file");
    }
    libbpf_set_print(keep_warning);
    object_.reset(bpf_object__open_file(path.c_str(), nullptr));
    if (!object_) {
        throw Failure(fmt::format("{} is not a BPF object that libbpf can read; make one with "
                                  "'clang -target bpf -O2 -g -c'\n{}",
                                  name_, warnings()));
    }
    choose(names);
}

void BpfObject::choose(const std::vector<std::string> &names) {
    std::vector<std::string> offered;
    std::vector<std::string> left_out;
    const bool loads_all = has_tail_calls(object_.get());
    bpf_program *program = nullptr;
    bpf_object__for_each_program(program, object_.get()) {
        const char *name = bpf_program__name(program);
        const bool named = std::ranges::find(names, name) != names.end();
        const bool has_hook = hook_of(program).kind != Hook::Kind::none;
        (has_hook ? offered : left_out).emplace_back(name);
        if (named && !has_hook) {
            throw Failure(fmt::format(
                "{} is not a perf_event program, and its section {} names no tracepoint or probe",
                in_quotes(name), in_quotes(bpf_program__section_name(program))));
        }
        // A section that starts with '?' is optional.
        const bool is_usual = bpf_program__autoload(program);
        const bool chosen = has_hook && (names.empty() ? is_usual : named);
        bpf_program__set_autoload(program, chosen || (loads_all && is_usual));
        if (chosen) {
            programs_.push_back(program);
        }
    }
    if (offered.empty()) {
        throw Failure(
            name_ +
            " has no perf_event program, and none whose section names a tracepoint or probe, "
            "as SEC(\"tracepoint/sched/sched_switch\") does");
    }
    for (const std::string &name : names) {
        if (std::ranges::find(offered, name) == offered.end()) {
            throw Failure(fmt::format("{} has no program {}; those that can be attached are: {}",
                                      name_, in_quotes(name), join(offered, ", ")));
        }
    }
    if (names.empty() && !left_out.empty()) {
        tell(
            fmt::format("did not attach {}, for lack of a section that names a tracepoint or probe",
                        join(left_out, ", ")));
    }
}

void BpfObject::load() {
    warnings().clear();
    const int code = -bpf_object__load(object_.get());
    if (code == 0) {
        return;
    }
    const bool rejected = warnings().find("BEGIN PROG LOAD LOG") != std::string::npos;
    // On EPERM, libbpf's warnings wrongly blame the locked-memory limit, so they are left out.
    throw Failure(fmt::format("cannot load {}: {}\n{}", name_,
                              rejected ? "the verifier rejected a program" : bpf_load_advice(code),
                              code == EPERM && !rejected ? "" : warnings()));
}

std::string bpf_load_advice(int code) {
    std::string advice = libbpf_error(code);
    if (code == EPERM) {
        advice += "; these programs need CAP_BPF and CAP_PERFMON, or root";
    }
    if ((code == EPERM || code == ENOSYS) && prctl(PR_GET_SECCOMP) > 0) {
        advice += "; the seccomp filter in force must allow bpf()";
    }
    return advice;
}

} // namespace perfattach::cli
