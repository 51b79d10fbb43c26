// SPDX-License-Identifier: MIT
#include "base/event_syntax.hpp"
#include "cli/commands.hpp"
#include "cli/common/failure.hpp"
#include "cli/common/json.hpp"
#include "cli/common/output.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

namespace perfattach::cli {
namespace {

using Entry = perfattach_catalog_entry;

struct Kind {
    uint32_t bit;
    std::string_view name;
    std::string_view other_name; // perf's, or the plural.
    const char *title;
};

constexpr std::array<Kind, 10> kinds{{
    {PERFATTACH_EVENT_HARDWARE, "hardware", "hw", "Hardware events"},
    {PERFATTACH_EVENT_CACHE, "cache", "hwcache", "Cache events"},
    {PERFATTACH_EVENT_SOFTWARE, "software", "sw", "Software events"},
    {PERFATTACH_EVENT_PRESET, "preset", "presets", "Presets"},
    {PERFATTACH_EVENT_METRIC, "metric", "metrics", "Metrics, for stat -M"},
    {PERFATTACH_EVENT_PMU, "pmu", "pmus", "PMU events"},
    {PERFATTACH_EVENT_TRACEPOINT, "tracepoint", "tracepoints", "Tracepoints"},
    {PERFATTACH_EVENT_VENDOR, "vendor", "pfm", "Vendor events"},
    {PERFATTACH_EVENT_USDT, "usdt", "sdt", "USDT probes"},
    {PERFATTACH_EVENT_UPROBE, "uprobe", "uprobes", "Functions"},
}};

// A probe's name without its file.
std::string own_name(const Entry &entry) {
    const std::string_view name = entry.name;
    if (entry.kind == PERFATTACH_EVENT_USDT) {
        return std::string(name.substr(split_usdt(name).file.size() + 1));
    }
    return entry.kind == PERFATTACH_EVENT_UPROBE ? unquoted(name.substr(last_separator(name) + 1))
                                                 : entry.name;
}

// An entry passes if any word matches it, or if there are no words.
class Filter {
public:
    explicit Filter(std::span<const std::string> words) : kinds_(words.empty() ? ~0U : 0) {
        for (const std::string &typed : words) {
            const std::string word = lower(typed);
            const auto *kind = std::ranges::find_if(
                kinds, [&](const Kind &k) { return word == k.name || word == k.other_name; });
            if (kind != kinds.end()) {
                kinds_ |= kind->bit;
            } else {
                patterns_.push_back(has_wildcards(word) ? word : "*" + word + "*");
            }
        }
    }

    bool admits_all(const Kind &kind) const { return (kinds_ & kind.bit) != 0; }

    // Scripts open each JSON entry as an event, so there metrics must be asked for by their kind.
    uint32_t kinds_to_search(bool json) const {
        const uint32_t named = kinds_ != ~0U ? kinds_ : 0;
        if (patterns_.empty() && named != 0) {
            return named;
        }
        uint32_t all = 0;
        for (const Kind &kind : kinds) {
            all |= kind.bit;
        }
        return json ? named | (all & ~uint32_t{PERFATTACH_EVENT_METRIC}) : all;
    }

