// SPDX-License-Identifier: MIT
#include "binary/memory_file.hpp"

#include <link.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace perfattach {
namespace {

// Writing past RLIMIT_FSIZE raises SIGXFSZ in the host, even for a file in memory.
bool append(const Fd &file, const void *bytes, size_t size, uint64_t largest) {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           file_size(file) + size <= std::min<uint64_t>(largest, limit.rlim_cur) &&
           write(file.get(), bytes, size) == static_cast<ssize_t>(size);
}

} // namespace

Fd copy_vdso() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it.
    const auto *header = reinterpret_cast<const ElfW(Ehdr) *>(getauxval(AT_SYSINFO_EHDR));
    if (!header) {
        return {};
    }
    // The kernel maps the whole image, which ends with its section headers.
    const size_t size = header->e_shoff + (size_t{header->e_shnum} * header->e_shentsize);
    Fd copy(memfd_create("perfattach-vdso", MFD_CLOEXEC));
    return append(copy, header, size, size) ? std::move(copy) : Fd();
}

Fd copy_embedded(const Fd &archive, uint64_t &offset, size_t memory) {
    constexpr uint64_t page = 4096;
    FileReader reader(archive);
    for (uint64_t back = 0; back <= std::min<uint64_t>(offset, memory); back += page) {
        const uint64_t start = offset - back;
        const auto header = reader.get<Elf64_Ehdr>(start);
        if (!std::equal(ELFMAG, &ELFMAG[SELFMAG], header.e_ident)) {
            continue;
        }
        // Linkers put the section headers last.
        const uint64_t size = header.e_shoff + (uint64_t{header.e_shnum} * header.e_shentsize);
        if (size <= back || size > memory) {
            break;
        }
        Fd copy(memfd_create("perfattach-library", MFD_CLOEXEC));
        std::vector<char> piece(size_t{32} << 10);
        for (uint64_t at = 0; at < size; at += piece.size()) {
            const size_t bytes = std::min<uint64_t>(piece.size(), size - at);
            if (reader.read(start + at, piece.data(), bytes) != bytes ||
                !append(copy, piece.data(), bytes, size)) {
                return {};
            }
        }
        offset = start;
        return copy;
    }
    return {};
}

Fd inflate_mini_debug_info(const ElfFile &file, size_t memory) {
    // Enough for `xz -9`. Only as much of the dictionary is touched as there is output.
    constexpr uint64_t largest_decoder = uint64_t{66} << 20;
    constexpr size_t piece = size_t{32} << 10;
    const Section *section = file.section(".gnu_debugdata");
    lzma_stream stream{};
    if (!section || section->size > memory ||
        lzma_stream_decoder(&stream, largest_decoder, 0) != LZMA_OK) {
        return {};
    }
    const std::unique_ptr<lzma_stream, void (*)(lzma_stream *)> decoder(&stream, lzma_end);
    Fd inflated(memfd_create("perfattach-symbols", MFD_CLOEXEC));
    std::vector<uint8_t> in(piece);
    std::vector<uint8_t> out(piece);
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK) {
        stream.next_in = in.data();
        stream.avail_in =
            file.reader().read(section->offset + stream.total_in, in.data(),
                               std::min<uint64_t>(piece, section->size - stream.total_in));
        stream.next_out = out.data();
        stream.avail_out = piece;
        result = lzma_code(&stream, LZMA_RUN);
        if (!append(inflated, out.data(), piece - stream.avail_out, memory / 2)) {
            return {};
        }
    }
    return result == LZMA_STREAM_END ? std::move(inflated) : Fd();
}

} // namespace perfattach
