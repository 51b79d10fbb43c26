// SPDX-License-Identifier: MIT
#include "kernel/perf/tracefs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/fs/mounts.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace perfattach {
namespace {

std::string find_events_directory(const Kernel &kernel) {
    if (std::string usual = kernel.sys("kernel/tracing/events"); exists(usual)) {
        return usual;
    }
    if (const auto mount = find_mount(kernel, "tracefs")) {
        return mount->directory + "/events";
    }
    if (const auto mount = find_mount(kernel, "debugfs");
        mount && exists(mount->directory + "/tracing")) {
        return mount->directory + "/tracing/events";
    }
    throw Error(ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
                "tracefs is not mounted; run 'mount -t tracefs tracefs /sys/kernel/tracing'");
}

std::vector<std::string> names_matching(const std::string &directory, std::string_view pattern) {
    std::vector<std::string> names = list_directory(directory);
    std::erase_if(names, [glob = std::string(pattern)](const std::string &name) {
        return fnmatch(glob.c_str(), name.c_str(), 0) != 0;
    });
    return names;
}

} // namespace

Tracefs::Tracefs(const Kernel &kernel) {
    try {
        events_ = find_events_directory(kernel);
        read_text(events_ + "/header_page");
    } catch (const Error &error) {
        if (error.reason() != PERFATTACH_REASON_PERMISSION) {
            throw;
        }
        throw Error(error.code(), error.reason(),
                    "this user cannot read tracefs; run as root, or let a group read it with "
                    "'mount -o remount,mode=750,gid=GID /sys/kernel/tracing'");
    }
}

std::vector<std::string> Tracefs::matching(std::string_view pattern) const {
    const Halves wanted = cut(pattern, ':');
    std::vector<std::string> names;
    for (const std::string &system : names_matching(events_, wanted.before)) {
        for (const std::string &event : names_matching(events_ + "/" + system, wanted.after)) {
            if (std::string name = fmt::format("{}:{}", system, event); exists(path(name, "id"))) {
                names.push_back(std::move(name));
            }
        }
    }
    std::ranges::sort(names);
    return names;
}

std::optional<uint64_t> Tracefs::id(std::string_view name) const {
    const Halves parts = cut(name, ':');
    if (!is_plain_name(parts.before) || !is_plain_name(parts.after)) {
        return std::nullopt;
    }
    return read_integer(path(name, "id"));
}

std::string Tracefs::format(std::string_view name) const {
    return read_text(path(name, "format")).value_or("");
}

bool Tracefs::is_probe(std::string_view name) const {
    return format(name).find(" __probe_") != std::string::npos;
}

std::string Tracefs::path(std::string_view name, std::string_view file) const {
    const Halves parts = cut(name, ':');
    return fmt::format("{}/{}/{}/{}", events_, parts.before, parts.after, file);
}

} // namespace perfattach
