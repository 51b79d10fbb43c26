// SPDX-License-Identifier: MIT
#include "stream/raw_sample.hpp"

namespace perfattach {

void detach(RawSample &sample, std::vector<uint64_t> &copy) {
    UserState &user = sample.user;
    const std::array chains{&sample.kernel, &user.chain, &user.managed.chain,
                            &sample.runtime_labels, &sample.runtime_frames};
    const std::array stacks{&user.stack, &user.interrupted.bytes};
    size_t words = 0;
    for (const auto *chain : chains) {
        words += chain->size();
    }
    for (const auto *stack : stacks) {
        words += stack->size() / sizeof(uint64_t);
    }
    // A queue is charged for the capacity.
    if (constexpr size_t page = 512; copy.capacity() > (4 * words) + page) {
        copy = std::vector<uint64_t>();
    }
    copy.clear();
    copy.reserve(words);
    const auto append = [&](std::span<const uint64_t> part) {
        copy.insert(copy.end(), part.begin(), part.end());
        return std::span<const uint64_t>(copy).last(part.size());
    };
    for (auto *chain : chains) {
        *chain = append(*chain);
    }
    // Sources align a stack's bytes to a word.
    for (auto *stack : stacks) {
        *stack = std::as_bytes(append(
            {reinterpret_cast<const uint64_t *>(stack->data()), stack->size() / sizeof(uint64_t)}));
    }
    sample.task.reset();
    sample.kernel_names = {};
}

} // namespace perfattach
