// SPDX-License-Identifier: MIT
#include "report/gzip.hpp"

#include "base/error.hpp"

#include <array>
#include <memory>
#include <new>

namespace perfattach {

namespace {

constexpr int with_gzip_header = 16;

} // namespace

Gzip::Gzip(Output &out) : out_(out) {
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

void gunzip(std::string_view bytes, const Output::Drain &drain) {
    z_stream stream{.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(bytes.data())),
                    .avail_in = static_cast<uInt>(bytes.size())};
    if (inflateInit2(&stream, MAX_WBITS + with_gzip_header) != Z_OK) {
        throw std::bad_alloc();
    }
    const std::unique_ptr<z_stream, int (*)(z_stream *)> owner(&stream, inflateEnd);
    std::string piece(size_t{64} << 10, '\0');
    for (int result = Z_OK; result != Z_STREAM_END || stream.avail_in > 0;) {
        if (result == Z_STREAM_END) {
            inflateReset(&stream);
        }
        stream.next_out = reinterpret_cast<Bytef *>(piece.data());
        stream.avail_out = piece.size();
        result = inflate(&stream, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR) {
            throw std::bad_alloc();
        }
        if (result != Z_OK && result != Z_STREAM_END) {
            throw syntax_error("its gzip data is {}",
                               result == Z_BUF_ERROR ? "cut short" : "corrupt");
        }
        drain({piece.data(), piece.size() - stream.avail_out});
    }
}

} // namespace perfattach
