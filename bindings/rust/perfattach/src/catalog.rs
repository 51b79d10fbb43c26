// SPDX-License-Identifier: MIT
//! Listing the events that this machine offers.

use crate::ffi::{text, Argument, Handle};
use crate::library::library;
use crate::{sys, Error, Reason, Result};
use std::mem::size_of;
use std::path::Path;

open_enum! {
    /// Where an event's name comes from.
    EventKind {
        /// A generic hardware event.
        Hardware = PERFATTACH_EVENT_HARDWARE,
        /// A generic cache event.
        Cache = PERFATTACH_EVENT_CACHE,
        /// An event that the kernel counts.
        Software = PERFATTACH_EVENT_SOFTWARE,
        /// A named list of events, such as `@software`.
        Preset = PERFATTACH_EVENT_PRESET,
        /// An event that a PMU names in sysfs.
        Pmu = PERFATTACH_EVENT_PMU,
        /// A tracepoint. These need a readable tracefs.
        Tracepoint = PERFATTACH_EVENT_TRACEPOINT,
        /// A vendor's name for an event, from libpfm4.
        Vendor = PERFATTACH_EVENT_VENDOR,
        /// A function of a file.
        Uprobe = PERFATTACH_EVENT_UPROBE,
        /// A USDT probe of a file.
        Usdt = PERFATTACH_EVENT_USDT,
        /// A name for [`Metrics`](crate::Metrics). It is no event, so it is listed only if asked for.
        Metric = PERFATTACH_EVENT_METRIC,
    }
}

/// The events that this machine offered when the catalog was opened.
#[derive(Debug)]
pub struct Catalog {
    handle: Handle<sys::perfattach_catalog>,
    length: usize,
}

// SAFETY: it is plain memory, tied to no thread.
unsafe impl Send for Catalog {}
// SAFETY: it never changes.
unsafe impl Sync for Catalog {}

/// One event of a [`Catalog`], whose strings it borrows.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct CatalogEntry<'a> {
    /// The name to open it by.
    pub name: &'a str,
    /// Other names for it, separated by commas, or "".
    pub aliases: &'a str,
    /// What it counts, or "".
    pub description: &'a str,
    /// Its unit, or "".
    pub unit: &'a str,
    /// Where its name comes from.
    pub kind: EventKind,
    /// Why the caller cannot count it on its own thread. Only hardware, cache and software events
    /// and metrics are tried.
    pub unsupported: Option<Reason>,
}

impl Catalog {
    /// Lists the events of every kind.
    pub fn open() -> Result<Self> {
        Self::open_bits(None, 0)
    }

    /// Lists the functions and USDT probes of a file, as events. `file` is a path, or the name of a
    /// library or program, such as `libc`.
    pub fn open_file(file: impl AsRef<Path>) -> Result<Self> {
        Self::open_bits(Some(Argument::new("the file", file.as_ref())?), 0)
    }

    /// Lists the events of `kinds`, which must not be empty.
    pub fn open_kinds(kinds: &[EventKind]) -> Result<Self> {
        match kinds.iter().fold(0, |bits, &kind| bits | u32::from(kind)) {
            0 => Err(Error::invalid_argument("no kind of event is asked for".into())),
            bits => Self::open_bits(None, bits),
        }
    }

    fn open_bits(file: Option<Argument>, kinds: u32) -> Result<Self> {
        let size = size_of::<sys::perfattach_catalog_opts>() as u32;
        let options = sys::perfattach_catalog_opts { size, kinds, ..Default::default() };
        let library = library()?;
        let mut length = 0;
        // SAFETY: the options outlive the call.
        let handle = unsafe {
            Handle::open(library, library.perfattach_catalog_close, |catalog| {
                length = match &file {
                    Some(file) => call!(
                        library,
                        perfattach_catalog_open_file(file.as_ptr(), &options, catalog)
                    ),
                    None => call!(library, perfattach_catalog_open(&options, catalog)),
                }?;
                Ok(length)
            })
        }?;
        Ok(Self { handle, length })
    }

    /// Returns every entry, ordered by kind.
    pub fn entries(&self) -> Result<Vec<CatalogEntry<'_>>> {
        // SAFETY: the catalog is open, and its strings last until it is closed.
        unsafe {
            let entries = get_list!(self.perfattach_catalog_get_entries(), self.length)?;
            let describe = |raw: &sys::perfattach_catalog_entry| CatalogEntry {
                name: text(raw.name),
                aliases: text(raw.aliases),
                description: text(raw.description),
                unit: text(raw.unit),
                kind: raw.kind.into(),
                unsupported: Reason::from_raw(raw.reason),
            };
            Ok(entries.iter().map(describe).collect())
        }
    }
}
