// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/jitdump/code_log.hpp"
#include "runtimes/remote_memory.hpp"

#include <set>

namespace perfattach::jitdump {

// The jit-PID.dump of one process.
//
// A sample gets the latest load before it. That is certain once the file has a later record. Until
// then the writer's buffer may hold a newer load, so the code in memory must match the record's.
// A sample that has no such record waits for one until it is named.
class Dump final : public NameSource, private CodeLog::Listener {
public:
    struct Owner {
        CodeLog::Writer writer;
        std::function<bool()> lives = [] { return false; };
        std::function<bool()> maps_dump = [] { return false; }; // if not, it has stopped writing
    };

    // If `file` is empty, `unopened` says why.
    Dump(std::string path, Fd file, Owner owner, Budget &budget,
         MissingNames unopened = MissingNames::gone);

    // Returns the place to name for an address that was sampled at `time`, or nullopt if the dump
    // does not cover it. A place with only an address gets a note instead of a name.
    std::optional<CodePlace> place_of(uint64_t address, uint64_t time, RemoteMemory &memory);

    bool may_lack_name(const CodePlace &place) const override { return place.map_before == 0; }
    bool is_awaited() override { return has_lists() && owner_.lives(); }

    std::vector<Symbol> name(std::span<const CodePlace> places, size_t memory) override;

private:
    // The samples at one address whose record had not been written. Its key has the first's time.
    struct Awaited {
        uint64_t until = 0;        // the last one's time
        LoadedCode code;           // the latest load before the first
        bool differs = false;      // memory did not hold that code
        bool is_confirmed = false; // memory held it later
        bool is_ambiguous = false;
        bool is_open = true; // later samples may join
        bool was_named = false;
    };
    enum class Bytes : uint8_t { same, different, unknown };

    void on_removed(const LoadedCode &old, uint64_t time) override;
    bool on_added(const LoadedCode &code) override;
    void close_files() override;

    void replay(uint64_t until, int64_t steps);
    void forget_records();
    bool charge_for(size_t more_entries);
    std::optional<MissingNames> failure() const;
    bool trusts(const LoadedCode *code) const;
    Bytes compare(const LoadedCode &code, uint64_t address, uint64_t time, RemoteMemory &memory);
    CodePlace place_in(const LoadedCode &code, uint64_t address) const;
    CodePlace await_record(uint64_t address, uint64_t time, const LoadedCode *code, bool differs);
    std::optional<CodePlace> settle(const CodePlace &place, bool has_all_records);
    void note_no_name(bool was_held_back);

    const Owner owner_;
    Budget &budget_;
    const MissingNames unopened_;

    std::mutex mutex_;
    Fd file_;
    Budget::Charge charge_;
    CodeLog log_;
    int64_t steps_ = 0;
    uint64_t replay_at_ = 0; // earlier samples need no more records
    uint64_t last_sample_at_ = 0;
    // Places have positions, which keep rising when the file is rewritten. This is its first
    // byte's.
    uint64_t start_ = 0;
    bool is_shared_; // other processes write to the file, so only memory can confirm a record
    bool is_short_of_memory_ = false;
    std::map<CodePlace, Awaited> awaited_;
    // The position and address of code that proved to have been replaced before a sample of it.
    std::set<std::pair<uint64_t, uint64_t>> disproved_;
    // Addresses at which memory matched the record, and when.
    std::array<std::pair<uint64_t, uint64_t>, 127> matches_{};
};

} // namespace perfattach::jitdump
