// SPDX-License-Identifier: MIT
// The BPF backend: one set of events per CPU, whose counts bpf/meter.bpf.c divides among cgroups.
#include "meter/backend.hpp"

#include "kernel/bpf/skeleton.hpp"
#include "kernel/bpf/support.hpp"
#include "kernel/host/revocable_fd.hpp"

#include <bpf/bpf.h>
#include <meter_programs.skel.h>

namespace perfattach {
namespace {

class BpfBackend final : public MeterBackend {
public:
    BpfBackend(const Kernel &kernel, const Columns &columns, const MeterOptions &options)
        : object_(nullptr, meter_programs__destroy),
          set_(kernel, columns.counters(), without_best_effort(options)) {
        KernelBtf types(kernel);
        object_.reset(
            open_skeleton(meter_programs__open_opts, types, "open the meter's BPF programs"));
        table_.shape = shape_of_table(kernel, columns, options);
        configure(options);
        load_skeleton(*object_->skeleton, types, "load the meter's BPF programs");
        map_table();
        for (uint32_t counter = 0; counter < table_.shape.counters; counter++) {
            set_.fill_map(counter, bpf_map__fd(maps().counters), counter * table_.shape.cpus);
        }
        for (Slot slot = METER_FIRST_CGROUP; slot < table_.shape.slots; slot++) {
            add_free_slot(slot);
        }
        if (options.capacity > 0) {
            hook_into_kernel(options);
        }
        cpus_ = refreshed_cpus(set_);
    }

    const CounterTable &table() const override { return table_; }

    void start() override {
        set_.start();
        is_running_ = true;
        try {
            follow_cpus();
        } catch (...) {
            stop();
            throw;
        }
    }

    void stop() override {
        is_running_ = false;
        run_on_each_cpu();
        set_.stop();
    }

    void flush() override {
        if (is_running_) {
            run_on_each_cpu();
        }
    }

    const char *shortfall() override { return set_.shortfall(); }

    std::vector<perf_set_cpu> follow_cpus() override {
        cpus_ = refreshed_cpus(set_);
        // A CPU charges nothing until its first flush.
        if (std::ranges::any_of(cpus_, [&](const perf_set_cpu &each) {
                return each.online && !std::atomic_ref(table_.cpus[each.cpu].is_on).load();
            })) {
            flush();
        }
        return cpus_;
    }

    bool poll_cgroups() override { return std::atomic_ref(table_.state->missed).exchange(0); }

    std::optional<Slot> slot_of(uint64_t cgroup_id) const override {
        Slot slot = 0;
        const int result = bpf_map_lookup_elem(bpf_map__fd(maps().slot_by_id), &cgroup_id, &slot);
        if (result == -ENOENT) {
            return std::nullopt;
        }
        checked(result, "look up a cgroup");
        return slot;
    }

    std::optional<Slot> place(const Placement &placement) override {
        const Cgroup &cgroup = placement.cgroup;
        Slot slot = 0;
        const int taken =
            bpf_map_lookup_and_delete_elem(bpf_map__fd(maps().free_slots), nullptr, &slot);
        if (taken == -ENOENT) {
            return std::nullopt;
        }
        checked(taken, "find room for a cgroup");
        table_.assign_slot(slot, placement);
        const int ids = bpf_map__fd(maps().slot_by_id);
        if (const int result = bpf_map_update_elem(ids, &cgroup.id, &slot, BPF_ANY); result < 0) {
            release(slot);
            checked(result, "watch a cgroup");
        }
        // The rmdir hook misses a removal that happened before the id was in the map.
        if (!cgroup.exists() && bpf_map_delete_elem(ids, &cgroup.id) == 0) {
            table_.mark_removed(slot);
        }
        return slot;
    }

    void release(Slot slot) override {
        table_.free_slot(slot);
        add_free_slot(slot);
    }

private:
    const decltype(meter_programs::maps) &maps() const { return object_->maps; }

