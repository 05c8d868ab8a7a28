//! A real Slurm on loopback, with one node of two CPUs. It needs the host name and addresses that `.ci/sealed` gives.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Stdio;

use super::ssh::Server;
use super::{Rig, until};

pub struct Slurm {
    _servers: [Server; 3],
}

impl Slurm {
    pub fn start(rig: &mut Rig) -> Slurm {
        let top = rig.scratch("slurm");
        for folder in ["state", "spool"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        let mut key = OpenOptions::new().create_new(true).write(true).mode(0o600).open(top.join("key")).unwrap();
        key.write_all(&std::iter::repeat_with(|| fastrand::u8(..)).take(256).collect::<Vec<_>>()).unwrap();

        let dir = top.display();
        let settings = format!(
            "ClusterName=bgsup\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser=root\nAuthInfo=socket={dir}/munge\n\
             StateSaveLocation={dir}/state\nSlurmdSpoolDir={dir}/spool\n\
             SlurmctldPidFile={dir}/controller.pid\nSlurmdPidFile={dir}/node.pid\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n\
             SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nSlurmdParameters=config_overrides\n\
             CommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nReturnToService=2\n\
             NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2\n\
             PartitionName=main Nodes=node Default=YES State=UP\n"
        );
        fs::write(top.join("slurm.conf"), settings).unwrap();
        rig.env.insert("SLURM_CONF".into(), format!("{dir}/slurm.conf"));

        let serve = |program: &str, line: &str| {
            let mut server = rig.command(&format!("/usr/sbin/{program}"), line);
            Server(server.env_remove("SCRIPTS").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
        };
        let files =
            format!("--key-file={dir}/key --socket={dir}/munge --pid-file={dir}/munge.pid --seed-file={dir}/seed");
        let munge = serve("munged", &format!("-F -f {files}"));
        until("munge listens", || top.join("munge").exists().then_some(()));
        let servers = [serve("slurmd", "-D -N node"), serve("slurmctld", "-D"), munge];
        until("the node is idle", || (rig.sh("sinfo -h -o %t || true") == "idle").then_some(()));
        Slurm { _servers: servers }
    }

    /// The number, state and directory of each job.
    pub fn jobs(&self, rig: &Rig) -> Vec<String> {
        rig.sh("squeue -h -o '%i %T %Z'").lines().map(String::from).collect()
    }
}
