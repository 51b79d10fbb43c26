// SPDX-License-Identifier: MIT
#pragma once

#include "binary/name_tables.hpp"
#include "process/name_source.hpp"
#include "unwind/call_frame_info.hpp"

#include <unordered_map>

namespace perfattach {

// An open binary, shared by the processes that map it and have the same file access rights.
class Module final : public NameSource {
public:
    struct Options {
        bool names = true;
        bool source_lines = false;
        size_t rule_memory = 0;  // 0 if nothing is unwound
        size_t table_memory = 0; // that all modules may keep between batches of names
        // It always expects more, and its addresses seldom come again, so it remembers none.
        bool is_for_symbolizer = false;
    };

    // `start` is where the binary begins in the file that is mapped, if that is an archive.
    Module(std::shared_ptr<Binary> binary, uint64_t start, Options options, Budget &budget);

    std::string_view build_id() const override { return build_id_; }
    std::string_view file_hash() const override { return file_hash_; }
    bool has_only_managed_code() const { return has_only_managed_code_; }

    // The rest may be used only by a worker that has pinned the module.
    const Binary &binary() const { return *binary_; }
    std::optional<uint64_t> address_of(uint64_t file_offset) const {
        return binary_->address_of(file_offset - start_);
    }

    const Binary *as_binary() const override { return binary_.get(); }

    // One worker uses the rules at a time. Others never wait for the lock, as the file may be slow.
    bool try_lock() { return !is_locked_.exchange(true, std::memory_order_acquire); }
    void unlock();
    CallFrameInfo &rules() { return *rules_; }
    size_t rule_memory() const { return rule_charge_.bytes(); }

private:
    std::vector<Symbol> name(std::span<const CodePlace> places, size_t memory) override;
    void close_files() override;
    // Returns the symbols of new addresses. It keeps its tables if they fit `room`.
    std::vector<Symbol> look_up(std::span<const uint64_t> addresses, size_t memory, size_t room);
    void forget_names();
    void forget_if_debug_file_changed();
    void remember(uint64_t address, const Symbol &symbol, size_t room);

    std::shared_ptr<Binary> binary_;
    uint64_t start_;
    std::string build_id_;
    std::string file_hash_;
    bool has_only_managed_code_;
    Options options_;
    std::atomic<bool> is_locked_ = false;
    std::optional<CallFrameInfo> rules_;
    Budget::Charge rule_charge_;
    Budget::Charge own_charge_;
    const Budget &budget_;
    std::unique_ptr<NameTables> tables_;
    std::unordered_map<uint64_t, Symbol> remembered_;
    size_t remembered_memory_ = 0;
    FileStamp debug_stamp_;
    Budget::Charge table_charge_;
};

} // namespace perfattach
