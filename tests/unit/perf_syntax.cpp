// SPDX-License-Identifier: MIT
// Event strings must give the attributes that perf gives them, on a machine that both are told of.
#include "unit/harness.hpp"

#include "base/text.hpp"
#include "events/parser.hpp"

#include <array>
#include <map>

using namespace perfattach;

namespace {

using Attr = std::map<std::string, uint64_t>;

struct SharedMachine : unit::Folder, Kernel {
    SharedMachine() : Kernel(path("sys"), "/proc") {
        write("sys/devices/system/cpu/online", "0\n");
        add("cpu", 4);
        write_pmu("cpu", "format/ldlat", "config1:0-15");
        write_pmu("cpu", "format/edge", "config:18");
        write_pmu("cpu", "events/l3-waits", "event=0xcd,umask=0x1,ldlat=3");
        for (const int number : {0, 1}) {
            const std::string name = fmt::format("uncore_imc_{}", number);
            add(name, 4020 + number);
            write_pmu(name, "cpumask", "0");
            write_pmu(name, "events/reads", "event=0x4,umask=0x3");
        }
    }

    void write_pmu(std::string_view pmu, std::string_view file, std::string_view text) const {
        write(fmt::format("sys/bus/event_source/devices/{}/{}", pmu, file),
              fmt::format("{}\n", text));
    }

    void add(std::string_view pmu, int type) const {
        write_pmu(pmu, "type", std::to_string(type));
        write_pmu(pmu, "format/event", "config:0-7");
        write_pmu(pmu, "format/umask", "config:8-15");
    }
};

// As perf prints them. perf stat clears the period, and sets exclude_guest by a rule of its own
// unless the string says.
Attr members_of(const perf_event_attr &attr, bool names_a_side) {
    Attr members{{"type", attr.type},
                 {"config", attr.config},

                 {"pinned", uint64_t{attr.pinned}},
                 {"exclusive", uint64_t{attr.exclusive}},
                 {"exclude_user", uint64_t{attr.exclude_user}},
                 {"exclude_kernel", uint64_t{attr.exclude_kernel}},
                 {"exclude_hv", uint64_t{attr.exclude_hv}},
                 {"exclude_idle", uint64_t{attr.exclude_idle}},
                 {"exclude_host", uint64_t{attr.exclude_host}},
                 {"bp_type", attr.bp_type},
                 {"{ bp_addr, config1 }", attr.config1},
                 {"{ bp_len, config2 }", attr.config2},
                 {"precise_ip", uint64_t{attr.precise_ip}}};
    if (names_a_side) {
        members["exclude_guest"] = attr.exclude_guest;
    }
    return members;
}

// The first attribute that perf tries to open, or none if it does not know the string.
Attr ask_perf(const SharedMachine &server, const std::string &text) {
    const std::string command =
        fmt::format("SYSFS_PATH={} perf stat -vv -e \"{}\" true 2>&1", server.path("sys"), text);
    // NOLINTNEXTLINE(cert-env33-c)
    const std::unique_ptr<FILE, int (*)(FILE *)> pipe(popen(command.c_str(), "r"), pclose);
    Attr members;
    int titles = 0;
    for (std::array<char, 512> line{}; pipe && fgets(line.data(), line.size(), pipe.get());) {
        const std::string_view row = line.data();
        titles +=
            row.starts_with("perf_event_attr:") || (titles == 1 && row.starts_with("---")) ? 1 : 0;
        if (constexpr size_t name_width = 34; titles == 1 && row.size() > name_width) {
            std::string_view value = trim(row.substr(name_width));
            members[std::string(trim(row.substr(0, name_width)))] =
                parse_number(take_word(value)).value_or(0);
        }
    }
    return members;
}

std::string text_of(const Attr &members) {
    std::string text;
    for (const auto &[name, value] : members) {
        text += value != 0 ? fmt::format(" {}={:#x}", name, value) : "";
    }
    return text;
}

// Each of them, perf 6.1 takes.
constexpr auto strings = std::to_array<const char *>({
    "instructions:uk",
    "branches:kh",
    "cycles:G",
    "cycles:H",
    "cache-misses:ppu",

    "cycles:DI",
    "cycles:e",
    "page-faults:S",
    "{ref-cycles,cycles}:W",
    "{faults:u,cs}:k",
    "mine{minor-faults:p,cs}:p",
    "LLC-store-misses:u",
    "dTLB-prefetches",
    "branch-loads",
    "r1a8:k",
    "0:5",
    "1:0x2:u",
    "4:0x1c2",
    "3:65538",
    "cpu/r2c4/",
    "cpu/r0x2c4/u",
    "cpu/event=0x3c,umask=2,edge/pp",
    "cpu/config=7,config1=8,config2=9,period=1009/",
    "cpu/l3-waits,edge/",
    "l3-waits",
    "l3-waits:u",
    "cpu/event=1,percore/",
    "cpu/event=1,percore=0/",
    "cpu/event=1,name='A.B:c=d,e'/",
    "cycles/period=77,config2/",
    "task-clock/name=tick/u",

    "uncore_imc_1/reads/",

    "imc/reads/",
    "mem:0x2000",
    "mem:0x2000/2:w:u",
    "mem:0x2000:x:k",
    "mem:0x2000/8:rw",
    "mem:0x2000:r",
});

} // namespace

