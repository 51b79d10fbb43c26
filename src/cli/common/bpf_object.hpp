// SPDX-License-Identifier: MIT
#pragma once

#include <bpf/libbpf.h>

#include <memory>
#include <string>
#include <vector>

namespace perfattach::cli {

// A BPF object file, of which only perf_event programs are loaded.
class BpfObject {
public:
    // Chooses the named programs, or with no names all perf_event programs. Needs no privilege.
    BpfObject(const std::string &path, const std::vector<std::string> &names);

    // A failure carries the verifier's log.
    void load();

    const bpf_object *get() const { return object_.get(); }
    const std::vector<bpf_program *> &programs() const { return programs_; }

private:
    void choose(const std::vector<std::string> &names);

    std::string name_;
    std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object_{nullptr, bpf_object__close};
    std::vector<bpf_program *> programs_;
};

// Why a perf_event program could not be loaded, given the errno, and the remedy if there is one.
std::string bpf_load_advice(int code);

} // namespace perfattach::cli
