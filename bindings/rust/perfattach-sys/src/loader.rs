// SPDX-License-Identifier: MIT
//! Loads the library once for the process.

use crate::memfd;
use crate::table::Identity;
use crate::{Library, LoadError, SONAME};
use std::collections::hash_map::DefaultHasher;
use std::ffi::{c_void, CStr, CString};
use std::hash::Hasher;
use std::os::raw::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::io::AsRawFd;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

const RTLD_NOW: c_int = 2;
const RTLD_LOCAL: c_int = 0;
const RTLD_NOLOAD: c_int =
    if cfg!(any(target_arch = "mips", target_arch = "mips64")) { 8 } else { 4 };

extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
    #[cfg(feature = "pkg-config")]
    fn perfattach_version() -> *const c_char;
}

// Set once and never freed. A lock is avoided, as a fork could copy it while it is held.
static LOADED: AtomicPtr<Library> = AtomicPtr::new(ptr::null_mut());

const IN_USE: &str = "another libperfattach is in use; choose one before any other call";

pub(crate) fn load() -> Result<&'static Library, LoadError> {
    if let Some(library) = loaded() {
        return Ok(library);
    }
    // This one reference makes the linker record the library, which dlopen then finds by its
    // SONAME. Linking every function would keep a program from starting with an older library.
    #[cfg(feature = "pkg-config")]
    // SAFETY: it has no preconditions.
    let _ = unsafe { perfattach_version() };

    // SAFETY: the system's library of this name is trusted, as it is by a linked program.
    unsafe { open_file(Path::new(SONAME)) }.map(publish)
}

/// # Safety
///
/// As for [`Library::load_from`].
pub(crate) unsafe fn load_from(path: &Path) -> Result<&'static Library, LoadError> {
    let in_use_error = || LoadError::new(format_args!("{path:?}"), IN_USE);
    // SAFETY: the caller vouches for the file.
    let wanted = unsafe {
        match in_use()? {
            Some(_) => open(path, RTLD_NOLOAD).map_err(|_| in_use_error()),
            None => open_file(path),
        }
    }?;
    publish_only(wanted).ok_or_else(in_use_error)
}

/// # Safety
///
/// As for [`Library::load_from_bytes`].
pub(crate) unsafe fn load_from_bytes(image: &[u8]) -> Result<&'static Library, LoadError> {
    let error = |cause: &str| LoadError::new("the library from memory", cause);
    let mut hasher = DefaultHasher::new();
    hasher.write(image);
    let identity = Identity::Image(hasher.finish());
    if let Some(library) = in_use()? {
        return if library.identity == identity { Ok(library) } else { Err(error(IN_USE)) };
    }
    require_loader().map_err(error)?;
    // SAFETY: the caller vouches for the bytes.
    let library = unsafe { open_image(image) }.map_err(|cause| {
        error(&format!(
            "{cause}; it needs /proc, and the portable {SONAME} for this program's C library and \
             architecture"
        ))
    })?;
    publish_only(Library { identity, ..library }).ok_or_else(|| error(IN_USE))
}

fn in_use() -> Result<Option<&'static Library>, LoadError> {
    if cfg!(feature = "pkg-config") {
        load().map(Some)
    } else {
        Ok(loaded())
    }
}

fn loaded() -> Option<&'static Library> {
    // SAFETY: it is null, or a box that `publish` leaked.
    unsafe { LOADED.load(Ordering::Acquire).as_ref() }
}

/// Returns the first library that any thread published.
fn publish(library: Library) -> &'static Library {
    let ours = Box::into_raw(Box::new(library));
    match LOADED.compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire) {
        // SAFETY: from now on it is neither changed nor freed.
        Ok(_) => unsafe { &*ours },
        // SAFETY: no other thread has seen `ours`, and `theirs` is neither changed nor freed.
        Err(theirs) => unsafe {
            drop(Box::from_raw(ours));
            &*theirs
        },
    }
}

/// Returns `None` if another thread has published another library.
fn publish_only(library: Library) -> Option<&'static Library> {
    let identity = library.identity;
    Some(publish(library)).filter(|first| first.identity == identity)
}

// In a static program, glibc's dlopen succeeds, but brings in a second C library that then crashes.
fn require_loader() -> Result<(), &'static str> {
    if cfg!(target_feature = "crt-static") {
        return Err("a statically linked program cannot load it; use the crate's static feature");
    }
    Ok(())
}

/// # Safety
///
/// As for [`Library::load_from`].
unsafe fn open_file(path: &Path) -> Result<Library, LoadError> {
    let error = |cause: &str| LoadError::new(format_args!("{path:?}"), cause);
    require_loader().map_err(error)?;
    let remedy = "install libperfattach and run ldconfig, or put its folder in LD_LIBRARY_PATH";
    // SAFETY: guaranteed by the caller.
    unsafe { open(path, 0) }.map_err(|cause| error(&format!("{cause}; {remedy}")))
}

/// # Safety
///
/// As for [`Library::load_from_bytes`].
unsafe fn open_image(image: &[u8]) -> Result<Library, String> {
    let file = memfd::with_library(image)?;
    // The loader identifies a library by its path, and file descriptor numbers are reused. So add
    // "./" until no loaded library has the path, and leave the plain path for other code to use.
    let mut folder = String::from("/proc/self/fd/");
    loop {
        folder += "./";
        let path = format!("{folder}{}", file.as_raw_fd());
        // SAFETY: the first call loads nothing, and the caller vouches for what the second does.
        unsafe {
            if handle_of(path.as_ref(), RTLD_NOLOAD).is_err() {
                return open(path.as_ref(), 0);
            }
        }
    }
}

/// # Safety
///
/// As for [`Library::load_from`].
unsafe fn open(path: &Path, flags: c_int) -> Result<Library, String> {
    // SAFETY: the caller vouches for the file.
    let library = unsafe { Library::resolve(handle_of(path, flags)?) };
    match library.perfattach_version {
        Some(_) => Ok(library),
        None => Err("it is not libperfattach".into()),
    }
}

/// # Safety
///
/// Unless the flags have `RTLD_NOLOAD`, it runs the file's code.
unsafe fn handle_of(path: &Path, flags: c_int) -> Result<*mut c_void, String> {
    let name = CString::new(path.as_os_str().as_bytes())
        .ok()
        .filter(|name| !name.as_bytes().is_empty())
        .ok_or("the path is empty or holds a NUL byte")?;
    // SAFETY: the caller vouches for the file, and dlerror's text is copied at once.
    unsafe {
        let handle = dlopen(name.as_ptr(), RTLD_NOW | RTLD_LOCAL | flags);
        if !handle.is_null() {
            return Ok(handle);
        }
        let text = dlerror();
        Err(if text.is_null() {
            "not found".into()
        } else {
            CStr::from_ptr(text).to_string_lossy().into()
        })
    }
}

/// # Safety
///
/// `handle` is from dlopen, and `name` ends with a NUL.
pub(crate) unsafe fn symbol(handle: *mut c_void, name: &str) -> *mut c_void {
    // SAFETY: guaranteed by the caller. The dlerror call clears the error of a failed lookup.
    unsafe {
        let address = dlsym(handle, name.as_ptr().cast());
        dlerror();
        address
    }
}
