// SPDX-License-Identifier: MIT
#include "kernel/fs/rights.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

#include <endian.h>
#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

namespace perfattach {
namespace {

// The last id of a "Uid" or "Gid" line is the file system id.
uint32_t id_for_files(std::string_view line) {
    return parse_digits(split(line, '\t').back(), 10).value_or(Rights::nobody);
}

} // namespace

Rights Rights::of(std::string_view status, bool trust_capabilities) {
    constexpr uint64_t overrides = 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH;
    const uint64_t capabilities = parse_digits(status_field(status, "CapEff"), 16).value_or(0);
    Rights rights{id_for_files(status_field(status, "Uid")),
                  {id_for_files(status_field(status, "Gid"))},
                  trust_capabilities && (capabilities & overrides) != 0};
    for (std::string_view groups = status_field(status, "Groups"); !groups.empty();) {
        rights.groups.push_back(parse_digits(take_word(groups), 10).value_or(nobody));
    }
    return rights;
}

bool Rights::allow(const Fd &file, const struct stat &status, int access) const {
    if (reads_everything || status.st_uid == user) {
        return reads_everything || (status.st_mode >> 6 & access) != 0;
    }
    const auto is_in = [&](gid_t group) { return std::ranges::count(groups, group) != 0; };
    // With an ACL, the mode's bits for the group are the mask.
    const bool passes_mask = (status.st_mode >> 3 & access) != 0;
    struct {
        posix_acl_xattr_header header;
        std::array<posix_acl_xattr_entry, 512> entries;
    } acl;
    const ssize_t bytes =
        getxattr(link_to(file).c_str(), "system.posix_acl_access", &acl, sizeof acl);
    if (bytes < static_cast<ssize_t>(sizeof acl.header)) {
        const bool has_none = errno == ENODATA || errno == EOPNOTSUPP;
        return has_none && (is_in(status.st_gid) ? passes_mask : (status.st_mode & access) != 0);
    }
    bool has_group = false;
    // Users come before groups.
    for (const auto &entry :
         std::span(acl.entries).first((bytes - sizeof acl.header) / sizeof acl.entries[0])) {
        const int tag = le16toh(entry.e_tag);
        const bool permits = (le16toh(entry.e_perm) & access) != 0;
        const bool is_ours = (tag == ACL_GROUP_OBJ && is_in(status.st_gid)) ||
                             (tag == ACL_GROUP && is_in(le32toh(entry.e_id)));
        if ((tag == ACL_USER && le32toh(entry.e_id) == user) || (is_ours && permits)) {
            return permits && passes_mask;
        }
        has_group |= is_ours;
    }
    return !has_group && (status.st_mode & access) != 0;
}

} // namespace perfattach