    void configure(const MeterOptions &options) {
        const meter_settings &shape = table_.shape;
        object_->rodata->settings = shape;
        bpf_map__set_max_entries(maps().counters, shape.counters * shape.cpus);
        bpf_map__set_max_entries(maps().cpus, shape.cpus);
        bpf_map__set_max_entries(maps().rows, shape.cpus * shape.slots);
        bpf_map__set_value_size(maps().rows, shape.words * sizeof(uint64_t));
        for (bpf_map *map : {maps().slots, maps().slot_by_id, maps().free_slots}) {
            bpf_map__set_max_entries(map, shape.slots);
        }
        const auto &programs = object_->progs;
        for (bpf_program *program :
             {programs.perfattach_next, programs.perfattach_move, programs.perfattach_gone}) {
            bpf_program__set_autoload(program, options.capacity > 0);
        }
        bpf_program__set_autoload(programs.perfattach_made, options.follows_tree);
    }

    void map_table() {
        const auto map = [&]<typename Element>(Element *&start, const bpf_map *array) {
            const size_t bytes = size_t{bpf_map__max_entries(array)} * bpf_map__value_size(array);
            start = static_cast<Element *>(arrays_.emplace_back(bpf_map__fd(array), bytes).start());
        };
        table_.state = &object_->bss->state;
        map(table_.cpus, maps().cpus);
        map(table_.slots, maps().slots);
        map(table_.rows, maps().rows);
    }

    void add_free_slot(Slot slot) const {
        checked(bpf_map_update_elem(bpf_map__fd(maps().free_slots), nullptr, &slot, BPF_ANY),
                "make room for a cgroup");
    }

    void hook_into_kernel(const MeterOptions &options) {
        const auto &programs = object_->progs;
        hook(programs.perfattach_gone, {"cgroup_rmdir"});
        if (options.follows_tree) {
            hook(programs.perfattach_made, {"cgroup_mkdir"});
        }
        hook(programs.perfattach_next, {"sched_switch"});
        hook(programs.perfattach_move, {"cgroup_attach_task"});
        // The first exists from Linux 6.5; the others are for older kernels on x86 and on Arm.
        hook(programs.perfattach_move,
             {"csd_function_entry", "call_function_single_entry", "ipi_entry"});
    }

    // Attaches to the first of the tracepoints that the kernel has.
    void hook(const bpf_program *program, std::initializer_list<const char *> tracepoints) {
        for (const char *tracepoint : tracepoints) {
            const std::string action = fmt::format("attach to {}", tracepoint);
            const int link = bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program));
            if (link != -ENOENT) {
                hooks_.emplace_back(Fd(checked(link, action)));
                return;
            }
        }
        throw Error(ENOENT, PERFATTACH_REASON_OLD_KERNEL, "the kernel has no tracepoint {}",
                    *tracepoints.begin());
    }

    void run_on_each_cpu() const {
        const uint64_t argument = is_running_;
        bpf_test_run_opts run;
        std::memset(&run, 0, sizeof run); // libbpf checks the padding too
        run.sz = sizeof run;
        run.ctx_in = &argument;
        run.ctx_size_in = sizeof argument;
        run.flags = BPF_F_TEST_RUN_ON_CPU;
        for (const perf_set_cpu &each : cpus_) {
            run.cpu = each.cpu;
            const int result =
                bpf_prog_test_run_opts(bpf_program__fd(object_->progs.perfattach_sync), &run);
            // An offline CPU was charged when it last switched to a kernel task.
            if (result != -ENXIO) {
                checked(result, "flush a CPU's counts");
            }
        }
    }

    std::unique_ptr<meter_programs, void (*)(meter_programs *)> object_;
    std::list<MappedArray> arrays_;
    CounterTable table_;
    Set set_;
    std::list<RevocableFd> hooks_;
    std::vector<perf_set_cpu> cpus_;
    bool is_running_ = false;
};

} // namespace

std::unique_ptr<MeterBackend> open_bpf_backend(const Kernel &kernel, const Columns &columns,
                                               const MeterOptions &options) {
    if (const auto obstacle = why_no_bpf(kernel, BpfNeeds::atomics)) {
        throw obstacle->within("cannot meter with BPF");
    }
    return std::make_unique<BpfBackend>(kernel, columns, options);
}

} // namespace perfattach
