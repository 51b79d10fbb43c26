// SPDX-License-Identifier: MIT
//! Just enough of a BPF loader that the example needs no other crate and no compiler. A real
//! program would use libbpf-rs or Aya.

use std::io;
use std::mem::size_of_val;
use std::os::raw::c_long;
use std::os::unix::io::{AsRawFd, FromRawFd, OwnedFd};

pub const GET_SMP_PROCESSOR_ID: i32 = 8;
const MAP_LOOKUP_ELEM: i32 = 1;

const COMMAND_MAP_CREATE: c_long = 0;
const COMMAND_MAP_LOOKUP: c_long = 1;
const COMMAND_PROGRAM_LOAD: c_long = 5;
const MAP_TYPE_ARRAY: u32 = 2;
const PROGRAM_TYPE_PERF_EVENT: u32 = 7;

extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

/// A `perf_event` program that counts its runs, in the slot of an array that a BPF helper names.
pub struct Tally {
    pub program: OwnedFd,
    array: OwnedFd,
}

impl Tally {
    pub fn load(helper: i32, slots: u32) -> io::Result<Self> {
        let array = create_map(MAP_TYPE_ARRAY, 4, 8, slots)?;
        let program = load_program(&[
            instruction(0x85, 0, 0, 0, helper), // r0 = helper(context)
            instruction(0x63, 10, 0, -4, 0),    // key = r0
            instruction(0xbf, 2, 10, 0, 0),     // r2 = the frame
            instruction(0x07, 2, 0, 0, -4),     // r2 = &key
            instruction(0x18, 1, 1, 0, array.as_raw_fd()), // r1 = the array
            instruction(0x00, 0, 0, 0, 0),      // (its upper half)
            instruction(0x85, 0, 0, 0, MAP_LOOKUP_ELEM), // r0 = &array[key]
            instruction(0x15, 0, 0, 2, 0),      // if r0 is null, skip two
            instruction(0xb7, 1, 0, 0, 1),      // r1 = 1
            instruction(0xdb, 0, 1, 0, 0),      // *r0 += r1, atomically
            instruction(0xb7, 0, 0, 0, 0),      // r0 = 0
            instruction(0x95, 0, 0, 0, 0),      // return r0
        ])?;
        Ok(Self { program, array })
    }

    pub fn get(&self, slot: u32) -> io::Result<u64> {
        let mut runs = 0_u64;
        let (key, value) = (&slot as *const u32 as u64, &mut runs as *mut u64 as u64);
        let request = [pair(self.array.as_raw_fd() as u32, 0), key, value];
        // SAFETY: the key and the value have the array's sizes.
        unsafe { bpf(COMMAND_MAP_LOOKUP, &request) }?;
        Ok(runs)
    }
}

pub fn create_map(kind: u32, key_size: u32, value_size: u32, entries: u32) -> io::Result<OwnedFd> {
    let request = [pair(kind, key_size), pair(value_size, entries)];
    // SAFETY: the request has no pointer, and the call returns a new file descriptor.
    unsafe { bpf(COMMAND_MAP_CREATE, &request).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

fn load_program(code: &[Instruction]) -> io::Result<OwnedFd> {
    let licence = b"Dual MIT/GPL\0".as_ptr() as u64;
    let request = [pair(PROGRAM_TYPE_PERF_EVENT, code.len() as u32), code.as_ptr() as u64, licence];
    // SAFETY: the kernel only reads the request, and the call returns a new file descriptor.
    unsafe { bpf(COMMAND_PROGRAM_LOAD, &request).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

#[repr(C)]
struct Instruction {
    opcode: u8,
    registers: u8,
    offset: i16,
    constant: i32,
}

fn instruction(opcode: u8, to: u8, from: u8, offset: i16, constant: i32) -> Instruction {
    let (high, low) = if cfg!(target_endian = "little") { (from, to) } else { (to, from) };
    Instruction { opcode, registers: (high << 4) | low, offset, constant }
}

/// Two 32-bit members of `union bpf_attr`, in one word.
fn pair(first: u32, second: u32) -> u64 {
    let (high, low) =
        if cfg!(target_endian = "little") { (second, first) } else { (first, second) };
    (u64::from(high) << 32) | u64::from(low)
}

/// # Safety
///
/// Each pointer in `request` is valid for what the command does with it.
unsafe fn bpf(command: c_long, request: &[u64]) -> io::Result<i32> {
    let number = match std::env::consts::ARCH {
        "x86_64" => 321,
        "aarch64" | "riscv64" | "loongarch64" => 280,
        other => {
            let message = format!("this example does not know the bpf syscall on {other}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
    };
    match syscall(number, command, request.as_ptr(), size_of_val(request)) {
        -1 => {
            let cause = io::Error::last_os_error();
            Err(io::Error::new(cause.kind(), format!("BPF command {command} failed: {cause}")))
        }
        result => Ok(result as i32),
    }
}
