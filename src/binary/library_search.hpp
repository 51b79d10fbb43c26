// SPDX-License-Identifier: MIT
#pragma once

#include "binary/debug_file.hpp"

// Finding a library by its name, as the dynamic loaders of glibc and musl do.
namespace perfattach {

struct LoaderSettings {
    std::string program;      // as given to execvp(), or "" for any program
    std::string directory;    // the working directory
    std::string library_path; // LD_LIBRARY_PATH
    std::string path;         // PATH
};

// Whether "libc" or "libc.so.6" stands for the file at a path such as "/lib/libc.so.6".
bool is_called(std::string_view path, std::string_view name);

// Returns a path below the root. The libraries that the program needs come first, then any that it
// could load, and then the programs on its PATH.
std::optional<std::string> find_library_or_program(TargetRoot root, const LoaderSettings &settings,
                                                   const std::string &name);

} // namespace perfattach
