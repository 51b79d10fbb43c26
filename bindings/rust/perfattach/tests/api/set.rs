// SPDX-License-Identifier: MIT
//! Opening, reading and inspecting sets.

use crate::support::*;
use perfattach::{Attachment, CountFlags, Reason, Scope, Set, SetRead, State};
use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

fn started(scope: Scope, events: &str) -> perfattach::Result<Set> {
    let set = Set::open(scope, events)?;
    set.start().map(|()| set)
}

#[test]
fn counts_only_while_started() -> Outcome {
    require!(perf);
    let set = Set::open(Scope::CurrentThread, "page-faults:u")?;
    touch_pages();
    let idle = set.read()?[0];
    assert_eq!((idle.value(), idle.state()), (None, State::NotCounted));
    assert_eq!(idle.to_string(), "<not counted>");
    assert_eq!(set.explain(0)?.unwrap().reason(), Reason::Idle);

    set.start()?;
    assert!(set.info()?.running);
    touch_pages();
    set.stop()?;
    touch_pages();
    let count = set.read()?[0];
    assert_about_pages(count.value());
    assert_eq!((count.state(), count.flags()), (State::Exact, CountFlags::USER_ONLY));
    assert_eq!((count.value(), count.cpu()), (Some(count.raw()), None));
    assert!(count.enabled() == count.running() && !count.running().is_zero());
    assert_eq!(format!("{count:>6}"), format!("  {}", count.raw()));
    assert_eq!(set.explain(0)?, None);

    set.reset()?;
    assert_eq!(set.read()?[0].value(), None);
    Ok(())
}

#[test]
fn reads_groups_deltas_and_cpus() -> Outcome {
    require!(perf);
    let set = Set::builder(Scope::CurrentThread).per_cpu(true).open("task-clock,page-faults")?;
    let cpus = set.cpus()?;
    let faults = SetRead::new().group(1);
    let mut counts = Vec::new();
    let mut sum_of = |read, rows| {
        set.read_into(read, &mut counts).unwrap();
        assert_eq!(counts.len(), rows);
        assert!(counts.iter().all(|count| count.event() == 1));
        counts.iter().filter_map(|count| count.value()).sum::<u64>()
    };
    set.start()?;
    touch_pages();
    let first = sum_of(faults.delta(), 1);
    touch_pages();
    set.stop()?;
    let second = sum_of(faults.delta().per_cpu(), cpus.len());

    assert_about_pages(Some(first));
    assert_about_pages(Some(second));
    assert_eq!(sum_of(faults, 1), first + second);
    assert_eq!(sum_of(faults.per_cpu(), cpus.len()), first + second);
    assert!(counts.iter().zip(&cpus).all(|(count, cpu)| count.cpu() == Some(cpu.number)));
    assert_eq!(set.refresh()?, 0);
    Ok(())
}

#[test]
fn a_read_grows_its_vector_and_loses_no_interval() -> Outcome {
    require!(perf);
    let events = vec!["page-faults"; 70].join(",");
    let set = Set::builder(Scope::CurrentThread).per_cpu(true).open(&events)?;
    set.start()?;
    touch_pages();
    let mut counts = Vec::new();
    set.read_into(SetRead::new().delta().per_cpu(), &mut counts)?;
    assert_eq!(counts.len(), 70 * set.cpus()?.len());
    assert_about_pages(Some(counts.iter().filter_map(|count| count.value()).sum::<u64>() / 70));
    assert_eq!((set.events()?.len(), set.groups()?.len()), (70, 70));
    assert_eq!(set.descriptors()?.len(), set.info()?.descriptors);
    Ok(())
}

#[test]
fn scopes_choose_the_threads() -> Outcome {
    require!(perf);
    in_own_process("set::scopes_choose_the_threads", PathBuf::new, |_| {
        let process = started(Scope::CurrentProcess, "page-faults")?;
        let by_id = started(Scope::Thread(thread_id()), "page-faults")?;
        let family = Set::builder(Scope::CurrentThread).children(true).open("page-faults")?;
        family.start()?;
        thread::spawn(touch_pages).join().unwrap();
        assert_about_pages(process.read()?[0].value());
        assert_about_pages(family.read()?[0].value());
        assert!(by_id.read()?[0].value().unwrap() < PAGES / 10);
        Ok(())
    })
}

