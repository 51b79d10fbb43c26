// SPDX-License-Identifier: MIT
#include "cgroups.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace bench {
namespace {

template <typename Result>
Result or_throw(Result result, const std::string &action) {
    if (result < 0) {
        throw std::system_error(errno, std::generic_category(), action);
    }
    return result;
}

std::string cgroup2_mount() {
    std::ifstream mounts("/proc/self/mounts");
    std::string folder;
    std::string type;
    for (std::string rest; mounts >> rest >> folder >> type; std::getline(mounts, rest)) {
        if (type == "cgroup2") {
            return folder;
        }
    }
    throw std::runtime_error("cgroup2 is not mounted");
}

int open_cgroup(const std::string &folder) {
    return or_throw(open(folder.c_str(), O_RDONLY | O_CLOEXEC), folder);
}

} // namespace

CgroupTree::CgroupTree(int count) : root_(cgroup2_mount() + "/perfattach-bench-XXXXXX") {
    or_throw(mkdtemp(root_.data()) ? 0 : -1, root_);
    for (; count_ < count; count_++) {
        std::filesystem::create_directory(child(count_));
    }
}

CgroupTree::~CgroupTree() {
    for (int i = 0; i < count_; i++) {
        rmdir(child(i).c_str());
    }
    rmdir(root_.c_str());
}

int CgroupTree::spawn(int index, const std::function<void()> &work) const {
    const int cgroup = open_cgroup(child(index));
    clone_args args{.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD};
    args.cgroup = cgroup;
    const long pid = syscall(SYS_clone3, &args, sizeof args);
    if (pid == 0) {
        work();
        _exit(0);
    }
    close(cgroup);
    return static_cast<int>(or_throw(pid, "clone3"));
}

void reap(int pid) {
    int status = 0;
    if (waitpid(pid, &status, 0) != pid || status != 0) {
        throw std::runtime_error("a child process failed");
    }
}

Meter::Meter(const CgroupTree *tree)
    : meter_(nullptr, perfattach_meter_close), snapshot_(nullptr, perfattach_snapshot_close) {
    perfattach_meter_opts opts{.size = sizeof opts, .method = PERFATTACH_METER_METHOD_BPF};
    if (tree) {
        opts.root = tree->root().c_str();
        opts.max_cgroups = tree->size() + 1;
    }
    counts_.resize(group_size *
                   (tree ? opts.max_cgroups : places_of(PERF_SET_SCOPE_SYSTEM).size()));
    perfattach_meter *meter = nullptr;
    perfattach_snapshot *snapshot = nullptr;
    check(perfattach_meter_open(event_string(1).c_str(), &opts, &meter, &error_), error_);
    meter_.reset(meter);
    check(perfattach_snapshot_open(&snapshot, &error_), error_);
    snapshot_.reset(snapshot);
    check(perfattach_meter_start(meter, &error_), error_);
}

const std::vector<perf_set_count> &Meter::read_cgroups(uint32_t flags) {
    check(perfattach_meter_read_cgroups(meter_.get(), flags, snapshot_.get(), &error_), error_);
    check(perfattach_snapshot_get_counts(snapshot_.get(), counts_.data(), counts_.size(),
                                         sizeof counts_[0], &error_),
          error_);
    return counts_;
}

std::vector<perfattach_cgroup> Meter::cgroups() const {
    std::vector<perfattach_cgroup> all(counts_.size() / group_size);
    perfattach_error error;
    check(perfattach_snapshot_get_cgroups(snapshot_.get(), all.data(), all.size(), sizeof all[0],
                                          &error),
          error);
    return all;
}

void Meter::read_totals(uint32_t flags) {
    check(perfattach_meter_read_totals(meter_.get(), flags, counts_.data(), counts_.size(),
                                       sizeof counts_[0], nullptr, &error_),
          error_);
}

OrdinaryEvents::OrdinaryEvents(const CgroupTree *tree) : sums_(tree ? tree->size() : 1) {
    const std::vector<Place> cpus = places_of(PERF_SET_SCOPE_SYSTEM);
    std::vector<Place> places = tree ? std::vector<Place>() : cpus;
    std::vector<int> folders;
    for (int i = 0; tree && i < tree->size(); i++) {
        folders.push_back(open_cgroup(tree->child(i)));
        for (const Place &cpu : cpus) {
            places.push_back({folders.back(), cpu.cpu, PERF_FLAG_PID_CGROUP});
        }
    }
    groups_ = std::make_unique<BareGroups>(places, 1, false);
    std::ranges::for_each(folders, close);
    leaders_ = groups_->start();
}

const std::vector<std::array<uint64_t, group_size>> &OrdinaryEvents::read() {
    constexpr size_t count_and_times = 3;
    const size_t cpus = leaders_.size() / sums_.size();
    const int *leader = leaders_.data();
    for (auto &sum : sums_) {
        sum = {};
        for (size_t cpu = 0; cpu < cpus; cpu++) {
            std::array<uint64_t, count_and_times + group_size> words;
            if (::read(*leader++, words.data(), sizeof words) != sizeof words) {
                throw std::system_error(errno, std::generic_category(), "read");
            }
            for (size_t i = 0; i < sum.size(); i++) {
                sum[i] += words[count_and_times + i];
            }
        }
    }
    return sums_;
}

} // namespace bench
