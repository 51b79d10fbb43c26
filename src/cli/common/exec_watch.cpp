// SPDX-License-Identifier: MIT
#include "cli/common/processes.hpp"

#include "base/fd.hpp"
#include "cli/common/text.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace perfattach::cli {

std::optional<uint64_t> stat_number(pid_t pid, size_t field) {
    std::string stat;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat, '\0');
    const std::vector<std::string> fields = nonempty_pieces(stat.substr(stat.rfind(')') + 1), ' ');
    return field - 3 < fields.size() ? parse_digits(fields[field - 3], 10) : std::nullopt;
}

ExecWatch::Program ExecWatch::program_of(pid_t pid) {
    const Fd file(open(fmt::format("/proc/{}/exe", pid).c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    Elf64_Ehdr header{};
    if (fstat(file.get(), &status) != 0 || read(file.get(), &header, sizeof header) < 0) {
        return {};
    }
    return {status.st_ino, header.e_type == ET_EXEC};
}

bool ExecWatch::has_left_fixed_program(pid_t pid) {
    enum Field : uint8_t { parent = 4, start_time = 22 };
    constexpr size_t most_processes = 1 << 16;
    if (known_.size() == most_processes) {
        known_.erase(known_.begin());
    }
    const auto [entry, is_new] = known_.try_emplace(pid);
    Program &known = entry->second;
    // A process that is newer than this one began as its parent's program.
    if (is_new && stat_number(pid, start_time) >= stat_number(getpid(), start_time)) {
        known = program_of(static_cast<pid_t>(stat_number(pid, parent).value_or(0)));
    }
    const auto now = std::chrono::steady_clock::now();
    if (const Program current = program_of(pid);
        current.inode != 0 && current.inode != known.inode) {
        // Records from before the exec may still be on their way.
        known = {current.inode, current.is_fixed,
                 known.is_fixed ? now + std::chrono::seconds(1) : known.doubtful_until};
    }
    return now < known.doubtful_until;
}

} // namespace perfattach::cli
