// SPDX-License-Identifier: MIT
//! What failed, why, and what to do about it.

use crate::ffi::{text, unless_negative};
use crate::library::library;
use crate::sys;
use std::{error, fmt, io};

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It also describes what is wrong with a count or a profile.
///
/// It displays as one line: what failed, why, and the remedy.
///
/// ```
/// use perfattach::{Reason, Scope, Set};
///
/// let error = Set::open(Scope::CurrentThread, "task-clock,page-fault").unwrap_err();
/// assert_eq!(error.reason(), Reason::UnknownEvent);
/// assert!(error.to_string().contains("page-fault"));
/// ```
#[derive(Clone, Eq, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Eq, PartialEq)]
struct Details {
    reason: Reason,
    errno: Option<i32>,
    cpu: Option<u32>,
    event: Option<usize>,
    message: String,
}

impl Error {
    /// The cause. One errno can have many causes, so branch on this.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// The errno, unless the error arose before the library was called.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.0.errno
    }

    /// The CPU at fault.
    pub fn cpu(&self) -> Option<u32> {
        self.0.cpu
    }

    /// The index of the event at fault.
    pub fn event(&self) -> Option<usize> {
        self.0.event
    }

    /// What failed, why, and the remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    #[cold]
    pub(crate) fn from_raw(raw: &sys::perfattach_error) -> Self {
        let bytes = raw.message.iter().map(|byte| byte.to_ne_bytes()[0]);
        let message: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        Self(Box::new(Details {
            reason: Reason::from_raw(raw.reason).unwrap_or(Reason::System),
            errno: Some(raw.code).filter(|&errno| errno != 0),
            cpu: unless_negative(raw.cpu),
            event: usize::try_from(raw.event).ok(),
            message: String::from_utf8_lossy(&message).into_owned(),
        }))
    }

    /// Converts an explanation. Returns `None` if it has no reason, as nothing is wrong.
    pub(crate) fn if_any(raw: &sys::perfattach_error) -> Option<Self> {
        Reason::from_raw(raw.reason).map(|_| Self::from_raw(raw))
    }

    fn new(reason: Reason, message: String) -> Self {
        Self(Box::new(Details { reason, errno: None, cpu: None, event: None, message }))
    }

    pub(crate) fn invalid_argument(message: String) -> Self {
        Self::new(Reason::InvalidArgument, message)
    }

    #[cold]
    pub(crate) fn out_of_range(what: &str, number: usize) -> Self {
        Self::invalid_argument(format!("{what} {number} is out of range"))
    }

    pub(crate) fn no_library(error: sys::LoadError) -> Self {
        Self::new(Reason::NoLibrary, error.to_string())
    }

    #[cold]
    pub(crate) fn old_library(function: &str) -> Self {
        let found = crate::version().unwrap_or("as loaded");
        let wanted = env!("CARGO_PKG_VERSION");
        let message = format!("libperfattach {found} lacks {function}; install {wanted} or later");
        Self::new(Reason::OldLibrary, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Error")
            .field("message", &self.0.message)
            .field("reason", &self.0.reason)
            .field("errno", &self.0.errno)
            .field("cpu", &self.0.cpu)
            .field("event", &self.0.event)
            .finish()
    }
}

impl error::Error for Error {}

/// The kind follows the errno, and [`io::Error::get_ref`] returns the original.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (error.raw_os_error(), error.reason()) {
            (Some(errno), _) => io::Error::from_raw_os_error(errno).kind(),
            (None, Reason::NoLibrary) => io::ErrorKind::NotFound,
            (None, Reason::OldLibrary) => io::ErrorKind::Unsupported,
            (None, Reason::InvalidArgument) => io::ErrorKind::InvalidInput,
            (None, _) => io::ErrorKind::Other,
        };
        io::Error::new(kind, error)
    }
}

