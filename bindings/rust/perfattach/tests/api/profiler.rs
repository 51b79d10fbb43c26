// SPDX-License-Identifier: MIT
//! Taking profiles, walking them and writing them.

use crate::bpf::create_map;
use crate::support::*;
use perfattach::{Filter, Format, Labels, Profile, Profiler, ProfilerBuilder, Reason, Scope};
use perfattach::{Source, Stack, StackEnd, ThreadState};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::io::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{env, fs, process, thread};

const MAP_TYPE_HASH: u32 = 1;
const NO_SPACE: i32 = 28;
const TOUCH_PAGES: &str = "api::support::touch_pages";

/// Samples every tenth page fault, so the answer does not depend on the machine's load.
fn of_faults<'fd>(filter: impl Into<Filter<'fd>>) -> ProfilerBuilder<'fd> {
    let mut builder = Profiler::builder(filter);
    builder.event("page-faults").sample_period(10);
    builder
}

fn profile_of(profiler: &Profiler, work: impl FnOnce()) -> perfattach::Result<Profile> {
    profiler.start()?;
    work();
    profiler.stop()?;
    profiler.take()
}

fn passes_through(stack: &Stack, function: &str) -> bool {
    stack.frames().unwrap().any(|frame| frame.function == function)
}

#[track_caller]
fn assert_saw_the_faults(profile: &Profile) {
    let stacks = profile.stacks().unwrap().filter(|stack| passes_through(stack, TOUCH_PAGES));
    let weight: u64 = stacks.map(|stack| stack.weight).sum();
    assert!(weight.abs_diff(PAGES) < PAGES / 10, "{weight}: {:?}", profile.info());
}

#[test]
fn a_stack_deeper_than_the_copy_is_cut() -> Outcome {
    require!(perf);
    let profiler = of_faults(Scope::CurrentThread).source(Source::Ring).stack_bytes(64).open()?;
    let profile = profile_of(&profiler, touch_pages)?;
    let stack = profile.stacks()?.next().unwrap();
    assert_eq!((stack.cut, stack.end), (true, StackEnd::CutByCopy));
    Ok(())
}

#[test]
fn a_sleep_is_blocked_wall_clock_time() -> Outcome {
    require!(perf);
    let nap = Duration::from_millis(100);
    let mut builder = Profiler::builder(Scope::CurrentThread);
    builder.wall(true).states([ThreadState::Blocked]).idle_threads(false);
    let profile = profile_of(&builder.open()?, || thread::sleep(nap))?;
    let info = profile.info()?;
    assert!(info.wall && info.polled == (info.source == Source::Ring));
    assert!(
        (nap * 9 / 10..=info.duration).contains(&Duration::from_nanos(info.weight)),
        "{info:?}"
    );
    assert!(profile
        .stacks()?
        .all(|stack| stack.state == ThreadState::Blocked && !stack.idle_thread));
    Ok(())
}

fn walks_stacks(source: Source) -> Outcome {
    let before = SystemTime::now();
    let profiler = of_faults(Scope::CurrentThread).source(source).stack_bytes(16384).open()?;
    let state = profiler.info()?;
    assert_eq!((state.source, state.running, state.stack_bytes), (source, false, 16384));
    let profile = profile_of(&profiler, touch_pages)?;
    assert_eq!(profiler.take()?.stacks()?.len(), 0);
    drop(profiler);
    assert_saw_the_faults(&profile);

    let info = profile.info()?;
    assert_eq!((info.event, info.period, info.source), ("page-faults", 10, source));
    assert_eq!((info.lost, info.weight), (0, 10 * info.reported));
    assert_eq!(profile.stacks()?.map(|stack| stack.count).sum::<u64>(), info.reported);
    assert_eq!((profile.stacks()?.len(), profile.notes()?.len()), (info.stacks, info.notes));
    assert!((before..SystemTime::now()).contains(&info.time) && !info.duration.is_zero());

    let stack = profile.stacks()?.next().unwrap();
    assert_eq!((stack.pid, stack.tid, stack.end), (process::id(), thread_id(), StackEnd::Complete));
    assert!(!stack.cut);
    assert_eq!(PathBuf::from(stack.executable), env::current_exe()?);
    assert_eq!(stack.frames()?.len(), stack.kernel_frames + stack.user_frames);
    let frame = stack.frames()?.find(|frame| frame.function == TOUCH_PAGES).unwrap();
    assert_eq!(frame.address - frame.offset, touch_pages as fn() as usize as u64);
    assert_eq!((frame.file, frame.kernel), (stack.executable, false));
    assert_eq!(frame.to_string(), TOUCH_PAGES);
    Ok(())
}

