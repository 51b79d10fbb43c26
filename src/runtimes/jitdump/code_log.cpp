// SPDX-License-Identifier: MIT
#include "runtimes/jitdump/code_log.hpp"

#include "kernel/clock.hpp"

namespace perfattach::jitdump {
namespace {

size_t least_record_size(uint32_t type) {
    constexpr std::array sizes{sizeof(CodeLoad), sizeof(CodeMove), sizeof(DebugInfo)};
    return type < sizes.size() ? sizes[type] : sizeof(RecordHeader);
}

bool is_code_range(uint64_t start, uint64_t size) {
    return size != 0 && size <= UINT32_MAX && start + size > start;
}

} // namespace

struct CodeLog::Replay {
    FileReader &reader;
    const Writer &writer;
    Listener &listener;
    uint64_t file_size;
    uint64_t until;
    uint64_t now;
};

bool CodeLog::is_rewritten(const Fd &file) const {
    return position_ != 0 &&
           (file_size(file) < position_ || FileReader(file).get<FileHeader>(0) != header_);
}

LoadedCode *CodeLog::code_at(uint64_t address, uint64_t time) {
    const auto found = code_.lower_bound(address);
    return found != code_.end() && found->second.start <= address && found->second.time <= time
               ? &found->second
               : nullptr;
}

void CodeLog::replay(const Fd &file, const Writer &writer, uint64_t until, Listener &listener,
                     int64_t &steps) {
    FileReader reader(file);
    const Replay replay{reader, writer, listener, file_size(file), until, monotonic_now()};
    end_ = End::out_of_steps;
    while (steps-- > 0) {
        const auto end = position_ == 0                ? read_header(replay)
                         : intact_since_ == UINT64_MAX ? skip_damage(replay)
                                                       : replay_record(replay);
        if (end) {
            end_ = *end;
            return;
        }
    }
}

std::optional<CodeLog::End> CodeLog::read_header(const Replay &replay) {
    header_ = replay.reader.get<FileHeader>(0);
    if (replay.file_size < sizeof header_) {
        return End::held_back;
    }
    if (!header_.is_known() || header_.size > replay.file_size) {
        return End::unknown_format;
    }
    position_ = header_.size;
    return std::nullopt;
}

std::optional<CodeLog::End> CodeLog::replay_record(const Replay &replay) {
    const uint64_t left = replay.file_size - std::min(replay.file_size, position_);
    if (left < sizeof(RecordHeader)) {
        // A buffer may fill just at the end of a record.
        constexpr uint64_t block = 4096;
        return left == 0 && position_ % block != 0 ? End::whole_record : End::held_back;
    }
    const Writer &writer = replay.writer;
    const auto header = replay.reader.get<RecordHeader>(position_);
    const uint64_t time = header.time - writer.clock_offset;
    const bool has_bad_time =
        time > replay.now + second || (!writer.is_inherited && time + second < writer.began_at);
    if (has_bad_time && position_ == header_.size) {
        return End::unknown_format;
    }
    if (has_bad_time || header.size < least_record_size(header.type)) {
        intact_since_ = UINT64_MAX;
        debug_ = 0;
        position_++;
        return std::nullopt;
    }
    if (header.size > left) {
        complete_until_ = std::max(complete_until_, time);
        return End::held_back;
    }
    // A forked child may write to the same file, which says nothing of its parent's buffer.
    const bool is_code = header.type <= code_move;
    if (is_code && replay.reader.get<CodeLoad>(position_).pid == writer.pid) {
        complete_until_ = std::max(complete_until_, time);
        if (time > replay.until) {
            return End::later_record;
        }
        apply(replay, header, time);
    } else if (is_code && writer.is_inherited && time < writer.began_at) {
        apply(replay, header, time);
    }
    debug_ = header.type == debug_info ? position_ : header.type == code_load ? 0 : debug_;
    position_ += header.size;
    return std::nullopt;
}

// Looks for the writer's next load, a byte at a time. After a fork, CPython's parent and child both
// flush the same buffer, which starts inside a record.
std::optional<CodeLog::End> CodeLog::skip_damage(const Replay &replay) {
    if (position_ + sizeof(CodeLoad) > replay.file_size) {
        return End::held_back;
    }
    const auto load = replay.reader.get<CodeLoad>(position_);
    const uint64_t time = load.header.time - replay.writer.clock_offset;
    if (load.header.type == code_load && load.pid == replay.writer.pid && load.vma == load.start &&
        time > complete_until_ && time <= replay.now + second) {
        intact_since_ = time;
    } else {
        position_++;
    }
    return std::nullopt;
}

void CodeLog::apply(const Replay &replay, const RecordHeader &header, uint64_t time) {
    FileReader &reader = replay.reader;
    if (header.type == code_load) {
        const auto load = reader.get<CodeLoad>(position_);
        const bool has_lines = debug_ != 0 && position_ - debug_ <= UINT32_MAX &&
                               reader.get<DebugInfo>(debug_).start == load.start;
        if (is_code_range(load.start, load.size)) {
            put({load.start, static_cast<uint32_t>(load.size),
                 static_cast<uint32_t>(has_lines ? position_ - debug_ : 0), position_, time},
                replay.listener);
        }
    } else {
        const auto move = reader.get<CodeMove>(position_);
        LoadedCode moved{
            .start = move.start, .size = static_cast<uint32_t>(move.size), .time = time};
        if (const LoadedCode *old = code_at(move.old_start, UINT64_MAX);
            old && old->start == move.old_start && old->size == move.size &&
            reader.get<CodeLoad>(old->load).index == move.index) {
            moved.load = old->load;
            moved.debug_distance = old->debug_distance;
            put({.start = old->start, .size = old->size, .time = time}, replay.listener);
        }
        if (is_code_range(move.start, move.size)) {
            put(moved, replay.listener);
        }
    }
}

// A function that is overwritten in part has been freed as a whole.
void CodeLog::put(const LoadedCode &code, Listener &listener) {
    const uint64_t last = code.start + code.size - 1;
    for (auto old = code_.lower_bound(code.start); old != code_.end() && old->second.start <= last;
         old = code_.erase(old)) {
        listener.on_removed(old->second, code.time);
    }
    if (listener.on_added(code)) {
        code_.emplace(last, code);
    }
}

} // namespace perfattach::jitdump
