//! The `[http]` table of the server's settings.

use std::fmt;
use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::{self, Deserializer};

use crate::forwarded::ProxyHeader;
use crate::{PathCharacters, QueryCharacters};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub address: IpAddr,
    pub port: u16,
    /// Whether text responses are compressed for clients that accept gzip.
    pub compression: bool,
    /// The peers whose `proxy_headers` are believed.
    pub trusted_proxies: Vec<Network>,
    pub proxy_headers: Vec<ProxyHeader>,
    /// A file for one line about each request, relative to the base folder.
    pub access_log: Option<PathBuf>,
    /// Characters beyond the standard's that a target may have without percent-encoding.
    pub relaxed_path_chars: PathCharacters,
    pub relaxed_query_chars: QueryCharacters,
    pub tls: Option<Tls>,
    pub limits: Limits,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            address: Ipv4Addr::UNSPECIFIED.into(),
            port: 8080,
            compression: false,
            trusted_proxies: Vec::new(),
            proxy_headers: vec![ProxyHeader::For, ProxyHeader::Proto],
            access_log: None,
            relaxed_path_chars: PathCharacters::default(),
            relaxed_query_chars: QueryCharacters::default(),
            tls: None,
            limits: Limits::default(),
        }
    }
}

/// The TLS listener. Files are in PEM format, and relative to the base folder.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tls {
    #[serde(default = "default_tls_port")]
    pub port: u16,
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If set, clients are asked for a certificate, which one of these authorities must have signed.
    pub client_ca: Option<PathBuf>,
}

fn default_tls_port() -> u16 {
    8443
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// The request line and the headers together.
    pub header_size: Size,
    /// A URL-encoded body, or the fields of a multipart body that are not files.
    pub form_size: Size,
    pub parameters: Count,
    pub parts: Count,
    pub connections: Count,
    /// For each app.
    pub sessions: Count,
    /// For each app. Further requests queue.
    pub request_threads: Count,
    /// How long a connection may go without a complete request head.
    pub idle_timeout: Span,
    /// How long a handler waits for more of the request body.
    pub read_timeout: Span,
    /// Bytes a second. A body that comes more slowly uses up the read timeout bit by bit.
    pub min_read_rate: Size,
    /// How long a client may take no byte of the response.
    pub write_timeout: Span,
    /// How long a request waits for an app that is starting.
    pub start_timeout: Span,
}

impl Default for Limits {
    fn default() -> Self {
        let seconds = |count| Span(Duration::from_secs(count));
        Limits {
            header_size: Size(32 << 10),
            form_size: Size(2 << 20),
            parameters: Count(10_000),
            parts: Count(1_000),
            connections: Count(20_000),
            sessions: Count(100_000),
            request_threads: Count(1_024),
            idle_timeout: seconds(60),
            read_timeout: seconds(30),
            min_read_rate: Size(100),
            write_timeout: seconds(30),
            start_timeout: seconds(300),
        }
    }
}

/// A number of bytes: `4096`, `"64k"`, `"2m"`, `"1GB"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// A length of time: `"500ms"`, `"30s"`, `"2m"`, `"1h"`, or a number of seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

/// A positive number of things.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count(pub u32);

/// An address, or a range of them such as `10.0.0.0/8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network(IpNet);

impl Network {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl From<Network> for IpNet {
    fn from(network: Network) -> IpNet {
        network.0
    }
}

/// A value that users write as text or as a bare number.
trait Written: Sized {
    const EXPECTED: &str;

    fn read(text: &str) -> Option<Self>;
}

/// Multiplies the number that `text` starts with by the factor of the unit that follows it.
fn scaled(text: &str, factor: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    number.parse::<u64>().ok()?.checked_mul(factor(&unit.trim().to_ascii_lowercase())?)
}

impl Written for Size {
    const EXPECTED: &str = r#"a size such as "64k", "512m" or "2g""#;

    fn read(text: &str) -> Option<Self> {
        let factor = |unit: &str| match unit {
            "" | "b" => Some(1),
            "k" | "kb" | "kib" => Some(1 << 10),
            "m" | "mb" | "mib" => Some(1 << 20),
            "g" | "gb" | "gib" => Some(1 << 30),
            _ => None,
        };
        scaled(text, factor).map(Size)
    }
}

impl Written for Span {
    const EXPECTED: &str = r#"a time such as "500ms", "30s" or "2m", of at most a year"#;

    fn read(text: &str) -> Option<Self> {
        let factor = |unit: &str| match unit {
            "ms" => Some(1),
            "" | "s" => Some(1_000),
            "m" | "min" => Some(60_000),
            "h" => Some(3_600_000),
            _ => None,
        };
        // The bound keeps deadlines from overflowing.
        scaled(text, factor).filter(|&millis| millis <= 366 * 86_400_000).map(Duration::from_millis).map(Span)
    }
}

impl Written for Count {
    const EXPECTED: &str = "a number from 1 to 2147483647";

    fn read(text: &str) -> Option<Self> {
        text.parse::<i32>().ok().filter(|&count| count > 0).map(|count| Count(count.unsigned_abs()))
    }
}

impl Written for Network {
    const EXPECTED: &str = r#"an address such as "127.0.0.1" or a range such as "10.0.0.0/8""#;

    fn read(text: &str) -> Option<Self> {
        text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).map(Network)
    }
}

struct WrittenVisitor<T>(PhantomData<T>);

impl<T: Written> de::Visitor<'_> for WrittenVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::read(text.trim()).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        T::read(&number.to_string()).ok_or_else(|| E::invalid_value(de::Unexpected::Signed(number), &self))
    }
}

macro_rules! written {
    ($($type:ty),*) => {$(
        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                Self::read(text.trim()).ok_or_else(|| format!("expected {}, found {text:?}", Self::EXPECTED))
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(WrittenVisitor(PhantomData))
            }
        }
    )*};
}

written!(Size, Span, Count, Network);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_values_as_people_write_them() {
        let text = "trusted-proxies = ['10.0.0.0/8', '::1']\n[limits]\nheader-size = ' 64 KB'\nform-size = 100\nread-timeout = 5";
        let settings: Settings = toml::from_str(text).unwrap();
        assert_eq!((settings.limits.header_size, settings.limits.form_size), (Size(65_536), Size(100)));
        assert_eq!(settings.limits.read_timeout, Span(Duration::from_secs(5)));
        assert!(settings.trusted_proxies[0].contains("::ffff:10.1.2.3".parse().unwrap()));
    }

    #[test]
    fn says_what_it_expected() {
        for (line, expected) in [
            ("form-size = '2 parsecs'", "a size such as"),
            ("form-size = '99999999999999g'", "a size such as"),
            ("parts = 0", "a number from 1"),
            ("read-timeout = -1", "a time such as"),
        ] {
            let message = toml::from_str::<Limits>(line).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