#[test]
fn walks_stacks_from_bpf() -> Outcome {
    require!(root);
    walks_stacks(Source::Bpf)
}

#[test]
fn walks_stacks_from_the_ring() -> Outcome {
    require!(root);
    walks_stacks(Source::Ring)
}

#[test]
fn options_change_what_a_stack_holds() -> Outcome {
    require!(perf);
    let profiler = of_faults(Scope::CurrentThread).user_names(false).merge_threads(true).open()?;
    let profile = profile_of(&profiler, touch_pages)?;
    let stack = profile.stacks()?.next().unwrap();
    let leaf = stack.frames()?.next().unwrap();
    assert_eq!((stack.tid, leaf.function), (0, ""));
    let folded = String::from_utf8_lossy(profile.render(Format::Folded)?);
    assert!(folded.contains(&format!(";{leaf} ")), "{leaf} is not in {folded}");
    Ok(())
}

#[test]
fn sees_kernel_frames() -> Outcome {
    require!(root);
    let profiler =
        Profiler::builder(Scope::CurrentThread).sample_hz(499).kernel_only(true).open()?;
    let profile = profile_of(&profiler, || {
        spin_until(|| {
            touch_pages();
            profiler.info().unwrap().reported >= 20
        })
    })?;
    assert!(profile.stacks()?.any(|stack| stack.kernel_frames > 0));
    assert!(profile.stacks()?.all(|stack| stack.frames().unwrap().all(|frame| frame.kernel)));
    Ok(())
}

#[test]
fn writes_each_format_in_every_way() -> Outcome {
    require!(perf);
    let profile = profile_of(&of_faults(Scope::CurrentThread).open()?, touch_pages)?;
    for (format, mark) in [
        (Format::Pprof, &b"\x1f\x8b\x08"[..]),
        (Format::Folded, b";api::support::touch_pages"),
        (Format::Json, b"\"count\""),
        (Format::Svg, b"<svg"),
    ] {
        let (mut written, mut received) = (Vec::new(), Vec::new());
        let (sender, mut receiver) = UnixStream::pair()?;
        thread::scope(|scope| {
            scope.spawn(|| profile.write_to(format, &mut written).unwrap());
            scope.spawn(|| profile.write_to_fd(format, sender).unwrap());
            receiver.read_to_end(&mut received)
        })?;
        assert!(written.windows(mark.len()).any(|bytes| bytes == mark), "{format:?}");
        assert!(written == received && written == profile.render(format)?, "{format:?}");
    }

    let full = profile.write_to(Format::Svg, &mut [0; 16][..]).unwrap_err();
    assert_eq!(full.kind(), io::ErrorKind::WriteZero);
    let full = profile.write_to_fd(Format::Svg, fs::File::create("/dev/full")?).unwrap_err();
    assert_eq!(full.raw_os_error(), Some(NO_SPACE));
    assert_eq!(profile.render(Format::Unknown(99)).unwrap_err().reason(), Reason::InvalidArgument);
    Ok(())
}

