// SPDX-License-Identifier: MIT
#include "process/container_id.hpp"

#include "base/text.hpp"

namespace perfattach {
namespace {

// One component of a cgroup's path, between its neighbours.
struct Component {
    std::string_view parent;
    std::string_view name;
    std::string_view child;
};

// What lies between the prefix and the suffix, or "".
std::string_view between(std::string_view prefix, std::string_view name, std::string_view suffix) {
    if (name.size() < prefix.size() + suffix.size() || !name.starts_with(prefix) ||
        !name.ends_with(suffix)) {
        return {};
    }
    return name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
}

bool is_hexadecimal(std::string_view text, size_t length) {
    return text.size() == length &&
           text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Docker, containerd, CRI-O, Podman, ECS on EC2 and Kata: "ID", "docker-ID.scope",
// "pod.slice:cri-containerd:ID" or "kata_ID".
std::string_view oci_id(std::string_view name) {
    if (name.find("conmon") != std::string_view::npos) {
        return {}; // CRI-O's and Podman's monitor, which is outside its container
    }
    name = name.ends_with(".scope") ? between("", name, ".scope") : name;
    name.remove_prefix(name.find_last_of("-:_") + 1);
    return is_hexadecimal(name, 64) ? name : "";
}

// "/ecs/TASK/TASK-NUMBER"
std::string_view fargate_id(std::string_view name) {
    const Halves parts = cut(name, '-');
    return is_hexadecimal(parts.before, 32) && parse_digits(parts.after, 10) ? name : "";
}

// "/lxc.payload.NAME" from LXC 4 on; before that "/lxc.payload/NAME" and "/lxc/NAME".
std::string_view lxc_name(const Component &at) {
    return at.parent == "lxc" || at.parent == "lxc.payload" ? at.name
                                                            : between("lxc.payload.", at.name, "");
}

// A unit of machine.slice, still escaped: "systemd-nspawn@NAME.service" or "machine-NAME.scope".
// "NAME.scope" is a container's only if it has nspawn's "payload" below it.
std::string_view nspawn_name(const Component &at) {
    if (const auto name = between("systemd-nspawn@", at.name, ".service"); !name.empty()) {
        return at.child == "supervisor" ? "" : name;
    }
    // libvirt registers its virtual machines there too.
    if (at.parent != "machine.slice" || at.child == "supervisor" ||
        at.name.starts_with("machine-qemu\\x2d")) {
        return {};
    }
    const std::string_view name = between("machine-", at.name, ".scope");
    return name.empty() && at.child == "payload" ? between("", at.name, ".scope") : name;
}

// systemd writes a dash and other special characters as "\x2d".
std::string unescape_unit(std::string_view name) {
    std::string plain;
    while (!name.empty()) {
        const auto code = name.size() >= 4 && name.starts_with("\\x")
                              ? parse_digits(name.substr(2, 2), 16)
                              : std::nullopt;
        plain += code ? static_cast<char>(*code) : name.front();
        name.remove_prefix(code ? 4 : 1);
    }
    return plain;
}

} // namespace

std::string container_id_in(std::string_view cgroup) {
    const std::vector<std::string_view> names = split(cgroup, '/');
    for (size_t i = names.size(); i-- > 0;) {
        const Component at{i > 0 ? names[i - 1] : "", names[i],
                           i + 1 < names.size() ? names[i + 1] : ""};
        for (const std::string_view id : {oci_id(at.name), fargate_id(at.name), lxc_name(at)}) {
            if (!id.empty()) {
                return printable(id);
            }
        }
        if (const std::string_view name = nspawn_name(at); !name.empty()) {
            return printable(unescape_unit(name));
        }
    }
    return {};
}

} // namespace perfattach
