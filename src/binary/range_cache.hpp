// SPDX-License-Identifier: MIT
#pragma once

#include "binary/naming.hpp"

namespace perfattach {

// Address ranges that take a scan of a file to list, such as a symbol table or a unit's line rows.
// The first scan is recorded if it fits, and later batches visit only the ranges near their
// addresses.
template <typename Item>
class RangeCache {
public:
    bool is_recorded() const { return is_recorded_; }
    size_t memory() const { return entries_.capacity() * sizeof(Entry); }

    // Calls visit(run, start, size, item) for each range that holds some of the ascending
    // addresses, in no fixed order. scan(emit) must call emit(start, size, item) for every range.
    // The record may take `room` bytes.
    void visit(std::span<const uint64_t> addresses, size_t room, auto scan, auto visit) {
        const auto offer = [&](uint64_t start, uint64_t size, const Item &item) {
            if (const Run run = run_within(addresses, start, size); !run.empty()) {
                visit(run, start, size, item);
            }
        };
        if (is_recorded_) {
            replay(addresses, offer);
            return;
        }
        // A vector that grows holds its elements up to three times.
        const size_t most = std::min<size_t>(room / 3 / sizeof(Entry), UINT32_MAX);
        std::vector<Entry> entries;
        bool fits = most > 0;
        scan([&](uint64_t start, uint64_t size, const Item &item) {
            offer(start, size, item);
            fits = fits && entries.size() < most && size <= UINT32_MAX;
            if (fits) {
                entries.push_back({start, static_cast<uint32_t>(size), 0, item});
            }
        });
        if (fits) {
            keep(std::move(entries));
        }
    }

private:
    struct Entry {
        uint64_t start;
        uint32_t size;
        uint32_t first; // no entry before this index reaches `start`
        Item item;
    };

    void keep(std::vector<Entry> entries) {
        if (!std::ranges::is_sorted(entries, {}, &Entry::start)) {
            std::ranges::sort(entries, {}, &Entry::start);
        }
        uint32_t first = 0;
        for (Entry &entry : entries) {
            while (&entries[first] != &entry &&
                   entry.start - entries[first].start >= entries[first].size) {
                first++;
            }
            entry.first = first;
        }
        entries.shrink_to_fit();
        entries_ = std::move(entries);
        is_recorded_ = true;
    }

    void replay(std::span<const uint64_t> addresses, auto offer) const {
        auto done = entries_.begin();
        for (const uint64_t address : addresses) {
            if (done == entries_.end() || address < done->start) {
                continue;
            }
            const auto end =
                std::ranges::upper_bound(done, entries_.end(), address, {}, &Entry::start);
            for (done = std::max(done, entries_.begin() + end[-1].first); done != end; ++done) {
                // Earlier addresses lie below its start, and later ones at or above this one.
                if (address - done->start < done->size) {
                    offer(done->start, done->size, done->item);
                }
            }
        }
    }

    std::vector<Entry> entries_;
    bool is_recorded_ = false;
};

} // namespace perfattach
