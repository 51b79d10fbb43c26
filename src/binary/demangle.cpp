// SPDX-License-Identifier: MIT
#include "binary/demangle.hpp"

#include "binary/file_reader.hpp"

// Otherwise libiberty.h declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <memory>

// libiberty limits its recursion, but neither its time nor its output, and the back references of
// a short name can make both exponential.
namespace perfattach {
namespace {

// libiberty's own limit for C++ names. Its stack use grows with the square of the length.
constexpr size_t longest_cpp_name = 1024;

class Output {
public:
    // Runs a demangler, and abandons it when the buffer is full. Returns "" on failure.
    template <typename Demangler>
    std::string collect(Demangler demangler) {
        // The jump skips only C frames. An exception would need unwind tables, which they may lack.
        if (setjmp(full_) != 0) {
            return {};
        }
        return demangler(append, this) ? std::string(text_.data(), size_) : std::string();
    }

private:
    static void append(const char *piece, size_t size, void *opaque) {
        auto &output = *static_cast<Output *>(opaque);
        if (size > output.text_.size() - output.size_) {
            std::longjmp(output.full_, 1);
        }
        std::copy_n(piece, size, output.text_.data() + output.size_);
        output.size_ += size;
    }

    std::array<char, FileReader::longest_name> text_;
    size_t size_ = 0;
    std::jmp_buf full_;
};

// `for<'a, ...>` is mangled as "FG" or "DG" and a count in base 62. libiberty loops that many
// times, even in parts that it does not print.
bool has_huge_lifetime_count(std::string_view name) {
    for (size_t at = 1; (at = name.find('G', at)) != std::string_view::npos; at++) {
        const size_t end = name.find('_', at);
        if ((name[at - 1] == 'F' || name[at - 1] == 'D') && end != std::string_view::npos &&
            end - at > 3) {
            return true;
        }
    }
    return false;
}

std::string demangle_rust(const std::string &name) {
    if (name.starts_with("_R") && has_huge_lifetime_count(name)) {
        return {};
    }
    return Output().collect([&](demangle_callbackref append, void *output) {
        return rust_demangle_callback(name.c_str(), DMGL_NO_OPTS, append, output);
    });
}

// These component types leave part of their union uninitialized.
bool is_leaf(const demangle_component &part) {
    switch (part.type) {
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return true;
    default:
        return false;
    }
}

// Whether the tree is small when shared components count once per use: libiberty searches them all
// for a parameter pack before it prints. New releases add component types, so any pointer into the
// parser's array is treated as a child.
bool is_small(const demangle_component *root, const void *array, size_t array_size) {
    std::vector<const demangle_component *> pending{root};
    for (size_t visits = 0; !pending.empty(); visits++) {
        const demangle_component &part = *pending.back();
        pending.pop_back();
        if (visits > 2 * FileReader::longest_name) {
            return false;
        }
        if (is_leaf(part)) {
            continue;
        }
        for (const demangle_component *child : {part.u.s_binary.left, part.u.s_binary.right}) {
            const auto at = reinterpret_cast<uintptr_t>(child) - reinterpret_cast<uintptr_t>(array);
            if (at < array_size * sizeof part && at % sizeof part == 0) {
                pending.push_back(child);
            }
        }
    }
    return true;
}

std::string demangle_cpp(const std::string &name) {
    // The parameters come last and are not parsed, so the start of a long name is often enough.
    const std::string start = name.substr(0, longest_cpp_name);
    void *array = nullptr;
    demangle_component *root = cplus_demangle_v3_components(start.c_str(), DMGL_ANSI, &array);
    const std::unique_ptr<void, void (*)(void *)> owner(array, free);
    if (!root || !is_small(root, array, 2 * start.size())) {
        return {};
    }
    return Output().collect([&](demangle_callbackref append, void *output) {
        return cplus_demangle_print_callback(DMGL_ANSI | DMGL_RET_DROP, root, append, output);
    });
}

} // namespace

std::string demangle(const std::string &name) {
    if ((!name.starts_with("_Z") && !name.starts_with("_R")) ||
        name.size() > FileReader::longest_name) {
        return name;
    }
    // Rust's older scheme is also valid C++, with a hash as its last part.
    std::string plain = demangle_rust(name);
    if (plain.empty() && name.starts_with("_Z")) {
        plain = demangle_cpp(name);
    }
    return plain.empty() ? name : plain;
}

} // namespace perfattach
