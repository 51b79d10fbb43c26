// SPDX-License-Identifier: MIT
//! Attaching programs and filling maps.

use crate::bpf::{create_map, Tally, GET_SMP_PROCESSOR_ID};
use crate::support::*;
use perfattach::{Attachment, Reason, Scope, Set};
use std::fs::File;

const GET_ATTACH_COOKIE: i32 = 174;
const MAP_TYPE_PERF_EVENT_ARRAY: u32 = 4;
const MAX_CPUS: u32 = 8192;

#[test]
fn a_program_fires_on_every_cpu() -> Outcome {
    require!(root);
    let tally = Tally::load(GET_SMP_PROCESSOR_ID, MAX_CPUS)?;
    let set = Set::builder(Scope::System).sample_hz(499).watch_cpus(true).open("cpu-clock")?;
    set.attach(0, tally.program.try_clone()?)?;
    assert_eq!(set.attach(0, &tally.program).unwrap_err().reason(), Reason::Attached);
    set.start()?;
    on_each_cpu(&set.cpus()?, |cpu| spin_until(|| tally.get(cpu).unwrap() >= 5));
    Ok(())
}

#[test]
fn a_program_sees_its_cookie_and_every_event_until_detached() -> Outcome {
    require!(root);
    let tally = Tally::load(GET_ATTACH_COOKIE, 8)?;
    let set = Set::builder(Scope::CurrentThread).sample_period(1).open("dummy,page-faults")?;
    set.attach_with_cookie(1, &tally.program, 7)?;
    assert_eq!(set.events()?[1].attachment, Attachment::Link);
    set.start()?;
    touch_pages();
    set.detach(1)?;
    touch_pages();
    assert_about_pages(Some(tally.get(7)?));
    assert_eq!(tally.get(0)?, 0);
    assert_eq!(set.detach(1).unwrap_err().reason(), Reason::NotAttached);
    Ok(())
}

#[test]
fn fills_a_map_with_an_entry_per_cpu() -> Outcome {
    require!(root);
    let map = create_map(MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, MAX_CPUS)?;
    let set = Set::open(Scope::System, "cpu-clock")?;
    let cpus = set.cpus()?;
    assert_eq!(set.fill_map(0, &map)?, cpus.len());
    let one = Set::builder(Scope::System).cpus(cpus[0].number.to_string()).open("cpu-clock")?;
    assert_eq!(one.fill_map(0, &map)?, 1);
    Ok(())
}

#[test]
fn refuses_a_descriptor_of_another_kind() -> Outcome {
    require!(root);
    let set = Set::builder(Scope::System).sample_hz(99).open("cpu-clock")?;
    let file = File::open("/dev/null")?;
    assert_eq!(set.attach(0, &file).unwrap_err().reason(), Reason::BadProgram);
    assert_eq!(set.fill_map(0, &file).unwrap_err().reason(), Reason::BadMap);
    Ok(())
}
