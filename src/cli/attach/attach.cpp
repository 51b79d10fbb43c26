// SPDX-License-Identifier: MIT
#include "cli/attach/attachments.hpp"
#include "cli/attach/bpf_maps.hpp"
#include "cli/attach/buffers.hpp"
#include "cli/attach/record_types.hpp"
#include "cli/attach/stack_maps.hpp"
#include "cli/common/output.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

namespace perfattach::cli {

int run_attach(const AttachOptions &options) {
    using namespace std::chrono_literals;
    Output output;
    output.divert_stdout();
    BpfObject object(options.object, options.programs);
    RecordTypes record_types(object.get(), options.types);
    object.load();

    Run run(options.target);
    Attachments attachments(options, run.target_pid(), object.programs());
    StackMaps stacks(object.get(), attachments.is_confined() ? run.target_pid() : 0,
                     attachments.has_children(),
                     options.target.kind() == Target::Kind::command ? run.target_pid() : 0);
    BtfText values(bpf_object__btf(object.get()), options.max_entries);
    std::string lines;
    size_t records = 0;
    Buffers buffers(object, [&](const bpf_map *map, Bytes record) {
        const uint32_t type = record_types.of(map, record.size());
        stacks.notice(type, record, ++records);
        lines += fmt::format("{}: {}\n", escaped(bpf_map__name(map)), values.of(type, record));
    });

    attachments.start();
    run.begin();
    // A program may send records with no wakeup. Maps are polled often at first, for a short
    // command, and less often if they are large.
    for (std::chrono::nanoseconds poll_at = 0s;
         run.wait_until(std::min(poll_at, run.elapsed() + 100ms), buffers.fd());) {
        buffers.read();
        output.write(std::exchange(lines, {}));
        if (const auto now = run.elapsed(); now >= poll_at) {
            const auto entries = static_cast<int64_t>(stacks.empty() ? 0 : stacks.poll());
            poll_at =
                now + (entries * 20us) + std::clamp<std::chrono::nanoseconds>(now / 2, 2ms, 50ms);
        }
    }
    attachments.stop();
    buffers.finish();
    if (!stacks.empty()) {
        stacks.poll();
    }

    const std::string text = maps_text(object.get(), options.max_entries, buffers, stacks);
    if (text.empty()) {
        tell("the object has no globals or maps to print");
    }
    output.write(lines + text);
    return run.finish();
}

} // namespace perfattach::cli
