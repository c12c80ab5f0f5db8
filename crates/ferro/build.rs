//! Links the program at a fixed address, as Go does. The loader then has no 47,000 pointers to
//! adjust, which is a third of the time that ferro takes to start. The price is that only the heap,
//! the stacks and the shared libraries lie at random addresses.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("TARGET").as_deref() == Ok("x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
