// SPDX-License-Identifier: MIT
//! libbpf-rs links its own libbpf statically, so this process has two.

#[allow(dead_code)]
#[macro_use]
#[path = "../../perfattach/tests/api/support.rs"]
mod support;

use libbpf_rs::{MapCore, MapFlags, MapHandle, ObjectBuilder};
use perfattach::{Profiler, Scope, Set, Source};
use support::*;

const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/attach.bpf.o"));
const SHARED_LIBBPF: &str = "/libbpf.so";

fn firings(map: &MapHandle, cpu: u32) -> u64 {
    let values = map.lookup_percpu(&0_u32.to_ne_bytes(), MapFlags::ANY).unwrap().unwrap();
    u64::from_ne_bytes(values[cpu as usize][..].try_into().unwrap())
}

#[test]
fn its_program_fires_on_every_cpu_beside_our_profiler() -> Outcome {
    require!(root);
    let object = ObjectBuilder::default().open_memory(OBJECT)?.load()?;
    let program = object.progs().find(|program| program.name() == "count_firing").unwrap();
    let map = MapHandle::try_from(&object.maps().find(|map| map.name() == "firings").unwrap())?;
    assert_eq!(mapped_file(SHARED_LIBBPF), None, "the loader's libbpf is not static");

    let profiler =
        Profiler::builder(Scope::CurrentProcess).source(Source::Bpf).sample_hz(499).open()?;
    assert_ne!(mapped_file(SHARED_LIBBPF), None, "the library has no libbpf of its own");
    profiler.start()?;
    let set = Set::builder(Scope::System).sample_hz(499).open("cpu-clock")?;
    set.attach(0, &program)?;
    let cpus = set.cpus()?;
    assert!(cpus.iter().all(|cpu| firings(&map, cpu.number) == 0));

    set.start()?;
    on_each_cpu(&cpus, |cpu| {
        let enough = profiler.info().unwrap().reported + 50;
        spin_until(|| firings(&map, cpu) >= 20 && profiler.info().unwrap().reported >= enough);
    });
    let profile = profiler.take()?;
    let mut frames = profile.stacks()?.flat_map(|stack| stack.frames().unwrap());
    assert!(frames.any(|frame| frame.function.contains("spin_until")));

    drop(set);
    let totals = || cpus.iter().map(|cpu| firings(&map, cpu.number)).collect::<Vec<_>>();
    let at_close = totals();
    spin_until(|| profiler.info().unwrap().reported >= 20);
    assert_eq!(totals(), at_close);
    Ok(())
}
