// SPDX-License-Identifier: MIT
//! A library's bytes as a file in memory.

use std::fs::File;
use std::io::{self, Write};
use std::mem::size_of;
use std::os::raw::{c_char, c_int, c_uint};
use std::os::unix::io::FromRawFd;

const MFD_CLOEXEC: c_uint = 0x1;
const MFD_NOEXEC_SEAL: c_uint = 0x8;

extern "C" {
    fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
}

pub(crate) fn with_library(image: &[u8]) -> Result<File, String> {
    if end_of_elf(image).map_or(true, |end| end > image.len()) {
        return Err("the bytes are not a whole ELF file".into());
    }
    // vm.memfd_noexec can require MFD_NOEXEC_SEAL (Linux 6.3 and later), which does not keep a
    // library from loading.
    create(MFD_CLOEXEC | MFD_NOEXEC_SEAL)
        .or_else(|_| create(MFD_CLOEXEC))
        .and_then(|mut file| file.write_all(image).map(|()| file))
        .map_err(|error| format!("cannot make a memfd: {error}"))
}

fn create(flags: c_uint) -> io::Result<File> {
    let name = "libperfattach.so.0\0";
    // SAFETY: the name ends with a NUL, and a new file descriptor has no other owner.
    unsafe {
        match memfd_create(name.as_ptr().cast(), flags) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}

/// Returns the end of the section headers, which come last in the file. The loader would crash on a
/// truncated file.
fn end_of_elf(image: &[u8]) -> Option<usize> {
    const WORD: usize = size_of::<usize>();
    const E_SHOFF: usize = 24 + 2 * WORD;
    const E_SHENTSIZE: usize = 34 + 3 * WORD;
    const E_SHNUM: usize = E_SHENTSIZE + 2;
    let header = image.get(..E_SHNUM + 2).filter(|header| header.starts_with(b"\x7fELF"))?;
    let half = |at: usize| usize::from(u16::from_ne_bytes([header[at], header[at + 1]]));
    let start = usize::from_ne_bytes(header[E_SHOFF..][..WORD].try_into().ok()?);
    start.checked_add(half(E_SHENTSIZE) * half(E_SHNUM))
}
