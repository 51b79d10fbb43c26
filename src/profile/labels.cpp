// SPDX-License-Identifier: MIT
#include "profile/labels.hpp"

#include "base/text.hpp"

namespace perfattach {

template <typename Owner>
void Labels::set_in(std::map<Owner, Values> &table, const Owner &owner, const Label &label) {
    if (label.key.empty()) {
        throw invalid_argument("the label's key is empty");
    }
    if (label.key.size() > longest_key || label.value.value_or("").size() > longest_value) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "a label's key has at most {} bytes, and its value {}", longest_key,
                    longest_value);
    }
    const std::string key = printable(label.key);
    const auto values = table.find(owner);
    const bool exists = values != table.end() && values->second.contains(key);
    if (label.value) {
        if (!exists && count_ == most_labels) {
            throw Error(
                E2BIG, PERFATTACH_REASON_LIMIT,
                "a profiler holds at most {} labels; remove those of containers that are gone",
                most_labels);
        }
        table[owner].insert_or_assign(key, printable(*label.value));
        count_ += exists ? 0 : 1;
    } else if (exists) {
        values->second.erase(key);
        count_--;
        if (values->second.empty()) {
            table.erase(values);
        }
    }
}

void Labels::set(uint64_t mount_namespace, const Label &label) {
    set_in(by_namespace_, mount_namespace, label);
}

void Labels::set(const std::string &cgroup, const Label &label) {
    set_in(by_cgroup_, printable(cgroup), label);
}

// The most specific owner goes first, as insert() keeps existing keys.
void Labels::apply_to(Profile::Task &task) const {
    const auto add = [&](const auto &table, const auto &owner) {
        if (const auto values = table.find(owner); values != table.end()) {
            task.labels.insert(values->second.begin(), values->second.end());
        }
    };
    add(by_namespace_, task.mount_namespace);
    for (std::string path = task.cgroup; path.starts_with('/');) {
        add(by_cgroup_, path);
        path.resize(path == "/" ? 0 : std::max<size_t>(path.rfind('/'), 1));
    }
}

} // namespace perfattach
