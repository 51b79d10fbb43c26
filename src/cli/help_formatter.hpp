// SPDX-License-Identifier: MIT
#pragma once

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace perfattach::cli {

// The bash completion parses the help, and CLI11's own layout changes between releases.
class HelpFormatter : public CLI::FormatterBase {
public:
    std::string make_help(const CLI::App *app, std::string name,
                          CLI::AppFormatMode /*mode*/) const override {
        std::string usage = name + " [OPTIONS]";
        std::string positionals;
        std::string options;
        std::string subcommands;
        for (const CLI::Option *option : app->get_options()) {
            if (option->get_group().empty()) {
                continue;
            }
            if (option->nonpositional()) {
                const std::string value = option->get_type_name();
                options += row(option->get_name(false, true) + (value.empty() ? "" : " ") + value,
                               option->get_description());
                continue;
            }
            const std::string word = option->get_name(true, false);
            const std::string words = word + (option->get_expected_max() > 1 ? "..." : "");
            usage += option->get_required() ? " " + words : " [" + words + "]";
            positionals += row(word, option->get_description());
        }
        for (const CLI::App *each : app->get_subcommands([](const CLI::App *) { return true; })) {
            subcommands += row(each->get_name(), each->get_description());
        }
        usage += subcommands.empty() ? "" : " [SUBCOMMAND]";
        usage += app->get_prefix_command() ? " [-- COMMAND...]" : "";
        const std::string footer = app->get_footer();
        return fmt::format("{}\nUsage: {}\n{}{}{}{}", app->get_description(), usage,
                           section("Positionals", positionals), section("Options", options),
                           section("Subcommands", subcommands),
                           footer.empty() ? "" : "\n" + footer + "\n");
    }

private:
    static std::string row(const std::string &term, const std::string &text) {
        constexpr size_t width = 26;
        return term.size() < width ? fmt::format("  {:{}}{}\n", term, width, text)
                                   : fmt::format("  {}\n  {:{}}{}\n", term, "", width, text);
    }

    static std::string section(const char *title, const std::string &rows) {
        return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, rows);
    }
};

} // namespace perfattach::cli
