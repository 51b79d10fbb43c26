// SPDX-License-Identifier: MIT
#include "kernel/host/identity.hpp"

#include "base/error.hpp"

#include <sys/mman.h>

#include <new>

namespace perfattach {
namespace {

using Word = std::atomic<uint64_t>;

// Returns a word that the kernel zeroes in a forked child. It is mapped once and never unmapped. No
// lock is used, as a fork could copy it while it is held.
Word &word_wiped_on_fork() {
    static constinit std::atomic<Word *> shared = nullptr;
    Word *known = shared.load();
    if (known) {
        return *known;
    }
    void *page =
        mmap(nullptr, sizeof(Word), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        throw system_error(errno, "map a page");
    }
    if (madvise(page, sizeof(Word), MADV_WIPEONFORK) != 0) {
        const int code = errno;
        munmap(page, sizeof(Word));
        throw system_error(code, "have a page wiped on fork");
    }
    if (Word *word = new (page) Word(0); shared.compare_exchange_strong(known, word)) {
        return *word;
    }
    munmap(page, sizeof(Word));
    return *known;
}

} // namespace

// A child inherits the counter.
uint64_t process_number() {
    static constinit Word last_number = 0;
    Word &current = word_wiped_on_fork();
    if (uint64_t none = 0; current.load() == none) {
        current.compare_exchange_strong(none, ++last_number);
    }
    return current.load();
}

ProcessMark::ProcessMark() : current_(&word_wiped_on_fork()), mine_(process_number()) {}

ThreadMark::ThreadMark() : thread_(pthread_self()), clock_(clock()) {}

} // namespace perfattach
