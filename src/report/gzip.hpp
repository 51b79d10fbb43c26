// SPDX-License-Identifier: MIT
#pragma once

#include "report/output.hpp"

#include <zlib.h>

namespace perfattach {

// Compresses what it is given into one gzip member.
class Gzip {
public:
    explicit Gzip(Output &out);
    Gzip(const Gzip &) = delete;
    ~Gzip() { deflateEnd(&stream_); }

    void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
    void finish() { compress({}, Z_FINISH); }

private:
    void compress(std::string_view bytes, int flush);

    Output &out_;
    z_stream stream_{};
};

// Passes on the contents of gzip members in pieces. Throws if they are corrupt or cut short.
void gunzip(std::string_view bytes, const Output::Drain &drain);

} // namespace perfattach