// The names are here as well as in the library, as they are needed most when the library is
// missing.
macro_rules! reasons {
    ($($(#[$attribute:meta])* $variant:ident = $constant:ident, $name:literal;)*) => {
        /// The cause of an [`Error`].
        #[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
        #[non_exhaustive]
        pub enum Reason {
            /// libperfattach could not be loaded.
            NoLibrary,
            /// The libperfattach that is loaded is too old to have this call.
            OldLibrary,
            $($(#[$attribute])* $variant,)*
            /// A reason of a newer library. A later release of this crate may give it a name.
            Unknown(u32),
        }

        impl Reason {
            /// Converts a `perfattach_reason`, of which 0 is no reason.
            pub fn from_raw(number: u32) -> Option<Self> {
                match number {
                    sys::PERFATTACH_REASON_NONE => None,
                    $(sys::$constant => Some(Self::$variant),)*
                    _ => Some(Self::Unknown(number)),
                }
            }

            /// Its name for logs and metrics, such as `no_pmu`.
            pub fn name(self) -> &'static str {
                match self {
                    Self::NoLibrary => "no_library",
                    Self::OldLibrary => "old_library",
                    $(Self::$variant => $name,)*
                    Self::Unknown(number) => name_from_library(number).unwrap_or("unknown"),
                }
            }
        }
    };
}

fn name_from_library(reason: u32) -> Option<&'static str> {
    let name = library().ok()?.perfattach_reason_name?;
    // SAFETY: it takes any number. The string is static, and the library is never unloaded.
    Some(unsafe { text(name(reason)) })
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

reasons! {
    /// A failure with no more specific reason; see [`Error::raw_os_error`].
    System = PERFATTACH_REASON_SYSTEM, "system";
    /// A bad string, index or option.
    InvalidArgument = PERFATTACH_REASON_INVALID_ARGUMENT, "invalid_argument";
    /// An array was too small, and could not be grown.
    Capacity = PERFATTACH_REASON_CAPACITY, "capacity";
    /// The input is beyond a stated limit.
    Limit = PERFATTACH_REASON_LIMIT, "limit";
    /// An allocation failed.
    NoMemory = PERFATTACH_REASON_NO_MEMORY, "no_memory";
    /// Too few file descriptors are left.
    FdLimit = PERFATTACH_REASON_FD_LIMIT, "fd_limit";
    /// The handle belongs to a parent process.
    Forked = PERFATTACH_REASON_FORKED, "forked";
    /// An event string, a formula or a file is malformed.
    Syntax = PERFATTACH_REASON_SYNTAX, "syntax";
    /// No event, PMU, term or symbol has this name.
    UnknownEvent = PERFATTACH_REASON_UNKNOWN_EVENT, "unknown_event";
    /// This machine cannot count the event as asked.
    Unsupported = PERFATTACH_REASON_UNSUPPORTED, "unsupported";
    /// The machine has no hardware counters.
    NoPmu = PERFATTACH_REASON_NO_PMU, "no_pmu";
    /// The event needs kernel mode, which is excluded.
    KernelOnly = PERFATTACH_REASON_KERNEL_ONLY, "kernel_only";
    /// The group does not fit on the PMU.
    GroupTooLarge = PERFATTACH_REASON_GROUP_TOO_LARGE, "group_too_large";
    /// The counters or breakpoints are in use elsewhere.
    Busy = PERFATTACH_REASON_BUSY, "busy";
    /// A missing capability or a sysctl denies access.
    Permission = PERFATTACH_REASON_PERMISSION, "permission";
    /// A seccomp filter blocks the syscall.
    Seccomp = PERFATTACH_REASON_SECCOMP, "seccomp";
    /// The kernel lacks a feature.
    OldKernel = PERFATTACH_REASON_OLD_KERNEL, "old_kernel";
    /// procfs, sysfs, tracefs or cgroupfs is missing.
    NotMounted = PERFATTACH_REASON_NOT_MOUNTED, "not_mounted";
    /// The rate is above the kernel's limit.
    SampleRate = PERFATTACH_REASON_SAMPLE_RATE, "sample_rate";
    /// The CPU list is malformed or not online.
    BadCpu = PERFATTACH_REASON_BAD_CPU, "bad_cpu";
    /// The thread, process or cgroup does not exist.
    NoTarget = PERFATTACH_REASON_NO_TARGET, "no_target";
    /// The fd is not a BPF program of a suitable type.
    BadProgram = PERFATTACH_REASON_BAD_PROGRAM, "bad_program";
    /// The fd is not a BPF map of a suitable type or size.
    BadMap = PERFATTACH_REASON_BAD_MAP, "bad_map";
    /// The event would never run the program.
    NeverFires = PERFATTACH_REASON_NEVER_FIRES, "never_fires";
    /// The kernel would ignore the scope or cookie.
    NotHonoured = PERFATTACH_REASON_NOT_HONOURED, "not_honoured";
    /// The event already has a program.
    Attached = PERFATTACH_REASON_ATTACHED, "attached";
    /// The event has no program.
    NotAttached = PERFATTACH_REASON_NOT_ATTACHED, "not_attached";
    /// The set or its target has not run.
    Idle = PERFATTACH_REASON_IDLE, "idle";
    /// A CPU or thread went uncounted for a time.
    Gap = PERFATTACH_REASON_GAP, "gap";
    /// The kernel stopped counting a target that is still alive.
    CutOff = PERFATTACH_REASON_CUT_OFF, "cut_off";
}
