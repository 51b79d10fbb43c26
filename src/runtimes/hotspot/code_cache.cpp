// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/code_cache.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr size_t blob_memory = 768;

size_t call_site_memory(const KnownName &name) {
    constexpr size_t overhead = 192;
    return overhead + (name.lines.size() * (sizeof(SourceLine) + 64));
}

CodeBlob::Kind kind_of_blob(std::string_view name) {
    using Kind = CodeBlob::Kind;
    return name.ends_with("nmethod")         ? Kind::compiled
           : name == "Interpreter"           ? Kind::interpreter
           : name.ends_with(" adapters")     ? Kind::adapter
           : name.starts_with("upcall_stub") ? Kind::upcall
                                             : Kind::stub;
}

// The blob's header is at `start` in the object.
CodeBlob::Identity identity_of(const VmLayout &layout, const VmObject &object, uint64_t start,
                               CodeBlob::Kind kind) {
    return {object.get(start + layout.blob_name), object.get<uint32_t>(start + layout.blob_size),
            kind == CodeBlob::Kind::compiled ? object.get<uint32_t>(start + layout.compile_id) : 0};
}

void read_compiled_part(const VmLayout &layout, const VmObject &header, CodeBlob &blob) {
    const auto offset = [&](uint64_t field) -> uint64_t { return header.get<uint32_t>(field); };
    blob.method = header.get(layout.method);
    blob.osr_entry = header.get(layout.osr_entry);
    blob.stubs = blob.address + offset(layout.stubs);
    blob.original_pc_slot = offset(layout.original_pc);
    const uint64_t tables = layout.version >= 23 ? header.get(layout.immutable_data) : blob.address;
    blob.pc_descs = tables + offset(layout.pc_descs);
    blob.pc_descs_end = tables + offset(layout.pc_descs_end);
    if (layout.version < 23) {
        blob.verified_entry = header.get(layout.verified_entry);
        blob.deopt_handlers = {header.get(layout.deopt_handler),
                               header.get(layout.deopt_handler_of_handles)};
        blob.scopes = header.get(layout.scopes);
        blob.metadata = blob.address + offset(layout.metadata);
        return;
    }
    blob.verified_entry = blob.code_start + header.get<uint16_t>(layout.verified_entry);
    blob.deopt_handlers = {blob.address + offset(layout.deopt_handler),
                           blob.address + offset(layout.deopt_handler_of_handles)};
    blob.scopes = blob.pc_descs_end;
    blob.metadata = layout.version >= 25 ? header.get(layout.mutable_data) + offset(layout.metadata)
                                         : blob.code_end + header.get<uint16_t>(layout.metadata);
}

std::optional<CodeBlob> read_blob(VmReading &vm, uint64_t address) {
    constexpr uint64_t longest_name = 128;
    constexpr uint32_t most_frame_words = 1 << 17;
    const VmLayout &layout = vm.layout;
    const VmObject header(vm.memory, address, layout.nmethod_size);
    const VmObject name(vm.memory, header.get(layout.blob_name), longest_name);
    const CodeBlob::Kind kind = kind_of_blob(name.text());
    const auto frame_words = header.get<uint32_t>(layout.frame_size);
    CodeBlob blob{.kind = kind,
                  .identity = identity_of(layout, header, 0, kind),
                  .address = address,
                  .code_start = layout.version >= 23
                                    ? address + header.get<uint32_t>(layout.code_start)
                                    : header.get(layout.code_start),
                  .code_end = address + header.get<uint32_t>(layout.code_end),
                  .frame_size = frame_words < most_frame_words ? uint64_t{frame_words} * 8 : 0,
                  .checked_at = vm.now};
    if (name.text().empty() || blob.code_start <= address || blob.code_end <= blob.code_start ||
        blob.code_end - address > blob.identity.size) {
        return std::nullopt;
    }
    if (kind == CodeBlob::Kind::compiled) {
        read_compiled_part(layout, header, blob);
    } else {
        blob.name = stub_name(name.text());
    }
    return blob;
}

} // namespace

SharedName stub_name(std::string_view text) {
    return std::make_shared<KnownName>(FrameKind::jit, hotspot_runtime,
                                       std::vector{SourceLine{printable(text)}});
}

bool CodeCache::contains(VmReading &vm, uint64_t address) {
    if (heaps_.empty()) {
        read_heaps(vm);
    }
    return start_ <= address && address < end_;
}

uint64_t CodeCache::call_stub_return(VmReading &vm) {
    if (call_stub_return_ == 0) {
        call_stub_return_ = vm.memory.get(vm.layout.call_stub_return_address);
    }
    return call_stub_return_;
}

// The VM sets them all up before it runs any generated code.
void CodeCache::read_heaps(VmReading &vm) {
    constexpr uint32_t most_heaps = 8;
    const VmLayout &layout = vm.layout;
    RemoteMemory &memory = vm.memory;
    start_ = memory.get(layout.code_start_address);
    end_ = memory.get(layout.code_end_address);
    const uint64_t array = memory.get(layout.code_heaps_address);
    const uint32_t count = std::min(memory.get<uint32_t>(array + layout.array_length), most_heaps);
    for (uint64_t i = 0; i < count; i++) {
        const VmObject heap(memory, memory.get(memory.get(array + layout.array_data) + (8 * i)),
                            VmObject::largest);
        heaps_.push_back({heap.get(layout.heap_memory + layout.space_start),
                          heap.get(layout.heap_memory + layout.space_end),
                          heap.get(layout.heap_segment_map + layout.space_start),
                          heap.get<uint32_t>(layout.heap_segment_shift) % 16});
    }
}

