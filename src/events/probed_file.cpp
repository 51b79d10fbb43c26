// SPDX-License-Identifier: MIT
#include "events/probed_file.hpp"

#include "base/text.hpp"
#include "binary/binary.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/host/threads.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace perfattach {
namespace {

Error not_elf(std::string_view path) {
    return {ENOEXEC, PERFATTACH_REASON_INVALID_ARGUMENT, "{} is not an ELF file", quote(path)};
}

Fd find_own_file(const std::string &path) {
    Fd file(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!file) {
        const int code = errno;
        const Error error = system_error(code, "open " + quote(path));
        throw code == ENOENT ? Error(code, PERFATTACH_REASON_UNKNOWN_EVENT, "{}", error.what())
                             : error;
    }
    return file;
}

} // namespace

ProbedFile::ProbedFile(const std::string &path) : ProbedFile(find_own_file(path), path) {}

ProbedFile::ProbedFile(Fd file, std::string path) : path_(std::move(path)), file_(std::move(file)) {
    if (struct stat status{}; fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
        throw not_elf(path_);
    }
    link_ = link_to(file_);
    stamp_ = FileStamp::of(file_);
}

void ProbedFile::read(const std::function<void(const Binary &)> &visit, const std::string &root,
                      const Rights &rights) const {
    const std::string link =
        fmt::format("/proc/{}/fd/{}", read_link("/proc/thread-self").value_or("self"), file_.get());
    run_with_own_descriptors("perfattach-elf", [&] {
        Fd file(open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        if (!file) {
            const int code = errno;
            throw system_error(code, "open " + quote(path_));
        }
        // Debug files lie beside the file itself, and not beside a symlink to it.
        const std::string real = root == "/" ? read_link(link).value_or(path_) : path_;
        const auto binary = Binary::open(
            std::move(file), {Fd(open(root.c_str(), O_PATH | O_CLOEXEC)), rights}, real);
        if (!binary) {
            throw not_elf(path_);
        }
        visit(*binary);
    });
}

bool ProbedFile::was_overwritten() const {
    const FileStamp now = FileStamp::of(file_);
    return is_written_ || now.size != stamp_.size || now.written != stamp_.written;
}

Error ProbedFile::overwritten() const {
    return {ESTALE, PERFATTACH_REASON_NO_TARGET,
            "{} was changed in place, so the probe was taken out of it; open the set again",
            quote(path_)};
}

} // namespace perfattach
