// SPDX-License-Identifier: MIT
//! Reading, merging and comparing profiles.

use crate::ffi::{Argument, Handle};
use crate::library::library;
use crate::sys::{self, Library};
use crate::{Error, Profile, Result};
use std::io::{self, Read};
use std::os::unix::io::{AsFd, AsRawFd};

impl Profile {
    /// Reads pprof, JSON or folded stacks, gzipped or not. The contents show the format, and corrupt
    /// contents are [`Reason::Syntax`](crate::Reason::Syntax).
    ///
    /// `name`, which may be "", is what errors call the data, and the title if it has none.
    pub fn parse(data: &[u8], name: &str) -> Result<Self> {
        let name = name_argument(name)?;
        let (size, data) = (data.len(), data.as_ptr().cast());
        // SAFETY: the bytes and the name outlive the call, which keeps neither.
        unsafe {
            Self::make(|library, profile| {
                call!(library, perfattach_profile_parse(data, size, name.as_ptr(), profile))
            })
        }
    }

    /// As [`parse`](Self::parse), for all that `reader` has. A library [`Error`] is wrapped in the
    /// `io::Error`.
    pub fn read_from(reader: impl Read, name: &str) -> io::Result<Self> {
        let mut data = Vec::new();
        // The library refuses the byte beyond its limit.
        reader.take(u64::from(sys::PERFATTACH_READ_MAX_BYTES) + 1).read_to_end(&mut data)?;
        Ok(Self::parse(&data, name)?)
    }

    /// As [`parse`](Self::parse), from a file descriptor up to its end.
    pub fn read_from_fd(file: impl AsFd, name: &str) -> Result<Self> {
        let (file, name) = (file.as_fd(), name_argument(name)?);
        // SAFETY: the name outlives the call, and the descriptor is borrowed for it.
        unsafe {
            Self::make(|library, profile| {
                call!(library, perfattach_profile_read(file.as_raw_fd(), name.as_ptr(), profile))
            })
        }
    }

    /// Adds up one or more profiles, with their losses. It fails if they measure different things. A
    /// value type that some lack is left out, and a note says so.
    pub fn merge<'a>(profiles: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let pointers: Vec<*const _> =
            profiles.into_iter().map(|profile| profile.handle.as_ptr() as _).collect();
        if pointers.is_empty() {
            return Err(Error::invalid_argument("there are no profiles to merge".into()));
        }
        // SAFETY: the profiles are borrowed for the call, and the result does not depend on them.
        unsafe {
            Self::make(|library, merged| {
                call!(library, perfattach_profile_merge(pointers.as_ptr(), pointers.len(), merged))
            })
        }
    }

    /// Makes a profile with the stacks of both, whose SVG is a differential flame graph.
    ///
    /// Its four value types are the samples and the weight of `after`, and then those of `before`.
    /// Its counts, weights and info are those of `after`. It fails if they measure different things.
    pub fn compare(before: &Self, after: &Self) -> Result<Self> {
        let (before, after) = (before.handle.as_ptr(), after.handle.as_ptr());
        // SAFETY: the profiles are borrowed for the call, and the result does not depend on them.
        unsafe {
            Self::make(|library, comparison| {
                call!(library, perfattach_profile_compare(before, after, comparison))
            })
        }
    }

    /// As [`compare`](Self::compare), for a caller who knows that the values of folded stacks are
    /// numbers of samples. So its flame graph tells changes from sampling noise.
    pub fn compare_counts(before: &Self, after: &Self) -> Result<Self> {
        let (before, after) = (before.handle.as_ptr(), after.handle.as_ptr());
        // SAFETY: the profiles are borrowed for the call, and the result does not depend on them.
        unsafe {
            Self::make(|library, comparison| {
                call!(library, perfattach_profile_compare_counts(before, after, comparison))
            })
        }
    }

    /// # Safety
    ///
    /// If `open` succeeds, it has stored a new profile.
    unsafe fn make(
        open: impl FnOnce(&Library, *mut *mut sys::perfattach_profile) -> Result<usize>,
    ) -> Result<Self> {
        let library = library()?;
        let close = library.perfattach_profile_close;
        // SAFETY: guaranteed by the caller.
        let handle = unsafe { Handle::open(library, close, |profile| open(library, profile)) }?;
        Ok(Self { handle })
    }
}

fn name_argument(name: &str) -> Result<Argument> {
    Argument::optional("the name", Some(name).filter(|name| !name.is_empty()))
}
