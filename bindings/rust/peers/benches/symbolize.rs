// SPDX-License-Identifier: MIT
//! Names 100,000 addresses of each file that is given, with lines and inlined frames: through the
//! binding, blazesym and llvm-symbolizer. Each turn is a process, which names them twice. The three
//! run alternately, and the figures are medians over the rounds.

use blazesym::symbolize::{self, source, Input};
use perfattach::{AddressKind, AddressSpace, Symbolizer};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs, hint, path::Path, thread};

const ADDRESSES: usize = 100_000;
const ROUNDS: usize = 5;
const CONTENDERS: [&str; 3] = ["perfattach", "blazesym", "llvm-symbolizer"];

/// Milliseconds cold and warm, peak MiB, and the frames that have a name and a line.
type Figures = [f64; 4];

/// Spread evenly at random over `.text`, and the same each time.
fn addresses_in(file: &str) -> Vec<u64> {
    let output = Command::new("readelf").args(["-SW", file]).output().unwrap().stdout;
    let output = String::from_utf8(output).unwrap();
    let fields: Vec<_> = output.split_whitespace().skip_while(|&word| word != ".text").collect();
    let [start, size] = [2, 4].map(|index| u64::from_str_radix(fields[index], 16).unwrap());
    let mut state = 1_u64;
    let next = |_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        start + (state >> 24) % size
    };
    (0..ADDRESSES).map(next).collect()
}

fn peak_mib(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    words.nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// `start` is from before the contender was opened.
fn twice(start: Instant, pid: u32, mut name: impl FnMut() -> usize) -> Figures {
    let frames = name();
    let cold = start.elapsed();
    hint::black_box(name());
    let warm = start.elapsed() - cold;
    [cold.as_secs_f64() * 1e3, warm.as_secs_f64() * 1e3, peak_mib(pid), frames as f64]
}

fn ours(file: &str, addresses: &[u64]) -> Figures {
    let start = Instant::now();
    let symbolizer = Symbolizer::open().unwrap();
    twice(start, std::process::id(), || {
        let names = symbolizer
            .name(AddressSpace::FileVirtual(Path::new(file)), AddressKind::Exact, addresses)
            .unwrap();
        let count = names
            .frames()
            .unwrap()
            .filter(|frame| !frame.function.is_empty() && frame.line != 0)
            .count();
        count
    })
}

fn blazesym(file: &str, addresses: &[u64]) -> Figures {
    let start = Instant::now();
    let symbolizer = symbolize::Symbolizer::new();
    let source = source::Source::Elf(source::Elf::new(file));
    twice(start, std::process::id(), || {
        let results = symbolizer.symbolize(&source, Input::VirtOffset(addresses)).unwrap();
        let symbols = results.iter().filter_map(|result| result.as_sym());
        let places = symbols.flat_map(|symbol| {
            symbol
                .inlined
                .iter()
                .map(|call| &call.code_info)
                .map(Option::as_ref)
                .chain([symbol.code_info.as_deref()])
        });
        places.flatten().filter(|place| place.line.is_some()).count()
    })
}

fn llvm(file: &str, addresses: &[u64]) -> Figures {
    let input: String = addresses.iter().map(|address| format!("{address:#x}\n")).collect();
    let start = Instant::now();
    let program = env::var("LLVM_SYMBOLIZER").unwrap();
    let mut child = Command::new(program)
        .args(["--obj", file])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let figures = twice(start, child.id(), || {
        thread::scope(|scope| {
            scope.spawn(|| stdin.write_all(input.as_bytes()).unwrap());
            // Each frame is two lines, and each address ends with an empty one.
            let mut frames_of_one = |_| {
                let block = lines.by_ref().map(Result::unwrap).take_while(|line| !line.is_empty());
                block.skip(1).step_by(2).filter(|place| !place.ends_with(":0:0")).count()
            };
            addresses.iter().map(&mut frames_of_one).sum()
        })
    });
    drop(stdin);
    child.wait().unwrap();
    figures
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(file: &str) {
    let mut turns: [Vec<Vec<f64>>; 3] = Default::default();
    for turn in 0..ROUNDS * 3 {
        let contender = (turn + turn / 3) % 3;
        let output = Command::new(env::current_exe().unwrap())
            .arg(file)
            .env("CONTENDER", CONTENDERS[contender])
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(output.status.success());
        let words = String::from_utf8(output.stdout).unwrap();
        turns[contender].push(words.split_whitespace().map(|word| word.parse().unwrap()).collect());
    }
    println!("{file}, {} MiB", fs::metadata(file).unwrap().len() >> 20);
    println!(
        "{:16} {:>16} {:>16} {:>16} {:>16}",
        "", "cold, ms", "warm, ms", "peak, MiB", "frames with lines"
    );
    for (name, own) in CONTENDERS.iter().zip(&turns) {
        print!("{name:16}");
        for figure in 0..4 {
            let ratios =
                own.iter().zip(&turns[0]).map(|(theirs, ours)| theirs[figure] / ours[figure]);
            print!(
                " {:8.0} {:6.2}x",
                median(own.iter().map(|turn| turn[figure]).collect()),
                median(ratios.collect())
            );
        }
        println!();
    }
}

fn main() {
    for file in env::args().skip(1).filter(|word| word != "--bench") {
        let Ok(contender) = env::var("CONTENDER") else {
            compare(&file);
            continue;
        };
        let run =
            [ours, blazesym, llvm][CONTENDERS.iter().position(|&name| name == contender).unwrap()];
        run(&file, &addresses_in(&file)).iter().for_each(|figure| println!("{figure}"));
    }
}