TEST(each_string_means_what_it_means_to_perf) {
    const SharedMachine server;
    if (ask_perf(server, "faults").empty()) {
        print_message("missing: perf, and the right to count\n");
        skip();
    }
    std::string differences;
    for (const std::string text : strings) {
        Attr theirs = ask_perf(server, text);
        std::vector<std::string> ours;
        const Event event = parse_events(server, text).at(0).at(0);
        for (const Encoding &encoding : event.encodings) {
            const Attr members =
                members_of(encoding.attr, text.ends_with('G') || text.ends_with('H'));
            std::erase_if(theirs,
                          [&](const auto &member) { return !members.contains(member.first); });
            ours.push_back(text_of(members));
        }
        if (std::ranges::count(ours, text_of(theirs)) == 0) {
            differences +=
                fmt::format("\n{}:{}, and to perf{}", text, ours.front(), text_of(theirs));
        }
    }
    assert_text(differences, "");
}

TEST(what_only_perf_record_or_a_newer_perf_takes) {
    const SharedMachine server;
    const auto first = [&](std::string_view text) {
        return parse_events(server, text).at(0).at(0);
    };
    Event event = first("cpu/event=1,config3=0x33/");
    assert_int_equal(config3_of(event.encodings[0].attr), 0x33);
    event = first("mem:0x2000/4:w/name=watch,period=3/u");
    const perf_event_attr &attr = event.encodings[0].attr;
    assert_true(attr.bp_addr == 0x2000 && attr.bp_len == 4 && attr.sample_period == 3 &&
                attr.exclude_kernel);
    assert_text(event.name, "watch:u");
    assert_text(first("mem:0x2000/name=watch/").name, "watch");
    assert_int_equal(first("cpu/LLC-load-misses/").encodings[0].attr.config, 0x10002);
    assert_int_equal(first("uncore_imc_[1-9]/event=5/").encodings.at(0).attr.type, 4021);
    assert_int_equal(first("cpu/event=2,call-graph=fp,time=0/").sample_with, PERF_SAMPLE_CALLCHAIN);
    assert_int_equal(first("*imc*/reads/").encodings.size(), 2);
    assert_true(first("faults:b").encodings[0].attr.config == PERF_COUNT_SW_PAGE_FAULTS);

    server.write("sys/kernel/tracing/events/sched/sched_switch/id", "300\n");
    event = first("sched:sched_switch/period=5,filter='prev_comm ~ \"a/b,c\"'/k");
    assert_true(event.encodings[0].attr.config == 300 &&
                event.encodings[0].attr.sample_period == 5);
    assert_text(event.filter, "prev_comm ~ \"a/b,c\"");
}

TEST(what_has_no_meaning_here_is_refused_by_name) {
    const SharedMachine server;
    for (const char *term : {"inherit", "no-inherit", "overwrite", "stack-size", "aux-output", "nr",
                             "metric-id", "@cfg"}) {
        const Event event = parse_events(server, fmt::format("cpu/event=1,{}/", term)).at(0).at(0);
        assert_refused(throw Error(event.unsupported.value()), UNSUPPORTED, term);
    }
    assert_refused(parse_events(server, "cycles:R"), UNSUPPORTED, "'R'");
}
