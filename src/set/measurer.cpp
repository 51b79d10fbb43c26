// SPDX-License-Identifier: MIT
#include "set/measurer.hpp"

namespace perfattach {
namespace {

std::atomic<uint64_t> measurers_opened = 0;
std::atomic<uint32_t> thread_sets_opened = 0;

} // namespace

Measurer::ThreadSet::ThreadSet(const Measurer &measurer, int32_t own_mark)
    : set(measurer.kernel_, measurer.events_,
          {.scope = PERF_SET_SCOPE_THREAD,
           .flags = measurer.flags_,
           .shares_probes = measurer.first_ != nullptr}),
      reading(set.info().events), plain(set.plain_counters()), scratch(reading.size()),
      mark(own_mark) {
    // For the rows' indices and flags.
    read_set(*this);
    set.start();
}

Measurer::Measurer(const Kernel &kernel, std::vector<EventGroup> events, uint32_t flags)
    : kernel_(kernel), events_(std::move(events)), flags_(flags), key_(make_key()),
      id_(measurers_opened++) {
    described_.resize(own().reading.size());
    first_ = shared_->sets.front();
    OutArray out(described_.data(), described_.size(), sizeof(perf_set_event));
    first_->set.describe_events(out);
}

// All measurers share one key, which is never deleted: its destructor may be running at any time.
pthread_key_t Measurer::make_key() {
    static std::atomic<int64_t> shared_key = -1;
    if (shared_key < 0) {
        pthread_key_t key{};
        if (const int code = pthread_key_create(&key, close_sets_of_thread)) {
            throw system_error(code, "make a key for each thread's events");
        }
        if (int64_t none = -1; !shared_key.compare_exchange_strong(none, key)) {
            pthread_key_delete(key);
        }
    }
    return static_cast<pthread_key_t>(shared_key);
}

void Measurer::close_sets_of_thread(void *entries) noexcept {
    const NoCancellation no_cancellation;
    const std::unique_ptr<Entries> owned(static_cast<Entries *>(entries));
    for (const Entry &entry : *owned) {
        const std::shared_ptr<Shared> owner = entry.owner.lock();
        if (owner && owner->fork_guard.is_ours()) {
            const std::lock_guard lock(owner->mutex);
            const ForkGuard::Change change(owner->fork_guard);
            owner->sets.remove_if([&](const auto &set) { return set.get() == entry.set; });
        }
    }
}

Measurer::ThreadSet &Measurer::open_own() {
    const NoCancellation no_cancellation;
    const ForkGuard::Lock lock(shared_->fork_guard, shared_->mutex);
    auto *entries = static_cast<Entries *>(pthread_getspecific(key_));
    if (!entries) {
        auto fresh = std::make_unique<Entries>();
        if (const int code = pthread_setspecific(key_, fresh.get())) {
            throw system_error(code, "keep the thread's events");
        }
        entries = fresh.release();
    }
    std::erase_if(*entries, [](const Entry &entry) { return entry.owner.expired(); });
    entries->reserve(entries->size() + 1);
    const auto mark = -2 - static_cast<int32_t>(thread_sets_opened++ % (INT32_MAX - 1));
    ThreadSet &thread = *shared_->sets.emplace_back(std::make_shared<ThreadSet>(*this, mark));
    entries->push_back({id_, &thread, shared_});
    return thread;
}

void Measurer::refuse_rows(bool is_begin) {
    throw invalid_argument("{}", is_begin ? "the rows are those of a region that has not ended; "
                                            "zero them, or pass others"
                                          : "the rows are not those of a region that this thread "
                                            "has begun with this measurer");
}

} // namespace perfattach
