// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <optional>

namespace perfattach {

// The caller's labels for mount namespaces and cgroups.
class Labels {
public:
    static constexpr size_t longest_key = 256;
    static constexpr size_t longest_value = 4096;
    static constexpr size_t most_labels = 65536;

    struct Label {
        std::string_view key;
        std::optional<std::string_view> value; // nullopt removes the label
    };

    void set(uint64_t mount_namespace, const Label &label);
    // The path is "/" or "/a/b".
    void set(const std::string &cgroup, const Label &label);

    void apply_to(Profile::Task &task) const;

private:
    using Values = std::map<std::string, std::string>;

    template <typename Owner>
    void set_in(std::map<Owner, Values> &table, const Owner &owner, const Label &label);

    std::map<uint64_t, Values> by_namespace_;
    std::map<std::string, Values> by_cgroup_;
    size_t count_ = 0;
};

} // namespace perfattach
