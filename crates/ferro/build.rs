//! Links the program at a fixed address, as Go does. The loader then has no 47,000 pointers to
//! adjust, which is half of the time that ferro takes to start.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
