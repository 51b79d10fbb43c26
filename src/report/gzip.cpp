// SPDX-License-Identifier: MIT
#include "report/gzip.hpp"

#include <array>
#include <new>

namespace perfattach {

Gzip::Gzip(Output &out) : out_(out) {
    constexpr int with_gzip_header = 16;
    constexpr int default_memory_level = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + with_gzip_header,
                     default_memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
        throw std::bad_alloc();
    }
}

void Gzip::compress(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(bytes.data()));
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 4096> piece;
    // deflate() cannot fail on a valid stream, and leaves output space unused only when it is done.
    do {
        stream_.next_out = reinterpret_cast<Bytef *>(piece.data());
        stream_.avail_out = piece.size();
        deflate(&stream_, flush);
        out_.write({piece.data(), piece.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
}

} // namespace perfattach
