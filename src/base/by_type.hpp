// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <vector>

namespace perfattach {

// Objects that are found by their type. A search of std::any would compare the names of the types.
class ByType {
public:
    template <typename T>
    T *find() const {
        for (const auto &[tag, object] : objects_) {
            if (tag == &tag_of<T>) {
                return static_cast<T *>(object.get());
            }
        }
        return nullptr;
    }

    // The object stays where it is for as long as this lasts.
    template <typename T>
    T &add(const std::shared_ptr<T> &object) {
        objects_.emplace_back(&tag_of<T>, object);
        return *object;
    }

private:
    // Not constant, so that no linker merges them.
    template <typename T>
    static inline char tag_of;

    std::vector<std::pair<const char *, std::shared_ptr<void>>> objects_;
};

} // namespace perfattach
