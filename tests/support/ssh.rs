//! A real OpenSSH server on loopback, whose sessions are another rig's machine.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use rustix::process::Signal;

use super::{Rig, kill, until};

/// A process that ends with the test.
pub struct Server(pub Child);

pub struct Sshd {
    /// The command line that reaches it, without the host.
    options: String,
    port: u16,
    server_arguments: String,
    server: Option<Server>,
}

impl Sshd {
    pub fn start(machine: &Rig) -> Sshd {
        let keys = machine.scratch("keys");
        fs::create_dir(&keys).unwrap();
        let keys = keys.display();
        for name in ["host", "user"] {
            let made = machine.command("ssh-keygen", &format!("-q -t ed25519 -N '' -f {keys}/{name}")).status();
            assert!(made.unwrap().success());
        }

        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let variables: Vec<_> = machine.env.iter().map(|(name, value)| format!("\"{name}={value}\"")).collect();
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\n\
             PidFile none\nUsePAM no\nPermitUserRC no\nLogLevel ERROR\nSetEnv {}\n",
            variables.join(" ")
        );
        fs::write(format!("{keys}/sshd_config"), settings).unwrap();

        let options = format!(
            "ssh -F none -p {port} -i {keys}/user -o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=no \
             -o UserKnownHostsFile={keys}/known"
        );
        let mut sshd = Sshd { options, port, server_arguments: format!("-D -e -f {keys}/sshd_config"), server: None };
        sshd.restore(machine);
        sshd
    }

    pub fn command(&self, more_options: &str) -> String {
        format!("{} {more_options} 127.0.0.1", self.options)
    }

    pub fn restore(&mut self, machine: &Rig) {
        let server = machine.command("/usr/sbin/sshd", &self.server_arguments).env_remove("SCRIPTS").spawn().unwrap();
        self.server = Some(Server(server));
        until("sshd listens", || TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    /// The server's own processes, one or two for each connection.
    pub fn sessions(&self, machine: &Rig) -> Vec<i32> {
        let all = machine.descendants(self.server.as_ref().unwrap().0.id() as i32);
        all.into_iter().filter(|process| process.command_line.starts_with("sshd")).map(|process| process.pid).collect()
    }

    /// Drops every connection, and refuses new ones.
    pub fn cut(&mut self, machine: &Rig) {
        let sessions = self.sessions(machine);
        self.server = None;
        for pid in sessions {
            kill(pid, Signal::KILL);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        kill(self.0.id() as i32, Signal::TERM);
        let _ = self.0.wait();
    }
}
