// SPDX-License-Identifier: MIT
#include "cli/profile/outputs.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace perfattach::cli {
namespace {

struct Format {
    std::string_view name;
    std::string_view extensions;
    std::optional<perfattach_format> code; // nullopt for the table, which the command writes itself
};

// The first that matches a name is chosen.
constexpr std::array<Format, 8> formats{{
    {"table", ".txt", std::nullopt},
    {"otlp", ".otlp .otlp.pb", PERFATTACH_FORMAT_OTLP},
    {"speedscope", ".speedscope .speedscope.json", PERFATTACH_FORMAT_SPEEDSCOPE},
    {"pprof", ".pprof .pprof.gz .pb.gz .pb .prof", PERFATTACH_FORMAT_PPROF},
    {"folded", ".folded .collapsed", PERFATTACH_FORMAT_FOLDED},
    {"annotated", ".annotated", PERFATTACH_FORMAT_ANNOTATED},
    {"json", ".json", PERFATTACH_FORMAT_JSON},
    {"svg", ".svg", PERFATTACH_FORMAT_SVG},
}};

const Format &format_called(const std::string &name) {
    const auto *found = std::ranges::find(formats, lower(name), &Format::name);
    if (found == formats.end()) {
        throw Failure(
            "--format takes pprof, otlp, folded, annotated, json, svg, speedscope or table, not " +
                in_quotes(name),
            exit_usage);
    }
    return *found;
}

const Format &choose_format(const OutputOptions &options, const std::string &path) {
    const Format *given = options.format ? &format_called(*options.format) : nullptr;
    // Of several files, --format is for those whose names show none.
    for (const Format &format :
         given &&options.paths.size() < 2 ? std::span<const Format>() : formats) {
        for (const std::string &extension : nonempty_pieces(format.extensions, ' ')) {
            if (lower(path).ends_with(extension)) {
                return format;
            }
        }
    }
    if (!given && path != "-") {
        throw Failure(fmt::format("the name {} shows no format; end it in .pprof, .otlp, .folded, "
                                  ".json, .svg, .speedscope.json or .txt, or add --format",
                                  in_quotes(path)),
                      exit_usage);
    }
    return given ? *given : formats.front();
}

} // namespace

ProfileOutputs::ProfileOutputs(const OutputOptions &options, int table_stream) {
    std::vector<std::optional<std::string>> paths(options.paths.begin(), options.paths.end());
    paths.resize(std::max<size_t>(paths.size(), 1));
    for (const std::optional<std::string> &path : paths) {
        const Format &format = choose_format(options, path.value_or("-"));
        if (std::ranges::count(paths, path) > 1) {
            throw Failure("--output has " + in_quotes(path.value_or("")) + " twice", exit_usage);
        }
        const Output &output =
            destinations_
                .emplace_back(format.code, path, format.code ? STDOUT_FILENO : table_stream)
                .output;
        const bool is_binary =
            format.code == PERFATTACH_FORMAT_PPROF || format.code == PERFATTACH_FORMAT_OTLP;
        if (is_binary && output.is_terminal()) {
            throw Failure(
                fmt::format("{} is binary, and the output is a terminal; add -o FILE", format.name),
                exit_usage);
        }
    }
}

bool ProfileOutputs::has(perfattach_format format) const {
    return std::ranges::any_of(destinations_,
                               [&](const Destination &each) { return each.format == format; });
}

bool ProfileOutputs::has_table() const {
    return std::ranges::any_of(destinations_, [](const Destination &each) { return !each.format; });
}

void ProfileOutputs::divert_stdout() const {
    for (const Destination &each : destinations_) {
        if (each.format) {
            each.output.divert_stdout();
        }
    }
}

// A profile may have taken long, so one output that fails does not cost the others.
void ProfileOutputs::write(const ProfileView &profile, const std::function<std::string()> &table) {
    std::optional<Failure> failed;
    for (Destination &each : destinations_) {
        try {
            if (const auto format = each.format) {
                each.output.write_with([&](int fd) {
                    return perfattach_profile_write(profile.get(), *format, fd, nullptr);
                });
            } else {
                each.output.write(table());
            }
            each.output.commit();
        } catch (const Failure &failure) {
            if (failed && *failed->what() != '\0') {
                tell(failed->what());
            }
            failed = failure;
        }
    }
    if (failed) {
        throw Failure(*failed);
    }
}

} // namespace perfattach::cli
