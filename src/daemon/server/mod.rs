//! Serves the socket: one task for each connection, which knows who is calling.

mod answers;
mod caller;

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::engine::{Engine, Handle};
use crate::pure::domain::{Actor, Holder, Observation};
use crate::system::os::{self, Environment};
use crate::system::wire::{self, Hello, KnownTasks, Request};

const LONGEST_REQUEST: u64 = 1 << 30;

pub async fn accept(listener: UnixListener, engine: Handle) {
    for number in 1.. {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let pid = stream.peer_cred().ok().and_then(|peer| os::pid(peer.pid()? as u32));
        let mut connection = Connection {
            engine: engine.clone(),
            actor: Actor::Human,
            is_stranger: false,
            holder: Holder::Session(number),
            environment: None,
            brings_successor: false,
            known_tasks: KnownTasks::default(),
        };
        tokio::spawn(async move {
            connection.take_token(pid.and_then(crate::system::keeper::token_above)).await;
            connection.serve(stream).await;
        });
    }
}

struct Connection {
    engine: Handle,
    actor: Actor,
    /// The caller is an agent of another project, which may only look.
    is_stranger: bool,
    holder: Holder,
    environment: Option<Arc<Environment>>,
    /// The caller has taken the handover, and starts the next daemon when it has stopped this one.
    brings_successor: bool,
    known_tasks: KnownTasks,
}

impl Connection {
    async fn serve(mut self, mut stream: UnixStream) {
        let arrive = |engine: &mut Engine| {
            engine.guests += 1;
            Hello {
                bgsup: env!("CARGO_PKG_VERSION").into(),
                wire: wire::VERSION,
                pid: std::process::id(),
                busy: engine.is_busy(),
            }
        };
        let mut line = serde_json::to_string(&self.engine.with(arrive).await);

        let (reader, mut writer) = stream.split();
        let mut reader = BufReader::new(reader);
        while let Ok(text) = line
            && writer.write_all((text + "\n").as_bytes()).await.is_ok()
        {
            let mut text = String::new();
            if (&mut reader).take(LONGEST_REQUEST).read_line(&mut text).await.unwrap_or(0) == 0 {
                break;
            }
            let answer = match serde_json::from_str(&text) {
                // A client sends nothing while it waits, so anything from it means that it has gone.
                Ok(request @ (Request::Wait { .. } | Request::Watch { .. })) => tokio::select! {
                    answer = request.put_to(&mut self) => answer,
                    _ = reader.fill_buf() => break,
                },
                Ok(request) => request.put_to(&mut self).await,
                Err(error) => {
                    Err(format!("the daemon cannot read this request ({error}); `bgsup daemon stop` replaces it"))
                }
            };
            line = serde_json::to_string(&answer);
        }

        let actor = self.actor;
        let holder = self.holder;
        let leave = move |engine: &mut Engine| {
            engine.guests -= 1;
            if let Actor::Outside(agent) = actor {
                let connected = &mut engine.conditions.connected;
                if let Some(at) = connected.iter().position(|other| *other == agent) {
                    connected.remove(at);
                }
                engine.observe(Observation::Disconnected(holder));
                engine.publish();
            }
        };
        self.engine.with(leave).await;
    }
}
