// SPDX-License-Identifier: MIT
//! A profile's stacks, frames and labels.

use crate::ffi::{collect, text};
use crate::profile::USUAL_VALUE_TYPES;
use crate::{sys, Profile, Result};
use std::fmt;

open_enum! {
    /// Why a user stack ends where it does.
    StackEnd {
        /// There is no user stack: a kernel thread, or none was asked for.
        NoUser = PERFATTACH_STACK_NO_USER,
        /// It reaches the entry point of its thread.
        Complete = PERFATTACH_STACK_COMPLETE,
        /// Its last frames came from frame pointers, and nothing shows whether they reach the end.
        FramePointers = PERFATTACH_STACK_FRAME_POINTERS,
        /// Cut: the stack is deeper than the bytes copied.
        CutByCopy = PERFATTACH_STACK_CUT_BY_COPY,
        /// Cut: it has more frames than the limit.
        CutByDepth = PERFATTACH_STACK_CUT_BY_DEPTH,
        /// Cut: no unwind rule and no valid frame pointer.
        CutNoRule = PERFATTACH_STACK_CUT_NO_RULE,
        /// Cut: the stack or its unwind rules are corrupt.
        CutBadFrame = PERFATTACH_STACK_CUT_BAD_FRAME,
        /// Cut: it continues on a different stack from the one that was copied.
        CutOtherStack = PERFATTACH_STACK_CUT_OTHER_STACK,
        /// In a wall-clock profile: the thread's time is known, but no user stack was taken of it.
        Unsampled = PERFATTACH_STACK_UNSAMPLED,
        /// It was read from a file, which does not say.
        Unstated = PERFATTACH_STACK_UNSTATED,
        /// Cut: the file that it was read from does not say why.
        CutUnstated = PERFATTACH_STACK_CUT_UNSTATED,
    }
}

open_enum! {
    /// What a thread was doing.
    ThreadState {
        /// It was on a CPU.
        Running = PERFATTACH_THREAD_RUNNING,
        /// It was waiting for a CPU, or throttled by a quota.
        Runnable = PERFATTACH_THREAD_RUNNABLE,
        /// It was waiting for something else, or stopped.
        Blocked = PERFATTACH_THREAD_BLOCKED,
    }
}

/// One distinct stack of one thread. It borrows from its [`Profile`].
#[derive(Clone, Debug)]
pub struct Stack<'a> {
    /// The thread's name.
    pub comm: &'a str,
    /// Its cgroup's path below the cgroup mount, or "".
    pub cgroup: &'a str,
    /// The container's id, if that path contains one, or "".
    pub container_id: &'a str,
    /// The path of its process's program, or "".
    pub executable: &'a str,
    /// The number of samples.
    pub count: u64,
    /// The sum of their periods, or wall-clock nanoseconds.
    pub weight: u64,
    /// The id of its mount namespace, or 0.
    pub mount_namespace: u64,
    /// The id of its cgroup, or 0.
    pub cgroup_id: u64,
    /// Its process. 0 for the idle task, and for a process that the profiler cannot see.
    pub pid: u32,
    /// Its thread. 0 in the same cases, and if threads are merged.
    pub tid: u32,
    /// The number of its kernel frames, which come first.
    pub kernel_frames: usize,
    /// The number of its user frames.
    pub user_frames: usize,
    /// Why its user frames end where they do.
    pub end: StackEnd,
    /// Some of its callers are missing. [`end`](Self::end) says why.
    pub cut: bool,
    /// What its thread was doing.
    pub state: ThreadState,
    /// Its thread never ran during the profile, except to start or to end.
    pub idle_thread: bool,
    /// [`comm`](Self::comm) started a folded line, where other programs put the outermost function.
    pub comm_may_be_function: bool,
    profile: &'a Profile,
    index: u32,
    frame_count: usize,
    label_count: usize,
}

/// What sort of code a [`Frame`] is in.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum FrameKind {
    /// It was compiled ahead of time.
    Native,
    /// It is in the kernel.
    Kernel,
    /// It was compiled as the process ran.
    Jit,
    /// An interpreter was running its bytecode.
    Interpreted,
}

impl FrameKind {
    fn from_flags(flags: u32) -> Self {
        [
            (sys::PERFATTACH_FRAME_KERNEL, Self::Kernel),
            (sys::PERFATTACH_FRAME_JIT, Self::Jit),
            (sys::PERFATTACH_FRAME_INTERPRETED, Self::Interpreted),
        ]
        .into_iter()
        .find(|(bit, _)| flags & bit != 0)
        .map_or(Self::Native, |(_, kind)| kind)
    }
}

