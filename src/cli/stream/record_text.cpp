// SPDX-License-Identifier: MIT
// The JSON fields are a stable interface: add new ones, but do not change existing ones.
#include "cli/stream/record_text.hpp"

#include "cli/common/json.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <cstring>
#include <map>

namespace perfattach::cli {
namespace {

std::optional<uint64_t> member_if(const perfattach_record &record, uint32_t field, uint64_t value) {
    return (record.fields & field) != 0 ? std::optional(value) : std::nullopt;
}

template <typename Signed>
std::string element_text(const uint8_t *bytes, bool is_signed) {
    Signed value = 0;
    std::memcpy(&value, bytes, sizeof value);
    return is_signed ? std::to_string(value)
                     : std::to_string(static_cast<std::make_unsigned_t<Signed>>(value));
}

std::string array_text(const perfattach_value &value, std::span<const uint8_t> bytes) {
    const auto text_of = value.element_size == 8   ? element_text<int64_t>
                         : value.element_size == 4 ? element_text<int32_t>
                         : value.element_size == 2 ? element_text<int16_t>
                                                   : element_text<int8_t>;
    std::vector<std::string> items;
    for (size_t at = 0; at < bytes.size(); at += value.element_size) {
        items.push_back(text_of(&bytes[at], value.kind == PERFATTACH_VALUE_SIGNED_ARRAY));
    }
    return "[" + join(items, ",") + "]";
}

} // namespace

RecordText::RecordText(RecordStream &stream, LateNamer *namer, bool json)
    : stream_(stream), namer_(namer), json_(json) {
    for (const perf_set_event &event : stream.set().events()) {
        EventText text{json ? json_text(event.name) : escaped(event.name)};
        for (const perfattach_payload_field &field : stream.payload_fields(events_.size())) {
            text.fields.emplace_back(field.name, json ? json_text(field.name) + ":"
                                                      : escaped(field.name) + "=");
        }
        events_.push_back(std::move(text));
    }
}

std::string RecordText::of(std::span<const perfattach_record> records) {
    std::vector<NamedFrames> owners;
    const std::vector<Chain> chains = name_chains(records, owners);
    for (size_t i = 0; i < records.size(); i++) {
        const perfattach_record &record = records[i];
        write_start(record);
        if (record.kind == PERFATTACH_RECORD_SAMPLE) {
            write_sample(record);
        } else if (record.kind == PERFATTACH_RECORD_LOST) {
            write_number("lost", record.lost);
        } else {
            write_key(record.kind == PERFATTACH_RECORD_GAP    ? "gap"
                      : record.kind == PERFATTACH_RECORD_EXEC ? "exec"
                                                              : "throttled");
            text_ += record.kind == PERFATTACH_RECORD_UNTHROTTLE ? "false" : "true";
        }
        if ((record.fields & PERFATTACH_FIELD_CHAIN) != 0) {
            write_chain(chains[i]);
        }
        text_ += json_ ? "}\n" : "\n";
    }
    return std::exchange(text_, {});
}

// Each call of the symbolizer reads a process's mappings, so a batch makes one for each process's
// records since its last exec, and one for any before it.
std::vector<RecordText::Chain> RecordText::name_chains(std::span<const perfattach_record> records,
                                                       std::vector<NamedFrames> &owners) {
    std::vector<Chain> chains(records.size());
    if (!namer_) {
        return chains;
    }
    namer_->execs().update();
    std::map<std::pair<pid_t, uint64_t>, std::vector<size_t>> by_program;
    for (size_t i = 0; i < records.size(); i++) {
        if (const perfattach_record &record = records[i]; record.chain_length > 0) {
            const uint64_t exec = namer_->execs().last_exec(record.pid);
            by_program[{record.pid, record.time_ns > exec ? exec : 0}].push_back(i);
        }
    }
    for (const auto &[program, indexes] : by_program) {
        std::vector<uint64_t> addresses;
        for (const size_t index : indexes) {
            const perfattach_record &record = records[index];
            const auto chain = stream_.elements<uint64_t>(record.chain_offset, record.chain_length);
            // The call that a return address belongs to is the byte before it.
            for (size_t i = 0; i < chain.size(); i++) {
                addresses.push_back(chain[i] -
                                    (i != 0 && i != record.kernel_frames && chain[i] != 0 ? 1 : 0));
            }
        }
        const auto [pid, since] = program;
        const auto named = owners.emplace_back(namer_->name(addresses, pid, 0, since)).by_address();
        auto next = named.begin();
        for (const size_t index : indexes) {
            chains[index].assign(next, next + records[index].chain_length);
            next += records[index].chain_length;
        }
    }
    return chains;
}

void RecordText::write_start(const perfattach_record &record) {
    constexpr uint64_t billion = 1'000'000'000;
    const bool has_event = record.event < events_.size();
    auto out = std::back_inserter(text_);
    if (!json_) {
        fmt::format_to(out, "{}.{:09} CPU{}", record.time_ns / billion, record.time_ns % billion,
                       record.cpu);
        if ((record.fields & PERFATTACH_FIELD_TASK) != 0) {
            fmt::format_to(out, " {}/{}", record.pid, record.tid);
        }
        text_ += has_event ? " " + events_[record.event].name : "";
        return;
    }
    fmt::format_to(out, R"({{"time_ns":{},"cpu":{})", record.time_ns, record.cpu);
    if ((record.fields & PERFATTACH_FIELD_TASK) != 0) {
        fmt::format_to(out, R"(,"pid":{},"tid":{})", record.pid, record.tid);
    }
    write_key("event");
    text_ += has_event ? events_[record.event].name : "null";
}

void RecordText::write_sample(const perfattach_record &record) {
    write_number("ip", member_if(record, PERFATTACH_FIELD_IP, record.ip), true);
    write_number("addr", member_if(record, PERFATTACH_FIELD_ADDRESS, record.address), true);
    write_number("period", member_if(record, PERFATTACH_FIELD_PERIOD, record.period));
    if ((record.fields & PERFATTACH_FIELD_WEIGHT) != 0) {
        write_number("weight", record.weight);
    }
    if ((record.fields & PERFATTACH_FIELD_DATA_SOURCE) != 0) {
        write_number("data_source", record.data_source, true);
    }
    if ((record.flags & PERFATTACH_RECORD_FLAG_LATE) != 0) {
        write_key("late");
        text_ += "true";
    }
    write_lists(record);
    write_payload(record);
}

void RecordText::write_lists(const perfattach_record &record) {
    std::vector<std::string> items;
    for (const auto &count :
         stream_.elements<perfattach_record_count>(record.counts_offset, record.counts_length)) {
        const std::string value =
            count.running_ns == 0 && count.raw == 0 ? "null" : std::to_string(count.raw);
        items.push_back(fmt::format("{}{}{}", events_[count.event].name, json_ ? ':' : '=', value));
    }
    if (!items.empty()) {
        write_key("counts");
        text_ += "{" + join(std::exchange(items, {}), ",") + "}";
    }
    for (const auto &branch :
         stream_.elements<perfattach_branch>(record.branches_offset, record.branches_length)) {
        items.push_back(json_ ? fmt::format("[{},{}]", branch.from, branch.to)
                              : fmt::format("{:#x}->{:#x}", branch.from, branch.to));
    }
    if (!items.empty()) {
        write_key("branches");
        text_ += "[" + join(items, ",") + "]";
    }
}

void RecordText::write_payload(const perfattach_record &record) {
    const auto &fields = events_[record.event].fields;
    if (fields.empty()) {
        return;
    }
    text_ += json_ ? R"(,"fields":{)" : "";
    for (const auto &[name, shown] : fields) {
        text_ += !json_ ? " " : name != fields.front().first ? "," : "";
        text_ += shown;
        write_value(stream_.decode(record, name), stream_.payload(record));
    }
    text_ += json_ ? "}" : "";
}

void RecordText::write_chain(const Chain &chain) {
    std::vector<std::string> items;
    for (const std::span<const perfattach_frame> frames : chain) {
        for (const perfattach_frame &frame : frames) {
            items.push_back(
                json_ ? "{" + frame_json(frame) + "}"
                      : fmt::format("\n    {:#18x} {}", frame.address, frame_text(frame)));
        }
    }
    text_ += json_ ? R"(,"chain":[)" + join(items, ",") + "]" : join(items, "");
}

void RecordText::write_key(std::string_view key) {
    text_.append(json_ ? ",\"" : " ").append(key).append(json_ ? "\":" : "=");
}

void RecordText::write_number(std::string_view key, std::optional<uint64_t> number,
                              bool is_address) {
    if (number || json_) {
        write_key(key);
        text_ += !number                ? "null"
                 : is_address && !json_ ? fmt::format("{:#x}", *number)
                                        : fmt::to_string(*number);
    }
}

void RecordText::write_value(const perfattach_value &value, std::span<const uint8_t> payload) {
    const std::span<const uint8_t> bytes = payload.subspan(value.offset, value.size);
    switch (value.kind) {
    case PERFATTACH_VALUE_POINTER:
        text_ += json_ ? fmt::to_string(value.number) : fmt::format("{:#x}", value.number);
        break;
    case PERFATTACH_VALUE_UNSIGNED:
        text_ += fmt::to_string(value.number);
        break;
    case PERFATTACH_VALUE_SIGNED:
        text_ += fmt::to_string(static_cast<int64_t>(value.number));
        break;
    case PERFATTACH_VALUE_REAL:
        text_ += json_ ? json_text(value.real) : fmt::to_string(value.real);
        break;
    case PERFATTACH_VALUE_TEXT: {
        const std::string text(bytes.begin(), bytes.end());
        text_ += json_ ? json_text(text) : in_quotes(text);
        break;
    }
    case PERFATTACH_VALUE_UNSIGNED_ARRAY:
    case PERFATTACH_VALUE_SIGNED_ARRAY:
        text_ += array_text(value, bytes);
        break;
    default:
        text_ += json_ ? "null" : "?";
    }
}

} // namespace perfattach::cli
