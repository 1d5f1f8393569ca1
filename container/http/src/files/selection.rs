//! Conditional and range requests (RFC 9110, sections 13 and 14).

use std::fs::Metadata;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::header::*;
use http::{Method, StatusCode};

use crate::{Response, compression};

/// A request for more ranges than this gets the whole file.
const MOST_RANGES: usize = 32;

/// What responses say about one version of a file.
pub struct Description {
    pub length: u64,
    /// In whole seconds.
    modified: SystemTime,
    last_modified: HeaderValue,
    tag: HeaderValue,
    media_type: Option<HeaderValue>,
}

/// A part of a response body.
#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(Bytes),
    Range(Range<u64>),
}

impl Description {
    pub fn new(file: &Metadata, media_type: Option<&str>) -> Description {
        let age = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let modified = UNIX_EPOCH + Duration::from_secs(age.as_secs());
        // A tag must be the same in every answer, and cannot be strong if some are compressed.
        let may_be_compressed = media_type.is_some_and(|it| compression::suits(it, Some(file.len())));
        let weak = if may_be_compressed { "W/" } else { "" };
        Description {
            length: file.len(),
            modified,
            last_modified: ascii(super::format_date(modified)),
            tag: ascii(format!("{weak}\"{:x}-{:x}\"", file.len(), age.as_micros())),
            media_type: media_type.and_then(|text| text.parse().ok()),
        }
    }

    /// Whether a request header of this name can change what [`Description::select`] gives.
    pub(super) fn depends_on(name: &HeaderName) -> bool {
        name == RANGE || name.as_str().starts_with("if-")
    }

    /// The head of the response to a request with `headers`, and what its body consists of.
    pub fn select(&self, method: &Method, headers: &HeaderMap) -> (Response, Vec<Piece>) {
        let mut response = Response::default();
        let reply = response.headers_mut();
        reply.reserve(6);
        reply.insert(ETAG, self.tag.clone());
        if let Some(status) = self.failed_condition(method, headers) {
            *response.status_mut() = status;
            return (response, Vec::new());
        }
        reply.insert(LAST_MODIFIED, self.last_modified.clone());
        reply.insert(ACCEPT_RANGES, HeaderValue::from_static("bytes"));
        let ranges = if method == Method::GET { self.ranges(headers) } else { None };
        let mut media_type = self.media_type.clone();
        let (status, pieces) = match ranges.as_deref() {
            None => (StatusCode::OK, vec![Piece::Range(0..self.length)]),
            Some([]) => {
                reply.insert(CONTENT_RANGE, ascii(format!("bytes */{}", self.length)));
                media_type = None;
                (StatusCode::RANGE_NOT_SATISFIABLE, Vec::new())
            }
            Some([range]) => {
                reply.insert(CONTENT_RANGE, ascii(self.content_range(range)));
                (StatusCode::PARTIAL_CONTENT, vec![Piece::Range(range.clone())])
            }
            Some(ranges) => {
                let boundary = format!("{:016x}", RandomState::new().hash_one(self.length));
                media_type = Some(ascii(format!("multipart/byteranges; boundary={boundary}")));
                (StatusCode::PARTIAL_CONTENT, self.multipart(ranges, &boundary))
            }
        };
        if let Some(media_type) = media_type {
            reply.insert(CONTENT_TYPE, media_type);
        }
        let length = |piece: &Piece| match piece {
            Piece::Text(text) => text.len() as u64,
            Piece::Range(range) => range.end - range.start,
        };
        reply.insert(CONTENT_LENGTH, pieces.iter().map(length).sum::<u64>().into());
        *response.status_mut() = status;
        (response, if method == Method::HEAD || self.length == 0 { Vec::new() } else { pieces })
    }

    fn failed_condition(&self, method: &Method, headers: &HeaderMap) -> Option<StatusCode> {
        let date = |name| httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok();
        let changed = match self.is_listed(headers, IF_MATCH, false) {
            Some(listed) => !listed,
            None => date(IF_UNMODIFIED_SINCE).is_some_and(|since| self.modified > since),
        };
        let reads = method == Method::GET || method == Method::HEAD;
        let unchanged = match self.is_listed(headers, IF_NONE_MATCH, true) {
            Some(listed) => listed,
            None => reads && date(IF_MODIFIED_SINCE).is_some_and(|since| self.modified <= since),
        };
        if changed || (unchanged && !reads) {
            return Some(StatusCode::PRECONDITION_FAILED);
        }
        unchanged.then_some(StatusCode::NOT_MODIFIED)
    }

    /// Whether the header lists this file's tag. `None` without that header.
    fn is_listed(&self, headers: &HeaderMap, name: HeaderName, weakly: bool) -> Option<bool> {
        let mut values = headers.get_all(name).into_iter().peekable();
        values.peek()?;
        let mut tags = values.flat_map(|value| value.to_str().unwrap_or_default().split(',')).map(str::trim);
        Some(tags.any(|tag| tag == "*" || self.has_tag(tag.as_bytes(), weakly)))
    }