// The segment map has a byte for each segment: 0 at the start of a block, and otherwise how many
// segments to go back. Returns 0 if the address is in no blob.
uint64_t CodeCache::find_blob_start(VmReading &vm, uint64_t address) const {
    constexpr uint8_t unused = 0xff;
    constexpr int most_windows = 128;
    const auto heap = std::ranges::find_if(
        heaps_, [&](const Heap &each) { return each.start <= address && address < each.end; });
    if (heap == heaps_.end()) {
        return 0;
    }
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (int i = 0; i < most_windows; i++) {
        const uint64_t first = segment - std::min<uint64_t>(segment, VmObject::largest - 1);
        const VmObject window(vm.memory, heap->segment_map + first, segment - first + 1);
        while (segment >= first) {
            const auto back = window.get<uint8_t>(segment - first);
            if (!window || back == unused || back > segment) {
                return 0;
            }
            if (back == 0) {
                const uint64_t block = heap->start + (segment << heap->segment_shift);
                const bool is_used = vm.memory.get<uint8_t>(block + vm.layout.block_is_used) == 1;
                return is_used ? block + vm.layout.block_size : 0;
            }
            segment -= back;
        }
    }
    return 0;
}

// A freed blob keeps its header, even while other code takes the end of its block.
bool CodeCache::is_unchanged(VmReading &vm, CodeBlob &blob) {
    if (blob.checked_at >= vm.sampled_at || blob.kind == CodeBlob::Kind::interpreter) {
        return true;
    }
    const VmLayout &layout = vm.layout;
    const VmObject block(vm.memory, blob.address - layout.block_size,
                         layout.block_size + layout.nmethod_size);
    if (!block) {
        return vm.has_exited_since(blob.checked_at);
    }
    if (block.get<uint8_t>(layout.block_is_used) != 1 ||
        identity_of(layout, block, layout.block_size, blob.kind) != blob.identity) {
        return false;
    }
    blob.checked_at = vm.now;
    return true;
}

CodeBlob *CodeCache::find(VmReading &vm, uint64_t address) {
    const auto next = blobs_.upper_bound(address);
    CodeBlob *blob =
        next != blobs_.end() && next->second.address <= address ? &next->second : nullptr;
    if (!blob || !is_unchanged(vm, *blob)) {
        const uint64_t start = contains(vm, address) ? find_blob_start(vm, address) : 0;
        auto fresh = start != 0 ? read_blob(vm, start) : std::nullopt;
        if (!fresh || address < fresh->code_start || address >= fresh->code_end) {
            vm.is_too_late |= blob != nullptr;
            return nullptr;
        }
        vm.catch_up();
        blob = &add(vm, std::move(*fresh));
    }
    return address >= blob->code_start && vm.admits(blob->known_from) ? blob : nullptr;
}

// Returns when code at least as new as this was first seen. Compile ids only rise.
uint64_t CodeCache::first_seen(const VmReading &vm, uint32_t compile_id) {
    constexpr size_t most_rises = 256;
    if (newest_.empty() || compile_id > newest_.back().first) {
        if (newest_.size() == most_rises) {
            newest_.pop_front();
        }
        newest_.emplace_back(compile_id, vm.now);
    }
    return std::ranges::lower_bound(newest_, std::pair(compile_id, uint64_t{0}))->second;
}

CodeBlob &CodeCache::add(VmReading &vm, CodeBlob blob) {
    if (blob.kind == CodeBlob::Kind::compiled) {
        const uint64_t seen_at = first_seen(vm, blob.identity.compile_id);
        // Before 20, a sweeper frees code between collections too. That takes it three sweeps, and
        // it starts one when a 200th of the cache has changed.
        constexpr uint64_t time_per_byte = 4;
        const uint64_t sweeps =
            std::clamp((end_ - start_) * time_per_byte, shortest_replacement, second);
        const uint64_t swept_at = vm.layout.version < 20 ? seen_at - std::min(seen_at, sweeps) : 0;
        blob.known_from = std::min(seen_at, std::max(swept_at, vm.collections.last_at));
    }
    // A sample from before now may be of a blob that this one has replaced.
    for (auto old = blobs_.upper_bound(blob.address);
         old != blobs_.end() && old->second.address < blob.code_end; old = blobs_.erase(old)) {
        const bool was_seen_lately = vm.now - old->second.checked_at < second;
        blob.known_from = was_seen_lately ? vm.now : blob.known_from;
        memory_ -= blob_memory;
        for (const auto &[offset, name] : old->second.call_sites) {
            memory_ -= call_site_memory(*name);
        }
    }
    memory_ += blob_memory;
    return blobs_[blob.code_end] = std::move(blob);
}

void CodeCache::add_call_site(CodeBlob &blob, uint32_t offset, SharedName name) {
    memory_ += call_site_memory(*name);
    blob.call_sites[offset] = std::move(name);
}

void CodeCache::forget() {
    blobs_.clear();
    memory_ = 0;
}

} // namespace perfattach
