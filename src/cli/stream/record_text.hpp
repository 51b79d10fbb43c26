// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/late_namer.hpp"

#include <optional>

namespace perfattach::cli {

// Writes a stream's records as lines of text or of JSON.
class RecordText {
public:
    // `namer` may be null if no record has a chain.
    RecordText(RecordStream &stream, LateNamer *namer, bool json);

    std::string of(std::span<const perfattach_record> records);

private:
    struct EventText {
        std::string name;
        std::vector<std::pair<const char *, std::string>> fields; // each name, and as it is shown
    };
    using Chain = std::vector<std::span<const perfattach_frame>>;

    std::vector<Chain> name_chains(std::span<const perfattach_record> records,
                                   std::vector<NamedFrames> &owners);
    void write_start(const perfattach_record &record);
    void write_sample(const perfattach_record &record);
    void write_lists(const perfattach_record &record);
    void write_payload(const perfattach_record &record);
    void write_chain(const Chain &chain);
    void write_key(std::string_view key);
    void write_number(std::string_view key, std::optional<uint64_t> number,
                      bool is_address = false);
    void write_value(const perfattach_value &value, std::span<const uint8_t> payload);

    RecordStream &stream_;
    LateNamer *namer_;
    bool json_;
    std::vector<EventText> events_;
    std::string text_;
};

} // namespace perfattach::cli
