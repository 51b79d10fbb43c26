// SPDX-License-Identifier: MIT
#include "binary/debug_file.hpp"

#include "base/text.hpp"
#include "kernel/root.hpp"

#include <elf.h>
#include <fcntl.h>
#include <zlib.h>

namespace perfattach {
namespace {

constexpr std::string_view debug_folder = "/usr/lib/debug";

// With its last slash.
std::string folder_of(std::string_view path) {
    return std::string(path.substr(0, path.rfind('/') + 1));
}

bool has_checksum(const Fd &file, uint32_t wanted) {
    const uint64_t size = file_size(file);
    if (size > (uint64_t{256} << 20)) {
        return false;
    }
    FileReader reader(file);
    std::array<Bytef, 4096> piece;
    uLong sum = 0;
    for (uint64_t at = 0; at < size; at += piece.size()) {
        sum = crc32(sum, piece.data(), reader.read(at, piece.data(), piece.size()));
    }
    return sum == wanted;
}

// A stripped copy of the binary has its build id too.
bool has_names(const ElfFile &file) {
    return file.section_of_type(SHT_SYMTAB) || file.section(".debug_info") ||
           file.section(".debug_str");
}

DebugFile open_with_id(const Fd &root, const std::string &path, const std::string &id) {
    Fd fd = open_in_root(root, path);
    const ElfFile file(fd);
    return has_names(file) && file.build_id() == id ? DebugFile{std::move(fd), path} : DebugFile{};
}

DebugFile find_by_id(const Fd &root, const std::string &id) {
    if (id.size() < 4) {
        return {};
    }
    const std::string path =
        std::string(debug_folder) + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
    DebugFile found = open_with_id(root, path, id);
    if (!found.fd) {
        found = open_with_id(Fd(open("/", O_PATH | O_CLOEXEC)), path, id);
    }
    return found;
}

// The section has a file name, and after padding that file's CRC-32.
DebugFile find_by_link(const ElfFile &binary, const Fd &root, std::string_view path,
                       const std::string &id) {
    const Section *link = binary.section(".gnu_debuglink");
    const std::string name = link ? binary.reader().text(link->offset) : "";
    if (name.empty() || name.find('/') != std::string::npos) {
        return {};
    }
    const auto checksum = binary.reader().get<uint32_t>(link->offset + (name.size() / 4 * 4) + 4);
    const std::string own = folder_of(path);
    for (const auto &folder : {own, own + ".debug/", std::string(debug_folder) + "/" + own}) {
        DebugFile found = open_with_id(root, folder + name, id);
        if (found.fd && (!id.empty() || has_checksum(found.fd, checksum))) {
            return found;
        }
    }
    return {};
}

} // namespace

DebugFile find_debug_file(const ElfFile &binary, const Fd &root, std::string_view path) {
    const std::string id = binary.build_id();
    DebugFile found = find_by_id(root, id);
    return found.fd ? std::move(found) : find_by_link(binary, root, path, id);
}

// The section has a path, and then that file's build id.
DebugFile find_shared_dwarf(const ElfFile &file, const Fd &root, std::string_view path) {
    const Section *link = file.section(".gnu_debugaltlink");
    const std::string name = link ? file.reader().text(link->offset) : "";
    if (name.empty() || link->size <= name.size() + 1 || link->size > name.size() + 65) {
        return {};
    }
    std::string bytes(link->size - name.size() - 1, '\0');
    file.reader().read(link->offset + name.size() + 1, bytes.data(), bytes.size());
    const std::string id = hexadecimal(bytes);
    const std::string place = name.starts_with('/') ? name : folder_of(path) + name;
    DebugFile found = open_with_id(root, place, id);
    // The link is the target's text, so in our own root it may lead to installed debug files only.
    if (!found.fd && place.starts_with(std::string(debug_folder) + "/")) {
        const Fd installed(open(std::string(debug_folder).c_str(), O_PATH | O_CLOEXEC));
        found = open_with_id(installed, place.substr(debug_folder.size()), id);
    }
    return found.fd ? std::move(found) : find_by_id(root, id);
}

} // namespace perfattach
