// SPDX-License-Identifier: MIT
#pragma once

#include "cli/commands.hpp"
#include "cli/common/output.hpp"
#include "cli/profile/view.hpp"

#include <list>

namespace perfattach::cli {

// The files and streams that a profile goes to, each in its format. They are opened at once.
class ProfileOutputs {
public:
    // With no file, the table goes to `table_stream`, and any other format to stdout.
    ProfileOutputs(const OutputOptions &options, int table_stream);

    bool has(perfattach_format format) const;
    bool has_table() const;
    // So that a command's own output does not spoil a profile on stdout.
    void divert_stdout() const;

    // `table` is called only if one is wanted.
    void write(const ProfileView &profile, const std::function<std::string()> &table);

private:
    struct Destination {
        Destination(std::optional<perfattach_format> code, const std::optional<std::string> &path,
                    int stream)
            : format(code), output(path, stream) {}

        std::optional<perfattach_format> format; // nullopt for the table
        Output output;
    };

    std::list<Destination> destinations_;
};

} // namespace perfattach::cli