#[test]
fn filters_and_labels_a_cgroup() -> Outcome {
    require!(cgroups);
    in_own_process("profiler::filters_and_labels_a_cgroup", PathBuf::new, |_| {
        let cgroup = TestCgroup::new();
        let profiler = of_faults(Scope::Cgroup(cgroup.folder.clone())).open()?;
        profiler.label_cgroup(&cgroup.folder, "pod", Some("web"))?;
        profiler.label_cgroup(&cgroup.folder, "gone", Some("soon"))?;
        profiler.label_cgroup(&cgroup.folder, "gone", None)?;
        profiler.label_namespace(fs::metadata("/proc/self/ns/mnt")?.ino(), "app", Some("test"))?;
        let profile = profile_of(&profiler, || {
            touch_pages();
            cgroup.run(touch_pages);
        })?;
        assert_saw_the_faults(&profile);
        let stack = profile.stacks()?.next().unwrap();
        assert_eq!(stack.cgroup_id, cgroup.id());
        let labels: Vec<_> = stack.labels()?.map(|label| (label.key, label.value)).collect();
        assert_eq!(labels, [("app", "test"), ("pod", "web")]);
        Ok(())
    })
}

#[test]
fn filters_by_mount_namespace() -> Outcome {
    require!(root);
    extern "C" {
        fn unshare(flags: i32) -> i32;
    }
    const NEW_MOUNT_NAMESPACE: i32 = 0x20000;
    in_own_process("profiler::filters_by_mount_namespace", PathBuf::new, |_| {
        assert_eq!(unsafe { unshare(NEW_MOUNT_NAMESPACE) }, 0);
        let namespace = fs::metadata("/proc/thread-self/ns/mnt")?.ino();
        let profiler = of_faults(Filter::Namespaces).open()?;
        assert_eq!(profile_of(&profiler, touch_pages)?.info()?.taken, 0);
        profiler.set_namespaces(&[namespace])?;
        let profile = profile_of(&profiler, touch_pages)?;
        assert_saw_the_faults(&profile);
        assert!(profile.stacks()?.all(|stack| stack.mount_namespace == namespace));
        profiler.set_namespaces(&[])?;
        assert_eq!(profile_of(&profiler, touch_pages)?.info()?.taken, 0);

        let empty = create_map(MAP_TYPE_HASH, 8, 4, 16)?;
        let profiler = of_faults(Filter::NamespaceMap(empty.as_fd())).open()?;
        drop(empty);
        assert_eq!(profile_of(&profiler, touch_pages)?.info()?.taken, 0);
        let narrow = create_map(MAP_TYPE_HASH, 4, 4, 16)?;
        let error = Profiler::open(Filter::NamespaceMap(narrow.as_fd())).unwrap_err();
        assert_eq!(error.reason(), Reason::BadMap);
        Ok(())
    })
}

#[test]
fn guards_nest_and_the_timeline_has_their_order() -> Outcome {
    require!(perf);
    let outer = Labels::new([("tenant", "7"), ("step", "outer")])?;
    let mut builder = of_faults(Scope::CurrentThread);
    builder.stack_bytes(512).timeline(true).resource("team=a%2Cb").service_name("shop");
    let profile = profile_of(&builder.open()?, || {
        let guard = outer.enter();
        let inner = guard.labels().with([("step", "inner")]).unwrap().entered();
        touch_pages();
        drop(inner);
        touch_pages();
        drop(guard);
        touch_pages();
    })?;
    let stacks: Vec<_> = profile.stacks()?.collect();
    let mut order: Vec<String> = Vec::new();
    for sample in profile.timeline()?.filter(|at| passes_through(&stacks[at.stack], TOUCH_PAGES)) {
        assert!((profile.info()?.time..profile.info()?.end).contains(&sample.time));
        order.push(stacks[sample.stack].labels()?.map(|label| label.value).collect());
    }
    order.dedup();
    assert_eq!(order, ["inner7", "outer7", ""]);
    let otlp = String::from_utf8_lossy(profile.render(Format::Otlp)?).into_owned();
    assert!(otlp.contains("shop") && otlp.contains("a,b"));

    let endless = (0..).map(|number: u32| (number.to_string(), ""));
    assert_eq!(Labels::new(endless).unwrap_err().reason(), Reason::Limit);
    assert_eq!(Labels::new([("a", "\0")]).unwrap_err().reason(), Reason::InvalidArgument);
    Ok(())
}
