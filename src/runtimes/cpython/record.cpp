// SPDX-License-Identifier: MIT
#include "runtimes/cpython/record.hpp"

#include "base/text.hpp"
#include "stream/record_reader.hpp"

#include <cstring>

namespace perfattach {
namespace {

void append_utf8(std::string &text, uint32_t character) {
    // Python keeps the bytes of a path that are not in its encoding as these surrogates.
    if (character - 0xdc80 < 0x80 || character < 0x80) {
        text += static_cast<char>(character);
        return;
    }
    const int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text += static_cast<char>((0xff80 >> more) | (character >> (6 * more)));
    for (int i = more - 1; i >= 0; i--) {
        text += static_cast<char>(0x80 | ((character >> (6 * i)) & 0x3f));
    }
}

} // namespace

std::optional<PythonRecord> PythonRecord::parse(std::span<const uint64_t> words) {
    RecordReader reader(std::as_bytes(words));
    const auto text = [&](uint64_t size) {
        const std::span<const std::byte> bytes = reader.bytes((size + 7) / 8 * 8);
        return std::string_view(reinterpret_cast<const char *>(bytes.data()), bytes.size())
            .substr(0, size);
    };
    PythonRecord record{reader.next<cpython_record>()};
    while (!reader.is_at_end()) {
        RecordedFrame &frame =
            record.frames.emplace_back(RecordedFrame{reader.next<cpython_frame>()});
        if (frame.has_code != 0) {
            const auto code = reader.next<cpython_code>();
            frame.texts = {code, text(code.name.bytes), text(code.file.bytes),
                           text(code.table_bytes)};
        }
    }
    return reader.overran() ? std::nullopt : std::optional(std::move(record));
}

std::string python_text(std::string_view bytes, cpython_string string) {
    const size_t width = string.width;
    std::string text;
    for (; (width == 1 || width == 2 || width == 4) && bytes.size() >= width;
         bytes.remove_prefix(width)) {
        uint32_t character = 0;
        std::memcpy(&character, bytes.data(), width);
        append_utf8(text, character <= 0x10ffff ? character : '?');
    }
    return printable(string.is_cut != 0 ? text + "…" : text);
}

} // namespace perfattach
