//! Plain HTTP on loopback, in both directions.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use crate::support::*;

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

pub fn connect(address: &str) -> Option<TcpStream> {
    TcpStream::connect(address).ok().inspect(|stream| {
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap()
    })
}

/// `None` if the connection ends without an answer.
pub fn send(address: &str, request: &str) -> Option<Reply> {
    let (mut stream, mut bytes) = (connect(address)?, Vec::new());
    let _ = stream.write_all(request.as_bytes());
    let _ = stream.read_to_end(&mut bytes);
    let split = bytes.windows(4).position(|four| four == b"\r\n\r\n")?;
    let head = String::from_utf8_lossy(&bytes[..split]).to_lowercase();
    Some(Reply {
        status: head.split(' ').nth(1)?.parse().ok()?,
        head,
        body: bytes[split + 4..].to_vec(),
    })
}

pub fn try_get(address: &str, path: &str, headers: &str) -> Option<Reply> {
    send(address, &format!("GET {path} HTTP/1.0\r\n{headers}\r\n"))
}

pub fn get(address: &str, path: &str) -> Reply {
    try_get(address, path, "").unwrap()
}

/// A server that hands each connection to `answer`, once the request has been read.
pub fn stub(
    answer: impl Fn(&mut TcpStream) -> std::io::Result<()> + Send + Copy + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            std::thread::spawn(move || {
                stream
                    .read(&mut [0; 8192])
                    .and_then(|_| answer(&mut stream))
            });
        }
    });
    address
}

/// A server that always sends this status and body.
pub fn stub_with(status: u16, body: impl ToString) -> String {
    let body: &str = body.to_string().leak();
    stub(move |stream| {
        write!(
            stream,
            "HTTP/1.1 {status} Stub\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    })
}

/// The first of `count` ports that are free just now, below those that the system hands out.
pub fn free_ports(count: u16) -> u16 {
    static USED: AtomicU16 = AtomicU16::new(0);
    let candidates = std::iter::repeat_with(|| {
        20_000
            + ((std::process::id() % 100) as u16 * 100 + USED.fetch_add(count, Ordering::Relaxed))
                % 10_000
    });
    candidates
        .take(500)
        .find(|&first| {
            (first..first + count).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        })
        .unwrap()
}

pub struct Mock {
    pub server: Background,
    pub hostfile: String,
    pub addresses: Vec<String>,
    _dir: TempDir,
}

pub fn mock(nodes: u16, arguments: &[&str]) -> Mock {
    let dir = TempDir::new().unwrap();
    let hostfile = text(&dir.path().join("hosts")).to_owned();
    let start = |_| {
        let (nodes, port) = (nodes.to_string(), free_ports(nodes).to_string());
        accelinfo(&[
            "mock",
            "--nodes",
            &nodes,
            "--port",
            &port,
            "--hostfile-out",
            &hostfile,
        ])
        .args(arguments)
        .serving()
    };
    // Another program may take a port between the check and the start.
    let server = (0..5)
        .map(start)
        .find(|outcome| !outcome.as_ref().is_err_and(|said| said.contains("in use")))
        .unwrap()
        .unwrap();
    let addresses = std::fs::read_to_string(&hostfile)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect();
    Mock {
        server,
        hostfile,
        addresses,
        _dir: dir,
    }
}
