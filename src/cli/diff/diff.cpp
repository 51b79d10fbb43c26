// SPDX-License-Identifier: MIT
#include "base/sampling_noise.hpp"
#include "cli/common/json.hpp"
#include "cli/common/table.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/outputs.hpp"
#include "cli/profile/tables.hpp"
#include "cli/profile/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach::cli {
namespace {

// The value types of a comparison.
enum : uint8_t { new_count, new_weight, old_count, old_weight };

struct Change {
    std::string name;
    uint64_t before = 0;
    uint64_t after = 0;
    double old_share = 0;
    double new_share = 0;
    bool share_is_noise = false;
    bool amount_is_noise = false;
};

struct Changes {
    Change whole;
    std::vector<Change> parts; // those beyond the noise first, and then by the change of share
    bool knows_noise = false;
    bool has_unknown_unit = false;
};

ProfileView compare_files(const DiffOptions &options) {
    const ProfileView before = read_profile(options.before);
    const ProfileView after = read_profile(options.after);
    for (const ProfileView *profile : {&before, &after}) {
        const std::string &path = profile == &before ? options.before : options.after;
        if (profile->value_types()[profile->main_value()].total == 0) {
            throw Failure(in_quotes(path) + " has no samples, so there is nothing to compare");
        }
        for (const std::string &line : stored_summary(*profile)) {
            tell((profile == &before ? "old: " : "new: ") + line);
        }
    }
    perfattach_profile *comparison = nullptr;
    try {
        call(options.counts ? perfattach_profile_compare_counts : perfattach_profile_compare,
             before.get(), after.get(), &comparison);
    } catch (const LibraryFailure &failure) {
        throw Failure(std::string("cannot compare the profiles: ") + failure.what());
    }
    return ProfileView(comparison);
}

Changes changes_in(const ProfileView &comparison, const Grouping &grouping) {
    const bool has_unknown_unit =
        (comparison.info().flags & PERFATTACH_INFO_FLAG_UNKNOWN_UNIT) != 0;
    SampledWeight before;
    SampledWeight after;
    for (uint32_t stack = 0; stack < comparison.stacks().size(); stack++) {
        const std::vector<uint64_t> values = comparison.values(stack);
        before.add_stack(has_unknown_unit ? 0 : values[old_count], values[old_weight]);
        after.add_stack(has_unknown_unit ? 0 : values[new_count], values[new_weight]);
    }
    Tally tally(comparison, grouping);
    require_known(tally, grouping);
    std::erase_if(tally.rows, [](const Tally::Row &row) {
        return row.self[old_weight] + row.self[new_weight] == 0;
    });
    const SamplingNoise noise(before, after, tally.rows.size());
    const auto change_of = [&](std::string name, uint64_t old_amount, uint64_t new_amount) {
        const auto was = static_cast<double>(old_amount);
        const auto is = static_cast<double>(new_amount);
        return Change{std::move(name),
                      old_amount,
                      new_amount,
                      was / before.total(),
                      is / after.total(),
                      noise.explains_share(was, is),
                      noise.explains_amount(was, is)};
    };
    Changes changes{change_of("", comparison.value_types()[old_weight].total,
                              comparison.value_types()[new_weight].total),
                    {},
                    noise.is_known(),
                    has_unknown_unit};
    for (const Tally::Row &row : tally.rows) {
        changes.parts.push_back(
            change_of(row.place.empty() ? row.name : row.name + " in " + row.place,
                      row.self[old_weight], row.self[new_weight]));
    }
    const auto rank = [](const Change &change) {
        return std::tuple(change.share_is_noise, change.amount_is_noise,
                          -std::abs(change.new_share - change.old_share),
                          std::string_view(change.name));
    };
    std::ranges::sort(changes.parts, {}, rank);
    return changes;
}

std::string relative_change(const Change &change) {
    return change.before == 0 ? "new"
                              : fmt::format("{:+.1f}%", (100 * static_cast<double>(change.after) /
                                                         static_cast<double>(change.before)) -
                                                            100);
}

const char *verdict_of(const Change &change) {
    if (change.share_is_noise) {
        return change.amount_is_noise ? "within noise" : "share within noise";
    }
    return change.amount_is_noise ? "amount within noise" : "changed";
}

std::string changes_table(const Changes &changes, const perfattach_value_type &type,
                          const Grouping &grouping, size_t most_rows) {
    constexpr Table::Column number{Table::Column::right};
    Table table({number, number, number, number, number, number, {}, {}});
    table.add({"Points", "Old share", "New share", "Old", "New", "Change",
               changes.knows_noise ? "Verdict" : "", grouping.heading()});
    for (const Change &change :
         std::span(changes.parts).first(std::min(changes.parts.size(), most_rows))) {
        table.add({fmt::format("{:+.1f}", 100 * (change.new_share - change.old_share)),
                   percent(change.before, changes.whole.before),
                   percent(change.after, changes.whole.after), amount_text(change.before, type),
                   amount_text(change.after, type), relative_change(change),
                   changes.knows_noise ? verdict_of(change) : "", change.name});
    }
    const Change &whole = changes.whole;
    return fmt::format("In all, {} went from {} to {} ({}{}).\n\n{}{}",
                       changes.has_unknown_unit ? "the values" : escaped(type.name),
                       escaped(amount_text(whole.before, type)),
                       escaped(amount_text(whole.after, type)), relative_change(whole),
                       !changes.knows_noise ? "; with no numbers of samples, the noise is unknown"
                       : whole.amount_is_noise ? ", which sampling could explain"
                                               : "",
                       table.take_text(), more_rows(changes.parts.size(), most_rows));
}

std::string changes_json(const Changes &changes, const perfattach_value_type &type,
                         size_t most_rows) {
    const auto if_known = [&](bool is_noise) {
        return changes.knows_noise ? JsonValue(is_noise) : JsonValue(nullptr);
    };
    std::string text;
    for (const Change &change :
         std::span(changes.parts).first(std::min(changes.parts.size(), most_rows))) {
        text += json_line({{"name", change.name},
                           {"old", change.before},
                           {"new", change.after},
                           {"unit", type.unit},
                           {"old_share", change.old_share},
                           {"new_share", change.new_share},
                           {"share_within_noise", if_known(change.share_is_noise)},
                           {"amount_within_noise", if_known(change.amount_is_noise)}});
    }
    return text;
}

} // namespace

