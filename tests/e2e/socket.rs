//! A WebSocket client that can also send what a well-made one would not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::harness::PATIENCE;
use crate::server::Server;

pub const FINAL: u8 = 0x80;
pub const TEXT: u8 = 1;
pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;
pub const PING: u8 = 9;
pub const PONG: u8 = 10;

pub struct Socket {
    stream: BufReader<TcpStream>,
    /// The answer to the handshake, in lower case.
    pub head: String,
}

impl Socket {
    #[track_caller]
    pub fn open(server: &Server, path: &str) -> Socket {
        let socket = Socket::ask(server, path, "");
        assert_eq!(socket.status(), 101, "{}", socket.head);
        socket
    }

    /// `headers` come first, each with its line end. The key is the example of RFC 6455.
    pub fn ask(server: &Server, path: &str, headers: &str) -> Socket {
        let stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.set_nodelay(true)).unwrap();
        let mut socket = Socket { stream: BufReader::new(stream), head: String::new() };
        let version = if headers.contains("Version") { "" } else { "Sec-WebSocket-Version: 13\r\n" };
        let usual = "Host: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==";
        socket.write(format!("GET {path} HTTP/1.1\r\n{headers}{version}{usual}\r\n\r\n").as_bytes());
        while socket.stream.read_line(&mut socket.head).unwrap() > 2 {}
        socket.head.make_ascii_lowercase();
        socket
    }

    pub fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, first: u8, payload: &[u8]) {
        self.write(&frame(first, payload));
    }

    pub fn say(&mut self, text: &str) {
        self.send(FINAL | TEXT, text.as_bytes());
    }

    /// The opcode and the payload of the next message.
    pub fn receive(&mut self) -> (u8, Vec<u8>) {
        let (mut opcode, mut message) = (0, Vec::new());
        loop {
            let head = self.take(2);
            let length = match head[1] {
                126 => self.take(2),
                127 => self.take(8),
                short => vec![short],
            };
            message.extend(self.take(length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte))));
            opcode |= head[0] & 0x0f;
            if head[0] & FINAL != 0 {
                return (opcode, message);
            }
        }
    }

    #[track_caller]
    pub fn text(&mut self) -> String {
        let (opcode, payload) = self.receive();
        assert_eq!(opcode, TEXT, "{}", String::from_utf8_lossy(&payload));
        String::from_utf8(payload).unwrap()
    }

    #[track_caller]
    pub fn answer(&mut self, text: &str) -> String {
        self.say(text);
        self.text()
    }

    /// The code of the close frame that comes next. The server must then end the connection.
    #[track_caller]
    pub fn close_code(mut self) -> u16 {
        let (opcode, payload) = self.receive();
        assert_eq!(opcode, CLOSE);
        self.stream.get_ref().shutdown(std::net::Shutdown::Write).ok();
        assert_eq!(self.stream.read(&mut [0]).unwrap(), 0);
        u16::from_be_bytes([payload[0], payload[1]])
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.stream.read_exact(&mut bytes).unwrap();
        bytes
    }
}

pub fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match payload.len() {
        short @ ..126 => vec![0x80 | short as u8],
        medium @ ..0x10000 => [&[0xfe][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[0xff][..], &(long as u64).to_be_bytes()].concat(),
    };
    let mask = [0x12, 0x34, 0x56, 0x78];
    let masked = payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key);
    [first].into_iter().chain(length).chain(mask).chain(masked).collect()
}
