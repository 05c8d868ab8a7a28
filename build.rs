//! On Linux, links the program at a fixed address.
//!
//! Otherwise the loader rewrites a megabyte of pointers in each process, and there is a keeper for every agent. The
//! heap, the stack and the system's libraries are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
