// SPDX-License-Identifier: MIT
// The protobuf formats, field by field, against what their strictest readers demand.
#include <protozero/pbf_reader.hpp>

#include "unit/report_samples.hpp" // after protozero, as cmocka defines skip()

#include <zlib.h>

#include <set>

using namespace perfattach;
using namespace unit;

namespace {

// A protobuf message's fields, by the numbers of profile.proto.
struct Message {
    explicit Message(const std::string &bytes) {
        for (protozero::pbf_reader reader(bytes); reader.next();) {
            const uint32_t field = reader.tag();
            if (reader.wire_type() == protozero::pbf_wire_type::varint) {
                numbers[field] = reader.get_uint64();
            } else {
                blobs[field].push_back(reader.get_string());
            }
        }
    }

    std::vector<Message> all(uint32_t field) { return {blobs[field].begin(), blobs[field].end()}; }

    std::map<uint32_t, uint64_t> numbers;
    std::map<uint32_t, std::vector<std::string>> blobs;
};

// It must be one gzip member, with nothing after it.
std::string gunzip(std::string packed) {
    std::string plain(1 << 20, '\0');
    z_stream stream{.next_in = reinterpret_cast<Bytef *>(packed.data()),
                    .avail_in = static_cast<uInt>(packed.size()),
                    .next_out = reinterpret_cast<Bytef *>(plain.data()),
                    .avail_out = static_cast<uInt>(plain.size())};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    assert_int_equal(stream.avail_in, 0);
    plain.resize(stream.total_out);
    inflateEnd(&stream);
    return plain;
}

struct Pprof : Message {
    explicit Pprof(const Profile &profile)
        : Message(gunzip(render(profile, PERFATTACH_FORMAT_PPROF))) {}

    std::string text(uint64_t index) { return blobs[6].at(index); }

    std::string types(uint32_t field) {
        std::string list;
        for (Message &type : all(field)) {
            list += fmt::format("{}/{} ", text(type.numbers[1]), text(type.numbers[2]));
        }
        return list;
    }

    // Each file, and whether it has functions, file names, line numbers and inlined frames.
    std::string mappings() {
        std::string list;
        for (Message &mapping : all(3)) {
            auto &has = mapping.numbers;
            list += fmt::format("{}:{}{}{}{} ", text(has[5]), has[7], has[8], has[9], has[10]);
        }
        return list;
    }

    std::string labels(size_t sample) {
        std::string list;
        for (Message &label : all(2).at(sample).all(3)) {
            auto &of = label.numbers;
            list += fmt::format("{}={} ", text(of[1]), of[2] ? text(of[2]) : std::to_string(of[3]));
        }
        return list;
    }
};

} // namespace

TEST(pprof_tables_are_in_order) {
    Pprof pprof(sample_profile());
    assert_text(pprof.text(0), "");
    const std::vector<std::string> &strings = pprof.blobs[6];
    assert_int_equal(std::set(strings.begin(), strings.end()).size(), strings.size());
    assert_text(pprof.text(pprof.numbers[13]), "no names in <\?\?>");
    for (const auto &[table, size] : {std::pair{3, 4}, {4, 10}, {5, 9}}) {
        int id = 0;
        for (Message &entry : pprof.all(table)) {
            assert_int_equal(entry.numbers[1], ++id);
        }
        assert_int_equal(id, size);
    }
}

TEST(pprof_has_types_and_times) {
    Profile profile = sample_profile();
    Pprof clock(profile);
    assert_text(clock.types(1), "samples/count cpu/nanoseconds ");
    assert_text(clock.types(11), "cpu/nanoseconds ");
    assert_int_equal(clock.numbers[9], profile.time_ns);
    assert_int_equal(clock.numbers[10], profile.duration_ns);
    assert_int_equal(clock.numbers[12], profile.period);

    profile.event = "cpu/cache-misses/:u";
    profile.unit = "";
    profile.value_types = value_types_for(profile.event, profile.unit);
    Pprof other(profile);
    assert_text(other.types(1), "samples/count cpu_cache_misses__u/count ");
    assert_text(other.types(11), "cpu_cache_misses__u/count ");
    assert_text(
        Pprof(Profile{.event = "task-clock", .value_types = value_types_for("task-clock", "ns")})
            .types(1),
        "samples/count cpu/nanoseconds ");
}

