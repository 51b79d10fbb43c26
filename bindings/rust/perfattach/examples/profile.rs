// SPDX-License-Identifier: MIT
//! Profiles this process for a second, and prints its busiest stacks. Given a file's name, it also
//! writes a flame graph there.

use perfattach::{Format, Profiler, Scope};
use std::env;
use std::error::Error;
use std::fs::File;
use std::process::exit;
use std::time::{Duration, Instant};

#[inline(never)]
fn collatz_steps(mut number: u64) -> u32 {
    let mut steps = 0;
    while number != 1 {
        number = if number & 1 == 0 { number / 2 } else { 3 * number + 1 };
        steps += 1;
    }
    steps
}

fn run() -> Result<(), Box<dyn Error>> {
    let profiler = Profiler::builder(Scope::CurrentProcess).sample_hz(499).open()?;
    profiler.start()?;
    let start = Instant::now();
    let numbers = (1..).take_while(|_| start.elapsed() < Duration::from_secs(1));
    let longest = numbers.map(collatz_steps).max().unwrap_or(0);
    profiler.stop()?;

    let profile = profiler.take()?;
    let info = profile.info()?;
    println!("The longest Collatz sequence had {longest} steps.");
    println!("{} samples, {} lost", info.reported, info.lost);
    for note in profile.notes()? {
        println!("Note: {note}");
    }
    for stack in profile.stacks()?.take(3) {
        println!("\n{} samples in {}:", stack.count, stack.comm);
        stack.frames()?.for_each(|frame| println!("    {frame}"));
    }
    if let Some(path) = env::args_os().nth(1) {
        let file =
            File::create(&path).map_err(|error| format!("cannot create {path:?}: {error}"))?;
        profile.write_to(Format::Svg, file)?;
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        exit(1);
    }
}