    bool admits(const Entry &entry) const {
        std::vector<std::string> names = nonempty_pieces(entry.aliases, ',');
        names.push_back(own_name(entry));
        return (kinds_ & entry.kind) != 0 || std::ranges::any_of(names, [&](const auto &name) {
                   return std::ranges::any_of(patterns_, [&](const std::string &pattern) {
                       return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
                   });
               });
    }

private:
    uint32_t kinds_;
    std::vector<std::string> patterns_;
};

std::string as_json(const Kind &kind, const std::vector<Entry> &entries) {
    std::string text;
    for (const Entry &entry : entries) {
        JsonFields fields{{"event", entry.name},
                          {"kind", std::string(kind.name)},
                          {"aliases", nonempty_pieces(entry.aliases, ',')},
                          {"unit", entry.unit},
                          {"description", entry.description}};
        if (entry.reason != PERFATTACH_REASON_NONE) {
            fields.emplace_back("reason", perfattach_reason_name(entry.reason));
        }
        text += json_line(fields);
    }
    return text;
}

std::string entry_text(const Entry &entry) {
    // A preset is described by its events, which need spaces to wrap at.
    std::string about = entry.kind == PERFATTACH_EVENT_PRESET
                            ? join(nonempty_pieces(entry.description, ','), ", ")
                            : entry.description;
    if (*entry.unit != '\0') {
        about += fmt::format(" [{}]", entry.unit);
    }
    if (*entry.aliases != '\0') {
        about += fmt::format(" (also {})", join(nonempty_pieces(entry.aliases, ','), ", "));
    }
    constexpr size_t name_width = 26;
    const std::string name = fmt::format("  {:{}}", escaped(entry.name), name_width);
    if (about.empty()) {
        return "  " + escaped(entry.name) + "\n";
    }
    if (name.back() == ' ') {
        return paragraph(name + " ", escaped(about));
    }
    return name + "\n" + paragraph(std::string(name_width + 3, ' '), escaped(about));
}

// Events that cannot be counted here are summarised in one line.
std::string as_text(const Kind &kind, const std::vector<Entry> &entries) {
    std::string text = fmt::format("{}:\n", kind.title);
    std::vector<std::string> reasons;
    uint64_t unavailable = 0;
    for (const Entry &entry : entries) {
        if (entry.reason == PERFATTACH_REASON_NONE) {
            text += entry_text(entry);
            continue;
        }
        ++unavailable;
        const std::string reason = perfattach_reason_name(entry.reason);
        if (std::ranges::find(reasons, reason) == reasons.end()) {
            reasons.push_back(reason);
        }
    }
    if (unavailable > 0) {
        const std::string number = kind.bit == PERFATTACH_EVENT_METRIC
                                       ? count_of(unavailable, "metric", "metrics")
                                       : count_of(unavailable, "event", "events");
        text += fmt::format("  {} cannot be counted here ({}); see 'perfattach doctor'\n", number,
                            join(reasons, ", "));
    } else if (entries.empty()) {
        text += "  none without a readable tracefs; see 'perfattach doctor'\n";
    }
    return text;
}

// Lists a file's probes, or without one the machine's events.
std::string listing(const char *file, std::span<const std::string> words, bool json) {
    const Filter filter(words);
    const perfattach_catalog_opts opts{.size = sizeof opts, .kinds = filter.kinds_to_search(json)};
    perfattach_catalog *catalog = nullptr;
    std::vector<Entry> all(file ? call(perfattach_catalog_open_file, file, &opts, &catalog)
                                : call(perfattach_catalog_open, &opts, &catalog));
    const std::unique_ptr<perfattach_catalog, decltype(&perfattach_catalog_close)> owner(
        catalog, perfattach_catalog_close);
    if (!all.empty()) {
        call(perfattach_catalog_get_entries, catalog, all.data(), all.size(), sizeof(Entry));
    }

    std::vector<std::string> sections;
    for (const Kind &kind : kinds) {
        std::vector<Entry> entries;
        std::ranges::copy_if(all, std::back_inserter(entries), [&](const Entry &entry) {
            return entry.kind == kind.bit && filter.admits(entry);
        });
        const bool missed =
            !file && kind.bit == PERFATTACH_EVENT_TRACEPOINT && filter.admits_all(kind);
        if (!entries.empty() || (missed && !json)) {
            sections.push_back(json ? as_json(kind, entries) : as_text(kind, entries));
        }
    }
    return join(sections, json ? "" : "\n");
}

} // namespace

int run_list(const ListOptions &options) {
    const std::span<const std::string> words = options.filters;
    // No event's name starts with a dot or a slash.
    std::error_code ignored;
    const bool is_path =
        !words.empty() && words[0].find('/') != std::string::npos &&
        (words[0].find_first_of("./") == 0 || std::filesystem::is_regular_file(words[0], ignored));
    std::string text = is_path ? "" : listing(nullptr, words, options.json);
    if (text.empty()) {
        try {
            text = listing(words[0].c_str(), words.subspan(1), options.json);
        } catch (const LibraryFailure &) {
            if (is_path) {
                throw;
            }
            throw Failure("no event here matches " + in_quotes(join(words, " ")));
        }
    }
    if (text.empty()) {
        throw Failure(
            in_quotes(words[0]) + " has no function or USDT probe" +
            (words.size() > 1 ? " that matches " + in_quotes(join(words.subspan(1), " ")) : ""));
    }
    Output().write(text);
    return 0;
}

} // namespace perfattach::cli
