// SPDX-License-Identifier: MIT
#include "binary/library_search.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/fs/root.hpp"

#include <elf.h>

#include <deque>
#include <set>

namespace perfattach {
namespace {

using Paths = std::vector<std::string>;

// What a program or library tells the loader.
struct Needs {
    Paths libraries;
    Paths rpath; // it applies to the libraries' own needs too, and comes before LD_LIBRARY_PATH
    Paths runpath;
};

// The subdirectories that glibc prefers on this CPU, the best first, and then the directory itself.
Paths hwcaps_directories() {
    Paths names{""};
#if defined(__x86_64__)
    const std::array<bool, 3> levels{
        __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt"),
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"),
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")};
    for (size_t level = 0; level < levels.size() && levels[level]; level++) {
        names.insert(names.begin(), fmt::format("/glibc-hwcaps/x86-64-v{}", level + 2));
    }
#endif
    return names;
}

class Loader {
public:
    Loader(TargetRoot root, const LoaderSettings &settings) : root_(root), settings_(settings) {
        program_ = settings.program.find('/') != std::string::npos
                       ? absolute(settings.program)
                       : on_path(settings.program).value_or("");
        // With no program or a script, the shell shows what kind of system this is.
        for (const std::string &path : {program_, std::string("/bin/sh")}) {
            const Fd fd = open(path);
            if (const ElfFile file(fd); file) {
                const Section *section = file.section(".interp");
                interpreter_ = section ? file.reader().text(section->offset) : "";
                machine_ = {file.machine(), file.word_size()};
                break;
            }
        }
    }

    std::optional<std::string> find(const std::string &name) {
        for (const std::string &path : {program_, interpreter_}) {
            if (is_called(path, name)) {
                return path;
            }
        }
        const Needs own = needs_of(program_);
        auto path = among_needed(own, name);
        path =
            path ? path : search(own, [&](std::string_view file) { return is_called(file, name); });
        return path ? path : on_path(name);
    }

private:
    using Wanted = std::function<bool(std::string_view file)>;

    Fd open(const std::string &path) const { return open_in_root(root_.root, path, root_.rights); }

    std::string absolute(std::string_view path) const {
        return path.starts_with('/') ? std::string(path)
                                     : fmt::format("{}/{}", settings_.directory, path);
    }

    bool fits(const std::string &path) const {
        const Fd fd = open(path);
        const ElfFile file(fd);
        return file && (!machine_ || *machine_ == std::pair(file.machine(), file.word_size()));
    }

    Paths directories_in(std::string_view list, const std::string &origin = "") const {
        Paths directories;
        for (const std::string_view entry :
             list.empty() ? std::vector<std::string_view>() : split(list, ':')) {
            const size_t token = entry.starts_with("$ORIGIN")     ? 7
                                 : entry.starts_with("${ORIGIN}") ? 9
                                                                  : 0;
            directories.push_back(token != 0 ? origin + std::string(entry.substr(token))
                                             : absolute(entry));
        }
        return directories;
    }

    std::optional<std::string> on_path(const std::string &name) const {
        for (const std::string &directory : directories_in(
                 settings_.path.empty() ? "/usr/local/bin:/usr/bin:/bin" : settings_.path)) {
            if (std::string path = fmt::format("{}/{}", directory, name); open(path)) {
                return path;
            }
        }
        return std::nullopt;
    }

    Needs needs_of(const std::string &path) const {
        constexpr uint64_t most_entries = 1024;
        const Fd fd = open(path);
        const ElfFile file(fd);
        const Section *table = file.section_of_type(SHT_DYNAMIC);
        const Section *names = table ? file.linked(*table) : nullptr;
        if (!names) {
            return {};
        }
        // A program's $ORIGIN is where its symlinks lead.
        const std::string real = read_link(link_to(fd)).value_or(path);
        const std::string origin = directory_of(path == program_ && open(real) ? real : path);
        const size_t word = file.word_size();
        Needs needs;
        for (uint64_t i = 0; i < std::min(table->size / 2 / word, most_entries); i++) {
            const uint64_t at = table->offset + (2 * i * word);
            const uint64_t tag = file.reader().word(at, word);
            const auto text = [&] {
                return file.reader().text(names->offset + file.reader().word(at + word, word));
            };
            if (tag == DT_NEEDED) {
                needs.libraries.push_back(text());
            } else if (tag == DT_RPATH || tag == DT_RUNPATH) {
                (tag == DT_RPATH ? needs.rpath : needs.runpath) = directories_in(text(), origin);
            }
        }
        return needs;
    }

    // Breadth first, as the loader goes.
    std::optional<std::string> among_needed(const Needs &own, const std::string &name) const {
        constexpr size_t most_libraries = 1024;
        std::set<std::string> seen;
        for (std::deque<Needs> pending{own}; !pending.empty(); pending.pop_front()) {
            const Needs &needs = pending.front();
            for (const std::string &library : needs.libraries) {
                if (seen.size() >= most_libraries || !seen.insert(library).second) {
                    continue;
                }
                auto path = library.find('/') != std::string::npos
                                ? absolute(library)
                                : search(
                                      needs, [&](std::string_view file) { return file == library; },
                                      library);
                if (path && is_called(library, name)) {
                    return path;
                }
                if (path) {
                    Paths &rpath = pending.emplace_back(needs_of(*path)).rpath;
                    rpath.insert(rpath.end(), needs.rpath.begin(), needs.rpath.end());
                }
            }
        }
        return std::nullopt;
    }

    // `file` is the one name that is wanted, if that is known.
    std::optional<std::string> search(const Needs &needs, const Wanted &is_wanted,
                                      const std::string &file = "") const {
        const bool is_musl = interpreter_.find("/ld-musl-") != std::string::npos;
        if (is_musl && is_wanted("libc.so")) {
            return interpreter_;
        }
        Paths first = needs.runpath.empty() && !is_musl ? needs.rpath : Paths();
        for (const Paths &more :
             {directories_in(settings_.library_path), needs.runpath, needs.rpath}) {
            first.insert(first.end(), more.begin(), more.end());
        }
        auto path = in_directories(first, is_wanted, file);
        path = path || is_musl ? path : in_cache(is_wanted);
        return path ? path
                    : in_directories(is_musl ? musl_directories() : usual_directories(), is_wanted,
                                     file);
    }

    std::optional<std::string> in_directories(const Paths &directories, const Wanted &is_wanted,
                                              const std::string &file) const {
        constexpr size_t most_directories = 256;
        for (const std::string &parent :
             std::span(directories).first(std::min(directories.size(), most_directories))) {
            for (const std::string &below : hwcaps_) {
                const Fd found = find_in_root(root_.root, parent + below, root_.rights);
                Paths names = !found ? Paths()
                              : file.empty()
                                  ? if_readable([&] { return list_directory(link_to(found)); })
                                  : Paths{file};
                std::ranges::sort(names);
                for (const std::string &name : names) {
                    if (std::string path = fmt::format("{}{}/{}", parent, below, name);
                        is_wanted(name) && fits(path)) {
                        return path;
                    }
                }
            }
        }
        return std::nullopt;
    }

    // ld.so.cache has a header of 48 bytes, and then for each library its flags and the offsets of
    // its name and path. Before glibc 2.32 a table in an older format comes first.
    std::optional<std::string> in_cache(const Wanted &is_wanted) const {
        constexpr uint32_t most_entries = 1 << 16;
        const Fd fd = open("/etc/ld.so.cache");
        FileReader cache(fd);
        const uint64_t start = cache.text(0).starts_with("ld.so-1.7.0")
                                   ? (23 + (uint64_t{12} * cache.get<uint32_t>(12))) / 8 * 8
                                   : 0;
        if (!cache.text(start).starts_with("glibc-ld.so.cache1.1")) {
            return std::nullopt;
        }
        std::optional<std::string> best;
        size_t best_rank = hwcaps_.size();
        for (uint64_t i = 0; i < std::min(cache.get<uint32_t>(start + 20), most_entries); i++) {
            const uint64_t entry = start + 48 + (24 * i);
            if (!is_wanted(cache.text(start + cache.get<uint32_t>(entry + 4)))) {
                continue;
            }
            std::string path = cache.text(start + cache.get<uint32_t>(entry + 8));
            const size_t at = std::min(path.find("/glibc-hwcaps/"), path.rfind('/'));
            const std::string below =
                at == std::string::npos ? "" : path.substr(at, path.rfind('/') - at);
            if (const size_t rank = std::ranges::find(hwcaps_, below) - hwcaps_.begin();
                rank < best_rank && fits(path)) {
                best = std::move(path);
                best_rank = rank;
            }
        }
        return best;
    }

    // For "/lib/ld-musl-x86_64.so.1" they are in "/etc/ld-musl-x86_64.path".
    Paths musl_directories() const {
        const std::string name = interpreter_.substr(interpreter_.rfind('/') + 1);
        const Fd fd = open(fmt::format("/etc/{}.path", cut(name, '.').before));
        std::string list(std::min<uint64_t>(file_size(fd), FileReader::longest_name), '\0');
        FileReader(fd).read(0, list.data(), list.size());
        std::ranges::replace(list, '\n', ':');
        return directories_in(fd ? trim(list).substr(0, list.find_last_not_of(':') + 1)
                                 : "/lib:/usr/local/lib:/usr/lib");
    }

    // Where glibc looks without a cache, on Debian and elsewhere.
    static Paths usual_directories() {
        Paths directories;
        for (const char *below :
             {"lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64", "lib"}) {
            directories.push_back(fmt::format("/{}", below));
            directories.push_back(fmt::format("/usr/{}", below));
        }
        return directories;
    }

    TargetRoot root_;
    const LoaderSettings &settings_;
    const Paths hwcaps_ = hwcaps_directories();
    std::string program_;
    std::string interpreter_;
    std::optional<std::pair<uint16_t, size_t>> machine_;
};

} // namespace

bool is_called(std::string_view path, std::string_view name) {
    const std::string_view file = path.substr(path.rfind('/') + 1);
    // musl's loader is its C library too.
    if (file.starts_with("ld-musl-") && (name == "libc" || name == "libc.so")) {
        return true;
    }
    if (name.empty() || !file.starts_with(name)) {
        return false;
    }
    // What may follow is a version, as in "libc-2.31.so" and "libz.so.1.3".
    std::string rest(file.substr(name.size()));
    const size_t suffix = rest.find(".so");
    const bool is_library = file.find(".so") != std::string_view::npos;
    rest.erase(std::min(suffix, rest.size()), 3);
    return rest.find_first_not_of("-.0123456789") == std::string::npos &&
           (file == name || (is_library && (file[name.size()] == '.' || file[name.size()] == '-')));
}

std::optional<std::string> find_library_or_program(TargetRoot root, const LoaderSettings &settings,
                                                   const std::string &name) {
    return Loader(root, settings).find(name);
}

} // namespace perfattach
