// SPDX-License-Identifier: MIT
#include "kernel/cpus.hpp"

#include "base/error.hpp"
#include "kernel/files.hpp"

#include <fcntl.h>

#include <array>

namespace perfattach {

OnlineCpus::OnlineCpus(const Kernel &kernel) : path_(kernel.sys("devices/system/cpu/online")) {
    update();
}

bool OnlineCpus::update() {
    std::array<char, 8192> buffer;
    const auto text = read_into(AT_FDCWD, path_.c_str(), buffer);
    if (!text) {
        throw Error(ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
                    "cannot tell which CPUs are online: {} is missing; mount sysfs", path_);
    }
    if (*text == text_) {
        return false;
    }
    list_ = CpuList::parse(*text);
    text_ = *text;
    return true;
}

CpuList possible_cpus(const Kernel &kernel) {
    return CpuList::parse(read_text(kernel.sys("devices/system/cpu/possible")).value_or(""));
}

bool accepts_events(const Kernel &kernel, int cpu) {
    return kernel.open_event(dummy_attr(), {-1, cpu}, -1).error != ENODEV;
}

} // namespace perfattach
