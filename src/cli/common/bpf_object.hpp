// SPDX-License-Identifier: MIT
#pragma once

#include <bpf/libbpf.h>

#include <memory>
#include <string>
#include <vector>

namespace perfattach::cli {

// Where a program's section says that it goes.
struct Hook {
    enum class Kind : uint8_t { none, perf_event, in_kernel, uprobe, usdt, by_libbpf };

    Kind kind = Kind::none;
    std::string event; // the event string, or for libbpf the section
};
Hook hook_of(const bpf_program *program);

// A BPF object file, of which only the chosen programs and their tail calls are loaded.
class BpfObject {
public:
    // Chooses the named programs, or with no names all that have a hook. Needs no privilege.
    BpfObject(const std::string &path, const std::vector<std::string> &names);

    // A failure carries the verifier's log.
    void load();

    bpf_object *get() const { return object_.get(); }
    const std::vector<bpf_program *> &programs() const { return programs_; }

private:
    void choose(const std::vector<std::string> &names);

    std::string name_;
    std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object_{nullptr, bpf_object__close};
    std::vector<bpf_program *> programs_;
};

// What libbpf has warned of since the last call.
std::string take_libbpf_warnings();

// Why a program could not be loaded, given the errno, and the remedy if there is one.
std::string bpf_load_advice(int code);

} // namespace perfattach::cli
