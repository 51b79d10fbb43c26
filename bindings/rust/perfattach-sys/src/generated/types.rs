// SPDX-License-Identifier: MIT
// Written by bindgen from include/perfattach. Do not edit: run ./dev generate.

pub const PERFATTACH_MESSAGE_SIZE: u32 = 512;
pub const PERF_SET_MAX_EVENTS: u32 = 1024;
pub const PERF_SET_MAX_EVENTS_LENGTH: u32 = 65536;
pub const PERF_SET_PRESET_HARDWARE: &[u8; 10usize] = b"@hardware\0";
pub const PERF_SET_PRESET_CACHE: &[u8; 7usize] = b"@cache\0";
pub const PERF_SET_PRESET_SOFTWARE: &[u8; 10usize] = b"@software\0";
pub const PERF_SET_ALL_GROUPS: u32 = 4294967295;
pub const PERF_SET_MAX_ENDED_THREADS: u32 = 16384;
pub const PERF_SET_ALL_EVENTS: u32 = 4294967295;
pub const PERFATTACH_LABELS_MAX_COUNT: u32 = 64;
pub const PERFATTACH_LABELS_MAX_BYTES: u32 = 8192;
pub const PERFATTACH_METER_MAX_EVENTS: u32 = 32;
pub const PERFATTACH_METER_MAX_CGROUPS: u32 = 65536;
pub const PERFATTACH_METRICS_MAX: u32 = 256;
pub const PERFATTACH_READ_MAX_BYTES: u32 = 268435456;
pub const PERFATTACH_PROFILER_MAX_NAMESPACES: u32 = 16384;
pub const PERFATTACH_PROFILER_MAX_EVENTS: u32 = 8;
pub const PERFATTACH_NO_EVENT: u32 = 4294967295;
pub const PERFATTACH_STREAM_MAX_DATA: u32 = 131072;
pub const PERFATTACH_SYMBOLIZER_MAX_ADDRESSES: u32 = 1048576;
pub const PERFATTACH_REASON_NONE: perfattach_reason = 0;
pub const PERFATTACH_REASON_SYSTEM: perfattach_reason = 1;
pub const PERFATTACH_REASON_INVALID_ARGUMENT: perfattach_reason = 2;
pub const PERFATTACH_REASON_CAPACITY: perfattach_reason = 3;
pub const PERFATTACH_REASON_LIMIT: perfattach_reason = 4;
pub const PERFATTACH_REASON_NO_MEMORY: perfattach_reason = 5;
pub const PERFATTACH_REASON_FD_LIMIT: perfattach_reason = 6;
pub const PERFATTACH_REASON_FORKED: perfattach_reason = 7;
pub const PERFATTACH_REASON_SYNTAX: perfattach_reason = 8;
pub const PERFATTACH_REASON_UNKNOWN_EVENT: perfattach_reason = 9;
pub const PERFATTACH_REASON_UNSUPPORTED: perfattach_reason = 10;
pub const PERFATTACH_REASON_NO_PMU: perfattach_reason = 11;
pub const PERFATTACH_REASON_KERNEL_ONLY: perfattach_reason = 12;
pub const PERFATTACH_REASON_GROUP_TOO_LARGE: perfattach_reason = 13;
pub const PERFATTACH_REASON_BUSY: perfattach_reason = 14;
pub const PERFATTACH_REASON_PERMISSION: perfattach_reason = 15;
pub const PERFATTACH_REASON_SECCOMP: perfattach_reason = 16;
pub const PERFATTACH_REASON_OLD_KERNEL: perfattach_reason = 17;
pub const PERFATTACH_REASON_NOT_MOUNTED: perfattach_reason = 18;
pub const PERFATTACH_REASON_SAMPLE_RATE: perfattach_reason = 19;
pub const PERFATTACH_REASON_BAD_CPU: perfattach_reason = 20;
pub const PERFATTACH_REASON_NO_TARGET: perfattach_reason = 21;
pub const PERFATTACH_REASON_BAD_PROGRAM: perfattach_reason = 22;
pub const PERFATTACH_REASON_BAD_MAP: perfattach_reason = 23;
pub const PERFATTACH_REASON_NEVER_FIRES: perfattach_reason = 24;
pub const PERFATTACH_REASON_NOT_HONOURED: perfattach_reason = 25;
pub const PERFATTACH_REASON_ATTACHED: perfattach_reason = 26;
pub const PERFATTACH_REASON_NOT_ATTACHED: perfattach_reason = 27;
pub const PERFATTACH_REASON_IDLE: perfattach_reason = 28;
pub const PERFATTACH_REASON_GAP: perfattach_reason = 29;
pub const PERFATTACH_REASON_CUT_OFF: perfattach_reason = 30;
pub type perfattach_reason = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_error {
    pub code: i32,
    pub reason: u32,
    pub cpu: i32,
    pub event: i32,
    pub message: [::std::os::raw::c_char; 512usize],
    pub reserved: [u64; 6usize],
}
impl Default for perfattach_error {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perf_set {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perf_event_attr {
    _unused: [u8; 0],
}
pub const PERF_SET_SCOPE_SYSTEM: perf_set_scope = 0;
pub const PERF_SET_SCOPE_THREAD: perf_set_scope = 1;
pub const PERF_SET_SCOPE_PROCESS: perf_set_scope = 2;
pub const PERF_SET_SCOPE_CGROUP: perf_set_scope = 3;
pub type perf_set_scope = ::std::os::raw::c_uint;
pub const PERF_SET_BEST_EFFORT: perf_set_flag = 1;
pub const PERF_SET_CHILDREN: perf_set_flag = 2;
pub const PERF_SET_START_ON_EXEC: perf_set_flag = 4;
pub const PERF_SET_CLOCK_FALLBACK: perf_set_flag = 8;
pub const PERF_SET_PER_CPU: perf_set_flag = 16;
pub const PERF_SET_WATCH_CPUS: perf_set_flag = 32;
pub const PERF_SET_SYSCALL_READS: perf_set_flag = 64;
pub const PERF_SET_REGISTER_READS: perf_set_flag = 128;
pub const PERF_SET_PER_THREAD: perf_set_flag = 256;
pub type perf_set_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perf_set_opts {
    pub size: u32,
    pub flags: u32,
    pub scope: u32,
    pub pid: i32,
    pub cgroup: *const ::std::os::raw::c_char,
    pub cpus: *const ::std::os::raw::c_char,
    pub sample_hz: u64,
    pub sample_period: u64,
    pub program: *const ::std::os::raw::c_char,
    pub filter: *const ::std::os::raw::c_char,
}
impl Default for perf_set_opts {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const PERF_SET_ATTACHMENT_NONE: perf_set_attachment = 0;
pub const PERF_SET_ATTACHMENT_LINK: perf_set_attachment = 1;
pub const PERF_SET_ATTACHMENT_IOCTL: perf_set_attachment = 2;
pub type perf_set_attachment = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_attach_opts {
    pub size: u32,
    pub flags: u32,
    pub event: u32,
    pub reserved: u32,
    pub cookie: u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_catalog {
    _unused: [u8; 0],
}
pub const PERFATTACH_EVENT_HARDWARE: perfattach_event_kind = 1;
pub const PERFATTACH_EVENT_CACHE: perfattach_event_kind = 2;
pub const PERFATTACH_EVENT_SOFTWARE: perfattach_event_kind = 4;
pub const PERFATTACH_EVENT_PRESET: perfattach_event_kind = 8;
pub const PERFATTACH_EVENT_PMU: perfattach_event_kind = 16;
pub const PERFATTACH_EVENT_TRACEPOINT: perfattach_event_kind = 32;
pub const PERFATTACH_EVENT_VENDOR: perfattach_event_kind = 64;
pub const PERFATTACH_EVENT_UPROBE: perfattach_event_kind = 128;
pub const PERFATTACH_EVENT_USDT: perfattach_event_kind = 256;
pub const PERFATTACH_EVENT_METRIC: perfattach_event_kind = 512;
pub type perfattach_event_kind = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_catalog_opts {
    pub size: u32,
    pub flags: u32,
    pub kinds: u32,
    pub reserved: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_catalog_entry {
    pub name: *const ::std::os::raw::c_char,
    pub aliases: *const ::std::os::raw::c_char,
    pub description: *const ::std::os::raw::c_char,
    pub unit: *const ::std::os::raw::c_char,
    pub kind: u32,
    pub reason: u32,
}
impl Default for perfattach_catalog_entry {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const PERF_SET_STATE_NOT_COUNTED: perf_set_state = 0;
pub const PERF_SET_STATE_EXACT: perf_set_state = 1;
pub const PERF_SET_STATE_SCALED: perf_set_state = 2;
pub const PERF_SET_STATE_UNSUPPORTED: perf_set_state = 3;
pub type perf_set_state = ::std::os::raw::c_uint;
pub const PERF_SET_COUNT_USER_ONLY: perf_set_count_flag = 1;
pub const PERF_SET_COUNT_PARTIAL: perf_set_count_flag = 2;
pub const PERF_SET_COUNT_SUBSTITUTED: perf_set_count_flag = 4;
pub const PERF_SET_COUNT_ENDED: perf_set_count_flag = 8;
pub const PERF_SET_COUNT_CUT_OFF: perf_set_count_flag = 16;
pub const PERF_SET_COUNT_STARVED: perf_set_count_flag = 32;
pub const PERF_SET_COUNT_MIXED: perf_set_count_flag = 64;
pub const PERF_SET_COUNT_LEVEL: perf_set_count_flag = 128;
pub const PERF_SET_COUNT_PER_CORE: perf_set_count_flag = 256;
pub type perf_set_count_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_count {
    pub value: u64,
    pub raw: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
    pub state: u32,
    pub flags: u32,
    pub event: u32,
    pub cpu: i32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_thread {
    pub pid: i32,
    pub tid: i32,
    pub name: [::std::os::raw::c_char; 16usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_info {
    pub events: u32,
    pub groups: u32,
    pub cpus: u32,
    pub per_cpu_rows: u32,
    pub fds: u32,
    pub running: u32,
    pub threads: u32,
    pub reserved: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perf_set_event {
    pub name: *const ::std::os::raw::c_char,
    pub unit: *const ::std::os::raw::c_char,
    pub scale: f64,
    pub config: u64,
    pub sample_hz: u64,
    pub sample_period: u64,
    pub type_: u32,
    pub group: u32,
    pub flags: u32,
    pub reason: u32,
    pub attachment: u32,
    pub reserved: u32,
    pub file: *const ::std::os::raw::c_char,
}
impl Default for perf_set_event {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_group {
    pub first_event: u32,
    pub events: u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_cpu {
    pub cpu: i32,
    pub online: u32,
    pub gaps: u32,
    pub reserved: u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perf_set_fd {
    pub fd: i32,
    pub event: u32,
    pub cpu: i32,
    pub tid: i32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_profile {
    _unused: [u8; 0],
}
pub const PERFATTACH_SOURCE_AUTO: perfattach_source = 0;
pub const PERFATTACH_SOURCE_BPF: perfattach_source = 1;
pub const PERFATTACH_SOURCE_RING: perfattach_source = 2;
pub type perfattach_source = ::std::os::raw::c_uint;
pub const PERFATTACH_STACK_NO_USER: perfattach_stack_end = 0;
pub const PERFATTACH_STACK_COMPLETE: perfattach_stack_end = 1;
pub const PERFATTACH_STACK_FRAME_POINTERS: perfattach_stack_end = 2;
pub const PERFATTACH_STACK_CUT_BY_COPY: perfattach_stack_end = 3;
pub const PERFATTACH_STACK_CUT_BY_DEPTH: perfattach_stack_end = 4;
pub const PERFATTACH_STACK_CUT_NO_RULE: perfattach_stack_end = 5;
pub const PERFATTACH_STACK_CUT_BAD_FRAME: perfattach_stack_end = 6;
pub const PERFATTACH_STACK_CUT_OTHER_STACK: perfattach_stack_end = 7;
pub const PERFATTACH_STACK_UNSAMPLED: perfattach_stack_end = 8;
pub const PERFATTACH_STACK_UNSTATED: perfattach_stack_end = 9;
pub const PERFATTACH_STACK_CUT_UNSTATED: perfattach_stack_end = 10;
pub type perfattach_stack_end = ::std::os::raw::c_uint;
pub const PERFATTACH_THREAD_RUNNING: perfattach_thread_state = 1;
pub const PERFATTACH_THREAD_RUNNABLE: perfattach_thread_state = 2;
pub const PERFATTACH_THREAD_BLOCKED: perfattach_thread_state = 4;
pub type perfattach_thread_state = ::std::os::raw::c_uint;
pub const PERFATTACH_FORMAT_PPROF: perfattach_format = 0;
pub const PERFATTACH_FORMAT_FOLDED: perfattach_format = 1;
pub const PERFATTACH_FORMAT_JSON: perfattach_format = 2;
pub const PERFATTACH_FORMAT_SVG: perfattach_format = 3;
pub const PERFATTACH_FORMAT_OTLP: perfattach_format = 4;
pub const PERFATTACH_FORMAT_SPEEDSCOPE: perfattach_format = 5;
pub const PERFATTACH_FORMAT_ANNOTATED: perfattach_format = 6;
pub type perfattach_format = ::std::os::raw::c_uint;
pub const PERFATTACH_PROFILE_WEIGHTED: perfattach_profile_flag = 1;
pub const PERFATTACH_PROFILE_KERNEL_DROPPED: perfattach_profile_flag = 2;
pub const PERFATTACH_INFO_FLAG_WALL: perfattach_profile_flag = 4;
pub const PERFATTACH_INFO_FLAG_POLLED: perfattach_profile_flag = 8;
pub const PERFATTACH_INFO_FLAG_TIMELINE: perfattach_profile_flag = 16;
pub const PERFATTACH_INFO_FLAG_COMPARISON: perfattach_profile_flag = 32;
pub const PERFATTACH_INFO_FLAG_UNKNOWN_UNIT: perfattach_profile_flag = 64;
pub type perfattach_profile_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_profile_info {
    pub event: *const ::std::os::raw::c_char,
    pub unit: *const ::std::os::raw::c_char,
    pub time_ns: u64,
    pub duration_ns: u64,
    pub period: u64,
    pub taken: u64,
    pub reported: u64,
    pub weight: u64,
    pub lost: u64,
    pub lost_buffer: u64,
    pub lost_memory: u64,
    pub unsampled: u64,
    pub stacks: u32,
    pub notes: u32,
    pub source: u32,
    pub stack_bytes: u32,
    pub flags: u32,
    pub reserved: u32,
    pub end_ns: u64,
    pub lost_labels: u64,
    pub timeline: u64,
    pub title: *const ::std::os::raw::c_char,
    pub value_types: usize,
}
impl Default for perfattach_profile_info {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_value_type {
    pub name: *const ::std::os::raw::c_char,
    pub unit: *const ::std::os::raw::c_char,
    pub total: u64,
}
impl Default for perfattach_value_type {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const PERFATTACH_STACK_FLAG_CUT: perfattach_stack_flag = 1;
pub const PERFATTACH_STACK_FLAG_IDLE_THREAD: perfattach_stack_flag = 2;
pub const PERFATTACH_STACK_FLAG_COMM_MAY_BE_FUNCTION: perfattach_stack_flag = 4;
pub type perfattach_stack_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_stack {
    pub comm: *const ::std::os::raw::c_char,
    pub cgroup: *const ::std::os::raw::c_char,
    pub container_id: *const ::std::os::raw::c_char,
    pub executable: *const ::std::os::raw::c_char,
    pub count: u64,
    pub weight: u64,
    pub mount_namespace: u64,
    pub cgroup_id: u64,
    pub pid: i32,
    pub tid: i32,
    pub kernel_frames: u32,
    pub user_frames: u32,
    pub labels: u32,
    pub end: u32,
    pub flags: u32,
    pub state: u32,
}
impl Default for perfattach_stack {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const PERFATTACH_FRAME_KERNEL: perfattach_frame_flag = 1;
pub const PERFATTACH_FRAME_INLINED: perfattach_frame_flag = 2;
pub const PERFATTACH_FRAME_JIT: perfattach_frame_flag = 4;
pub const PERFATTACH_FRAME_INTERPRETED: perfattach_frame_flag = 8;
pub type perfattach_frame_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_frame {
    pub function: *const ::std::os::raw::c_char,
    pub file: *const ::std::os::raw::c_char,
    pub build_id: *const ::std::os::raw::c_char,
    pub source_file: *const ::std::os::raw::c_char,
    pub address: u64,
    pub offset: u64,
    pub file_offset: u64,
    pub line: u32,
    pub flags: u32,
    pub runtime: *const ::std::os::raw::c_char,
    pub reserved: usize,
}
impl Default for perfattach_frame {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_label {
    pub key: *const ::std::os::raw::c_char,
    pub value: *const ::std::os::raw::c_char,
}
impl Default for perfattach_label {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_sample {
    pub time_ns: u64,
    pub weight: u64,
    pub stack: u32,
    pub reserved: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_measurer {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_measurer_opts {
    pub size: u32,
    pub flags: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_snapshot {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_snapshot_info {
    pub time_ns: u64,
    pub cgroups: u32,
    pub rows: u32,
    pub overflowed: u32,
    pub reserved: u32,
}
pub const PERFATTACH_CGROUP_REMOVED: perfattach_cgroup_flag = 1;
pub const PERFATTACH_CGROUP_OVERFLOW: perfattach_cgroup_flag = 2;
pub type perfattach_cgroup_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_cgroup {
    pub path: *const ::std::os::raw::c_char,
    pub container_id: *const ::std::os::raw::c_char,
    pub id: u64,
    pub flags: u32,
    pub reserved: u32,
}
impl Default for perfattach_cgroup {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_meter {
    _unused: [u8; 0],
}
pub const PERFATTACH_METER_METHOD_AUTO: perfattach_meter_method = 0;
pub const PERFATTACH_METER_METHOD_BPF: perfattach_meter_method = 1;
pub const PERFATTACH_METER_METHOD_EVENTS: perfattach_meter_method = 2;
pub type perfattach_meter_method = ::std::os::raw::c_uint;
pub const PERFATTACH_METER_BEST_EFFORT: perfattach_meter_flag = 1;
pub type perfattach_meter_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_meter_opts {
    pub size: u32,
    pub flags: u32,
    pub root: *const ::std::os::raw::c_char,
    pub cgroups: *const *const ::std::os::raw::c_char,
    pub cgroup_count: usize,
    pub cpus: *const ::std::os::raw::c_char,
    pub max_age_ns: u64,
    pub max_cgroups: u32,
    pub method: u32,
}
impl Default for perfattach_meter_opts {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_meter_info {
    pub events: u32,
    pub cpus: u32,
    pub method: u32,
    pub running: u32,
    pub fallback: perfattach_error,
}
impl Default for perfattach_meter_info {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const PERFATTACH_READ_CACHED: perfattach_read_flag = 1;
pub const PERFATTACH_READ_DELTA: perfattach_read_flag = 2;
pub const PERFATTACH_READ_PER_CPU: perfattach_read_flag = 4;
pub type perfattach_read_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_metrics {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_metrics_info {
    pub events: *const ::std::os::raw::c_char,
    pub event_count: u32,
    pub metrics: u32,
}
impl Default for perfattach_metrics_info {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_metric {
    pub name: *const ::std::os::raw::c_char,
    pub unit: *const ::std::os::raw::c_char,
    pub description: *const ::std::os::raw::c_char,
    pub formula: *const ::std::os::raw::c_char,
    pub unsupported: *const ::std::os::raw::c_char,
}
impl Default for perfattach_metric {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_metric_value {
    pub value: f64,
    pub state: u32,
    pub flags: u32,
    pub metric: u32,
    pub event: i32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_profiler {
    _unused: [u8; 0],
}
pub const PERFATTACH_PROFILER_SCOPE_SYSTEM: perfattach_profiler_scope = 0;
pub const PERFATTACH_PROFILER_SCOPE_THREAD: perfattach_profiler_scope = 1;
pub const PERFATTACH_PROFILER_SCOPE_PROCESS: perfattach_profiler_scope = 2;
pub const PERFATTACH_PROFILER_SCOPE_CGROUP: perfattach_profiler_scope = 3;
pub const PERFATTACH_PROFILER_SCOPE_NAMESPACES: perfattach_profiler_scope = 4;
pub const PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP: perfattach_profiler_scope = 5;
pub type perfattach_profiler_scope = ::std::os::raw::c_uint;
pub const PERFATTACH_PROFILE_CHILDREN: perfattach_profiler_flag = 1;
pub const PERFATTACH_PROFILE_USER_ONLY: perfattach_profiler_flag = 2;
pub const PERFATTACH_PROFILE_KERNEL_ONLY: perfattach_profiler_flag = 4;
pub const PERFATTACH_PROFILE_IDLE: perfattach_profiler_flag = 8;
pub const PERFATTACH_PROFILE_NO_USER_NAMES: perfattach_profiler_flag = 16;
pub const PERFATTACH_PROFILE_NO_THREADS: perfattach_profiler_flag = 32;
pub const PERFATTACH_PROFILE_SOURCE_LINES: perfattach_profiler_flag = 64;
pub const PERFATTACH_PROFILE_FRAME_POINTERS: perfattach_profiler_flag = 128;
pub const PERFATTACH_PROFILE_KERNEL_ADDRESSES: perfattach_profiler_flag = 256;
pub const PERFATTACH_PROFILER_OPT_WALL: perfattach_profiler_flag = 512;
pub const PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS: perfattach_profiler_flag = 1024;
pub const PERFATTACH_PROFILER_OPT_TIMELINE: perfattach_profiler_flag = 2048;
pub const PERFATTACH_PROFILER_OPT_NO_LABELS: perfattach_profiler_flag = 4096;
pub type perfattach_profiler_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_profiler_opts {
    pub size: u32,
    pub flags: u32,
    pub scope: u32,
    pub pid: i32,
    pub cgroup: *const ::std::os::raw::c_char,
    pub cpus: *const ::std::os::raw::c_char,
    pub event: *const ::std::os::raw::c_char,
    pub procfs: *const ::std::os::raw::c_char,
    pub sample_hz: u64,
    pub sample_period: u64,
    pub memory_budget: u64,
    pub source: u32,
    pub stack_bytes: u32,
    pub namespace_map_fd: i32,
    pub reserved: u32,
    pub states: u64,
    pub resource: *const ::std::os::raw::c_char,
    pub service_name: *const ::std::os::raw::c_char,
    pub title: *const ::std::os::raw::c_char,
    pub reserved2: usize,
}
impl Default for perfattach_profiler_opts {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_profiler_info {
    pub reported: u64,
    pub lost: u64,
    pub memory: u64,
    pub source: u32,
    pub stack_bytes: u32,
    pub running: u32,
    pub reserved: u32,
}
pub const PERFATTACH_RECORD_SAMPLE: perfattach_record_kind = 0;
pub const PERFATTACH_RECORD_LOST: perfattach_record_kind = 1;
pub const PERFATTACH_RECORD_THROTTLE: perfattach_record_kind = 2;
pub const PERFATTACH_RECORD_UNTHROTTLE: perfattach_record_kind = 3;
pub const PERFATTACH_RECORD_GAP: perfattach_record_kind = 4;
pub const PERFATTACH_RECORD_STOPPED: perfattach_record_kind = 5;
pub const PERFATTACH_RECORD_EXEC: perfattach_record_kind = 6;
pub type perfattach_record_kind = ::std::os::raw::c_uint;
pub const PERFATTACH_FIELD_TIME: perfattach_field = 1;
pub const PERFATTACH_FIELD_CPU: perfattach_field = 2;
pub const PERFATTACH_FIELD_TASK: perfattach_field = 4;
pub const PERFATTACH_FIELD_IP: perfattach_field = 8;
pub const PERFATTACH_FIELD_ADDRESS: perfattach_field = 16;
pub const PERFATTACH_FIELD_PERIOD: perfattach_field = 32;
pub const PERFATTACH_FIELD_COUNTS: perfattach_field = 64;
pub const PERFATTACH_FIELD_CHAIN: perfattach_field = 128;
pub const PERFATTACH_FIELD_RAW: perfattach_field = 256;
pub const PERFATTACH_FIELD_WEIGHT: perfattach_field = 512;
pub const PERFATTACH_FIELD_DATA_SOURCE: perfattach_field = 1024;
pub const PERFATTACH_FIELD_BRANCHES: perfattach_field = 2048;
pub type perfattach_field = ::std::os::raw::c_uint;
pub const PERFATTACH_RECORD_FLAG_KERNEL: perfattach_record_flag = 1;
pub const PERFATTACH_RECORD_FLAG_EXACT_IP: perfattach_record_flag = 2;
pub const PERFATTACH_RECORD_FLAG_LATE: perfattach_record_flag = 4;
pub type perfattach_record_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_record {
    pub time_ns: u64,
    pub ip: u64,
    pub address: u64,
    pub period: u64,
    pub weight: u64,
    pub data_source: u64,
    pub lost: u64,
    pub kind: u32,
    pub flags: u32,
    pub fields: u32,
    pub event: u32,
    pub cpu: i32,
    pub pid: i32,
    pub tid: i32,
    pub raw_offset: u32,
    pub raw_size: u32,
    pub chain_offset: u32,
    pub chain_length: u32,
    pub kernel_frames: u32,
    pub counts_offset: u32,
    pub counts_length: u32,
    pub branches_offset: u32,
    pub branches_length: u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_record_count {
    pub raw: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
    pub event: u32,
    pub reserved: u32,
}
pub const PERFATTACH_BRANCH_MISPREDICTED: perfattach_branch_flag = 1;
pub const PERFATTACH_BRANCH_PREDICTED: perfattach_branch_flag = 2;
pub type perfattach_branch_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_branch {
    pub from: u64,
    pub to: u64,
    pub cycles: u32,
    pub flags: u32,
}
pub const PERFATTACH_VALUE_NONE: perfattach_value_kind = 0;
pub const PERFATTACH_VALUE_UNSIGNED: perfattach_value_kind = 1;
pub const PERFATTACH_VALUE_SIGNED: perfattach_value_kind = 2;
pub const PERFATTACH_VALUE_POINTER: perfattach_value_kind = 3;
pub const PERFATTACH_VALUE_REAL: perfattach_value_kind = 4;
pub const PERFATTACH_VALUE_TEXT: perfattach_value_kind = 5;
pub const PERFATTACH_VALUE_UNSIGNED_ARRAY: perfattach_value_kind = 6;
pub const PERFATTACH_VALUE_SIGNED_ARRAY: perfattach_value_kind = 7;
pub type perfattach_value_kind = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_payload_field {
    pub name: *const ::std::os::raw::c_char,
    pub type_: *const ::std::os::raw::c_char,
}
impl Default for perfattach_payload_field {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_value {
    pub number: u64,
    pub real: f64,
    pub kind: u32,
    pub offset: u32,
    pub size: u32,
    pub element_size: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_stream {
    _unused: [u8; 0],
}
pub const PERFATTACH_STREAM_UNORDERED: perfattach_stream_flag = 1;
pub type perfattach_stream_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_stream_opts {
    pub size: u32,
    pub flags: u32,
    pub fields: u32,
    pub delay_ms: u32,
    pub buffer_bytes: u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_stream_info {
    pub delivered: u64,
    pub lost: u64,
    pub buffer_bytes: u64,
    pub fd: i32,
    pub reserved: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_symbolizer {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_names {
    _unused: [u8; 0],
}
pub const PERFATTACH_SYMBOLIZER_NO_LINES: perfattach_symbolizer_flag = 1;
pub type perfattach_symbolizer_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct perfattach_symbolizer_opts {
    pub size: u32,
    pub flags: u32,
    pub memory_budget: u64,
    pub timeout_ms: u32,
    pub reserved: u32,
}
pub const PERFATTACH_ADDRESSES_PROCESS: perfattach_address_space = 0;
pub const PERFATTACH_ADDRESSES_FILE_OFFSETS: perfattach_address_space = 1;
pub const PERFATTACH_ADDRESSES_FILE_VIRTUAL: perfattach_address_space = 2;
pub const PERFATTACH_ADDRESSES_KERNEL: perfattach_address_space = 3;
pub type perfattach_address_space = ::std::os::raw::c_uint;
pub const PERFATTACH_NAME_STACK: perfattach_name_flag = 1;
pub const PERFATTACH_NAME_RETURNS: perfattach_name_flag = 2;
pub type perfattach_name_flag = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct perfattach_name_opts {
    pub size: u32,
    pub flags: u32,
    pub space: u32,
    pub pid: i32,
    pub path: *const ::std::os::raw::c_char,
    pub reserved: *const ::std::os::raw::c_char,
}
impl Default for perfattach_name_opts {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
