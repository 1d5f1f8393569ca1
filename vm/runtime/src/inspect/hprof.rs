//! The HPROF 1.0.2 binary format: records of big-endian numbers, with the heap as sub-records within segments.
//!
//! An id has four bytes, so a reference is its own id. Analysers then assume an 8-byte header and 4-byte references,
//! which gives them each object's true size.

use std::io::{self, Write};
use std::time::SystemTime;

use crate::Kind;

#[derive(Clone, Copy)]
pub enum Record {
    Text = 0x01,
    LoadClass = 0x02,
    Frame = 0x04,
    Trace = 0x05,
    Segment = 0x1c,
    End = 0x2c,
}

/// What a segment holds.
#[derive(Clone, Copy)]
pub enum Item {
    GlobalRoot = 0x01,
    FrameRoot = 0x03,
    NativeStackRoot = 0x04,
    ClassRoot = 0x05,
    MonitorRoot = 0x07,
    ThreadRoot = 0x08,
    Class = 0x20,
    Instance = 0x21,
    ObjectArray = 0x22,
    PrimitiveArray = 0x23,
    OtherRoot = 0xff,
}

/// The number of an empty stack trace, which stands for where each object was allocated.
pub const NO_TRACE: u32 = 1;

/// A segment ends after the item that takes it past this size, and a longer array has a segment to itself.
const SEGMENT_BYTES: usize = 256 << 10;

/// The length of a segment has 32 bits.
const MOST_ELEMENT_BYTES: usize = u32::MAX as usize - 32;

/// Holds at most one segment. After a failure it writes no more, and `finish` gives the error.
pub struct Writer<W> {
    out: W,
    segment: Vec<u8>,
    outcome: io::Result<()>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        let mut writer = Self { out, segment: Vec::new(), outcome: Ok(()) };
        let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        writer.send(&[&b"JAVA PROFILE 1.0.2\0"[..], &4u32.to_be_bytes(), &millis.to_be_bytes()].concat());
        writer
    }

    /// A record of some numbers and then some bytes. These come before all items.
    pub fn record(&mut self, record: Record, words: &[u32], bytes: &[u8]) {
        self.send_head(record, size_of_val(words) + bytes.len());
        words.iter().for_each(|word| self.send(&word.to_be_bytes()));
        self.send(bytes);
    }

    /// Begins an item.
    #[inline]
    pub fn item(&mut self, item: Item, words: &[u32]) {
        if self.segment.len() >= SEGMENT_BYTES {
            self.end_segment();
        }
        self.segment.push(item as u8);
        words.iter().for_each(|word| self.word(*word));
    }

    #[inline]
    pub fn word(&mut self, word: u32) {
        self.segment.extend_from_slice(&word.to_be_bytes());
    }

    pub fn count(&mut self, count: u16) {
        self.segment.extend_from_slice(&count.to_be_bytes());
    }

    pub fn kind(&mut self, kind: Kind) {
        self.segment.push(match kind {
            Kind::Reference => 2,
            Kind::Boolean => 4,
            Kind::Char => 5,
            Kind::Float => 6,
            Kind::Double => 7,
            Kind::Byte => 8,
            Kind::Short => 9,
            Kind::Int => 10,
            Kind::Long => 11,
            Kind::Void => unreachable!("no field or element is void"),
        });
    }

    /// One value, given as it is in memory.
    #[inline]
    pub fn value(&mut self, value: &[u8]) {
        match *value {
            [a, b, c, d] => self.segment.extend_from_slice(&[d, c, b, a]),
            _ => self.segment.extend(value.iter().rev()),
        }
    }

    /// An array, given as its elements are in memory. Those beyond 4 GB are left out, since the format has no room.
    pub fn array(&mut self, id: u32, class: u32, kind: Kind, elements: &[u8]) {
        let length = elements.len().min(MOST_ELEMENT_BYTES) / kind.bytes();
        let elements = &elements[..length * kind.bytes()];
        let is_long = elements.len() > SEGMENT_BYTES;
        if is_long {
            self.end_segment();
        }
        if kind == Kind::Reference {
            self.item(Item::ObjectArray, &[id, NO_TRACE, length as u32, class]);
        } else {
            self.item(Item::PrimitiveArray, &[id, NO_TRACE, length as u32]);
            self.kind(kind);
        }
        if is_long {
            self.send_head(Record::Segment, self.segment.len() + elements.len());
        }
        for part in elements.chunks(SEGMENT_BYTES) {
            let start = self.segment.len();
            self.segment.extend_from_slice(part);
            match kind.bytes() {
                2 => reverse_each::<2>(&mut self.segment[start..]),
                4 => reverse_each::<4>(&mut self.segment[start..]),
                8 => reverse_each::<8>(&mut self.segment[start..]),
                _ => {}
            }
            if is_long {
                self.send_segment();
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_segment();
        self.send_head(Record::End, 0);
        self.outcome.and_then(|()| self.out.flush())
    }

    fn end_segment(&mut self) {
        if !self.segment.is_empty() {
            self.send_head(Record::Segment, self.segment.len());
            self.send_segment();
        }
    }

    fn send_segment(&mut self) {
        let mut segment = std::mem::take(&mut self.segment);
        self.send(&segment);
        segment.clear();
        self.segment = segment;
    }

    /// The tag, a time that no reader uses, and the length.
    fn send_head(&mut self, record: Record, bytes: usize) {
        self.send(&[record as u8, 0, 0, 0, 0]);
        self.send(&(bytes as u32).to_be_bytes());
    }

    fn send(&mut self, bytes: &[u8]) {
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(bytes);
        }
    }
}

fn reverse_each<const BYTES: usize>(values: &mut [u8]) {
    values.as_chunks_mut::<BYTES>().0.iter_mut().for_each(|value| value.reverse());
}
