//! A tmux server with its default settings, on a socket of its own.

use crate::support::Rig;

pub struct Tmux<'a> {
    rig: &'a Rig,
    pub socket: String,
}

impl Tmux<'_> {
    pub fn start(rig: &Rig) -> Tmux<'_> {
        let tmux = Tmux { rig, socket: rig.scratch("tmux.sock").display().to_string() };
        tmux.run("new-session -d -x 120 -y 36 'echo Attached; exec sleep 600'");
        tmux
    }

    pub fn run(&self, line: &str) -> String {
        let output = self.rig.command("tmux", &format!("-f /dev/null -S {} {line}", self.socket)).output();
        String::from_utf8(output.expect("the benchmark needs tmux").stdout).unwrap()
    }

    pub fn pid(&self) -> i32 {
        self.run("display-message -p '#{pid}'").trim().parse().unwrap()
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run("kill-server");
    }
}
