// SPDX-License-Identifier: MIT
//! Loading the library from a path, and doing without it or some of its calls.

use crate::support::*;
use perfattach::{
    load, load_from, load_from_bytes, version, Catalog, Format, Meter, MeterRead, Profiler,
};
use perfattach::{Reason, Scope, Set, Snapshot};
use std::path::{Path, PathBuf};
use std::{fs, io};

const EXPORTS: &str = include_str!("../../../../../src/abi/libperfattach.map");

fn installed() -> PathBuf {
    load().unwrap();
    mapped_file("/libperfattach.so").unwrap()
}

/// A copy of the real library in which the calls that it `lacks` have other names.
fn older_library(file: &str, lacks: impl Fn(&str) -> bool) -> PathBuf {
    let mut bytes = fs::read(installed()).unwrap();
    let names = EXPORTS.lines().filter_map(|line| line.trim().strip_suffix(';'));
    for name in names.filter(|name| name.starts_with("perf") && lacks(name)) {
        // The dynamic symbols' names come first in the file.
        let entry = format!("\0{name}\0");
        let at = bytes.windows(entry.len()).position(|text| text == entry.as_bytes()).unwrap();
        bytes[at + 1] = b'x';
    }
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
    fs::write(&path, bytes).unwrap();
    path
}

#[track_caller]
fn assert_lacks<T>(result: perfattach::Result<T>, call: &str) {
    let error = result.err().expect("the call succeeded");
    assert!(error.reason() == Reason::OldLibrary && error.message().contains(call), "{error:?}");
}

#[test]
fn the_library_and_the_crate_have_one_version() -> Outcome {
    assert_eq!(version()?, env!("CARGO_PKG_VERSION"));
    Ok(())
}

#[test]
fn a_path_is_loaded_once_and_failures_are_forgotten() -> Outcome {
    let name = "loading::a_path_is_loaded_once_and_failures_are_forgotten";
    let copy = || older_library("copy.so", |_| false);
    in_own_process(name, copy, |copy| {
        let libc = mapped_file("/libc.so").unwrap();
        for (path, text) in [
            (Path::new("/nonexistent/libperfattach.so.0"), "install libperfattach"),
            (Path::new("/dev/null"), "install libperfattach"),
            (Path::new(""), "empty"),
            (Path::new("a\0b"), "NUL"),
            (&libc, "it is not libperfattach"),
        ] {
            let error = unsafe { load_from(path) }.unwrap_err();
            assert!(
                error.reason() == Reason::NoLibrary && error.message().contains(text),
                "{error}"
            );
            assert_eq!(io::Error::from(error).kind(), io::ErrorKind::NotFound);
        }
        unsafe { load_from(&copy) }?;
        unsafe { load_from(&copy) }?;
        load()?;
        assert_eq!(mapped_file("/libperfattach.so"), None);
        assert!(unsafe { load_from(libc) }.unwrap_err().message().contains("is in use"));
        Ok(())
    })
}

#[test]
fn bytes_are_loaded_once_and_leave_nothing_behind() -> Outcome {
    require!(perf);
    let name = "loading::bytes_are_loaded_once_and_leave_nothing_behind";
    let copy = || older_library("bytes.so", |_| false);
    in_own_process(name, copy, |copy| {
        let image = fs::read(&copy)?;
        let other = fs::read(mapped_file("/libgcc_s.so").unwrap())?;
        let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let before = descriptors();
        for (bytes, text) in [
            (&[][..], "not a whole ELF file"),
            (&image[..image.len() / 2], "not a whole ELF file"),
            (&[b'x'; 400], "not a whole ELF file"),
            // It stays loaded, under the path that the next would get.
            (&other, "it is not libperfattach"),
        ] {
            let error = unsafe { load_from_bytes(bytes) }.unwrap_err();
            assert!(
                error.reason() == Reason::NoLibrary && error.message().contains(text),
                "{error}"
            );
        }
        unsafe { load_from_bytes(&image) }?;
        unsafe { load_from_bytes(&image) }?;
        assert!(unsafe { load_from_bytes(&other) }.unwrap_err().message().contains("is in use"));
        assert!(unsafe { load_from(&copy) }.unwrap_err().message().contains("is in use"));
        assert_eq!(descriptors(), before);
        drop(image);

        let set = Set::open(Scope::CurrentThread, "page-faults")?;
        set.start()?;
        touch_pages();
        assert_about_pages(set.read()?[0].value());
        assert!(fs::read_to_string("/proc/self/maps")?.contains("/memfd:libperfattach"));
        Ok(())
    })
}

#[test]
fn the_librarys_symbols_stay_local() {
    extern "C" {
        fn dlsym(handle: *const u8, name: *const u8) -> *const u8;
    }
    load().unwrap();
    let is_global = |name: &[u8]| !unsafe { dlsym(std::ptr::null(), name.as_ptr()) }.is_null();
    assert!(is_global(b"malloc\0"));
    assert!(!is_global(b"perf_set_open\0") && !is_global(b"libbpf_set_print\0"));
}

#[test]
fn an_older_library_fails_only_the_calls_that_it_lacks() -> Outcome {
    require!(perf);
    let name = "loading::an_older_library_fails_only_the_calls_that_it_lacks";
    let lacks =
        |call: &str| call == "perf_set_reset" || call.contains("meter") || call.contains("snap");
    in_own_process(
        name,
        || older_library("no-meter.so", lacks),
        |older| {
            unsafe { load_from(older) }?;
            assert_lacks(Meter::builder().open("page-faults"), "perfattach_meter_open");
            assert_lacks(Snapshot::new(), "perfattach_snapshot_open");
            let set = Set::open(Scope::CurrentThread, "page-faults")?;
            set.start()?;
            touch_pages();
            assert_lacks(set.reset(), "lacks perf_set_reset; install");
            assert_about_pages(set.read()?[0].value());
            Ok(())
        },
    )
}

#[test]
fn no_missing_call_panics_not_even_a_close() -> Outcome {
    require!(root);
    let name = "loading::no_missing_call_panics_not_even_a_close";
    let lacks = |call: &str| !["_open", "_take", "_version"].iter().any(|end| call.ends_with(end));
    in_own_process(
        name,
        || older_library("only-opens.so", lacks),
        |older| {
            unsafe { load_from(older) }?;
            assert_eq!(Reason::Unknown(999).name(), "unknown");
            assert_lacks(Catalog::open()?.entries(), "perfattach_catalog_get_entries");

            let set = Set::open(Scope::CurrentThread, "page-faults")?;
            assert_lacks(set.read(), "perf_set_group_read");
            assert_lacks(set.info(), "perf_set_get_info");
            assert_lacks(set.descriptors(), "perf_set_get_fds");

            let (meter, read) = (Meter::builder().open("page-faults")?, MeterRead::new());
            assert_lacks(meter.read_totals(read, &mut Vec::new()), "perfattach_meter_read_totals");
            assert_lacks(meter.read_cgroups(read, &mut Snapshot::new()?), "meter_read_cgroups");

            let profile = Profiler::open(Scope::CurrentThread)?.take()?;
            assert_lacks(profile.stacks(), "perfattach_profile_get_stacks");
            assert_lacks(profile.notes(), "perfattach_profile_get_notes");
            let error = profile.write_to(Format::Json, io::sink()).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::Unsupported);
            Ok(())
        },
    )
}