TEST(pprof_has_wall_clock_time_last_and_states_as_labels) {
    Pprof pprof(wall_profile());
    assert_text(pprof.types(1), "samples/count cpu/nanoseconds wall/nanoseconds ");
    assert_text(pprof.types(11), "wall/nanoseconds ");
    assert_holds(pprof.labels(3), " state=blocked idle_thread=true ");
    assert_holds(pprof.labels(0), " state=running ");
}

TEST(pprof_starts_with_the_main_binary_and_claims_only_what_it_has) {
    Profile profile = sample_profile();
    assert_text(Pprof(profile).mappings(),
                "/bin/app:1111 [kernel]:1000 /lib/libc.so.6:0000 :0000 ");
    profile.tasks[0].executable = "/bin/frameless";
    assert_text(Pprof(profile).mappings(),
                "/bin/frameless:0000 [kernel]:1000 /lib/libc.so.6:0000 /bin/app:1111 :0000 ");
}

TEST(pprof_without_user_names_leaves_them_to_the_reader) {
    Profile profile = sample_profile();
    for (Profile::Location &location : profile.locations) {
        location.lines.resize(location.mapping == 0 ? 1 : 0);
    }
    std::string lines;
    for (Message &location : Pprof(profile).all(4)) {
        lines += std::to_string(location.all(4).size());
    }
    // But for the kernel's, the one with no build id, and the two markers.
    assert_text(lines, "0000010111");
}

TEST(pprof_has_kinds_in_the_mappings_and_python_does_not_hide_missing_native_names) {
    Profile profile = managed_profile();
    profile.locations[0].lines.clear();
    Pprof pprof(profile);
    assert_text(pprof.mappings(),
                "/bin/app:0000 [kernel]:1000 [cpython interpreted code]:1110 "
                "[jvm jit code]:1111 [jvm interpreted code]:1110 [jit code] /memfd:code:1000 ");
    assert_int_equal(pprof.all(4).at(0).all(4).size(), 0);
}

TEST(otlp_has_each_locations_runtime_and_kind) {
    Message dictionary = Message(render(managed_profile(), PERFATTACH_FORMAT_OTLP)).all(2).at(0);
    std::string locations;
    for (Message &location : dictionary.all(2)) {
        // Indices below 128 are packed as one byte each.
        for (const char index : location.blobs[4].empty() ? "" : location.blobs[4][0]) {
            Message attribute = dictionary.all(6).at(index);
            locations += fmt::format("{}={} ", dictionary.blobs[5].at(attribute.numbers[1]),
                                     attribute.all(2).at(0).blobs[1].at(0));
        }
        locations += fmt::format("{}\n", location.all(3).size());
    }
    assert_text(locations, "0\n"
                           "profile.frame.type=cpython perfattach.frame.kind=interpreted 1\n"
                           "profile.frame.type=native 1\n"
                           "profile.frame.type=kernel 1\n"
                           "profile.frame.type=cpython perfattach.frame.kind=interpreted 1\n"
                           "profile.frame.type=jvm perfattach.frame.kind=jit 2\n"
                           "profile.frame.type=jvm perfattach.frame.kind=interpreted 1\n"
                           "perfattach.frame.kind=jit 1\n");
}

TEST(pprof_labels_have_each_key_once) {
    Pprof pprof(sample_profile());
    assert_text(pprof.labels(3), "comm=app pid=10 tid=10 cgroup=/pod/one container_id=c0de "
                                 "mount_namespace=4026531841 truncated=cut_by_copy pod=web ");
    assert_text(
        pprof.labels(4),
        fmt::format("comm={0} tid=20 cgroup={0} mount_namespace=5 {0}={0} pid=theirs ", awkward));
    assert_text(pprof.labels(5), "comm=worker 1 ");
}

TEST(a_programs_labels_do_not_replace_ours_or_the_callers) {
    Profile profile = sample_profile();
    profile.label_sets.push_back(LabelSet::parse("pid=1,label_pid=2,pod=forged,state=kept"));
    profile.stacks.at(3).labels = 1;
    assert_holds(Pprof(profile).labels(3),
                 " pod=web label_pid=2 label_label_pid=1 label_pod=forged state=kept ");
}
