// SPDX-License-Identifier: MIT
#include "process/name_source.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <unordered_map>

namespace perfattach {

uint32_t NameList::want(CodePlace place) {
    const std::lock_guard lock(mutex_);
    entries_.emplace_back(place, FrameName());
    return entries_.size() - 1;
}

FrameName NameList::take(uint32_t index) {
    const std::lock_guard lock(mutex_);
    return std::move(entries_[index].second);
}

std::vector<std::pair<CodePlace, uint32_t>> NameList::next_wanted(size_t most) {
    const std::lock_guard lock(mutex_);
    std::vector<std::pair<CodePlace, uint32_t>> wanted;
    wanted.reserve(std::min(most, entries_.size() - asked_));
    for (; asked_ < entries_.size() && wanted.size() < most; asked_++) {
        wanted.emplace_back(entries_[asked_].first, asked_);
    }
    std::ranges::sort(wanted);
    return wanted;
}

// `symbols` has one entry for each distinct place.
void NameList::set_names(std::span<const std::pair<CodePlace, uint32_t>> wanted,
                         std::vector<Symbol> symbols) {
    constexpr size_t allocation = 24;
    constexpr size_t text_overhead = 80;
    std::unordered_map<std::string_view, SharedText> texts;
    const size_t room = budget_.room(Budget::names);
    size_t bytes = 0;
    const auto shared = [&](const SharedText &text) {
        const auto [known, is_new] = texts.try_emplace(text.view());
        if (is_new && !text.empty()) {
            known->second = is_printable(text.view()) ? text : printable(text.view());
            bytes += text_overhead + text.size();
        }
        return known->second;
    };
    const std::lock_guard lock(mutex_);
    size_t distinct = 0;
    for (size_t i = 0; i < wanted.size(); i++) {
        distinct += i > 0 && wanted[i].first != wanted[i - 1].first ? 1 : 0;
        const Symbol &symbol = symbols.at(distinct);
        FrameName &name = entries_[wanted[i].second].second;
        name.offset = symbol.offset;
        if (bytes >= room) {
            is_short_ = is_short_ || !symbol.lines.empty();
            continue;
        }
        name.lines.reserve(symbol.lines.size());
        for (const SourceLine &line : symbol.lines) {
            name.lines.push_back(
                {shared(line.function), shared(line.source_file), line.number, line.start_number});
        }
        // The sink has already charged each frame for one line.
        bytes += name.lines.size() > 1 ? allocation + (name.lines.size() * sizeof(SourceLine)) : 0;
    }
    charge_.set(charge_.bytes() + bytes);
}

std::shared_ptr<NameList> NameSource::new_list(Budget &budget) {
    auto list = std::make_shared<NameList>(budget);
    const std::lock_guard lock(lists_mutex_);
    std::erase_if(lists_, [](const auto &each) { return each.expired(); });
    lists_.push_back(list);
    return list;
}

bool NameSource::has_lists() {
    const std::lock_guard lock(lists_mutex_);
    return std::ranges::any_of(lists_, [](const auto &each) { return !each.expired(); });
}

void NameSource::name_wanted(size_t memory) {
    // A quarter of `memory` is for the places and their symbols.
    const size_t most = std::max<size_t>(memory / 4 / 1024, 256);
    const std::lock_guard one_at_a_time(naming_);
    std::unique_lock lock(lists_mutex_);
    const std::vector<std::weak_ptr<NameList>> lists = lists_;
    lock.unlock();
    for (const auto &each : lists) {
        const std::shared_ptr<NameList> list = is_closed_ ? nullptr : each.lock();
        for (bool has_more = list != nullptr; has_more;) {
            const auto wanted = list->next_wanted(most);
            std::vector<CodePlace> places;
            for (const auto &[place, index] : wanted) {
                if (places.empty() || places.back() != place) {
                    places.push_back(place);
                }
            }
            if (!places.empty()) {
                list->set_names(wanted, name(places, memory - (memory / 4)));
            }
            has_more = wanted.size() == most;
        }
    }
}

void NameSource::close() {
    const std::lock_guard lock(naming_);
    is_closed_ = true;
    close_files();
}

} // namespace perfattach
