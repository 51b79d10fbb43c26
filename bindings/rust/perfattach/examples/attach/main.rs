// SPDX-License-Identifier: MIT
//! Runs a BPF program 99 times a second on every CPU, and prints how often it fired. It needs root.

mod bpf;

use perfattach::{Scope, Set};
use std::error::Error;
use std::process::exit;
use std::thread::sleep;
use std::time::Duration;

fn run() -> Result<(), Box<dyn Error>> {
    let set = Set::builder(Scope::System).sample_hz(99).open("cpu-clock")?;
    let cpus = set.cpus()?;
    let slots = cpus.last().map_or(1, |cpu| cpu.number + 1);
    let tally = bpf::Tally::load(bpf::GET_SMP_PROCESSOR_ID, slots)?;

    set.attach(0, &tally.program)?;
    set.start()?;
    sleep(Duration::from_secs(1));
    set.stop()?;

    for cpu in cpus {
        println!("CPU {}: {} firings", cpu.number, tally.get(cpu.number)?);
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        exit(1);
    }
}
