// SPDX-License-Identifier: MIT
// Written by bindgen from include/perfattach. Do not edit: run ./dev generate.

functions! {
extern "C" {
    pub fn perfattach_reason_name(reason: u32) -> *const ::std::os::raw::c_char;
}
extern "C" {
    pub fn perf_set_open(
        events: *const ::std::os::raw::c_char,
        opts: *const perf_set_opts,
        set: *mut *mut perf_set,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_open_attrs(
        attrs: *const perf_event_attr,
        groups: *const u32,
        count: usize,
        attr_size: usize,
        opts: *const perf_set_opts,
        set: *mut *mut perf_set,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_dry_run(
        events: *const ::std::os::raw::c_char,
        opts: *const perf_set_opts,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_start(
        set: *mut perf_set,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_stop(set: *mut perf_set, error: *mut perfattach_error)
        -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_reset(
        set: *mut perf_set,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_refresh(
        set: *mut perf_set,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_close(set: *mut perf_set);
}
extern "C" {
    pub fn perf_set_attach_bpf(
        set: *mut perf_set,
        program_fd: ::std::os::raw::c_int,
        opts: *const perf_set_attach_opts,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_detach_bpf(
        set: *mut perf_set,
        event: u32,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_fill_map(
        set: *mut perf_set,
        event: u32,
        map_fd: ::std::os::raw::c_int,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_catalog_open(
        opts: *const perfattach_catalog_opts,
        catalog: *mut *mut perfattach_catalog,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_catalog_open_file(
        file: *const ::std::os::raw::c_char,
        opts: *const perfattach_catalog_opts,
        catalog: *mut *mut perfattach_catalog,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_catalog_get_entries(
        catalog: *const perfattach_catalog,
        entries: *mut perfattach_catalog_entry,
        capacity: usize,
        entry_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_catalog_close(catalog: *mut perfattach_catalog);
}
extern "C" {
    pub fn perf_set_group_read(
        set: *mut perf_set,
        group: u32,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_group_read_per_cpu(
        set: *mut perf_set,
        group: u32,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_group_delta(
        set: *mut perf_set,
        group: u32,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_group_delta_per_cpu(
        set: *mut perf_set,
        group: u32,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_read_per_thread(
        set: *mut perf_set,
        threads: *mut perf_set_thread,
        thread_capacity: usize,
        thread_size: usize,
        counts: *mut perf_set_count,
        count_capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_delta_per_thread(
        set: *mut perf_set,
        threads: *mut perf_set_thread,
        thread_capacity: usize,
        thread_size: usize,
        counts: *mut perf_set_count,
        count_capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_explain(
        set: *mut perf_set,
        event: u32,
        explanation: *mut perfattach_error,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_get_info(
        set: *mut perf_set,
        info: *mut perf_set_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_get_events(
        set: *mut perf_set,
        events: *mut perf_set_event,
        capacity: usize,
        event_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_get_groups(
        set: *mut perf_set,
        groups: *mut perf_set_group,
        capacity: usize,
        group_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_get_cpus(
        set: *mut perf_set,
        cpus: *mut perf_set_cpu,
        capacity: usize,
        cpu_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perf_set_get_fds(
        set: *mut perf_set,
        event: u32,
        fds: *mut perf_set_fd,
        capacity: usize,
        fd_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_info(
        profile: *const perfattach_profile,
        info: *mut perfattach_profile_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_notes(
        profile: *const perfattach_profile,
        notes: *mut perfattach_error,
        capacity: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_stacks(
        profile: *const perfattach_profile,
        stacks: *mut perfattach_stack,
        capacity: usize,
        stack_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_frames(
        profile: *const perfattach_profile,
        stack: u32,
        frames: *mut perfattach_frame,
        capacity: usize,
        frame_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_value_types(
        profile: *const perfattach_profile,
        types: *mut perfattach_value_type,
        capacity: usize,
        type_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_values(
        profile: *const perfattach_profile,
        stack: u32,
        values: *mut u64,
        capacity: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_labels(
        profile: *const perfattach_profile,
        stack: u32,
        labels: *mut perfattach_label,
        capacity: usize,
        label_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_get_timeline(
        profile: *const perfattach_profile,
        samples: *mut perfattach_sample,
        capacity: usize,
        sample_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_write(
        profile: *const perfattach_profile,
        format: u32,
        fd: ::std::os::raw::c_int,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_render(
        profile: *const perfattach_profile,
        format: u32,
        data: *mut *const ::std::os::raw::c_char,
        size: *mut usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_close(profile: *mut perfattach_profile);
}
extern "C" {
    pub fn perfattach_labels_open(
        labels: *const perfattach_label,
        count: usize,
        label_size: usize,
        id: *mut u64,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_labels_apply(
        id: u64,
        previous: *mut u64,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_labels_close(id: u64);
}
extern "C" {
    pub fn perfattach_measurer_open(
        events: *const ::std::os::raw::c_char,
        opts: *const perfattach_measurer_opts,
        measurer: *mut *mut perfattach_measurer,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_measurer_get_events(
        measurer: *mut perfattach_measurer,
        events: *mut perf_set_event,
        capacity: usize,
        event_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_measurer_begin(
        measurer: *mut perfattach_measurer,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_measurer_end(
        measurer: *mut perfattach_measurer,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_measurer_explain(
        measurer: *mut perfattach_measurer,
        event: u32,
        explanation: *mut perfattach_error,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_measurer_close(measurer: *mut perfattach_measurer);
}
extern "C" {
    pub fn perfattach_snapshot_open(
        snapshot: *mut *mut perfattach_snapshot,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_snapshot_get_info(
        snapshot: *const perfattach_snapshot,
        info: *mut perfattach_snapshot_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_snapshot_get_cgroups(
        snapshot: *const perfattach_snapshot,
        cgroups: *mut perfattach_cgroup,
        capacity: usize,
        cgroup_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_snapshot_get_counts(
        snapshot: *const perfattach_snapshot,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_snapshot_close(snapshot: *mut perfattach_snapshot);
}
extern "C" {
    pub fn perfattach_meter_open(
        events: *const ::std::os::raw::c_char,
        opts: *const perfattach_meter_opts,
        meter: *mut *mut perfattach_meter,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_start(
        meter: *mut perfattach_meter,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_stop(
        meter: *mut perfattach_meter,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_read_totals(
        meter: *mut perfattach_meter,
        flags: u32,
        counts: *mut perf_set_count,
        capacity: usize,
        count_size: usize,
        time_ns: *mut u64,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_read_cgroups(
        meter: *mut perfattach_meter,
        flags: u32,
        snapshot: *mut perfattach_snapshot,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_get_info(
        meter: *mut perfattach_meter,
        info: *mut perfattach_meter_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_get_events(
        meter: *mut perfattach_meter,
        events: *mut perf_set_event,
        capacity: usize,
        event_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_explain(
        meter: *mut perfattach_meter,
        event: u32,
        explanation: *mut perfattach_error,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_meter_close(meter: *mut perfattach_meter);
}
extern "C" {
    pub fn perfattach_metrics_open(
        list: *const ::std::os::raw::c_char,
        metrics: *mut *mut perfattach_metrics,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_metrics_get_info(
        metrics: *const perfattach_metrics,
        info: *mut perfattach_metrics_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_metrics_get_list(
        metrics: *const perfattach_metrics,
        list: *mut perfattach_metric,
        capacity: usize,
        metric_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_metrics_compute(
        metrics: *const perfattach_metrics,
        counts: *const perf_set_count,
        count: usize,
        count_size: usize,
        elapsed_ns: u64,
        values: *mut perfattach_metric_value,
        capacity: usize,
        value_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_metrics_close(metrics: *mut perfattach_metrics);
}
extern "C" {
    pub fn perfattach_profile_parse(
        data: *const ::std::os::raw::c_char,
        size: usize,
        name: *const ::std::os::raw::c_char,
        profile: *mut *mut perfattach_profile,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_read(
        fd: ::std::os::raw::c_int,
        name: *const ::std::os::raw::c_char,
        profile: *mut *mut perfattach_profile,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_merge(
        profiles: *const *const perfattach_profile,
        count: usize,
        merged: *mut *mut perfattach_profile,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_compare(
        before: *const perfattach_profile,
        after: *const perfattach_profile,
        comparison: *mut *mut perfattach_profile,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profile_compare_counts(
        before: *const perfattach_profile,
        after: *const perfattach_profile,
        comparison: *mut *mut perfattach_profile,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_open(
        opts: *const perfattach_profiler_opts,
        profiler: *mut *mut perfattach_profiler,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_start(
        profiler: *mut perfattach_profiler,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_stop(
        profiler: *mut perfattach_profiler,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_take(
        profiler: *mut perfattach_profiler,
        profile: *mut *mut perfattach_profile,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_set_namespaces(
        profiler: *mut perfattach_profiler,
        ids: *const u64,
        count: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_label_namespace(
        profiler: *mut perfattach_profiler,
        id: u64,
        key: *const ::std::os::raw::c_char,
        value: *const ::std::os::raw::c_char,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_label_cgroup(
        profiler: *mut perfattach_profiler,
        cgroup: *const ::std::os::raw::c_char,
        key: *const ::std::os::raw::c_char,
        value: *const ::std::os::raw::c_char,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_get_info(
        profiler: *mut perfattach_profiler,
        info: *mut perfattach_profiler_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_profiler_close(profiler: *mut perfattach_profiler);
}
extern "C" {
    pub fn perfattach_stream_open(
        events: *const ::std::os::raw::c_char,
        set_opts: *const perf_set_opts,
        opts: *const perfattach_stream_opts,
        stream: *mut *mut perfattach_stream,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_get_set(
        stream: *mut perfattach_stream,
        set: *mut *mut perf_set,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_start(
        stream: *mut perfattach_stream,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_stop(
        stream: *mut perfattach_stream,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_read(
        stream: *mut perfattach_stream,
        records: *mut perfattach_record,
        capacity: usize,
        record_size: usize,
        data: *mut u8,
        data_size: usize,
        timeout_ms: ::std::os::raw::c_int,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_get_payload_fields(
        stream: *mut perfattach_stream,
        event: u32,
        fields: *mut perfattach_payload_field,
        capacity: usize,
        field_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_decode(
        stream: *mut perfattach_stream,
        event: u32,
        field: *const ::std::os::raw::c_char,
        raw: *const u8,
        raw_size: usize,
        value: *mut perfattach_value,
        value_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_get_info(
        stream: *mut perfattach_stream,
        info: *mut perfattach_stream_info,
        info_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_stream_close(stream: *mut perfattach_stream);
}
extern "C" {
    pub fn perfattach_symbolizer_open(
        opts: *const perfattach_symbolizer_opts,
        symbolizer: *mut *mut perfattach_symbolizer,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_symbolizer_name(
        symbolizer: *mut perfattach_symbolizer,
        addresses: *const u64,
        count: usize,
        opts: *const perfattach_name_opts,
        names: *mut *mut perfattach_names,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_symbolizer_close(symbolizer: *mut perfattach_symbolizer);
}
extern "C" {
    pub fn perfattach_names_get_frames(
        names: *const perfattach_names,
        frames: *mut perfattach_frame,
        capacity: usize,
        frame_size: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_names_get_notes(
        names: *const perfattach_names,
        notes: *mut perfattach_error,
        capacity: usize,
        error: *mut perfattach_error,
    ) -> ::std::os::raw::c_int;
}
extern "C" {
    pub fn perfattach_names_close(names: *mut perfattach_names);
}
extern "C" {
    pub fn perfattach_version() -> *const ::std::os::raw::c_char;
}
}
