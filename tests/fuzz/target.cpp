// SPDX-License-Identifier: MIT
#include "target.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

namespace fuzz {
namespace {

using Body = void (*)(std::string_view);

std::map<std::string, Body> &targets() {
    static std::map<std::string, Body> all;
    return all;
}

Body chosen_target() {
    const char *name = std::getenv("FUZZ_TARGET");
    const auto found = targets().find(name ? name : "");
    if (found == targets().end()) {
        std::cerr << "Set FUZZ_TARGET to one of:\n";
        for (const auto &[known, body] : targets()) {
            std::cout << known << '\n';
        }
        std::exit(2);
    }
    return found->second;
}

struct FixtureFolder {
    FixtureFolder() { require(mkdtemp(path.data()) != nullptr); }
    FixtureFolder(const FixtureFolder &) = delete;
    ~FixtureFolder() { std::filesystem::remove_all(path); }

    std::string path = std::filesystem::temp_directory_path() / "perfattach-fuzz-XXXXXX";
};

} // namespace

bool add_target(const char *name, Body body) noexcept {
    return targets().emplace(name, body).second;
}

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

perfattach::Fd file_with(std::string_view content) {
    perfattach::Fd file(memfd_create("input", MFD_CLOEXEC));
    require(write(file.get(), content.data(), content.size()) == std::ssize(content));
    return file;
}

std::string write_fixture(std::string_view path, std::string_view content) {
    static const FixtureFolder folder;
    const auto file = std::filesystem::path(folder.path) / path;
    std::filesystem::create_directories(file.parent_path());
    // Truncating a file makes ext4 write it to the disk.
    std::filesystem::remove(file);
    require((std::ofstream(file) << content).good());
    return folder.path;
}

std::vector<uint64_t> addresses_from(uint64_t first, uint64_t step, size_t count) {
    std::vector<uint64_t> addresses(count);
    for (size_t i = 0; i < count; i++) {
        addresses[i] = first + (i * step);
    }
    return addresses;
}

} // namespace fuzz

extern "C" int LLVMFuzzerInitialize(int * /*argc*/, char *** /*argv*/) {
    fuzz::chosen_target();
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    static const fuzz::Body body = fuzz::chosen_target();
    body({data, size});
    return 0;
}
