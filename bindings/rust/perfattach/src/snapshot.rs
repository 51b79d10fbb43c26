// SPDX-License-Identifier: MIT
//! The cgroups and counts from one read of a meter.

use crate::ffi::{fill, text, Handle};
use crate::library::library;
use crate::{sys, Count, Meter, MeterRead, Result};
use std::fmt;
use std::time::Duration;

/// Storage for one read of a meter's cgroups, which [`Meter::read_cgroups`] fills.
///
/// The next read frees its strings, so they cannot be kept across a read:
///
/// ```compile_fail,E0502
/// # use perfattach::{Meter, MeterRead, Snapshot};
/// # fn check(meter: Meter, mut snapshot: Snapshot) -> perfattach::Result<()> {
/// let paths: Vec<&str> = snapshot.cgroups().map(|cgroup| cgroup.path).collect();
/// meter.read_cgroups(MeterRead::new(), &mut snapshot)?;
/// println!("{paths:?}");
/// # Ok(()) }
/// ```
pub struct Snapshot {
    handle: Handle<sys::perfattach_snapshot>,
    info: sys::perfattach_snapshot_info,
    /// These point into the handle's present contents.
    cgroups: Vec<sys::perfattach_cgroup>,
    counts: Vec<Count>,
}

// SAFETY: it is plain memory, tied to no thread. What it shares with a meter is reference-counted
// atomically.
unsafe impl Send for Snapshot {}
// SAFETY: it changes only through `&mut self`.
unsafe impl Sync for Snapshot {}

/// One cgroup of a [`Snapshot`], from which it borrows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cgroup<'a> {
    /// Its path below the cgroup mount, which starts with `/`.
    pub path: &'a str,
    /// The container's id, if that path contains one, or "".
    pub container_id: &'a str,
    /// Its id, which is the inode number of its directory.
    pub id: u64,
    /// It is gone, and these are its last counts.
    pub removed: bool,
    /// It sums all cgroups that had no slot in the table, and has no id or path.
    pub overflow: bool,
    /// A row per event, or per CPU and event.
    pub counts: &'a [Count],
}

impl Snapshot {
    /// Makes an empty snapshot.
    pub fn new() -> Result<Self> {
        let library = library()?;
        // SAFETY: this close function frees what this open function returns.
        let handle = unsafe {
            Handle::open(library, library.perfattach_snapshot_close, |snapshot| {
                call!(library, perfattach_snapshot_open(snapshot))
            })
        }?;
        Ok(Self { handle, info: Default::default(), cgroups: Vec::new(), counts: Vec::new() })
    }

    /// The `CLOCK_MONOTONIC` time up to which every CPU is counted.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.info.time_ns)
    }

    /// How many cgroups had no slot in the meter's table.
    pub fn overflowed(&self) -> usize {
        self.info.overflowed as usize
    }

    /// Returns every cgroup. The overflow entry comes last; otherwise the order is unspecified, and
    /// two may have had the same path.
    pub fn cgroups(&self) -> impl ExactSizeIterator<Item = Cgroup<'_>> + DoubleEndedIterator {
        let rows = self.counts.chunks((self.info.rows as usize).max(1));
        self.cgroups.iter().zip(rows).map(|(raw, counts)| {
            // SAFETY: the strings last until the next fill or close, which the borrow prevents.
            let (path, container_id) = unsafe { (text(raw.path), text(raw.container_id)) };
            Cgroup {
                path,
                container_id,
                id: raw.id,
                removed: raw.flags & sys::PERFATTACH_CGROUP_REMOVED != 0,
                overflow: raw.flags & sys::PERFATTACH_CGROUP_OVERFLOW != 0,
                counts,
            }
        })
    }

    pub(crate) fn refill(&mut self, meter: &Meter, read: MeterRead) -> Result<()> {
        let Self { handle, info, cgroups, counts } = self;
        let (library, snapshot) = (handle.library, handle.as_ptr());
        // Forget the old strings before the library frees them.
        cgroups.clear();
        *info = Default::default();
        // SAFETY: both are open, and no string of the snapshot is borrowed.
        let length = unsafe { call!(meter.perfattach_meter_read_cgroups(read.0, snapshot)) }?;
        let size = std::mem::size_of_val(info);
        // SAFETY: the snapshot is open, and a `Count` is a `perf_set_count`.
        unsafe {
            call!(library, perfattach_snapshot_get_info(snapshot, info, size))?;
            fill(counts, length * info.rows as usize, |first, capacity, size| {
                call!(
                    library,
                    perfattach_snapshot_get_counts(snapshot, first.cast(), capacity, size)
                )
            })?;
            fill(cgroups, length, |first, capacity, size| {
                call!(library, perfattach_snapshot_get_cgroups(snapshot, first, capacity, size))
            })
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Snapshot")
            .field("time", &self.time())
            .field("overflowed", &self.overflowed())
            .field("cgroups", &self.cgroups().collect::<Vec<_>>())
            .finish()
    }
}
