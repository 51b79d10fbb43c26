// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "kernel/kernel.hpp"

#include <optional>
#include <string>

struct btf;

namespace perfattach {

// Returns BTF with only those structs, unions and enums of a file of BTF that `wanted` also has,
// and of those only the members that it names. Their offsets, sizes and values are as in the file.
// Returns nullopt if the file has a kind of type that is unknown here.
std::optional<std::string> btf_subset(const Fd &file, const btf &wanted);

// The file from which libbpf relocates an object's accesses to the kernel's structs. With all of
// the kernel's BTF that takes it 25 ms and 12 MiB.
class KernelBtf {
public:
    explicit KernelBtf(const Kernel &kernel);

    // For bpf_object_open_opts. It is null without procfs, and libbpf then finds the kernel's
    // itself.
    const char *path() const { return path_.empty() ? nullptr : path_.c_str(); }
    // libbpf takes the path at the open, and reads the file at the load. Call this in between.
    void narrow_to(const btf &wanted);

private:
    Fd file_;
    std::string path_;
};

} // namespace perfattach
