//! A model server on loopback that sends a reply piece by piece, and may never finish it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};

use crate::mock::{Asked, sandbox_for};
use crate::sandbox::Sandbox;

/// An event stream whose head has been sent.
pub struct Wire(TcpStream);

impl Wire {
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    pub fn event(&mut self, event: Value) -> io::Result<()> {
        self.bytes(format!("data: {event}\n\n").as_bytes())
    }

    pub fn text(&mut self, text: &str) -> io::Result<()> {
        self.event(json!({ "choices": [{ "delta": { "content": text } }] }))
    }

    /// The whole of a sound reply, with no usage.
    pub fn answer(&mut self, asked: &Asked) -> io::Result<()> {
        self.text(&asked.sound_reply())?;
        self.event(json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }))
    }

    /// Says nothing more until the client hangs up.
    pub fn stall(&mut self) -> io::Result<()> {
        self.0.read(&mut [0]).map(drop)
    }
}

/// With a loop.toml for a server that answers each chat request as `script` does.
pub fn sandbox(
    script: impl Fn(&Asked, &mut Wire) -> io::Result<()> + Send + Sync + 'static,
) -> Sandbox {
    sandbox_for(&serve_with(script))
}

/// Returns the server's address.
pub fn serve_with(
    script: impl Fn(&Asked, &mut Wire) -> io::Result<()> + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let script = Arc::new(script);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let script = script.clone();
            thread::spawn(move || serve(stream, &*script));
        }
    });
    address
}

fn serve(
    stream: TcpStream,
    script: &dyn Fn(&Asked, &mut Wire) -> io::Result<()>,
) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head = (&mut reader).lines().map_while(Result::ok);
    let length = (head.take_while(|line| !line.is_empty()))
        .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .last();
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let mut wire = Wire(stream);
    wire.bytes(b"HTTP/1.1 200 OK\r\nconnection: close\r\n")?;
    if body.is_empty() {
        return wire.bytes(b"\r\n{\"data\": []}");
    }
    wire.bytes(b"content-type: text/event-stream\r\n\r\n")?;
    script(&Asked::of(&body), &mut wire)
}