/// One frame of a [`Stack`]. It displays as its function, or else as in `libc.so.6+0x2724a`.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub struct Frame<'a> {
    /// The demangled name, or "".
    pub function: &'a str,
    /// The binary's path, `[kernel]`, `[vdso]`, `[MODULE]`, or "".
    pub file: &'a str,
    /// The binary's build id in hexadecimal, or "".
    pub build_id: &'a str,
    /// For Go, Python and Java, or with [`source_lines`](crate::ProfilerBuilder::source_lines);
    /// otherwise "".
    pub source_file: &'a str,
    /// The line in `source_file`, or 0.
    pub line: u32,
    /// The instruction or return address. 0 in Python and Java, and by default in the kernel.
    pub address: u64,
    /// From the start of the function, if that is known; else 0.
    pub offset: u64,
    /// From the start of the file; without a file, the address.
    pub file_offset: u64,
    /// It is in the kernel.
    pub kernel: bool,
    /// It was inlined into the next frame, at its address.
    pub inlined: bool,
    /// What sort of code it is in.
    pub kind: FrameKind,
    /// What runs its code, if that is known: `cpython` or `jvm`; else "".
    pub runtime: &'a str,
}

/// A label of a thread, a goroutine, a mount namespace or a cgroup.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub struct Label<'a> {
    /// Its key.
    pub key: &'a str,
    /// Its value.
    pub value: &'a str,
}

impl<'a> Stack<'a> {
    /// # Safety
    ///
    /// `raw` came from `profile`.
    pub(crate) unsafe fn from_raw(
        profile: &'a Profile,
        index: u32,
        raw: &sys::perfattach_stack,
    ) -> Self {
        let (kernel_frames, user_frames) = (raw.kernel_frames as usize, raw.user_frames as usize);
        // SAFETY: a profile's strings last until it is closed.
        unsafe {
            Self {
                comm: text(raw.comm),
                cgroup: text(raw.cgroup),
                container_id: text(raw.container_id),
                executable: text(raw.executable),
                count: raw.count,
                weight: raw.weight,
                mount_namespace: raw.mount_namespace,
                cgroup_id: raw.cgroup_id,
                pid: raw.pid as u32,
                tid: raw.tid as u32,
                kernel_frames,
                user_frames,
                end: raw.end.into(),
                cut: raw.flags & sys::PERFATTACH_STACK_FLAG_CUT != 0,
                state: raw.state.into(),
                idle_thread: raw.flags & sys::PERFATTACH_STACK_FLAG_IDLE_THREAD != 0,
                comm_may_be_function: raw.flags & sys::PERFATTACH_STACK_FLAG_COMM_MAY_BE_FUNCTION
                    != 0,
                profile,
                index,
                frame_count: kernel_frames + user_frames,
                label_count: raw.labels as usize,
            }
        }
    }

    /// Returns its frames, leaf first: the kernel's, and then the user's.
    pub fn frames(&self) -> Result<impl ExactSizeIterator<Item = Frame<'a>> + DoubleEndedIterator> {
        let Self { profile, index, frame_count, .. } = *self;
        // SAFETY: the profile is open, and its strings last until it is closed.
        unsafe {
            let frames = get_list!(profile.perfattach_profile_get_frames(index), frame_count)?;
            Ok(frames.into_iter().map(|raw| Frame::from_raw(&raw)))
        }
    }

    /// Returns its values, one for each of [`Profile::value_types`].
    pub fn values(&self) -> Result<Vec<u64>> {
        let Self { profile, index, .. } = *self;
        // SAFETY: the profile is open, and the size of a value never changes.
        unsafe {
            collect(USUAL_VALUE_TYPES, |first, capacity, _| {
                call!(profile.perfattach_profile_get_values(index, first, capacity))
            })
        }
    }

    /// Returns the stack's labels, in the order of their keys.
    pub fn labels(&self) -> Result<impl ExactSizeIterator<Item = Label<'a>> + DoubleEndedIterator> {
        let Self { profile, index, label_count, .. } = *self;
        // SAFETY: the profile is open, and its strings last until it is closed.
        unsafe {
            let labels = get_list!(profile.perfattach_profile_get_labels(index), label_count)?;
            Ok(labels.into_iter().map(|raw| Label { key: text(raw.key), value: text(raw.value) }))
        }
    }
}

impl Frame<'_> {
    /// # Safety
    ///
    /// The strings of `raw` last as long as the frame.
    pub(crate) unsafe fn from_raw(raw: &sys::perfattach_frame) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            Self {
                function: text(raw.function),
                file: text(raw.file),
                build_id: text(raw.build_id),
                source_file: text(raw.source_file),
                line: raw.line,
                address: raw.address,
                offset: raw.offset,
                file_offset: raw.file_offset,
                kernel: raw.flags & sys::PERFATTACH_FRAME_KERNEL != 0,
                inlined: raw.flags & sys::PERFATTACH_FRAME_INLINED != 0,
                kind: FrameKind::from_flags(raw.flags),
                runtime: text(raw.runtime),
            }
        }
    }
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.function.is_empty() {
            return formatter.pad(self.function);
        }
        let name = self.file.rsplit('/').next().filter(|name| !name.is_empty());
        let start = self.file_offset.wrapping_sub(self.offset);
        formatter.pad(&format!("{}+{start:#x}", name.unwrap_or("[unknown]")))
    }
}
