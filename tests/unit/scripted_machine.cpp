// SPDX-License-Identifier: MIT
#include "unit/scripted_machine.hpp"

#include "base/text.hpp"
#include "events/parser.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace unit {
namespace {

constexpr size_t answers_in_stock = 8;

// What is sent on it can be read from it, message by message. Reading too many fails.
Fd loopback_socket() {
    Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    auto *name = reinterpret_cast<sockaddr *>(&address);
    socklen_t size = sizeof address;
    if (!fd || bind(fd.get(), name, sizeof address.sun_family) != 0 ||
        getsockname(fd.get(), name, &size) != 0 || connect(fd.get(), name, size) != 0) {
        throw system_error(errno, "make a socket");
    }
    return fd;
}

ino_t inode_of(int fd) {
    struct stat file{};
    return fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

// A generic event that names no PMU goes to the big cores.
uint32_t pmu_of(const perf_event_attr &attr) {
    if (attr.type != PERF_TYPE_HARDWARE && attr.type != PERF_TYPE_HW_CACHE) {
        return attr.type;
    }
    const auto named = static_cast<uint32_t>(attr.config >> 32);
    return named != 0 ? named : big_type;
}

// The PMU that a group waits for, or the software one.
uint32_t group_pmu(const KernelEvent &leader) {
    for (const KernelEvent *member : leader.members) {
        if (member->pmu != PERF_TYPE_SOFTWARE) {
            return member->pmu;
        }
    }
    return PERF_TYPE_SOFTWARE;
}

std::vector<uint64_t> answer_of(const KernelEvent &event) {
    if (event.evicted) {
        return {};
    }
    if ((event.attr.read_format & PERF_FORMAT_GROUP) == 0) {
        return {event.value, event.enabled, event.running};
    }
    const size_t count = event.dead ? 1 : event.members.size();
    std::vector<uint64_t> words = {count, event.enabled, event.running};
    for (size_t slot = 0; slot < count; slot++) {
        words.push_back(event.members[slot]->value);
    }
    return words;
}

std::string controller(uint32_t number) {
    return fmt::format("uncore_imc_{}", number);
}

} // namespace

bool KernelEvent::is_open() const {
    return inode_of(fd) == inode;
}

Machine::Machine(std::string_view online) : Kernel(path("sys"), path("proc")) {
    set_online(online);
    add_pmu("software", PERF_TYPE_SOFTWARE);
    add_pmu("cpu", big_type);
    add_threads(1);
    assert_int_equal(symlink(std::to_string(getpid()).c_str(), proc("self").c_str()), 0);
}

void Machine::write_pmu(std::string_view pmu, std::string_view file, std::string_view text) const {
    write(fmt::format("sys/bus/event_source/devices/{}/{}", pmu, file), fmt::format("{}\n", text));
}

void Machine::add_pmu(std::string_view name, uint32_t type) const {
    write_pmu(name, "type", std::to_string(type));
    write_pmu(name, "format/event", "config:0-7");
    write_pmu(name, "format/umask", "config:8-15");
}

void Machine::make_hybrid(std::string_view big_cpus, std::string_view small_cpus) {
    unlink(sys("bus/event_source/devices/cpu/type").c_str());
    add_pmu("cpu_core", big_type);
    add_pmu("cpu_atom", small_type);
    write_pmu("cpu_core", "cpus", big_cpus);
    write_pmu("cpu_atom", "cpus", small_cpus);
    hybrid_cpus_ = {{big_type, CpuList::parse(big_cpus)}, {small_type, CpuList::parse(small_cpus)}};
}

void Machine::add_memory_controllers(uint32_t count, std::string_view cpumask) {
    for (controllers_ = 0; controllers_ < count; controllers_++) {
        const std::string name = controller(controllers_);
        add_pmu(name, first_imc_type + controllers_);
        write_pmu(name, "cpumask", cpumask);
        write_pmu(name, "events/cas_count_read", "event=0x04,umask=0x03");
        write_pmu(name, "events/cas_count_read.scale", "6.103515625e-5");
        write_pmu(name, "events/cas_count_read.unit", "MiB");
    }
}

void Machine::move_memory_controllers(int from, int to, std::string_view cpumask) {
    for (uint32_t number = 0; number < controllers_; number++) {
        write_pmu(controller(number), "cpumask", cpumask);
    }
    for (KernelEvent &event : events_) {
        if (event.pmu >= first_imc_type && event.place.cpu == from) {
            event.place.cpu = to;
        }
    }
}

void Machine::add_threads(int count) const {
    for (int thread = 0; thread < count; thread++) {
        write(fmt::format("proc/{}/task/{}/children", getpid(), getpid() + thread), "");
    }
}

void Machine::set_online(std::string_view cpus) {
    write("sys/devices/system/cpu/online", fmt::format("{}\n", cpus));
    const CpuList before = std::exchange(online_, CpuList::parse(cpus));
    const auto topology = [](int cpu) {
        return fmt::format("sys/devices/system/cpu/cpu{}/topology", cpu);
    };
    // Kept aside, so that the next folder has another inode number, as it does in sysfs.
    for (const int cpu : before - online_) {
        const std::string aside = path(fmt::format("departure-{}", departures_++));
        assert_int_equal(rename(path(topology(cpu)).c_str(), aside.c_str()), 0);
    }
    for (const int cpu : online_ - before) {
        write(topology(cpu) + "/core_id", "0\n");
    }
    for (KernelEvent &event : events_) {
        if (!event.place.is_task() && !online_.contains(event.place.cpu)) {
            event.dead = true;
            event.on = false;
        }
    }
}

void Machine::evict_pinned_groups() {
    for (KernelEvent &event : events_) {
        event.evicted |= event.on && event.attr.pinned;
    }
}

bool Machine::serves(uint32_t pmu, int cpu) const {
    return !hybrid_cpus_.contains(pmu) || hybrid_cpus_.at(pmu).contains(cpu);
}

uint64_t Machine::share_of(const KernelEvent &leader) const {
    return group_pmu(leader) == PERF_TYPE_SOFTWARE ? 100 : share(leader);
}

void Machine::run(int cpu, uint64_t occurrences) {
    for (KernelEvent &leader : events_) {
        const bool is_here = leader.place.cpu == cpu || leader.place.cpu == -1;
        if (!leader.on || leader.dead || leader.evicted || (!is_here && !leader.place.is_task())) {
            continue;
        }
        // A task's event is enabled wherever the task runs, also where the event cannot count.
        const uint64_t percent = is_here && serves(group_pmu(leader), cpu) ? share_of(leader) : 0;
        for (KernelEvent *member : leader.members) {
            member->enabled += second;
            member->running += second / 100 * percent;
            member->value += occurrences * rate(*member) * percent / 100;
        }
    }
}

std::vector<const KernelEvent *> Machine::open_events() const {
    std::vector<const KernelEvent *> open;
    for (const KernelEvent &event : events_) {
        if (event.is_open()) {
            open.push_back(&event);
        }
    }
    return open;
}

std::string Machine::cpus_of(uint32_t pmu) const {
    std::vector<std::string> cpus;
    for (const KernelEvent *event : open_events()) {
        if (event->pmu == pmu) {
            cpus.push_back(std::to_string(event->place.cpu));
        }
    }
    std::ranges::sort(cpus);
    return join(cpus, ",");
}

void Machine::restock() const {
    for (KernelEvent &event : events_) {
        if (event.is_open()) {
            restock(event);
        }
    }
}

// The times of a CPU-wide event move on by a nanosecond with each read. A dead one that has been
// enabled again has an enabled time that moves, but never runs.
void Machine::restock(KernelEvent &event) const {
    size_t reads = event.stocked;
    while (recv(event.fd, nullptr, 0, 0) == 0) {
        reads--;
    }
    calls.reads += reads;
    const bool ticks = event.on && !event.evicted && !event.place.is_task();
    const bool runs = ticks && !event.dead && share_of(event) > 0;
    event.enabled += ticks ? reads : 0;
    event.running += runs ? reads : 0;
    std::vector<uint64_t> words = answer_of(event);
    for (event.stocked = 0; event.stocked < answers_in_stock; event.stocked++) {
        if (ticks) {
            words[1]++;
            words[2] += runs ? 1 : 0;
        }
        const size_t bytes = words.size() * sizeof(uint64_t);
        assert_int_equal(send(event.fd, words.data(), bytes, 0), bytes);
    }
}

int Machine::refusal(const KernelEvent &event) const {
    const perf_event_attr &attr = event.attr;
    const int cpu = event.place.cpu;
    if (!event.place.is_task() && !online_.contains(cpu)) {
        return ENODEV;
    }
    if (cpu != -1 && !serves(event.pmu, cpu)) {
        return ENOENT;
    }
    // x86 says this of a kind of core that has no CPU online.
    if (hybrid_cpus_.contains(event.pmu) && hybrid_cpus_.at(event.pmu).empty()) {
        return ENOMEM;
    }
    const bool excludes = attr.exclude_user || attr.exclude_kernel || attr.exclude_hv ||
                          attr.exclude_idle || attr.exclude_host || attr.exclude_guest;
    if (event.pmu >= first_imc_type && (excludes || event.place.is_task())) {
        return EINVAL;
    }
    if (!event.leader || event.pmu == PERF_TYPE_SOFTWARE) {
        return 0;
    }
    const uint32_t pmu = group_pmu(*event.leader);
    const size_t taken = std::ranges::count(event.leader->members, event.pmu, &KernelEvent::pmu);
    return (pmu != PERF_TYPE_SOFTWARE && pmu != event.pmu) || taken == counters_per_pmu ? EINVAL
                                                                                        : 0;
}

Opened Machine::open_event(const perf_event_attr &attr, Place place, int leader) const {
    calls.opens++;
    KernelEvent wanted{attr, place, pmu_of(attr)};
    wanted.leader = leader < 0 ? nullptr : by_fd_.at(leader);
    const int scripted = on_open ? on_open(attr, place) : 0;
    if (const int error = scripted != 0 ? scripted : refusal(wanted)) {
        return {.error = error};
    }
    Fd fd = loopback_socket();
    KernelEvent &event = events_.emplace_back(wanted);
    event.fd = fd.get();
    event.inode = inode_of(event.fd);
    event.on = !event.leader && !attr.disabled;
    by_fd_[event.fd] = &event;
    KernelEvent &head = event.leader ? *event.leader : event;
    head.members.push_back(&event);
    restock(event);
    restock(head);
    return {std::move(fd)};
}

int Machine::control(int event, unsigned long request, unsigned long /*argument*/) const {
    calls.ioctls++;
    KernelEvent &leader = *by_fd_.at(event);
    assert_null(leader.leader);
    restock(leader);
    leader.on = request == PERF_EVENT_IOC_ENABLE;
    leader.evicted &= !leader.on;
    restock(leader);
    return 0;
}

ScriptedSet::ScriptedSet(Machine &machine, std::string_view events, const perf_set_opts &opts)
    : machine_(machine), set_(machine, parse_events(machine, events), SetOptions::from(opts)) {}

Set *ScriptedSet::operator->() {
    machine_.restock();
    return &set_;
}

template <Rows rows, Since since>
Counts ScriptedSet::read() {
    Counts counts(2 * size_t{PERF_SET_MAX_EVENTS});
    OutArray out(counts.data(), counts.size(), sizeof(perf_set_count));
    (*this)->read<rows, since>(PERF_SET_ALL_GROUPS, out);
    counts.resize(out.size());
    return counts;
}

Counts ScriptedSet::totals() {
    return read<Rows::totals, since_reset>();
}

Counts ScriptedSet::per_cpu() {
    return read<Rows::per_cpu, since_reset>();
}

Counts ScriptedSet::delta() {
    return read<Rows::totals, since_delta>();
}

std::string describe(const Counts &rows) {
    constexpr std::array states = {"not counted", "exact", "scaled", "unsupported"};
    constexpr std::array flags = {"user-only", "partial", "substituted", "ended",
                                  "cut-off",   "starved", "mixed",       "level"};
    std::vector<std::string> texts;
    for (const perf_set_count &row : rows) {
        std::string text = row.cpu < 0 ? "" : fmt::format("{}: ", row.cpu);
        if (row.state == PERF_SET_STATE_EXACT || row.state == PERF_SET_STATE_SCALED) {
            text += fmt::format("{} ", row.value);
        }
        text += states.at(row.state);
        for (size_t bit = 0; bit < flags.size(); bit++) {
            text += (row.flags >> bit & 1) != 0 ? fmt::format(" {}", flags[bit]) : "";
        }
        texts.push_back(text);
    }
    return join(texts, ", ");
}

} // namespace unit
