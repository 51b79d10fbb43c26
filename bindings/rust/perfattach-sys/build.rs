// SPDX-License-Identifier: MIT
//! With the `pkg-config` feature, tells Cargo where the library is. It does not use the crate of
//! that name, as even an optional dependency would keep a clone from building offline.

use std::env;
use std::process::{exit, Command};

fn ask_pkg_config(question: &str) -> String {
    let program = env::var_os("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into());
    let cause = match Command::new(&program).args([question, "perfattach"]).output() {
        Ok(answer) if answer.status.success() => {
            return String::from_utf8_lossy(&answer.stdout).trim().to_owned();
        }
        Ok(answer) => String::from_utf8_lossy(&answer.stderr).into_owned(),
        Err(error) => format!("cannot run {program:?}: {error}"),
    };
    eprintln!(
        "pkg-config does not find perfattach; install libperfattach, set PKG_CONFIG_PATH, or drop \
         the pkg-config feature to load it at run time\n{cause}"
    );
    exit(1)
}

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_PKG_CONFIG").is_none() {
        return;
    }
    for suffix in ["", "_PATH", "_LIBDIR", "_SYSROOT_DIR"] {
        println!("cargo:rerun-if-env-changed=PKG_CONFIG{suffix}");
    }
    // The answer is one flag, escaped for a shell, or none for a folder of the system's.
    if let Some(folder) = ask_pkg_config("--libs-only-L").strip_prefix("-L") {
        println!("cargo:rustc-link-search=native={}", folder.replace("\\ ", " "));
    }
    println!("cargo:rustc-link-lib=dylib=perfattach");
}
