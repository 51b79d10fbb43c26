// SPDX-License-Identifier: MIT
#include "report/frame_kinds.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>

namespace perfattach {
namespace {

struct KindSuffix {
    std::string_view text;
    FrameKind kind;
};

// FlameGraph's and async-profiler's. The first of each kind is the one that is written.
constexpr std::array<KindSuffix, 5> kind_suffixes{{
    {"_[k]", FrameKind::kernel},
    {"_[j]", FrameKind::jit},
    {"_[0]", FrameKind::interpreted},
    {"_[i]", FrameKind::jit}, // inlined
    {"_[1]", FrameKind::jit}, // by HotSpot's C1 compiler
}};

std::string tag_of(FrameKind kind, std::string_view runtime) {
    return fmt::format("[{}{}{} code]", runtime, runtime.empty() ? "" : " ", kind_name(kind));
}

} // namespace

std::string_view kind_name(FrameKind kind) {
    switch (kind) {
    case FrameKind::kernel:
        return "kernel";
    case FrameKind::jit:
        return "jit";
    case FrameKind::interpreted:
        return "interpreted";
    case FrameKind::native:
        break;
    }
    return "native";
}

FrameKind user_kind_called(std::string_view name) {
    for (const FrameKind kind : {FrameKind::jit, FrameKind::interpreted}) {
        if (name == kind_name(kind)) {
            return kind;
        }
    }
    return FrameKind::native;
}

std::string_view runtime_called(std::string_view name) {
    constexpr size_t longest = 32;
    const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
    return name.size() <= longest && std::ranges::all_of(name, is_plain) ? name : "";
}

std::string tagged_file(const Profile::Mapping &mapping, std::string_view file) {
    if (!is_managed(mapping.kind)) {
        return std::string(file);
    }
    return fmt::format("{}{}{}", tag_of(mapping.kind, mapping.runtime), file.empty() ? "" : " ",
                       file);
}

bool take_tag(Profile::Mapping &mapping) {
    if (!mapping.file.starts_with('[')) {
        return false;
    }
    const std::string_view first_word = cut(std::string_view(mapping.file).substr(1), ' ').before;
    for (const std::string_view runtime : {std::string_view(), runtime_called(first_word)}) {
        for (const FrameKind kind : {FrameKind::jit, FrameKind::interpreted}) {
            if (const std::string tag = tag_of(kind, runtime); mapping.file.starts_with(tag)) {
                mapping.kind = kind;
                mapping.runtime = runtime;
                mapping.file.erase(0, tag.size() + 1);
                return true;
            }
        }
    }
    return false;
}

std::string_view kind_suffix(FrameKind kind) {
    const auto *found = std::ranges::find(kind_suffixes, kind, &KindSuffix::kind);
    return found != kind_suffixes.end() ? found->text : "";
}

std::optional<FrameKind> take_kind_suffix(std::string_view &name) {
    for (const auto &[text, kind] : kind_suffixes) {
        if (name.ends_with(text)) {
            name.remove_suffix(text.size());
            return kind;
        }
    }
    return std::nullopt;
}

} // namespace perfattach
