// SPDX-License-Identifier: MIT
#include "binary/usdt_notes.hpp"

#include <elf.h>

namespace perfattach {

// A note holds the addresses of the site, of .stapsdt.base and of the semaphore, and three strings.
std::vector<UsdtNote> read_usdt_notes(const ElfFile &file) {
    constexpr uint32_t note_type = 3;
    constexpr uint64_t most_bytes = uint64_t{16} << 20;
    const Section *section = file.section(".note.stapsdt");
    const Section *base = file.section(".stapsdt.base");
    const size_t word = file.word_size();
    FileReader &reader = file.reader();
    std::vector<UsdtNote> notes;
    for (uint64_t at = 0;
         section && at + sizeof(Elf32_Nhdr) <= std::min(section->size, most_bytes);) {
        const auto header = reader.get<Elf32_Nhdr>(section->offset + at);
        const uint64_t owner = section->offset + at + sizeof header;
        const uint64_t start = owner + ((uint64_t{header.n_namesz} + 3) / 4 * 4);
        const uint64_t end = start + header.n_descsz;
        at = (end - section->offset + 3) / 4 * 4;
        if (header.n_type != note_type || reader.text(owner) != "stapsdt") {
            continue;
        }
        // Prelinking moves the sections and leaves the notes.
        const uint64_t moved = base ? base->address - reader.word(start + word, word) : 0;
        const uint64_t semaphore = reader.word(start + (2 * word), word);
        UsdtNote note{.address = reader.word(start, word) + moved,
                      .semaphore = semaphore == 0 ? 0 : semaphore + moved};
        uint64_t next = start + (3 * word);
        for (std::string *text : {&note.provider, &note.name, &note.arguments}) {
            *text = reader.text(next);
            next += text->size() + 1;
        }
        if (next <= end) {
            notes.push_back(std::move(note));
        }
    }
    return notes;
}

} // namespace perfattach
