// SPDX-License-Identifier: MIT
// Written by bindgen from include/perfattach. Do not edit: run ./dev generate.

pub const PERFATTACH_MESSAGE_SIZE: u32 = 512;
pub const PERF_SET_MAX_EVENTS: u32 = 1024;
pub const PERF_SET_MAX_EVENTS_LENGTH: u32 = 65536;
pub const PERF_SET_PRESET_HARDWARE: &[u8; 10usize] = b"@hardware\0";
pub const PERF_SET_PRESET_CACHE: &[u8; 7usize] = b"@cache\0";
pub const PERF_SET_PRESET_SOFTWARE: &[u8; 10usize] = b"@software\0";
pub const PERF_SET_ALL_GROUPS: u32 = 4294967295;
pub const PERF_SET_ALL_EVENTS: u32 = 4294967295;
pub const PERFATTACH_METER_MAX_EVENTS: u32 = 32;
pub const PERFATTACH_METER_MAX_CGROUPS: u32 = 65536;
pub const PERFATTACH_PROFILER_MAX_NAMESPACES: u32 = 16384;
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
pub struct perf_set_info {
    pub events: u32,
    pub groups: u32,
    pub cpus: u32,
    pub per_cpu_rows: u32,
    pub fds: u32,
    pub running: u32,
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
pub type perfattach_stack_end = ::std::os::raw::c_uint;
pub const PERFATTACH_FORMAT_PPROF: perfattach_format = 0;
pub const PERFATTACH_FORMAT_FOLDED: perfattach_format = 1;
pub const PERFATTACH_FORMAT_JSON: perfattach_format = 2;
pub const PERFATTACH_FORMAT_SVG: perfattach_format = 3;
pub type perfattach_format = ::std::os::raw::c_uint;
pub const PERFATTACH_PROFILE_WEIGHTED: perfattach_profile_flag = 1;
pub const PERFATTACH_PROFILE_KERNEL_DROPPED: perfattach_profile_flag = 2;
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
pub const PERFATTACH_STACK_FLAG_CUT: perfattach_stack_flag = 1;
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
    pub reserved: u32,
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
