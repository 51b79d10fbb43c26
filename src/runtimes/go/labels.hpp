// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/go/label_layout.hpp"
#include "runtimes/runtime.hpp"

#include <map>
#include <mutex>

namespace perfattach {

// Tells BPF where each Go process keeps its goroutines' labels, and decodes what BPF has copied.
class GoLabels {
public:
    explicit GoLabels(const RuntimeContext &context)
        : is_wanted_(context.wants_labels), hints_(context.hints) {}

    void prepare(ProcessFiles &process);
    void annotate(const SampledThread &thread, std::span<const Frame> frames,
                  Annotations &annotations);

private:
    struct State {
        GoLabelLayout layout;
        uint64_t bias = 0;    // from the file's addresses to the process's
        uint64_t program = 0; // the inode of its executable, or 0
        uint64_t hinted_at = 0;
        bool has_read_program = false;
        bool is_forbidden = false;
        const Binary *last_go_file = nullptr; // only to compare
        std::array<pid_t, 31> go_threads{};   // the latest that had a struct m, by tid
    };

    void read_program(ProcessFiles &process, State &state);
    void read_go_file(std::span<const Frame> frames, State &state);
    void hint_for(ProcessFiles &process, State &state);
    static void decode(const SampledThread &thread, State &state, Annotations &annotations);
    GoLabelLayout layout_of(const Fd &program);
    void give_hint(pid_t pid, profiler_go_hint hint);

    const bool is_wanted_;
    const std::shared_ptr<profiler_hints> hints_;
    std::mutex mutex_;
    std::map<std::array<uint64_t, 4>, GoLabelLayout> layouts_; // by file
    size_t next_way_ = 0;
};

// Decodes the words that BPF has copied. `read_constant` fills in the text of a string whose page
// was not resident, if it can. Returns nullopt unless all the labels are known.
std::optional<LabelSet>
decode_go_labels(std::span<const uint64_t> words,
                 const std::function<bool(uint64_t address, std::string &text)> &read_constant);

} // namespace perfattach