    /// The two comparisons of RFC 9110, section 8.8.3.2.
    fn has_tag(&self, other: &[u8], weakly: bool) -> bool {
        let own = self.tag.as_bytes();
        match (own.strip_prefix(b"W/"), other.strip_prefix(b"W/")) {
            (None, None) => own == other,
            (own_opaque, opaque) => weakly && own_opaque.unwrap_or(own) == opaque.unwrap_or(other),
        }
    }

    /// The satisfiable ranges that were asked for. `None` if the whole file is to be sent.
    fn ranges(&self, headers: &HeaderMap) -> Option<Vec<Range<u64>>> {
        let (unit, list) = headers.get(RANGE)?.to_str().ok()?.split_once('=')?;
        let is_current = headers
            .get(IF_RANGE)
            .is_none_or(|version| self.has_tag(version.as_bytes(), false) || version == self.last_modified);
        if !unit.eq_ignore_ascii_case("bytes") || !is_current || list.split(',').count() > MOST_RANGES {
            return None;
        }
        let mut ranges = Vec::new();
        for item in list.split(',') {
            let range = match item.trim().split_once('-')? {
                ("", count) => self.length.saturating_sub(count.parse().ok()?)..self.length,
                (first, "") => first.parse().ok()?..self.length,
                (first, last) => first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1).min(self.length),
            };
            ranges.extend(Some(range).filter(|range| !range.is_empty()));
        }
        // Overlapping ranges would let a small request ask for many times the file.
        let total = ranges.iter().fold(0, |total: u64, range| total.saturating_add(range.end - range.start));
        (total <= self.length).then_some(ranges)
    }

    fn content_range(&self, range: &Range<u64>) -> String {
        format!("bytes {}-{}/{}", range.start, range.end - 1, self.length)
    }

    fn multipart(&self, ranges: &[Range<u64>], boundary: &str) -> Vec<Piece> {
        let media_type = self.media_type.as_ref().and_then(|value| value.to_str().ok());
        let type_line = media_type.map(|text| format!("Content-Type: {text}\r\n")).unwrap_or_default();
        let part = |range: &Range<u64>| {
            let head = format!("\r\n--{boundary}\r\n{type_line}Content-Range: {}\r\n\r\n", self.content_range(range));
            [Piece::Text(head.into()), Piece::Range(range.clone())]
        };
        ranges.iter().flat_map(part).chain([Piece::Text(format!("\r\n--{boundary}--\r\n").into())]).collect()
    }
}

fn ascii(text: String) -> HeaderValue {
    HeaderValue::try_from(text).expect("the text is made of digits and plain words")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_conditions_and_ranges() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(100).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(784_111_777_500)).unwrap();
        let description = Description::new(&file.metadata().unwrap(), Some("text/plain"));
        let tag = description.tag.to_str().unwrap();
        let (date, earlier) = ("Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:36 GMT");
        let weak = format!("\"other\", W/{tag}");
        for (lines, status, length) in [
            (vec![], 200, "100"),
            (vec![(IF_NONE_MATCH, &*weak)], 304, ""),
            (vec![(IF_NONE_MATCH, "\"other\""), (IF_MODIFIED_SINCE, date)], 200, "100"),
            (vec![(IF_MODIFIED_SINCE, date)], 304, ""),
            (vec![(IF_MODIFIED_SINCE, earlier)], 200, "100"),
            (vec![(IF_MODIFIED_SINCE, "yesterday")], 200, "100"),
            (vec![(IF_MATCH, &*weak)], 412, ""),
            (vec![(IF_MATCH, "*")], 200, "100"),
            (vec![(IF_UNMODIFIED_SINCE, earlier)], 412, ""),
            (vec![(RANGE, "bytes=90-500")], 206, "10"),
            (vec![(RANGE, "bytes=-500")], 206, "100"),
            (vec![(RANGE, "bytes=100-")], 416, "0"),
            (vec![(RANGE, "bytes=0-1"), (IF_RANGE, tag)], 206, "2"),
            (vec![(RANGE, "bytes=0-1"), (IF_RANGE, earlier)], 200, "100"),
            (vec![(RANGE, "bytes=0-,0-")], 200, "100"),
            (vec![(RANGE, "lines=0-1")], 200, "100"),
            (vec![(RANGE, "bytes=0-0, -1")], 206, "188"),
        ] {
            let headers = lines.iter().map(|(name, value)| (name.clone(), value.parse().unwrap())).collect();
            let (response, _) = description.select(&Method::GET, &headers);
            let declared = response.headers().get(CONTENT_LENGTH).map_or("", |value| value.to_str().unwrap());
            assert_eq!((response.status().as_u16(), declared), (status, length), "{lines:?}");
        }
    }
}
