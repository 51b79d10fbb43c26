// SPDX-License-Identifier: MIT
#include "set/covered_cpus.hpp"

#include "base/error.hpp"

namespace perfattach {

CoveredCpus::CoveredCpus(const Kernel &kernel, const SetOptions &options)
    : kernel_(kernel), options_(options) {
    if (!options.cpus) {
        return;
    }
    const CpuList &online = online_.emplace(kernel).list();
    if (const CpuList absent = *options.cpus - online; !absent.empty()) {
        throw Error(ENODEV, PERFATTACH_REASON_BAD_CPU,
                    "CPU {} of the list is not online; the online CPUs are {}", *absent.begin(),
                    online.text())
            .on_cpu(*absent.begin());
    }
    take_online_list(online);
}

const CpuList &CoveredCpus::cpus() {
    if (!online_) {
        take_online_list(online_.emplace(kernel_).list());
    }
    return options_.is_task() ? ever_ : now_;
}

bool CoveredCpus::update() {
    if (!online_ || !online_->update()) {
        return false;
    }
    take_online_list(online_->list());
    return true;
}

uint64_t CoveredCpus::gaps() const {
    uint64_t sum = 0;
    for (const auto &[cpu, count] : gaps_) {
        sum += count;
    }
    return sum;
}

std::vector<perf_set_cpu> CoveredCpus::describe() {
    cpus();
    std::vector<perf_set_cpu> rows;
    for (const int cpu : ever_) {
        rows.push_back({.cpu = cpu, .online = now_.contains(cpu), .gaps = gaps_[cpu]});
    }
    return rows;
}

void CoveredCpus::take_online_list(const CpuList &online) {
    now_ = options_.cpus ? *options_.cpus & online : online;
    ever_ = ever_ | now_;
}

} // namespace perfattach
