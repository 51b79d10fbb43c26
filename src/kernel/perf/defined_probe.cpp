// SPDX-License-Identifier: MIT
#include "kernel/perf/defined_probe.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/perf/tracefs.hpp"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace perfattach {
namespace {

// A probe's name is this prefix, the monotonic time of its definition, and the pid.
constexpr std::string_view probe_prefix = "perfattach/at_";

// If tracefs is not mounted, this creates a detached mount, which ends when its fd is closed.
Fd open_tracefs(const Kernel &kernel) {
    if (Fd mounted = if_readable(
            [&] { return open_directory(Tracefs(kernel).events_directory() + "/.."); })) {
        return mounted;
    }
    const Fd request(static_cast<int>(syscall(__NR_fsopen, "tracefs", FSOPEN_CLOEXEC)));
    if (request && syscall(__NR_fsconfig, request.get(), FSCONFIG_CMD_CREATE, 0, 0, 0) == 0) {
        if (Fd mount{static_cast<int>(syscall(__NR_fsmount, request.get(), FSMOUNT_CLOEXEC, 0))}) {
            return mount;
        }
    }
    throw system_error(errno, "open tracefs");
}

} // namespace

DefinedProbe::DefinedProbe(const Kernel &kernel, const char *list, bool on_return,
                           std::span<const std::string> places)
    : tracefs_(open_tracefs(kernel)), list_(list) {
    remove_leftovers();
    const std::string name = fmt::format("{}{}_{}", probe_prefix, monotonic_now(), getpid());
    removal_ = "-:" + name;
    try {
        for (const std::string &place : places) {
            if (const int code =
                    write_line(fmt::format("{}:{} {}", on_return ? 'r' : 'p', name, place))) {
                throw system_error(code, "define a probe in tracefs");
            }
        }
        std::array<char, 32> buffer;
        const auto id = read_into(tracefs_.get(), ("events/" + name + "/id").c_str(), buffer);
        id_ = parse_digits(id.value_or(""), 10).value_or(0);
    } catch (...) {
        write_line(removal_);
        throw;
    }
}

DefinedProbe::~DefinedProbe() {
    held_.clear();
    // A forked child keeps the events open until its exec.
    const uint64_t deadline = monotonic_now() + (second / 10);
    while (owner_.matches() && write_line(removal_) == EBUSY && monotonic_now() < deadline) {
        pause_briefly();
    }
}

std::string DefinedProbe::format() const {
    return read_text(
               fmt::format("{}/events/{}/format", link_to(tracefs_), cut(removal_, ':').after))
        .value_or("");
}

// O_TRUNC would remove everyone's probes.
int DefinedProbe::write_line(std::string_view line) const {
    const int file = openat(tracefs_.get(), list_, O_WRONLY | O_APPEND | O_CLOEXEC);
    const int code = file >= 0 && write(file, line.data(), line.size()) >= 0 ? 0 : errno;
    close(file);
    return code;
}

// A killed process leaves its definitions behind, inactive. The kernel refuses to remove one that
// is in use, and recent ones are skipped as they may be about to be used.
void DefinedProbe::remove_leftovers() const {
    const std::string lines = read_text(link_to(tracefs_) + "/" + list_).value_or("");
    for (const std::string_view line : split(lines, '\n')) {
        const std::string_view name = cut(cut(line, ' ').before, ':').after;
        if (!name.starts_with(probe_prefix)) {
            continue;
        }
        const auto defined_at = parse_digits(cut(name.substr(probe_prefix.size()), '_').before, 10);
        if (defined_at && *defined_at + (10 * second) < monotonic_now()) {
            write_line(fmt::format("-:{}", name));
        }
    }
}

} // namespace perfattach
