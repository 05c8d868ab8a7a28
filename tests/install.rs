//! A release's archive and its installer.

use std::fs;
use std::process::Output;

use crate::support::{Rig, SOURCE, has, lacks};

/// A machine of this kind, and a release whose program for each target only says which that is.
fn machine(system: &str, cpu: &str) -> Rig {
    let mut rig = Rig::bare();
    rig.program("uname", &format!("if [ $1 = -s ]; then echo {system}; else echo {cpu}; fi"));
    for target in ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl", "aarch64-apple-darwin"] {
        rig.program("built", &format!("echo bgsup for {target}"));
        rig.sh(&format!("bash '{SOURCE}/.ci/package' ../bin/built {target} ../release"));
    }
    rig.env.insert("BGSUP_DOWNLOAD_URL".into(), format!("file://{}", rig.scratch("release").display()));
    rig.env.insert("BGSUP_INSTALL_DIR".into(), rig.dir.display().to_string());
    rig.write("bgsup", "The one before");
    rig
}

fn install(rig: &Rig) -> Output {
    let output = rig.command("sh", &format!("'{SOURCE}/.ci/install.sh'")).output().unwrap();
    assert_eq!(rig.sh("ls -A"), "bgsup");
    output
}

#[test]
fn the_installer_puts_this_machines_build_in_the_place_of_the_last() {
    for (system, cpu, target) in [
        ("Linux", "x86_64", "x86_64-unknown-linux-musl"),
        ("Linux", "aarch64", "aarch64-unknown-linux-musl"),
        ("Darwin", "arm64", "aarch64-apple-darwin"),
    ] {
        let mut rig = machine(system, cpu);
        has(String::from_utf8_lossy(&install(&rig).stdout), &["Installed", "is not on your PATH"]);
        assert_eq!(rig.sh("./bgsup"), format!("bgsup for {target}"));

        let path = format!("{}:{}", rig.env["PATH"], rig.dir.display());
        rig.env.insert("PATH".into(), path);
        lacks(String::from_utf8_lossy(&install(&rig).stdout), &["PATH"]);
    }
}

#[test]
fn an_install_that_fails_says_why_and_changes_nothing() {
    for (system, cpu, cause) in [
        ("Linux", "x86_64", "does not match its checksum"),
        ("Darwin", "x86_64", "cannot download"),
        ("Linux", "riscv64", "no build for riscv64"),
        ("FreeBSD", "amd64", "no build for FreeBSD"),
    ] {
        let rig = machine(system, cpu);
        fs::write(rig.scratch("release/bgsup-x86_64-unknown-linux-musl.tar.gz"), "Cut short").unwrap();
        let output = install(&rig);
        assert_eq!(output.status.code(), Some(1));
        has(String::from_utf8_lossy(&output.stderr), &[cause]);
        assert_eq!(rig.read("bgsup"), "The one before");
    }
}
