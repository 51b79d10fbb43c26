// SPDX-License-Identifier: MIT
#include "process/mapped_file.hpp"

#include "base/error.hpp"
#include "binary/elf_file.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

namespace perfattach {
namespace {

enum class Match { none, likely, certain };

Match match(const Fd &file, const Extent &extent) {
    const FileStamp stamp = FileStamp::of(file);
    // Each overlayfs layer and btrfs subvolume has its own inode numbers, and stat may report a
    // different device than the mapping does. With xino, the top bits identify the layer.
    constexpr uint64_t own_bits = UINT64_MAX >> 16;
    struct statfs system{};
    const uint32_t type = fstatfs(file.get(), &system) == 0 ? system.f_type : 0;
    if (type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC) {
        return ((stamp.inode ^ extent.inode) & own_bits) == 0 ? Match::likely : Match::none;
    }
    return stamp.device == extent.device && stamp.inode == extent.inode ? Match::certain
                                                                        : Match::none;
}

// Opens a procfs link. Returns an empty Fd unless it leads to the extent's file. The link's path
// may have extra leading directories.
Fd follow(const std::string &link, const Extent &extent) {
    Fd file(open(link.c_str(), O_PATH | O_CLOEXEC));
    const Match found = match(file, extent);
    const auto has_its_path = [&] {
        const auto path = if_readable([&] { return read_link(link_to(file)); });
        return without_deleted_mark(path.value_or("")).ends_with(extent.path);
    };
    return found == Match::certain || (found == Match::likely && has_its_path()) ? std::move(file)
                                                                                 : Fd();
}

bool has_same_code(const ElfFile &file, const Extent &origin, uint64_t address,
                   ProcessFiles &process) {
    std::array<uint8_t, 256> running{};
    std::array<uint8_t, 256> stored{};
    const uint64_t from = address / running.size() * running.size();
    file.reader().read(origin.offset_of(from), stored.data(), stored.size());
    return process.read_memory(from, running) == running.size() && running == stored;
}

// Infers which part of `file` the region holds, from `neighbour`, another mapping of that file. The
// neighbour may map any segment, or the gap after one.
std::optional<Extent> extend(const ElfFile &file, const Extent &neighbour, const Extent &region,
                             uint64_t address, ProcessFiles &process) {
    constexpr size_t most_segments = 16;
    const std::vector<Segment> &segments = file.segments();
    for (const Segment &anchor :
         std::span(segments).first(std::min(segments.size(), most_segments))) {
        const uint64_t own_address = neighbour.offset_of(address) - anchor.offset + anchor.address;
        const auto offset = file.file_offset(own_address);
        if (!offset || !file.address_of(*offset)) {
            continue;
        }
        if (Extent origin{region.start, region.limit, *offset - (address - region.start),
                          neighbour.device, neighbour.inode, neighbour.path};
            has_same_code(file, origin, address, process)) {
            return origin;
        }
    }
    return std::nullopt;
}

} // namespace

Fd find_mapped_file(const Extent &extent, ProcessFiles &process, const Fd &root) {
    // map_files needs CAP_SYS_ADMIN. It and exe can reach a file that was deleted or replaced.
    if (Fd file = follow(
            process.path(fmt::format("map_files/{:x}-{:x}", extent.start, extent.limit)), extent)) {
        return file;
    }
    if (Fd file = find_in_root(root, extent.path, Rights::all());
        match(file, extent) != Match::none) {
        return file;
    }
    if (Fd file = follow(process.path("exe"), extent)) {
        return file;
    }
    // procfs shows the paths of a chrooted process relative to our root.
    Fd file = find_in_root(open_directory("/"), extent.path, Rights::all());
    const bool has_our_mounts = process.mount_namespace() == inode_of("/proc/thread-self/ns/mnt");
    return match(file, extent) >= (has_our_mounts ? Match::likely : Match::certain)
               ? std::move(file)
               : Fd();
}

bool has_sampled_contents(const FileStamp &stamp, const Region &region, ProcessFiles &process,
                          uint64_t time) {
    const auto mapped_at = static_cast<int64_t>(region.mapped_at);
    const FileTime change(stamp.changed);
    if (change.is_in_future || change.latest <= static_cast<int64_t>(time)) {
        return true;
    }
    if (const FileTime write(stamp.written); !write.is_in_future && write.earliest > mapped_at) {
        return false;
    }
    // A program cannot be written while it runs, and its inode cannot be reused. So a change that
    // came while the file was mapped, or that may have come just before, did not touch the code.
    return (change.earliest <= mapped_at &&
            change.latest <= static_cast<int64_t>(process.image()->last_exit_at.load())) ||
           (!region.is_replaced && process.maps(region));
}

std::optional<Extent> find_origin(const Region &region, uint64_t address, ProcessFiles &process) {
    std::array<Extent, 2> neighbours; // the nearest files below and above
    for_each_mapping(process.path("maps"), [&](MapsLine &line) {
        const bool is_above = line.extent.start >= region.limit;
        if (line.extent.inode != 0 && (is_above || line.extent.limit <= region.start)) {
            neighbours[is_above ? 1 : 0] = std::move(line.extent);
        }
        return neighbours[1].inode == 0;
    });
    for (const Extent &neighbour : neighbours) {
        const Fd fd =
            neighbour.inode != 0
                ? open_found(find_mapped_file(neighbour, process, process.root()), Rights::all())
                : Fd();
        const ElfFile file(fd);
        if (auto origin = extend(file, neighbour, region, address, process)) {
            return origin;
        }
    }
    return std::nullopt;
}

} // namespace perfattach
