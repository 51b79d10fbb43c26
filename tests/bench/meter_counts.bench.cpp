// SPDX-License-Identifier: MIT
// How a meter's counts differ from those of ordinary cgroup events that watch the same work, and
// what each holds on to.
#include "cgroups.hpp"
#include "compare.hpp"

#include <fmt/format.h>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace bench {
namespace {

enum { cpu_time, page_faults };

void fault_and_spin() {
    constexpr size_t bytes = size_t{200} * 4096;
    std::memset(mmap(nullptr, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, bytes);
    for (const double began = now_ns(); now_ns() < began + 2e6;) {
    }
}

struct Holdings {
    long fds = 0;
    double kib = 0; ///< Of the heap, and of the kernel's memory for BPF objects.
};

Holdings holdings() {
    const struct mallinfo2 heap = mallinfo2();
    Holdings all{0, static_cast<double>(heap.uordblks + heap.hblkhd) / 1024};
    for (const auto &fd : std::filesystem::directory_iterator("/proc/self/fdinfo")) {
        std::ifstream info(fd.path());
        double bytes = 0;
        for (std::string word; info >> word && !(word == "memlock:" && info >> bytes);) {
        }
        all.fds++;
        all.kib += bytes / 1024;
    }
    return all;
}

/// "all: percent, median: percent, worst: percent" of the differences over the cgroups.
std::string differences(Meter &meter, OrdinaryEvents &ordinary, const CgroupTree &tree, int event) {
    const auto &counts = meter.read_cgroups(0);
    const auto cgroups = meter.cgroups();
    const auto &sums = ordinary.read();
    std::vector<double> percents;
    double ours = 0;
    double theirs = 0;
    for (size_t i = 0; i < cgroups.size(); i++) {
        if (!tree.root().ends_with(cgroups[i].path)) {
            const auto our = static_cast<double>(counts[(i * group_size) + event].value);
            const auto their = static_cast<double>(
                sums.at(std::stoi(std::strrchr(cgroups[i].path, '/') + 1))[event]);
            percents.push_back(std::abs((100 * our / their) - 100));
            ours += our;
            theirs += their;
        }
    }
    std::ranges::sort(percents);
    return fmt::format("{:+.2f}% in all; per cgroup, median {:.2f}%, worst {:.2f}%",
                       (100 * ours / theirs) - 100, percents[percents.size() / 2], percents.back());
}

void compare(int cgroups, bool with_peer) {
    const CgroupTree tree(cgroups);
    const Holdings before = holdings();
    Meter meter(&tree);
    meter.read_cgroups(0);
    const Holdings with_meter = holdings();
    fmt::print("{} cgroups\n  meter: {} descriptors, {:.0f} KiB\n", cgroups,
               with_meter.fds - before.fds, with_meter.kib - before.kib);
    if (!with_peer) {
        return;
    }
    OrdinaryEvents ordinary(&tree);
    fmt::print("  cgroup events: {} descriptors\n", holdings().fds - with_meter.fds);
    for (int i = 0; i < cgroups; i += 2) {
        std::ranges::for_each(
            std::array{tree.spawn(i, fault_and_spin), tree.spawn(i + 1, fault_and_spin)}, reap);
    }
    fmt::print("  page faults (target 0.5%): {}\n",
               differences(meter, ordinary, tree, page_faults));
    fmt::print("  CPU time (target 2%): {}\n", differences(meter, ordinary, tree, cpu_time));
}

} // namespace
} // namespace bench

int main() try {
    bench::compare(100, true);
    bench::compare(1000, true);
    bench::compare(10000, false);
} catch (const std::exception &error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
