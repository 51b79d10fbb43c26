// SPDX-License-Identifier: MIT
//! Compiles the manual's BPF program.

use std::env;
use std::process::Command;

const SOURCE: &str = "../../../docs/examples/attach.bpf.c";

fn main() {
    println!("cargo:rerun-if-changed={SOURCE}");
    if env::var_os("CARGO_FEATURE_LOADER").is_none() {
        return;
    }
    let multiarch = Command::new("cc").arg("-print-multiarch").output().expect("cannot run cc");
    let headers = format!("/usr/include/{}", String::from_utf8_lossy(&multiarch.stdout).trim());
    let object = format!("{}/attach.bpf.o", env::var("OUT_DIR").unwrap());
    let status = Command::new("clang")
        .args(["-target", "bpf", "-O2", "-g", "-idirafter", &headers, "-c", SOURCE, "-o", &object])
        .status()
        .expect("cannot run clang");
    assert!(status.success(), "clang cannot compile {SOURCE}");
}
