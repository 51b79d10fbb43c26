// SPDX-License-Identifier: MIT
#include "set/tracing_hook.hpp"

#include "kernel/perf/refusal.hpp"
#include "kernel/perf/tracefs.hpp"

namespace perfattach {

TracingHook::TracingHook(Context &context, const GroupSpec &spec, size_t index, BpfProgram program)
    : context_(context), spec_(spec), index_(index), program_(std::move(program)) {
    check_program();
    check_scope();
}

// Checked here, because a trial attach would let the program fire while the set is stopped.
void TracingHook::check_program() const {
    const Event &event = spec_.event(index_);
    const bool named_by_id = event.subject.empty() && !event.is_probe();
    const bool is_probe =
        event.is_probe() || (named_by_id ? program_.type() == BPF_PROG_TYPE_KPROBE
                                         : Tracefs(context_.kernel).is_probe(event.subject));
    if (program_.type() != (is_probe ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_TRACEPOINT)) {
        throw Error(EINVAL, PERFATTACH_REASON_BAD_PROGRAM,
                    "it takes a {} program, but this is a {} program",
                    is_probe ? "kprobe or uprobe" : "tracepoint", program_.type_name());
    }
}

void TracingHook::check_scope() const {
    const SetOptions &options = context_.options;
    // A uprobe is inserted in the target's memory, which its threads share and its children do not.
    const bool is_filtered = spec_.event(index_).source == Source::uprobe &&
                             options.scope == PERF_SET_SCOPE_PROCESS &&
                             !options.has(PERF_SET_CHILDREN);
    if (options.cpus) {
        throw not_honoured(
            "the kernel would run the program on every CPU, whatever the CPU list says; "
            "leave the list out, and filter in the program");
    }
    if (options.scope != PERF_SET_SCOPE_SYSTEM && !is_filtered) {
        throw not_honoured(
            "the kernel would run the program for tasks outside the scope; use the system "
            "scope, and filter in the program");
    }
    if (context_.phase == Phase::awaiting_exec) {
        throw not_honoured(
            "the kernel would not hold the program back until the exec; start the set "
            "yourself");
    }
}

void TracingHook::arm() {
    if (!attachments_.empty() || spec_.stale_probe()) {
        return;
    }
    const Event &event = spec_.event(index_);
    perf_event_attr attr = event.attr_for(event.encodings.front());
    attr.disabled = 1;
    attr.inherit = attr.inherit_thread = attr.enable_on_exec = 0;
    std::list<RevocableFd> attachments;
    attachments.emplace_back(attach_to(attr));
    for (const ProbeSite &site : event.more_sites()) {
        site.apply_to(attr);
        attachments.emplace_back(attach_to(attr));
    }
    attachments_ = std::move(attachments);
}

Fd TracingHook::attach_to(const perf_event_attr &attr) const {
    Opened carrier{.error = ENODEV};
    Place place{context_.target.pid()};
    for (const int cpu : context_.covered_cpus.cpus()) {
        place.cpu = cpu;
        if (carrier = context_.kernel.open_event(attr, place, -1); carrier.error != ENODEV) {
            break;
        }
    }
    if (!carrier.fd) {
        throw explain_refusal(context_.kernel, attr, place, carrier.error);
    }
    // A link keeps its event open. Without links, the event keeps the program.
    Fd link = program_.attach(carrier.fd);
    return link ? std::move(link) : std::move(carrier.fd);
}

} // namespace perfattach
