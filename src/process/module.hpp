// SPDX-License-Identifier: MIT
#pragma once

#include "binary/name_tables.hpp"
#include "process/name_source.hpp"
#include "unwind/call_frame_info.hpp"

namespace perfattach {

// An open binary, shared by the processes that map it and have the same file access rights.
class Module final : public NameSource {
public:
    struct Options {
        bool names = true;
        bool source_lines = false;
        size_t rule_memory = 0;    // 0 if nothing is unwound
        bool keeps_tables = false; // between batches of names
    };

    // `start` is where the binary begins in the file that is mapped, if that is an archive.
    Module(std::shared_ptr<Binary> binary, uint64_t start, Options options, Budget &budget);

    std::string_view build_id() const override { return build_id_; }
    bool has_only_managed_code() const { return has_only_managed_code_; }

    // The rest may be used only by a worker that has pinned the module.
    const Binary &binary() const { return *binary_; }
    std::optional<uint64_t> address_of(uint64_t file_offset) const {
        return binary_->address_of(file_offset - start_);
    }

    // One worker uses the rules at a time. Others never wait for the lock, as the file may be slow.
    bool try_lock() { return !is_locked_.exchange(true, std::memory_order_acquire); }
    void unlock();
    CallFrameInfo &rules() { return *rules_; }
    size_t rule_memory() const { return rule_charge_.bytes(); }

private:
    std::vector<Symbol> name(std::span<const CodePlace> places, size_t memory) override;
    void close_files() override;

    std::shared_ptr<Binary> binary_;
    uint64_t start_;
    std::string build_id_;
    bool has_only_managed_code_;
    Options options_;
    std::atomic<bool> is_locked_ = false;
    std::optional<CallFrameInfo> rules_;
    Budget::Charge rule_charge_;
    Budget::Charge own_charge_;
    const Budget &budget_;
    std::unique_ptr<NameTables> tables_;
    Budget::Charge table_charge_;
};

} // namespace perfattach