#[test]
fn counts_another_process_from_its_exec() -> Outcome {
    require!(perf);
    let mut shell = Command::new("sh");
    shell.args(["-c", "echo; read line; exec true"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = shell.spawn()?;
    child.stdout.take().unwrap().read_exact(&mut [0])?;
    let set = Set::builder(Scope::Process(child.id())).start_on_exec(true).open("page-faults")?;
    assert_eq!(set.read()?[0].value(), None);
    child.stdin.take().unwrap().write_all(b"\n")?;
    child.wait()?;
    set.refresh()?;
    let count = set.read()?[0];
    assert!(count.value() > Some(0) && count.flags().contains(CountFlags::ENDED), "{count:?}");
    Ok(())
}

#[test]
fn counts_a_cgroup() -> Outcome {
    require!(cgroups);
    in_own_process("set::counts_a_cgroup", PathBuf::new, |_| {
        let cgroup = TestCgroup::new();
        let set = started(Scope::Cgroup(cgroup.folder.clone()), "page-faults")?;
        cgroup.run(touch_pages);
        touch_pages();
        assert_about_pages(set.read()?[0].value());
        Ok(())
    })
}

#[test]
fn describes_itself() -> Outcome {
    require!(perf);
    let events = "{task-clock,page-faults},minor-faults";
    let mut builder = Set::builder(Scope::CurrentThread);
    let set = builder.sample_period(1_000_000).open(events)?;

    let info = set.info()?;
    assert_eq!((info.events, info.groups, info.descriptors, info.running), (3, 2, 3, false));
    assert!(builder.dry_run(events)? >= info.descriptors);
    let groups: Vec<_> = set.groups()?.into_iter().map(|group| group.events).collect();
    assert_eq!(groups, [0..2, 2..3]);
    let events = set.events()?;
    let summary: Vec<_> = events.iter().map(|e| (e.name, e.unit, e.config, e.group)).collect();
    let expected =
        [("task-clock", "ns", 1, 0), ("page-faults", "", 2, 0), ("minor-faults", "", 5, 1)];
    assert_eq!(summary, expected);
    let leader = &events[0];
    assert_eq!((leader.pmu_type, leader.scale, leader.sample_period), (1, 1.0, 1_000_000));
    assert_eq!((leader.attachment, leader.unsupported), (Attachment::None, None));
    Ok(())
}

#[test]
fn descriptors_read_the_same_counter_and_outlive_the_set() -> Outcome {
    require!(perf);
    let set = started(Scope::CurrentThread, "task-clock,page-faults")?;
    touch_pages();
    set.stop()?;
    let count = set.read()?[1];
    let descriptor = set.descriptors_of(1)?.pop().unwrap();
    drop(set);
    assert_eq!((descriptor.event, descriptor.cpu, descriptor.tid), (1, None, Some(thread_id())));
    let mut words = [0; 24];
    File::from(descriptor.fd).read_exact(&mut words)?;
    assert_eq!(count.value(), Some(u64::from_ne_bytes(words[..8].try_into()?)));
    Ok(())
}

#[test]
fn an_unsupported_event_has_no_value() -> Outcome {
    require!(perf);
    let events = "page-faults,software/config=9999/";
    assert!(Set::open(Scope::CurrentThread, events).is_err());
    let set = Set::builder(Scope::CurrentThread).best_effort(true).open(events)?;
    set.start()?;
    let count = set.read()?[1];
    assert_eq!((count.value(), count.state()), (None, State::Unsupported));
    assert_eq!(count.to_string(), "<unsupported>");
    assert_eq!(set.events()?[1].unsupported, Some(set.explain(1)?.unwrap().reason()));
    Ok(())
}

#[test]
fn cycles_fall_back_to_the_clock() -> Outcome {
    require!(perf);
    let has_cycles = Set::open(Scope::CurrentThread, "cycles").is_ok();
    let set = Set::builder(Scope::CurrentThread).clock_fallback(true).open("cycles")?;
    assert_eq!(set.events()?[0].flags.contains(CountFlags::SUBSTITUTED), !has_cycles);
    Ok(())
}

#[test]
fn opens_the_kernels_own_descriptions() -> Outcome {
    require!(perf);
    #[repr(C)]
    struct FirstAttr([u32; 2], [u64; 7]);
    const USER_ONLY: u64 = if cfg!(target_endian = "little") { 3 << 5 } else { 3 << 57 };
    let attrs = [1, 2].map(|config| FirstAttr([1, 0], [config, 0, 0, 0, USER_ONLY, 0, 0]));
    let builder = Set::builder(Scope::CurrentThread);

    let error = unsafe { builder.open_attrs(&attrs, Some(&[0])) }.unwrap_err();
    assert_eq!(error.message(), "there are 2 events, but 1 group numbers");
    assert_eq!(unsafe { builder.open_attrs(&attrs, None) }?.info()?.groups, 2);
    let set = unsafe { builder.open_attrs(&attrs, Some(&[0, 0])) }?;
    assert_eq!(set.info()?.groups, 1);
    set.start()?;
    touch_pages();
    assert_about_pages(set.read()?[1].value());
    Ok(())
}
