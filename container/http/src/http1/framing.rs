//! Follows a connection's input from one request line to the next, to see what hyper's parser drops without a trace: a
//! fragment. A proxy may read `/admin#/../public` as `/public`, so it must not be served as `/admin`.
//!
//! It reads no header. How long a body is, it hears from the parser.

use bytes::{Buf, BytesMut};
use memchr::{memchr, memchr2};

#[derive(Default)]
pub struct Framing {
    state: State,
    has_fragment: bool,
    /// What has come after a head that the parser has not reported yet.
    ahead: BytesMut,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Empty lines may come before a request.
    #[default]
    BetweenRequests,
    RequestLine,
    Fields {
        is_line_empty: bool,
        are_trailers: bool,
    },
    AfterHead,
    Body {
        left: u64,
        is_chunk: bool,
    },
    ChunkSize(u64),
    ChunkExtension(u64),
    Stopped,
}

impl Framing {
    #[inline]
    pub fn follow(&mut self, input: &[u8]) {
        let taken = self.scan(input);
        if taken < input.len() {
            self.ahead.extend_from_slice(&input[taken..]);
        }
    }

    pub fn bytes_ahead(&self) -> usize {
        self.ahead.len()
    }

    /// The parser has a head, whose body has this length or else is chunked. Gives whether its target had a fragment.
    #[inline]
    pub fn begin_body(&mut self, length: Option<u64>) -> bool {
        // If the two disagree about where the head is, its line has not been seen.
        let has_fragment = std::mem::take(&mut self.has_fragment) || self.state != State::AfterHead;
        self.state = match length {
            Some(0) => State::BetweenRequests,
            Some(left) => State::Body { left, is_chunk: false },
            None => State::ChunkSize(0),
        };
        if !self.ahead.is_empty() {
            let mut ahead = std::mem::take(&mut self.ahead);
            ahead.advance(self.scan(&ahead));
            if !ahead.is_empty() {
                self.ahead = ahead;
            }
        }
        has_fragment
    }

    pub fn stop(&mut self) {
        *self = Framing { state: State::Stopped, ..Framing::default() };
    }

    /// Gives how many bytes it has taken: all, or those up to the end of a head.
    fn scan(&mut self, input: &[u8]) -> usize {
        let mut taken = 0;
        while taken < input.len() && self.state != State::AfterHead {
            let (count, state) = self.step(&input[taken..]);
            taken += count;
            self.state = state;
        }
        taken
    }

    /// Takes some of `input`, which is not empty, and gives the state after that.
    fn step(&mut self, input: &[u8]) -> (usize, State) {
        let all = (input.len(), self.state);
        match self.state {
            State::BetweenRequests if matches!(input[0], b'\r' | b'\n') => (1, self.state),
            State::BetweenRequests => (0, State::RequestLine),
            State::RequestLine => match memchr2(b'#', b'\n', input) {
                Some(at) if input[at] == b'#' => {
                    self.has_fragment = true;
                    (at + 1, self.state)
                }
                Some(end) => (end + 1, State::Fields { is_line_empty: true, are_trailers: false }),
                None => all,
            },
            State::Fields { is_line_empty: true, are_trailers } => match input[0] {
                b'\r' => (1, self.state),
                b'\n' if are_trailers => (1, State::BetweenRequests),
                b'\n' => (1, State::AfterHead),
                _ => (1, State::Fields { is_line_empty: false, are_trailers }),
            },
            State::Fields { is_line_empty: false, are_trailers } => {
                memchr(b'\n', input).map_or(all, |end| (end + 1, State::Fields { is_line_empty: true, are_trailers }))
            }
            State::Body { left, is_chunk } if left > input.len() as u64 => {
                (input.len(), State::Body { left: left - input.len() as u64, is_chunk })
            }
            State::Body { left, is_chunk: true } => (left as usize, State::ChunkSize(0)),
            State::Body { left, is_chunk: false } => (left as usize, State::BetweenRequests),
            State::ChunkSize(size) => match char::from(input[0]).to_digit(16) {
                Some(digit) => (1, State::ChunkSize(size.saturating_mul(16).saturating_add(digit.into()))),
                None => (0, State::ChunkExtension(size)),
            },
            State::ChunkExtension(size) => match memchr(b'\n', input) {
                Some(end) if size == 0 => (end + 1, State::Fields { is_line_empty: true, are_trailers: true }),
                // A line end follows the data.
                Some(end) => (end + 1, State::Body { left: size.saturating_add(2), is_chunk: true }),
                None => all,
            },
            State::AfterHead | State::Stopped => all,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_fragment_however_the_input_is_cut() {
        let requests = [
            ("GET /a HTTP/1.1\r\nReferer: /b#c\r\n\r\n", "", Some(0), false),
            ("\r\nGET /a# HTTP/1.0\n\n", "", Some(0), true),
            ("PUT /a HTTP/1.1\r\nA: b\r\n\r\n", "GET /a#b HTTP/1.1\r\n\r\nx", Some(22), false),
            ("PUT /a?b#c HTTP/1.1\r\n\r\n", "0a;x=#\r\n\r\n\r\n0\r\n#\r\n\r\n0\r\nA: #\r\n\r\n", None, true),
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let chosen: Vec<_> = (0..6).map(|_| requests[random.usize(..requests.len())]).collect();
            let input: String = chosen.iter().flat_map(|(head, body, ..)| [*head, *body]).collect();
            let (mut framing, mut read, mut parsed) = (Framing::default(), 0, 0);
            for (head, body, length, has_fragment) in chosen {
                while read < parsed + head.len() {
                    let end = input.len().min(read + random.usize(1..60));
                    framing.follow(&input.as_bytes()[read..end]);
                    read = end;
                }
                assert_eq!(framing.begin_body(length), has_fragment, "{input:?}");
                parsed += head.len() + body.len();
            }
        }
    }
}
