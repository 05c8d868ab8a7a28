//! A policy as the arguments of macOS's `sandbox-exec`. Paths are parameters, so none is ever read as part of the profile.

use std::ffi::OsString;

use super::policy::{Access, Policy};

/// What any program needs. The keychain, the pasteboard and whatever starts a program outside are not among the services.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow sysctl-read (require-not (sysctl-name-prefix "kern.procargs")))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+)$"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

/// With what finds a host and verifies its certificate. No other socket of the machine's is open.
const NETWORK: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.trustd.agent"))
"#;

/// The command follows them. Of the rules that match a file, the last holds.
pub fn arguments(policy: &Policy) -> Vec<OsString> {
    let mut profile = format!("{BASE}{}", if policy.has_network { NETWORK } else { LOOPBACK });
    let mut words = Vec::new();
    for (number, (path, access)) in policy.rules().enumerate() {
        let (read, write) = match access {
            Access::Link(_) => continue,
            Access::Hidden | Access::Scratch | Access::StandIn(_) => ("deny", "deny"),
            Access::Read => ("allow", "deny"),
            Access::Write => ("allow", "allow"),
        };
        let name = format!("(param \"P{number}\")");
        profile += &format!("({read} file-read* (subpath {name}))\n({write} file-write* (subpath {name}))\n");
        if *access == Access::Write {
            profile += &format!("(deny file-write-unlink (require-all (literal {name}) (vnode-type DIRECTORY)))\n");
            // The path may be that of a socket.
            profile += &format!("(allow network-outbound (literal {name}))\n");
        }

        let mut parameter = OsString::from(format!("-DP{number}="));
        parameter.push(path);
        words.push(parameter);
    }
    // No path can be followed without looking at each folder on its way.
    profile += "(allow file-read-metadata)\n";
    words.extend(["-p".into(), profile.into(), "--".into()]);
    words
}

#[test]
fn the_profile_denies_all_but_the_policy_and_names_no_path() {
    let paths = [
        ("/Users/me", Access::Scratch),
        ("/Users/me/.cargo", Access::Read),
        ("/Users/me/.cargo/credentials.toml", Access::Hidden),
        ("/Users/me/.ssh", Access::Hidden),
        ("/Users/me/a \"quoted\") (allow default", Access::Write),
        ("/Users/me/a \"quoted\") (allow default/.git", Access::Read),
        ("/tmp", Access::Link("/private/tmp".into())),
    ];
    let mut policy = Policy { paths: paths.map(|(path, access)| (path.into(), access)).into(), has_network: false };
    let text = |policy: &Policy| arguments(policy).join("\n".as_ref()).into_string().unwrap();
    insta::assert_snapshot!(text(&policy));

    policy.has_network = true;
    assert!(text(&policy).contains(r#"(remote ip "*:*")"#));
}
