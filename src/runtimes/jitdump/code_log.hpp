// SPDX-License-Identifier: MIT
#pragma once

#include "process/name_source.hpp"
#include "runtimes/jitdump/records.hpp"

#include <map>

namespace perfattach::jitdump {

// One function at one address.
struct LoadedCode {
    uint64_t start = 0;
    uint32_t size = 0;
    uint32_t debug_distance = 0; // from its DebugInfo to its CodeLoad, or 0
    uint64_t load = 0;           // the offset of its CodeLoad, or 0 if no known code is here
    uint64_t time = 0;           // when it came here
    uint64_t sampled_until = 0;
};

// Replays a dump's records up to each sample's time, and so knows the code that was loaded then.
// Each record is read once, and code is forgotten when it is replaced.
class CodeLog {
public:
    // Whose records count, and how their times are read.
    struct Writer {
        uint32_t pid = 0;          // in its own namespace
        uint64_t began_at = 0;     // its fork or exec, or a little before
        int64_t clock_offset = 0;  // of its time namespace
        bool is_inherited = false; // the dump is of a process from which it was forked
    };

    class Listener {
    public:
        // `old` was there until `time`.
        virtual void on_removed(const LoadedCode &old, uint64_t time) = 0;
        // Returns whether to keep it. Its `load` is 0 where known code has only gone.
        virtual bool on_added(const LoadedCode &code) = 0;

    protected:
        ~Listener() = default;
    };

    // Why the replay stopped.
    enum class End : uint8_t {
        later_record,
        whole_record, // the file ends as if the writer had flushed
        held_back,    // the writer has more in its buffer
        out_of_steps,
        unknown_format
    };

    // `steps` is what is left of the present replay's work. The listener may use some.
    void replay(const Fd &file, const Writer &writer, uint64_t until, Listener &listener,
                int64_t &steps);
    // Whether the records that were replayed are no longer the file's.
    bool is_rewritten(const Fd &file) const;

    // Returns null if there was none, or it has been replaced in the replay.
    LoadedCode *code_at(uint64_t address, uint64_t time);

    End end() const { return end_; }
    // All records from before this time have been replayed.
    uint64_t complete_until() const { return complete_until_; }
    // Whether no record since the code's can have been lost to damage.
    bool is_intact_since(const LoadedCode &code) const { return code.time >= intact_since_; }
    bool is_damaged() const { return intact_since_ != 0; }
    uint64_t position() const { return position_; }
    size_t size() const { return code_.size(); }

private:
    struct Replay;

    std::optional<End> read_header(const Replay &replay);
    std::optional<End> replay_record(const Replay &replay);
    std::optional<End> skip_damage(const Replay &replay);
    void apply(const Replay &replay, const RecordHeader &header, uint64_t time);
    void put(const LoadedCode &code, Listener &listener);

    FileHeader header_{};
    uint64_t position_ = 0;
    uint64_t debug_ = 0; // the offset of the DebugInfo since the last CodeLoad, or 0
    uint64_t complete_until_ = 0;
    uint64_t intact_since_ = 0; // UINT64_MAX while no record has been found after the damage
    End end_ = End::held_back;
    std::map<uint64_t, LoadedCode> code_; // by the address of the last byte; none overlap
};

} // namespace perfattach::jitdump
