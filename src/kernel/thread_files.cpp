// SPDX-License-Identifier: MIT
#include "kernel/thread_files.hpp"

#include "base/error.hpp"
#include "base/task_stat.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace perfattach {
namespace {

// procfs writes a file anew for each read from its start.
std::string_view reread(const Fd &file, std::span<char> buffer) {
    const ssize_t size = file ? pread(file.get(), buffer.data(), buffer.size(), 0) : 0;
    return trim({buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
}

} // namespace

ThreadFiles::ThreadFiles(const Kernel &kernel, pid_t pid, pid_t tid)
    : directory_(kernel.proc(fmt::format("{}/task/{}/", pid, tid))),
      schedstat_(open_file("schedstat")) {}

Fd ThreadFiles::open_file(const char *name) const {
    const std::string path = directory_ + name;
    Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        throw system_error(errno, "open " + path);
    }
    return file;
}

void ThreadFiles::open_position() {
    syscall_ = open_file("syscall");
    wchan_ = open_file("wchan");
}

std::optional<ThreadFiles::Totals> ThreadFiles::totals() const {
    std::array<char, 80> buffer;
    std::string_view text = reread(schedstat_, buffer);
    const auto ran = parse_digits(take_word(text), 10);
    const auto waited = parse_digits(take_word(text), 10);
    const auto arrivals = parse_digits(take_word(text), 10);
    return ran && waited && arrivals ? std::optional(Totals{*ran, *waited, *arrivals})
                                     : std::nullopt;
}

// The file has "running", or a line that ends with the stack and instruction pointers.
ThreadFiles::Position ThreadFiles::position() const {
    std::array<char, 256> buffer;
    const std::vector<std::string_view> words = split(reread(syscall_, buffer), ' ');
    if (words.size() >= 3) {
        return {.is_blocked = true,
                .sp = parse_number(words.end()[-2]).value_or(0),
                .pc = parse_number(words.back()).value_or(0)};
    }
    if (!words.empty() && words.front() == "running") {
        return {};
    }
    return {.is_blocked = state() != "R", .is_refused = true};
}

std::vector<std::string> ThreadFiles::wait_channel() const {
    std::array<char, 512> buffer;
    const std::string name(reread(wchan_, buffer));
    return name.empty() || name == "0" ? std::vector<std::string>() : std::vector{name};
}

// A line is such as "[<0>] pipe_read+0x2d1/0x450".
std::vector<std::string> ThreadFiles::kernel_stack() const {
    std::array<char, 4096> buffer;
    const Fd file = geteuid() == 0 ? open_file("stack") : Fd();
    std::vector<std::string> functions;
    for (const std::string_view line : split(reread(file, buffer), '\n')) {
        if (const Halves name = cut(cut(line, ' ').after, '+'); name.found) {
            functions.emplace_back(name.before);
        }
    }
    return functions;
}

std::string ThreadFiles::state() const {
    const TaskStat stat(if_readable([&] { return read_text(directory_ + "stat"); }).value_or(""));
    return std::string(stat.text(TaskStat::state));
}

std::string ThreadFiles::name() const {
    return read_text(directory_ + "comm").value_or("");
}

} // namespace perfattach
