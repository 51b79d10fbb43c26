// SPDX-License-Identifier: MIT
#include "runtimes/otel/process_context.hpp"

#include "kernel/clock.hpp"

#include <perfattach/labels.h>

#include <protozero/pbf_reader.hpp>

#include <algorithm>

namespace perfattach {
namespace {

struct ContextHeader {
    std::array<char, 8> signature;
    uint32_t version;
    uint32_t size;
    uint64_t published_at; // 0 during an update
    uint64_t message;

    bool operator==(const ContextHeader &) const = default;
};

// The strings or messages in one field of a message.
std::vector<std::string_view> fields_of(std::string_view message, protozero::pbf_tag_type field) {
    std::vector<std::string_view> found;
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
        const protozero::data_view bytes = reader.get_view();
        found.emplace_back(bytes.data(), bytes.size());
    }
    return found;
}

uint64_t find_context(ProcessFiles &process) {
    uint64_t address = 0;
    for_each_mapping(process.path("maps"), [&](const MapsLine &line) {
        for (const char *name : {"/memfd:OTEL_CTX", "[anon_shmem:OTEL_CTX]", "[anon:OTEL_CTX]"}) {
            address = line.extent.path.starts_with(name) ? line.extent.start : address;
        }
        return address == 0;
    });
    return address;
}

std::optional<ContextHeader> read_context_header(ProcessFiles &process, uint64_t address) {
    ContextHeader header{};
    process.read_memory(address, {reinterpret_cast<uint8_t *>(&header), sizeof header});
    const std::string_view signature(header.signature.data(), header.signature.size());
    return signature == "OTEL_CTX" && header.version == 2 ? std::optional(header) : std::nullopt;
}

class OtelRuntime final : public Runtime {
public:
    explicit OtelRuntime(Budget &budget) : budget_(budget) {}

    void annotate(const SampledThread &thread, std::span<const Frame> /*frames*/,
                  Annotations &annotations) override {
        auto &state = thread.process.image()->runtime_state<State>();
        if (thread.sample.time >= state.read_at + state.interval) {
            read(thread.process, state);
        }
        annotations.resource = state.resource;
    }

private:
    struct State {
        uint64_t read_at = 0;
        uint64_t interval = 0;
        uint64_t address = 0;
        ContextHeader header{};
        std::shared_ptr<const LabelSet> resource;
        std::shared_ptr<Budget::Charge> charge;
    };

    // Most processes publish nothing, and the rest early, so the search of the maps slows down.
    void read(ProcessFiles &process, State &state) {
        state.read_at = monotonic_now();
        state.address = state.address != 0 ? state.address : find_context(process);
        const auto header =
            state.address != 0 ? read_context_header(process, state.address) : std::nullopt;
        if (!header) {
            state.address = 0;
            state.interval = std::clamp(4 * state.interval, second / 40, 120 * second);
            return;
        }
        state.interval = second / 10;
        constexpr size_t largest_message = 64 << 10;
        if (*header == state.header || header->published_at == 0 ||
            header->size > largest_message) {
            return;
        }
        std::string message(header->size, '\0');
        if (process.read_memory(header->message, {reinterpret_cast<uint8_t *>(message.data()),
                                                  message.size()}) == message.size() &&
            read_context_header(process, state.address) == header) {
            keep(decode_process_context(message), state);
            state.header = *header;
        }
    }

    void keep(LabelSet resource, State &state) {
        const size_t bytes = 256 + resource.bytes();
        state.charge = std::make_shared<Budget::Charge>(budget_, Budget::rules);
        state.resource.reset();
        if (bytes <= budget_.room(Budget::rules)) {
            state.charge->set(bytes);
            state.resource = std::make_shared<LabelSet>(std::move(resource));
        }
    }

    Budget &budget_;
};

} // namespace

// ProcessContext.resource, Resource.attributes, KeyValue.key and AnyValue.string_value are each
// field 1. KeyValue.value is field 2.
LabelSet decode_process_context(std::string_view message) {
    std::vector<LabelSet::Label> labels;
    size_t bytes = 0;
    const auto last = [](std::string_view from, protozero::pbf_tag_type field) {
        const std::vector<std::string_view> all = fields_of(from, field);
        return all.empty() ? std::string_view() : all.back();
    };
    try {
        for (const std::string_view attribute : fields_of(last(message, 1), 1)) {
            const LabelSet::Label label(last(attribute, 1), last(last(attribute, 2), 1));
            const size_t size = label.first.size() + label.second.size();
            if (!label.second.empty() && labels.size() < PERFATTACH_LABELS_MAX_COUNT &&
                bytes + size <= PERFATTACH_LABELS_MAX_BYTES) {
                labels.push_back(label);
                bytes += size;
            }
        }
    } catch (const protozero::exception &) {
        return {};
    }
    return LabelSet(std::move(labels));
}

std::unique_ptr<Runtime> make_otel_runtime(const RuntimeContext &context) {
    return std::make_unique<OtelRuntime>(context.budget);
}

} // namespace perfattach
