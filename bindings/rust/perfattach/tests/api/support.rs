// SPDX-License-Identifier: MIT
//! Work with known answers, and ways to keep tests apart. The tests in `peers` use it too.

use std::io::Write;
use std::os::raw::{c_int, c_long, c_void};
use std::os::unix::fs::MetadataExt;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, io, process, ptr, thread};

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

pub const PAGES: u64 = 2000;
/// A few more faults come from the first use of code and stack.
pub const ABOUT_PAGES: std::ops::Range<u64> = PAGES..PAGES + 200;

const HANDOVER: &str = "PERFATTACH_TEST_HANDOVER";

extern "C" {
    fn getpagesize() -> c_int;
    fn mmap(
        at: *mut u8,
        size: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        offset: c_long,
    ) -> *mut u8;
    fn madvise(at: *mut u8, size: usize, advice: c_int) -> c_int;
    fn munmap(at: *mut u8, size: usize) -> c_int;
    fn sched_setaffinity(pid: c_int, size: usize, mask: *const c_void) -> c_int;
    fn fork() -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn _exit(status: c_int) -> !;
    fn geteuid() -> u32;
}

/// Ends the test unless `support::$need()` holds.
macro_rules! require {
    ($need:ident) => {
        if !$crate::support::$need() {
            return Ok(());
        }
    };
}

/// Rust has no skipped tests, so this says so past the harness's capture.
fn have(present: bool, what: &str) -> bool {
    if !present {
        let test = thread::current().name().unwrap_or("a test").to_owned();
        assert!(
            env::var("CI").unwrap_or_default().is_empty(),
            "CI may not skip: {test} needs {what}"
        );
        let _ = writeln!(io::stderr(), "skipping {test}: it needs {what}");
    }
    present
}

fn is_root() -> bool {
    unsafe { geteuid() == 0 }
}

pub fn root() -> bool {
    have(is_root(), "root")
}

pub fn perf() -> bool {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let allowed = is_root() || level.trim().parse::<i32>().unwrap() <= 2;
    have(allowed, "root, or kernel.perf_event_paranoid at 2 or less")
}

pub fn cgroups() -> bool {
    root() && have(cgroup_mount().is_some(), "cgroup2, mounted for writing")
}

/// Runs `test` alone in a new process, and gives it `handover()`. `name` is the calling test's.
pub fn in_own_process(
    name: &str,
    handover: impl FnOnce() -> PathBuf,
    test: impl FnOnce(PathBuf) -> Outcome,
) -> Outcome {
    if let Some(path) = env::var_os(HANDOVER) {
        return test(path.into());
    }
    let mut command = Command::new(env::current_exe()?);
    let output = command.args(["--exact", name]).env(HANDOVER, handover()).output()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
    Ok(())
}

/// A fork makes every thread fault on its own memory, so call this in a process of the test's own.
pub fn in_forked_child(work: impl FnOnce()) {
    let mut status = -1;
    unsafe {
        match fork() {
            0 => _exit(catch_unwind(AssertUnwindSafe(work)).is_err().into()),
            child => assert_eq!(waitpid(child, &mut status, 0), child),
        }
    }
    assert_eq!(status, 0, "the child failed");
}

/// Makes exactly [`PAGES`] page faults.
#[inline(never)]
pub fn touch_pages() {
    const READ_WRITE: c_int = 3;
    const PRIVATE_ANONYMOUS: c_int = 0x22;
    const NO_HUGE_PAGES: c_int = 15;
    unsafe {
        let page = getpagesize() as usize;
        let size = PAGES as usize * page;
        let memory = mmap(ptr::null_mut(), size, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        assert_ne!(memory as isize, -1);
        madvise(memory, size, NO_HUGE_PAGES);
        for offset in (0..size).step_by(page) {
            memory.add(offset).write_volatile(1);
        }
        munmap(memory, size);
    }
}

#[track_caller]
pub fn assert_about_pages(value: Option<u64>) {
    assert!(ABOUT_PAGES.contains(&value.expect("there is no value")), "{value:?}");
}

/// Keeps the CPU busy until `done`, however loaded the machine is.
#[inline(never)]
pub fn spin_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        let slice = Instant::now();
        while slice.elapsed() < Duration::from_millis(1) {}
    }
}

/// Runs `work` on each CPU in turn. Where a cpuset forbids one, it runs wherever it may.
pub fn on_each_cpu(cpus: &[perfattach::Cpu], work: impl Fn(u32) + Sync) {
    for &perfattach::Cpu { number, .. } in cpus {
        let pinned = || {
            let mut mask = vec![0_usize; (number / usize::BITS) as usize + 1];
            *mask.last_mut().unwrap() = 1 << (number % usize::BITS);
            unsafe { sched_setaffinity(0, std::mem::size_of_val(&mask[..]), mask.as_ptr().cast()) };
            work(number);
        };
        thread::scope(|scope| drop(scope.spawn(pinned)));
    }
}

pub fn thread_id() -> u32 {
    let link = fs::read_link("/proc/thread-self").unwrap();
    link.file_name().unwrap().to_str().unwrap().parse().unwrap()
}

/// The file of this process whose path holds `name`.
pub fn mapped_file(name: &str) -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains(name))?;
    Some(line[line.find('/')?..].into())
}

fn cgroup_mount() -> Option<PathBuf> {
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
    let mut ours = mounts.lines().filter(|line| line.contains(" - cgroup2 "));
    ours.find_map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        fields[5].starts_with("rw").then(|| fields[4].into())
    })
}

/// A new cgroup, which is removed when dropped.
pub struct TestCgroup {
    pub folder: PathBuf,
}

impl TestCgroup {
    pub fn new() -> Self {
        Self::at(cgroup_mount().unwrap().join(format!("perfattach-rust-{}", process::id())))
    }

    pub fn child(&self, name: &str) -> Self {
        Self::at(self.folder.join(name))
    }

    fn at(folder: PathBuf) -> Self {
        fs::create_dir(&folder).unwrap();
        Self { folder }
    }

    pub fn id(&self) -> u64 {
        self.folder.metadata().unwrap().ino()
    }

    pub fn run(&self, work: impl FnOnce()) {
        in_forked_child(|| {
            fs::write(self.folder.join("cgroup.procs"), "0").unwrap();
            work();
        });
    }
}

impl Drop for TestCgroup {
    fn drop(&mut self) {
        spin_until(|| fs::remove_dir(&self.folder).is_ok());
    }
}
