// SPDX-License-Identifier: MIT
//! With the `pkg-config` or `static` feature, tells Cargo where the library is. It does not use the
//! pkg-config crate, as even an optional dependency would keep a clone from building offline.

use std::env;
use std::path::Path;
use std::process::{exit, Command};

fn ask_pkg_config(question: &str, feature: &str) -> String {
    let program = env::var_os("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into());
    let cause = match Command::new(&program).args([question, "perfattach"]).output() {
        Ok(answer) if answer.status.success() => {
            // The output is escaped for a shell.
            return String::from_utf8_lossy(&answer.stdout).trim().replace("\\ ", " ");
        }
        Ok(answer) => String::from_utf8_lossy(&answer.stderr).into_owned(),
        Err(error) => format!("cannot run {program:?}: {error}"),
    };
    eprintln!(
        "pkg-config does not find perfattach; install libperfattach, set PKG_CONFIG_PATH, or drop \
         the {feature} feature to load it at run time\n{cause}"
    );
    exit(1)
}

fn link_shared() {
    // The output is one flag, or none for a system directory.
    if let Some(folder) = ask_pkg_config("--libs-only-L", "pkg-config").strip_prefix("-L") {
        println!("cargo:rustc-link-search=native={folder}");
    }
    println!("cargo:rustc-link-lib=dylib=perfattach");
}

// The archive needs only the C library, which the standard library links.
fn link_static() {
    let folder = ask_pkg_config("--variable=libdir", "static");
    let archive = Path::new(&folder).join("libperfattach.a");
    if !archive.exists() {
        eprintln!(
            "{folder} has no libperfattach.a; make one with `./dev portable`, and put its \
             lib/pkgconfig in PKG_CONFIG_PATH"
        );
        exit(1)
    }
    println!("cargo:rerun-if-changed={}", archive.display());
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=static:-bundle=perfattach");
}

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    for suffix in ["", "_PATH", "_LIBDIR", "_SYSROOT_DIR"] {
        println!("cargo:rerun-if-env-changed=PKG_CONFIG{suffix}");
    }
    if env::var_os("CARGO_FEATURE_STATIC").is_some() {
        link_static();
    } else if env::var_os("CARGO_FEATURE_PKG_CONFIG").is_some() {
        link_shared();
    }
}
