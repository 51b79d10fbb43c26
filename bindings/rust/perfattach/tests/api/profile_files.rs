// SPDX-License-Identifier: MIT
//! Reading, merging and comparing profiles.

use crate::support::*;
use perfattach::{Format, FrameKind, Profile, Profiler, Reason, Scope, StackEnd};
use std::io::Write;
use std::os::unix::net::UnixStream;

const OLD: &[u8] = b"app;main;parse 3\napp;main;draw 4\n";
const NEW: &[u8] = b"app;main;parse 10\n";

fn values_of(profile: &Profile, leaf: &str) -> Vec<u64> {
    let mut stacks = profile.stacks().unwrap();
    let stack = stacks.find(|stack| stack.frames().unwrap().next().unwrap().function == leaf);
    stack.unwrap().values().unwrap()
}

#[test]
fn bytes_readers_and_descriptors_read_alike() -> Outcome {
    let (mut writer, reader) = UnixStream::pair()?;
    writer.write_all(OLD)?;
    drop(writer);
    let from_fd = Profile::read_from_fd(reader, "old")?;
    for profile in [Profile::parse(OLD, "old")?, Profile::read_from(OLD, "old")?, from_fd] {
        let info = profile.info()?;
        assert_eq!((info.title, info.reported, info.comparison), ("old", 7, false));
        assert_eq!(profile.stacks()?.next().unwrap().end, StackEnd::Unstated);
    }
    let error = Profile::parse(b"\x1f\x8b\x08 cut", "cut.pb.gz").unwrap_err();
    assert!(error.reason() == Reason::Syntax && error.message().contains("cut.pb.gz"), "{error}");
    Ok(())
}

#[test]
fn frames_have_their_kind_and_runtime() -> Outcome {
    use FrameKind::{Interpreted, Jit, Kernel, Native};
    let json =
        br#"[{"count":1,"comm":"app","kernelStack":["fault"],"userStack":["hot","cold","main"],
        "userKinds":["jit","interpreted","native"],"userRuntimes":["jvm","jvm",""]}]"#;
    let profile = Profile::parse(json, "")?;
    let frames = profile.stacks()?.next().unwrap().frames()?;
    let kinds: Vec<_> = frames.map(|frame| (frame.kind, frame.runtime)).collect();
    assert_eq!(kinds, [(Kernel, ""), (Jit, "jvm"), (Interpreted, "jvm"), (Native, "")]);
    assert_eq!(profile.render(Format::Annotated)?, b"app;main;cold_[0];hot_[j];fault_[k] 1\n");
    Ok(())
}

#[test]
fn folded_values_are_counts_only_if_the_caller_says_so() -> Outcome {
    let (old, new) = (Profile::parse(OLD, "")?, Profile::parse(NEW, "")?);
    assert!(old.stacks()?.all(|stack| stack.comm_may_be_function));
    assert!(Profile::compare(&old, &new)?.info()?.unknown_unit);
    assert!(!Profile::compare_counts(&old, &new)?.info()?.unknown_unit);
    Ok(())
}

#[test]
fn profiles_merge_and_compare() -> Outcome {
    let (old, new) = (Profile::parse(OLD, "")?, Profile::parse(NEW, "")?);
    let (merged, comparison) = (Profile::merge([&old, &new, &new])?, Profile::compare(&old, &new)?);
    drop((old, new));
    assert_eq!((values_of(&merged, "parse")[0], merged.value_types()?[0].total), (23, 27));
    assert!(comparison.info()?.comparison);
    assert_eq!(values_of(&comparison, "parse"), [10, 10, 3, 3]);
    assert_eq!(values_of(&comparison, "draw"), [0, 0, 4, 4]);
    assert_eq!(Profile::merge([]).unwrap_err().reason(), Reason::InvalidArgument);
    Ok(())
}

#[test]
fn several_events_and_the_title_survive_a_file() -> Outcome {
    require!(perf);
    let mut builder = Profiler::builder(Scope::CurrentThread);
    builder.frame_pointers(true); // Copies of the stack could fill the buffer of a loaded machine.
    let profiler =
        builder.event("{page-faults,minor-faults}").sample_period(10).title("faults").open()?;
    profiler.start()?;
    touch_pages();
    profiler.stop()?;
    let taken = profiler.take()?;
    assert_eq!(taken.info()?.lost, 0);
    for profile in [&taken, &Profile::parse(taken.render(Format::Pprof)?, "a file")?] {
        assert_eq!(profile.info()?.title, "faults");
        let names: Vec<_> = profile.value_types()?.iter().map(|kind| kind.name).collect();
        assert_eq!(names, ["samples", "page-faults", "minor-faults"]);
        let values = values_of(profile, "api::support::touch_pages");
        assert!(values[1..].iter().all(|sum| sum.abs_diff(PAGES) < PAGES / 10), "{values:?}");
    }
    Ok(())
}
