// SPDX-License-Identifier: MIT
#include "binary/debug_file.hpp"

#include "base/text.hpp"
#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/root.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

namespace perfattach {
namespace {

constexpr std::string_view debug_directory = "/usr/lib/debug";

uint32_t checksum_of(const Fd &file, uint64_t size) {
    std::vector<Bytef> piece(size_t{64} << 10);
    uLong sum = 0;
    for (uint64_t at = 0; at < size; at += piece.size()) {
        const ssize_t bytes = pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(at));
        sum = crc32(sum, piece.data(), std::max<ssize_t>(bytes, 0));
    }
    return sum;
}

// A matching build id is not enough, as a stripped copy of the binary has the same one.
bool has_names(const ElfFile &file) {
    return file.section_of_type(SHT_SYMTAB) || file.section(".debug_info") ||
           file.section(".debug_str");
}

DebugFile open_with_id(TargetRoot target_root, const std::string &path, const std::string &id) {
    Fd fd = open_in_root(target_root.root, path, target_root.rights);
    const ElfFile file(fd);
    return has_names(file) && file.build_id() == id ? DebugFile{std::move(fd), path} : DebugFile{};
}

DebugFile find_by_id(TargetRoot target_root, const std::string &id) {
    if (id.size() < 4) {
        return {};
    }
    const std::string path = std::string(debug_directory) + "/.build-id/" + id.substr(0, 2) + "/" +
                             id.substr(2) + ".debug";
    DebugFile found = open_with_id(target_root, path, id);
    if (!found.fd) {
        found = open_with_id({Fd(open("/", O_PATH | O_CLOEXEC)), target_root.rights}, path, id);
    }
    return found;
}

// .gnu_debuglink holds a file name, padding, and that file's CRC-32.
std::vector<DebugFile> find_by_link(const ElfFile &binary, TargetRoot target_root,
                                    std::string_view path, const std::string &id) {
    const Section *link = binary.section(".gnu_debuglink");
    const std::string name = link ? binary.reader().text(link->offset) : "";
    if (name.empty() || name.find('/') != std::string::npos) {
        return {};
    }
    const auto checksum = binary.reader().get<uint32_t>(link->offset + (name.size() / 4 * 4) + 4);
    const std::string own = directory_of(path);
    std::vector<DebugFile> candidates;
    for (const auto &directory : {own, own + ".debug/", std::string(debug_directory) + "/" + own}) {
        DebugFile found = open_with_id(target_root, directory + name, id);
        if (found.fd && (id.empty() || candidates.empty())) {
            found.checksum = id.empty() ? std::optional(checksum) : std::nullopt;
            candidates.push_back(std::move(found));
        }
    }
    return candidates;
}

} // namespace

std::string directory_of(std::string_view path) {
    return std::string(path.substr(0, path.rfind('/') + 1));
}

bool Checksums::matches(const DebugFile &file) {
    constexpr size_t most_known = 256;
    const FileStamp stamp = FileStamp::of(file.fd);
    if (!file.checksum || stamp.size > (uint64_t{256} << 20)) {
        return !file.checksum;
    }
    const std::array<uint64_t, 3> key{stamp.device, stamp.inode,
                                      static_cast<uint64_t>(stamp.changed)};
    std::unique_lock lock(mutex_);
    if (!known_.contains(key)) {
        lock.unlock();
        const uint32_t sum = checksum_of(file.fd, stamp.size);
        lock.lock();
        if (known_.size() >= most_known) {
            known_.clear();
        }
        known_[key] = sum;
    }
    return known_[key] == file.checksum;
}

std::vector<DebugFile> find_debug_files(const ElfFile &binary, TargetRoot target_root,
                                        std::string_view path) {
    const std::string id = binary.build_id();
    std::vector<DebugFile> found;
    found.push_back(find_by_id(target_root, id));
    return found.front().fd ? std::move(found) : find_by_link(binary, target_root, path, id);
}

// .gnu_debugaltlink holds a path, and then that file's build id.
DebugFile find_shared_dwarf(const ElfFile &file, TargetRoot target_root, std::string_view path) {
    const Section *link = file.section(".gnu_debugaltlink");
    const std::string name = link ? file.reader().text(link->offset) : "";
    if (name.empty() || link->size <= name.size() + 1 || link->size > name.size() + 65) {
        return {};
    }
    std::string bytes(link->size - name.size() - 1, '\0');
    file.reader().read(link->offset + name.size() + 1, bytes.data(), bytes.size());
    const std::string id = hexadecimal(bytes);
    const std::string place = name.starts_with('/') ? name : directory_of(path) + name;
    DebugFile found = open_with_id(target_root, place, id);
    // The target controls the link, so in our own root it may only lead into the debug directory.
    if (!found.fd && place.starts_with(std::string(debug_directory) + "/")) {
        const Fd installed(open(std::string(debug_directory).c_str(), O_PATH | O_CLOEXEC));
        found =
            open_with_id({installed, target_root.rights}, place.substr(debug_directory.size()), id);
    }
    return found.fd ? std::move(found) : find_by_id(target_root, id);
}

} // namespace perfattach