int run_diff(const DiffOptions &options) {
    Grouping grouping = Grouping::parse(options.table.by);
    grouping.by_name_only = true;
    // The ranking is always wanted, and goes to stdout unless a file is named for it.
    OutputOptions where{.paths = options.outputs};
    const auto is_for_table = [](const std::string &path) {
        return path == "-" || lower(path).ends_with(".txt");
    };
    for (const std::string &path : options.outputs) {
        if (!is_for_table(path) && !lower(path).ends_with(".svg")) {
            throw Failure("--output takes a name that ends in .svg or .txt, not " + in_quotes(path),
                          exit_usage);
        }
    }
    if (std::ranges::none_of(where.paths, is_for_table)) {
        where.paths.emplace_back("-");
    }
    ProfileOutputs outputs(where, STDOUT_FILENO);
    const ProfileView comparison = compare_files(options);
    const Changes changes = changes_in(comparison, grouping);
    if (changes.has_unknown_unit) {
        tell("there are no verdicts, as folded stacks do not say whether their values are samples "
             "or "
             "weights; if they are samples, add --counts");
    }
    const perfattach_value_type &type = comparison.value_types()[new_weight];
    const size_t rows = options.table.rows != 0 ? options.table.rows
                        : options.json          ? SIZE_MAX
                                                : usual_rows;
    outputs.write(comparison, [&] {
        return options.json ? changes_json(changes, type, rows)
                            : changes_table(changes, type, grouping, rows);
    });
    return 0;
}

} // namespace perfattach::cli
