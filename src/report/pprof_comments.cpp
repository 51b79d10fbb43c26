// SPDX-License-Identifier: MIT
#include "report/pprof_comments.hpp"

#include "base/text.hpp"
#include "report/wording.hpp"

namespace perfattach {
namespace {

constexpr std::string_view title_prefix = "profile of ";

// The type names have lost the events' punctuation, which the headline has.
void read_event_names(std::string_view headline, Profile &profile) {
    constexpr std::string_view separator = " and ";
    const size_t start = headline.find(" of ") + 4;
    std::string_view names = headline.substr(start, headline.rfind(" in ") - start);
    for (size_t index = 0; index <= profile.other_events.size() && !names.empty(); index++) {
        const std::string name = printable(names.substr(0, names.find(separator)));
        names.remove_prefix(std::min(names.size(), name.size() + separator.size()));
        std::string &event = index == 0 ? profile.event : profile.other_events[index - 1].name;
        if (type_name(name) == event || (event == "cpu" && is_cpu_clock(name))) {
            event = name;
        }
    }
}

// Returns false if it is not one of summary_facts().
bool read_fact(std::string_view comment, Profile &profile) {
    std::string_view words = comment;
    std::string digits(take_word(words));
    std::erase(digits, ',');
    const double number = std::clamp(parse_real(digits).value_or(0), 0.0, 1e18);
    const bool is_number = number > 0;
    const auto amount = [&](double unit) {
        return is_number ? static_cast<uint64_t>(std::min(number * unit, 1e18)) : 0;
    };
    if (comment == "bpf source" || comment == "ring source") {
        profile.source = comment == "bpf source" ? PERFATTACH_SOURCE_BPF : PERFATTACH_SOURCE_RING;
    } else if (comment == "waits polled" || comment == "user mode only") {
        profile.flags |= comment == "waits polled" ? PERFATTACH_INFO_FLAG_POLLED
                                                   : PERFATTACH_PROFILE_KERNEL_DROPPED;
    } else if (words.ends_with("stack copy")) {
        profile.stack_bytes = std::min<uint64_t>(amount(1024), 1 << 20);
    } else if (words.ends_with(lost_to_buffer)) {
        profile.lost_buffer = amount(1);
    } else if (words.ends_with(lost_to_memory)) {
        profile.lost_memory = amount(1);
    } else if (words.ends_with(lost_otherwise)) {
        profile.lost_otherwise = amount(1);
    } else if (words.starts_with("ms unsampled") || words.starts_with("events unsampled")) {
        profile.unsampled = amount(words.starts_with("ms") ? 1e6 : 1);
    } else {
        // This one is both a number and a note.
        profile.lost_labels +=
            words.find(" may lack labels: ") != std::string_view::npos ? amount(1) : 0;
        return words.ends_with(with_a_cut_stack);
    }
    return true;
}

} // namespace

std::vector<std::string> pprof_comments(const Profile &profile) {
    std::vector<std::string> comments{headline(profile)};
    std::ranges::move(summary_facts(profile), std::back_inserter(comments));
    if (!profile.title.empty()) {
        comments.push_back(std::string(title_prefix) + profile.title);
    }
    std::ranges::move(note_texts(profile), std::back_inserter(comments));
    return comments;
}

void read_pprof_comments(std::span<const std::string_view> comments, ProfileBuilder &builder) {
    const std::string_view first = comments.empty() ? "" : comments.front();
    const auto has = [&](std::string_view words) {
        return first.find(words) != std::string_view::npos;
    };
    const bool is_ours =
        has(" sample") || has(" s of threads' wall-clock time") || first.starts_with("A total of ");
    if (has(" of ") && has(" sample")) {
        read_event_names(first, builder.profile);
    }
    // We write a profile with no weights when we convert folded stacks.
    if (is_ours && !builder.profile.has_weights() && !builder.profile.stacks.empty()) {
        builder.profile.flags |= PERFATTACH_INFO_FLAG_UNKNOWN_UNIT;
    }
    for (const std::string_view comment : comments.subspan(is_ours ? 1 : 0)) {
        builder.charge(comment.size());
        if (is_ours && comment.starts_with(title_prefix)) {
            builder.profile.title = printable(comment.substr(title_prefix.size()));
        } else if ((!is_ours || !read_fact(comment, builder.profile)) && !comment.empty()) {
            builder.note(Error(EINVAL, PERFATTACH_REASON_SYSTEM, "{}",
                               comment.substr(0, PERFATTACH_MESSAGE_SIZE)));
        }
    }
}

} // namespace perfattach
