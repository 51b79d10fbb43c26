// SPDX-License-Identifier: MIT
//! Naming the addresses of a process, a file or the kernel.

use crate::ffi::{collect, milliseconds, set_flag, Argument, Handle};
use crate::library::library;
use crate::{sys, Error, Frame, Result, Scope};
use std::mem::size_of;
use std::path::Path;
use std::time::Duration;

/// Names addresses as a profiler does, and keeps what it has read for later calls. One serves any
/// number of processes and files.
#[derive(Debug)]
pub struct Symbolizer {
    handle: Handle<sys::perfattach_symbolizer>,
}

// SAFETY: the library ties no symbolizer to a thread.
unsafe impl Send for Symbolizer {}
// SAFETY: any thread may make any call at any time, except close, which needs ownership.
unsafe impl Sync for Symbolizer {}

/// The options of a [`Symbolizer`], from [`Symbolizer::builder`].
#[derive(Clone, Debug)]
pub struct SymbolizerBuilder(sys::perfattach_symbolizer_opts);

/// Whose addresses they are.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum AddressSpace<'a> {
    /// The calling process. Kernel addresses among them are named too.
    CurrentProcess,
    /// The same, for the process of this process or thread id, as it is now.
    Process(u32),
    /// Offsets in a file.
    FileOffsets(&'a Path),
    /// Addresses in the tables of a file, as `nm` prints them.
    FileVirtual(&'a Path),
    /// The running kernel, its modules and BPF programs.
    Kernel,
}

/// Which of the addresses are return addresses, which are named by the call before them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum AddressKind {
    /// None.
    Exact,
    /// They are one stack, leaf first: so all but the first of the kernel's and of the user's.
    Stack,
    /// All.
    Returns,
}

/// The result of [`Symbolizer::name`]. It does not depend on its symbolizer.
#[derive(Debug)]
pub struct Names {
    handle: Handle<sys::perfattach_names>,
    length: usize,
}

// SAFETY: it is plain memory, tied to no thread.
unsafe impl Send for Names {}
// SAFETY: it never changes.
unsafe impl Sync for Names {}

impl SymbolizerBuilder {
    /// Whether to read DWARF for source lines and inlined frames, as it does by default.
    pub fn source_lines(&mut self, wanted: bool) -> &mut Self {
        set_flag(&mut self.0.flags, sys::PERFATTACH_SYMBOLIZER_NO_LINES, !wanted);
        self
    }

    /// The most memory that it uses, besides the results: at least 4 MiB, and by default 256 MiB.
    pub fn memory_budget(&mut self, bytes: u64) -> &mut Self {
        self.0.memory_budget = bytes;
        self
    }

    /// A call that takes longer, as on a file that hangs, fails. The default is a minute.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.0.timeout_ms = milliseconds(timeout).max(1) as u32;
        self
    }

    /// Opens the symbolizer.
    pub fn open(&self) -> Result<Symbolizer> {
        let library = library()?;
        // SAFETY: the options outlive the call.
        let handle = unsafe {
            Handle::open(library, library.perfattach_symbolizer_close, |symbolizer| {
                call!(library, perfattach_symbolizer_open(&self.0, symbolizer))
            })
        }?;
        Ok(Symbolizer { handle })
    }
}

impl Symbolizer {
    /// Opens a symbolizer with the default options.
    pub fn open() -> Result<Self> {
        Self::builder().open()
    }

    /// Returns a builder for a symbolizer.
    pub fn builder() -> SymbolizerBuilder {
        let size = size_of::<sys::perfattach_symbolizer_opts>() as u32;
        SymbolizerBuilder(sys::perfattach_symbolizer_opts { size, ..Default::default() })
    }

    /// Names addresses, which may be in any order. For ten seconds after a call for a process, even
    /// one with no addresses, that process can still be named if it has exited.
    pub fn name(
        &self,
        space: AddressSpace<'_>,
        kind: AddressKind,
        addresses: &[u64],
    ) -> Result<Names> {
        let (space, pid, path) = match space {
            AddressSpace::CurrentProcess => (sys::PERFATTACH_ADDRESSES_PROCESS, 0, None),
            AddressSpace::Process(id) => {
                (sys::PERFATTACH_ADDRESSES_PROCESS, Scope::Process(id).pid()?, None)
            }
            AddressSpace::FileOffsets(path) => {
                (sys::PERFATTACH_ADDRESSES_FILE_OFFSETS, 0, Some(path))
            }
            AddressSpace::FileVirtual(path) => {
                (sys::PERFATTACH_ADDRESSES_FILE_VIRTUAL, 0, Some(path))
            }
            AddressSpace::Kernel => (sys::PERFATTACH_ADDRESSES_KERNEL, 0, None),
        };
        let path = Argument::optional("the path", path)?;
        let options = sys::perfattach_name_opts {
            size: size_of::<sys::perfattach_name_opts>() as u32,
            flags: match kind {
                AddressKind::Exact => 0,
                AddressKind::Stack => sys::PERFATTACH_NAME_STACK,
                AddressKind::Returns => sys::PERFATTACH_NAME_RETURNS,
            },
            space,
            pid,
            path: path.as_ptr(),
            ..Default::default()
        };
        let library = self.handle.library;
        let mut length = 0;
        // SAFETY: the symbolizer is open, and the addresses and options outlive the call.
        let handle = unsafe {
            Handle::open(library, library.perfattach_names_close, |names| {
                length = call!(self.perfattach_symbolizer_name(
                    addresses.as_ptr(),
                    addresses.len(),
                    &options,
                    names
                ))?;
                Ok(length)
            })
        }?;
        Ok(Names { handle, length })
    }
}

impl Names {
    /// Returns the frames, in the order of the addresses. Each address has its inlined frames,
    /// innermost first, and then one that is not inlined, whose function is "" if it has no name.
    pub fn frames(&self) -> Result<impl ExactSizeIterator<Item = Frame<'_>> + DoubleEndedIterator> {
        // SAFETY: the result is open, and its strings last until it is closed.
        unsafe {
            let frames = get_list!(self.perfattach_names_get_frames(), self.length)?;
            Ok(frames.into_iter().map(|raw| Frame::from_raw(&raw)))
        }
    }

    /// Says why some addresses lack names.
    pub fn notes(&self) -> Result<Vec<Error>> {
        // SAFETY: the result is open, and the size of an error never changes.
        let notes = unsafe {
            collect(1, |first, capacity, _| call!(self.perfattach_names_get_notes(first, capacity)))
        }?;
        Ok(notes.iter().map(Error::from_raw).collect())
    }
}
