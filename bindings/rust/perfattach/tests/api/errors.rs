// SPDX-License-Identifier: MIT
//! Errors, and input that Rust can express but C cannot.

use crate::support::*;
use perfattach::{sys, Error, Meter, Profiler, Reason, Scope, Set, SetRead, State};
use std::ffi::CStr;
use std::io;

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: perfattach::Result<T>, text: &str) {
    let error = result.unwrap_err();
    assert!(
        error.reason() == Reason::InvalidArgument && error.message().contains(text),
        "{error:?}"
    );
}

#[test]
fn an_error_has_its_details_and_converts() -> Outcome {
    require!(perf);
    let error = Set::open(Scope::CurrentThread, "dummy,software/config=9999/").unwrap_err();
    assert_eq!((error.reason(), error.event()), (Reason::Unsupported, Some(1)), "{error:?}");
    let kind = io::Error::from_raw_os_error(error.raw_os_error().unwrap()).kind();
    let converted = io::Error::from(error.clone());
    assert_eq!((converted.kind(), converted.to_string()), (kind, error.to_string()));
    assert_eq!(converted.get_ref().unwrap().downcast_ref::<Error>(), Some(&error));
    Ok(())
}

#[test]
fn every_reason_of_the_library_has_a_variant_of_its_name() -> Outcome {
    let name_in_c = sys::Library::load()?.perfattach_reason_name.unwrap();
    assert_eq!(Reason::from_raw(0), None);
    for number in 1..1000 {
        let name = unsafe { CStr::from_ptr(name_in_c(number)) }.to_str()?;
        let reason = Reason::from_raw(number).unwrap();
        assert_eq!(reason.name(), name);
        assert_eq!(reason == Reason::Unknown(number), name == "unknown", "{name}");
    }
    Ok(())
}

#[test]
fn a_newer_librarys_values_are_kept() {
    assert_eq!(State::from(77), State::Unknown(77));
    assert_eq!(u32::from(State::Unknown(77)), 77);
}

#[test]
fn a_nul_byte_never_shortens_a_string() {
    assert_refused(Set::open(Scope::CurrentThread, "dummy\0,x"), "NUL byte at offset 5");
    assert_refused(Set::open(Scope::Cgroup("/\0x".into()), "dummy"), "cgroup's path");
    assert_refused(Set::builder(Scope::System).cpus("0\0").dry_run("dummy"), "CPU list");
    assert_refused(Profiler::builder(Scope::CurrentThread).event("dummy\0").open(), "event's name");
    assert_refused(Meter::builder().cgroups(["/", "/\0"]).open("dummy"), "cgroup's path");
}

#[test]
fn a_large_number_never_wraps_or_means_all() -> Outcome {
    require!(perf);
    let set = Set::open(Scope::CurrentThread, "dummy")?;
    for index in [1, u32::MAX as usize, usize::MAX / 2 + 1, usize::MAX] {
        let text = index.to_string();
        let mut counts = set.read()?;
        assert_refused(set.read_into(SetRead::new().group(index), &mut counts), &text);
        assert!(counts.is_empty());
        assert_refused(set.explain(index), &text);
        assert_refused(set.descriptors_of(index), &text);
    }
    assert_refused(Set::open(Scope::Process(u32::MAX), "dummy"), "pid 4294967295");
    assert_refused(Meter::builder().max_cgroups(usize::MAX).open("dummy"), "max_cgroups");
    assert_refused(Profiler::builder(Scope::System).stack_bytes(usize::MAX).open(), "stack_bytes");
    Ok(())
}

#[test]
fn an_event_string_cannot_pass_a_pointer() {
    for pmu in ["uprobe", "kprobe"] {
        let error = Set::open(Scope::CurrentThread, &format!("{pmu}/config1=0x10/")).unwrap_err();
        let exists = std::path::Path::new("/sys/bus/event_source/devices").join(pmu).exists();
        let cause = if exists { "write probes as" } else { "no PMU" };
        assert!(error.message().contains(cause), "{error}");
    }
}
