// SPDX-License-Identifier: MIT
//! Loads the library once for the process.

use crate::Library;
use std::ffi::{c_void, CStr, CString};
use std::os::raw::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{error, fmt, ptr};

/// The name that the dynamic loader is asked for.
pub const SONAME: &str = "libperfattach.so.0";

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

// Set once and never freed. It is no lock, as a fork could copy one while it is held.
static LOADED: AtomicPtr<Library> = AtomicPtr::new(ptr::null_mut());

/// Why the library could not be loaded, and what to do about it.
#[derive(Clone, Debug)]
pub struct LoadError(String);

impl LoadError {
    fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("cannot load {path:?}: {cause}"))
    }

    fn not_installed(path: &Path, cause: &str) -> Self {
        let remedy = "install libperfattach and run ldconfig, or put its folder in LD_LIBRARY_PATH";
        Self::new(path, format_args!("{cause}; {remedy}"))
    }

    fn another_is_loaded(path: &Path) -> Self {
        Self::new(path, "another libperfattach is in use; choose one before any other call")
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl error::Error for LoadError {}

impl Library {
    /// Gives the library in use, or else loads [`SONAME`] from the loader's path.
    ///
    /// It is never unloaded. A failure is not remembered, so a later call can succeed.
    pub fn load() -> Result<&'static Self, LoadError> {
        if let Some(library) = loaded() {
            return Ok(library);
        }
        // This one reference makes the linker record the library, which dlopen then finds by its
        // SONAME. Linking every function would keep a program from starting with an older one.
        #[cfg(feature = "pkg-config")]
        // SAFETY: it has no preconditions.
        let _ = unsafe { perfattach_version() };

        // SAFETY: what the system has under this name is trusted, as it is by a linked program.
        unsafe { open(Path::new(SONAME), 0) }.map(publish)
    }

    /// Loads the library from `path`, for the rest of the process's life.
    ///
    /// It fails if a library from another file is in use, as the linked one always is with the
    /// `pkg-config` feature.
    ///
    /// # Safety
    ///
    /// Loading a file runs its code. If `path` is a shared library, it must be libperfattach, with
    /// the SONAME of these bindings.
    pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<&'static Self, LoadError> {
        let path = path.as_ref();
        let in_use = if cfg!(feature = "pkg-config") { Some(Self::load()?) } else { loaded() };
        // SAFETY: the caller vouches for the file.
        let wanted = unsafe {
            match in_use {
                Some(_) => open(path, RTLD_NOLOAD).map_err(|_| LoadError::another_is_loaded(path)),
                None => open(path, 0),
            }
        }?;
        let identity = wanted.identity;
        Some(publish(wanted))
            .filter(|library| library.identity == identity)
            .ok_or_else(|| LoadError::another_is_loaded(path))
    }
}

fn loaded() -> Option<&'static Library> {
    // SAFETY: it is null, or a box that `publish` gave up for good.
    unsafe { LOADED.load(Ordering::Acquire).as_ref() }
}

/// Gives the first library that any thread published.
fn publish(library: Library) -> &'static Library {
    let ours = Box::into_raw(Box::new(library));
    match LOADED.compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire) {
        // SAFETY: from now on it is neither changed nor freed.
        Ok(_) => unsafe { &*ours },
        // SAFETY: nobody else has seen ours, and theirs is neither changed nor freed.
        Err(theirs) => unsafe {
            drop(Box::from_raw(ours));
            &*theirs
        },
    }
}

/// # Safety
///
/// As for [`Library::load_from`].
unsafe fn open(path: &Path, flags: c_int) -> Result<Library, LoadError> {
    let name = CString::new(path.as_os_str().as_bytes())
        .ok()
        .filter(|name| !name.as_bytes().is_empty())
        .ok_or_else(|| LoadError::new(path, "the path is empty or holds a NUL byte"))?;
    // SAFETY: the caller vouches for the file, and dlerror's text is copied at once.
    let library = unsafe {
        let handle = dlopen(name.as_ptr(), RTLD_NOW | RTLD_LOCAL | flags);
        if handle.is_null() {
            let text = dlerror();
            let cause = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy());
            return Err(LoadError::not_installed(path, cause.as_deref().unwrap_or("not found")));
        }
        Library::resolve(handle)
    };
    match library.perfattach_version {
        Some(_) => Ok(library),
        None => Err(LoadError::not_installed(path, "it is not libperfattach")),
    }
}

/// # Safety
///
/// `handle` is from dlopen, and `name` ends with a NUL.
pub(crate) unsafe fn symbol(handle: *mut c_void, name: &str) -> *mut c_void {
    // SAFETY: the caller's promise. A miss is not left for the next caller of dlerror to find.
    unsafe {
        let address = dlsym(handle, name.as_ptr().cast());
        dlerror();
        address
    }
}
