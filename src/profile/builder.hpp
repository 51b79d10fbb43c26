// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <unordered_map>

namespace perfattach {

// Makes a profile from parts that may repeat, and may come from an untrusted file. Equal parts
// become one, text is made printable, and the work and memory are limited.
class ProfileBuilder {
public:
    // The caller sets all but its tables, totals and stacks.
    Profile profile;

    SharedText text(std::string_view raw);
    uint32_t mapping(Profile::Mapping added);
    // Its lines' strings must come from text().
    uint32_t location(Profile::Location added);
    // A location of which only the name is known.
    uint32_t frame(std::string_view name, FrameKind kind, std::string_view runtime = "");
    uint32_t task(Profile::Task added);
    uint32_t labels(std::vector<LabelSet::Label> added);
    void add(Profile::Stack stack);
    void note(const Error &error);

    // Throws if a stack may not have that many.
    static void check_depth(size_t frames);
    // Counts work or memory against the limit.
    void charge(size_t bytes);
    // Sorts the stacks, and sets the totals.
    Profile finish();

private:
    // Returns the index that the key has, or gives it `next`.
    uint32_t index_of(char table, std::string key, size_t next);

    std::unordered_map<std::string, uint32_t> indices_;
    std::vector<SharedText> texts_;
    std::vector<uint64_t> sums_;
    size_t charged_ = 0;
};

} // namespace perfattach
