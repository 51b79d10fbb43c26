// SPDX-License-Identifier: MIT
//! The C library's calling conventions, each stated once.

use crate::sys::{self, Library};
use crate::{Error, Reason, Result};
use std::ffi::{CStr, CString, OsStr};
use std::fmt;
use std::mem::{size_of, MaybeUninit};
use std::os::raw::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::time::Duration;

/// Returns a function of the library, or an error if the library is too old to have it.
macro_rules! function {
    ($library:expr, $name:ident) => {
        $library.$name.ok_or_else(|| $crate::Error::old_library(stringify!($name)))
    };
}

/// Calls a function whose last parameter is the error, and returns its count. It is unsafe.
///
/// `call!(handle.name(..))` passes the handle first, and `call!(library, name(..))` passes no
/// handle.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match function!($library, $name) {
            Ok(function) => {
                let mut error = std::mem::MaybeUninit::uninit();
                let result = function($($argument,)* error.as_mut_ptr());
                $crate::ffi::outcome(result, &error)
            }
            Err(error) => Err(error),
        }
    };
    ($owner:ident.$name:ident($($argument:expr),* $(,)?)) => {
        call!($owner.handle.library, $name($owner.handle.as_ptr() $(, $argument)*))
    };
}

/// Calls a function that describes a handle in one struct, and returns the struct. It is unsafe.
macro_rules! get_info {
    ($owner:ident.$name:ident) => {{
        let mut info = Default::default();
        let size = std::mem::size_of_val(&info);
        call!($owner.$name(&mut info, size)).map(|_| info)
    }};
}

/// Calls a function whose last arguments are an array, its capacity and its element size. It is
/// unsafe.
macro_rules! get_list {
    ($owner:ident.$name:ident($($argument:expr),*), $expected:expr) => {
        $crate::ffi::collect($expected, |first, capacity, size| {
            call!($owner.$name($($argument,)* first, capacity, size))
        })
    };
}

/// The initial capacity of a list whose length is not known beforehand.
pub(crate) const USUAL_LENGTH: usize = 64;

/// # Safety
///
/// `error` was passed to the call that returned `result`.
#[inline(always)]
pub(crate) unsafe fn outcome(
    result: c_int,
    error: &MaybeUninit<sys::perfattach_error>,
) -> Result<usize> {
    // SAFETY: a call that fails writes the whole error.
    usize::try_from(result).map_err(|_| Error::from_raw(unsafe { error.assume_init_ref() }))
}

/// Owns an object of the library.
pub(crate) struct Handle<T> {
    pub library: &'static Library,
    pointer: *mut T,
    close: Option<unsafe extern "C" fn(*mut T)>,
}

impl<T> Handle<T> {
    /// # Safety
    ///
    /// If `open` succeeds, it has stored a new object that `close` frees.
    pub unsafe fn open(
        library: &'static Library,
        close: Option<unsafe extern "C" fn(*mut T)>,
        open: impl FnOnce(*mut *mut T) -> Result<usize>,
    ) -> Result<Self> {
        let mut pointer = ptr::null_mut();
        open(&mut pointer)?;
        Ok(Self { library, pointer, close })
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.pointer
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if let Some(close) = self.close {
            // SAFETY: access is exclusive, so no call is in progress and no string is borrowed.
            unsafe { close(self.pointer) }
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Pointer::fmt(&self.pointer, formatter)
    }
}

/// Replaces the contents of `rows`, and grows it until they fit: CPUs can come online between
/// asking for a size and using it. A failure leaves it empty.
///
/// # Safety
///
/// `call` takes an array, its capacity and its element size, and returns how many it initialised.
#[inline(always)]
pub(crate) unsafe fn fill<T>(
    rows: &mut Vec<T>,
    expected: usize,
    mut call: impl FnMut(*mut T, usize, usize) -> Result<usize>,
) -> Result<()> {
    rows.clear();
    rows.reserve(expected);
    loop {
        match call(rows.as_mut_ptr(), rows.capacity(), size_of::<T>()) {
            Ok(length) => {
                // SAFETY: guaranteed by the caller.
                unsafe { rows.set_len(length) };
                return Ok(());
            }
            Err(error) => grow_after(error, rows)?,
        }
    }
}

#[cold]
fn grow_after<T>(error: Error, rows: &mut Vec<T>) -> Result<()> {
    let larger = rows.capacity().saturating_mul(2).max(USUAL_LENGTH);
    if error.reason() == Reason::Capacity && rows.try_reserve(larger).is_ok() {
        Ok(())
    } else {
        Err(error)
    }
}

/// # Safety
///
/// As for [`fill`].
pub(crate) unsafe fn collect<T>(
    expected: usize,
    call: impl FnMut(*mut T, usize, usize) -> Result<usize>,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    // SAFETY: guaranteed by the caller.
    unsafe { fill(&mut rows, expected, call) }.map(|()| rows)
}

/// Borrows a string from the library. `pointer` is null in a member that an older library does not
/// know.
///
/// # Safety
///
/// `pointer` is null, or its string ends with a NUL and stays unchanged for `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char) -> &'a str {
    if pointer.is_null() {
        return "";
    }
    // SAFETY: guaranteed by the caller.
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap_or("\u{fffd}")
}

/// A string for the library, or null.
pub(crate) struct Argument(Option<CString>);

impl Argument {
    pub fn new(what: &str, text: impl AsRef<OsStr>) -> Result<Self> {
        CString::new(text.as_ref().as_bytes()).map(|text| Self(Some(text))).map_err(|error| {
            let offset = error.nul_position();
            Error::invalid_argument(format!("{what} holds a NUL byte at offset {offset}"))
        })
    }

    pub fn optional(what: &str, text: Option<impl AsRef<OsStr>>) -> Result<Self> {
        text.map_or(Ok(Self(None)), |text| Self::new(what, text))
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.0.as_deref().map_or(ptr::null(), CStr::as_ptr)
    }
}

/// Narrows an index or size. The largest `u32` is refused too, as to the library it means "all".
#[inline(always)]
pub(crate) fn narrow(what: &str, number: usize) -> Result<u32> {
    match u32::try_from(number) {
        Ok(number) if number != u32::MAX => Ok(number),
        _ => Err(Error::out_of_range(what, number)),
    }
}

/// Rounds up, so that a short time does not become 0.
pub(crate) fn milliseconds(time: Duration) -> i32 {
    ((time.as_nanos() + 999_999) / 1_000_000).try_into().unwrap_or(i32::MAX)
}

/// The library writes -1 for no CPU, thread or event.
#[inline]
pub(crate) fn unless_negative(number: i32) -> Option<u32> {
    u32::try_from(number).ok()
}

pub(crate) fn set_flag(flags: &mut u32, flag: u32, wanted: bool) {
    *flags = if wanted { *flags | flag } else { *flags & !flag };
}
