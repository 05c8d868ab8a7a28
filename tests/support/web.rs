//! `bgsup web` as a process, and plain HTTP to it or to any other server of the test's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use super::ssh::Server;
use super::{BINARY, Rig};

pub struct Web {
    pub port: u16,
    /// The one that it printed as it started.
    pub link: String,
    _server: Server,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Web {
    pub fn start(rig: &Rig, options: &str) -> Web {
        let options = if options.contains("--port") { options.into() } else { format!("--port 0 {options}") };
        let mut command = rig.command(BINARY, &format!("web {options}"));
        let mut server = Server(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let link = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let mut said = BufReader::new(server.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = said.find_map(|line| line.split_once("127.0.0.1:")?.1.split(' ').next()?.parse().ok()).unwrap();
        Web { port, link, _server: server }
    }

    /// Gives the header that lets the new device in.
    pub fn pair(&self) -> String {
        let response = self.try_link(&self.link);
        assert_eq!(response.status, 200);
        format!("Authorization: Bearer {}", response.body)
    }

    pub fn try_link(&self, link: &str) -> Response {
        http(self.port, "POST /pair", &[], &format!("code={}", link.rsplit('=').next().unwrap()))
    }
}

/// `line` is the method and the path. The Host is the port's own unless `headers` has one.
pub fn http(port: u16, line: &str, headers: &[&str], body: &str) -> Response {
    let own_host =
        (!headers.iter().any(|header| header.starts_with("Host"))).then(|| format!("Host: localhost:{port}"));
    let headers: String =
        headers.iter().copied().chain(own_host.as_deref()).map(|header| format!("{header}\r\n")).collect();
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    // A server that refuses it may stop reading.
    let _ = stream
        .write_all(format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());

    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head).unwrap() > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body).unwrap();
    Response { status: head[9..12].parse().unwrap(), head, body: String::from_utf8_lossy(&body).into() }
}
