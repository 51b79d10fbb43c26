// SPDX-License-Identifier: MIT
//! Counts what a piece of work costs this process. For an unsupported event, it prints why.

use perfattach::{Result, Scope, Set};
use std::process::exit;

const EVENTS: &str = "{task-clock,page-faults,context-switches},{cycles,instructions}";

fn count_primes_below(limit: usize) -> usize {
    let mut is_prime = vec![true; limit];
    for factor in (2..).take_while(|factor| factor * factor < limit) {
        if is_prime[factor] {
            (factor * factor..limit).step_by(factor).for_each(|number| is_prime[number] = false);
        }
    }
    is_prime[2..].iter().filter(|&&is_prime| is_prime).count()
}

fn run() -> Result<()> {
    let set = Set::builder(Scope::CurrentProcess).best_effort(true).open(EVENTS)?;
    set.start()?;
    let primes = count_primes_below(2_000_000);
    set.stop()?;

    println!("Finding {primes} primes took:");
    for (event, count) in set.events()?.iter().zip(set.read()?) {
        println!("{count:>16} {:2} {}", event.unit, event.name);
        if let Some(explanation) = set.explain(count.event())? {
            println!("{:20}{explanation}", "");
        }
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        exit(1);
    }
}
