// SPDX-License-Identifier: MIT
#include "runtimes/go/label_layout.hpp"

#include "base/text.hpp"
#include "runtimes/go/pclntab.hpp"

#include <gelf.h>

#include <algorithm>
#include <utility>

namespace perfattach {
namespace {

// The offsets of m.curg and g.labels, from the DWARF of each release. Any release may move them.
struct GoRelease {
    uint64_t minor;
    uint8_t curg;
    uint16_t labels;
};
constexpr auto go_releases = std::to_array<GoRelease>({
    {19, 192, 360},
    {20, 192, 360},
    {21, 192, 344},
    {22, 192, 344},
    {23, 192, 352},
    {24, 192, 352},
    {25, 184, 344},
    {26, 184, 352},
    {27, 184, 352},
});
constexpr uint64_t last_release_with_a_map = 23;

// From Go 1.18 on, a header of 32 bytes is followed by the length of the version, and then by such
// text as "go1.22.3". Betas, release candidates and development builds are unknown.
const GoRelease *release_of(const ElfFile &file) {
    const Section *info = file.section(".go.buildinfo");
    std::array<char, 64> bytes{};
    if (info) {
        file.reader().read(info->offset, bytes.data(), bytes.size());
    }
    const std::string_view all(bytes.data(), bytes.size());
    const std::string_view version = all.substr(33, static_cast<uint8_t>(bytes[32]));
    if (!all.starts_with("\xff Go buildinf:") || (bytes[15] & 2) == 0 ||
        !version.starts_with("go1.")) {
        return nullptr;
    }
    const auto minor = parse_digits(version.substr(4, version.find_first_of(". -", 4) - 4), 10);
    const auto *found = std::ranges::find(go_releases, minor.value_or(0), &GoRelease::minor);
    return found != go_releases.end() ? found : nullptr;
}

// The linker drops this function from a program that never sets a label.
bool can_set_labels(const ElfFile &file, const GoLayout &layout) {
    constexpr std::string_view name = "runtime/pprof.runtime_setProfLabel";
    constexpr uint64_t largest_table = 16 << 20;
    if (layout.units - layout.names > largest_table) {
        return true;
    }
    std::string text(64 << 10, '\0');
    for (uint64_t at = layout.names; at < layout.units; at += text.size() - name.size()) {
        file.reader().read(at, text.data(), text.size());
        if (text.find(name) != std::string::npos) {
            return true;
        }
    }
    return false;
}

// Go's variable has no initial value, and its object file is linked before those of C. So it is the
// first after the initialised ones. With no such segment, Go itself puts it next to the pointer.
int64_t offset_of_g(const ElfFile &file) {
    const bool is_arm64 = file.machine() == EM_AARCH64;
    const auto zeroed = std::ranges::find(file.sections(), ".tbss", &Section::name);
    GElf_Phdr segment{};
    for (int i = 0; gelf_getphdr(file.handle(), i, &segment); i++) {
        if (segment.p_type == PT_TLS) {
            const auto round_up = [](uint64_t size, uint64_t unit) {
                return (size + unit - 1) & ~(std::max<uint64_t>(unit, 1) - 1);
            };
            const uint64_t start = is_arm64 ? round_up(16, segment.p_align)
                                            : -round_up(segment.p_memsz, segment.p_align);
            return static_cast<int64_t>(
                start + (zeroed != file.sections().end() ? zeroed->address - segment.p_vaddr : 0));
        }
    }
    return is_arm64 ? 16 : -8;
}

} // namespace

GoLabelLayout find_go_label_layout(const ElfFile &file) {
    const auto layout = find_go_layout(file, false);
    if (!is_go(file) || (layout && !can_set_labels(file, *layout))) {
        return {};
    }
    const GoRelease *release = release_of(file);
    const int64_t tls_word = offset_of_g(file) / 8;
    const auto code = std::ranges::find_if(file.segments(), &Segment::is_code);
    if (!release || (file.machine() != EM_X86_64 && file.machine() != EM_AARCH64) ||
        !std::in_range<int16_t>(tls_word) || code == file.segments().end()) {
        return {GoLabelLayout::Kind::unknown_version};
    }
    const Section *constants = file.section(".rodata");
    return {GoLabelLayout::Kind::known,
            {.tls_word = static_cast<int16_t>(tls_word),
             .curg_word = static_cast<uint8_t>(release->curg / 8),
             .labels_word = static_cast<uint8_t>(release->labels / 8),
             .are_in_map = release->minor <= last_release_with_a_map},
            code->address,
            constants ? constants->address : 0,
            constants ? constants->size : 0};
}

} // namespace perfattach
