//! URI path canonicalization, as section 3.5 of the Servlet specification defines it.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Removes path parameters, decodes, and resolves empty and dot segments.
///
/// Paths that two readers could take differently are refused, with the reason.
pub fn canonicalize(raw: &str) -> Result<Cow<'_, str>, &'static str> {
    let relative = raw.strip_prefix('/').ok_or("The path does not start with a slash.")?;
    if is_canonical(raw.as_bytes()) {
        return Ok(raw.into());
    }
    let mut path = String::with_capacity(raw.len());
    let mut segments = relative.split('/').peekable();
    while let Some(segment) = segments.next() {
        let (written, parameters) = segment.split_once(';').map_or((segment, None), |(name, rest)| (name, Some(rest)));
        parameters.map(decode).transpose()?;
        let name = decode(written)?;
        match &*name {
            "." | ".." if parameters.is_some() || name != written => {
                return Err("The path has a disguised dot segment.");
            }
            "." => {}
            ".." => path.truncate(path.rfind('/').ok_or("The path leads above the root.")?),
            "" if segments.peek().is_none() => path.push('/'),
            "" if parameters.is_some() => return Err("The path has an empty segment with parameters."),
            "" => {}
            name => path.extend(["/", name]),
        }
    }
    Ok(if path.is_empty() { "/".into() } else { path.into() })
}

fn is_canonical(path: &[u8]) -> bool {
    let mut previous = 0;
    path.iter().all(|&byte| match (std::mem::replace(&mut previous, byte), byte) {
        (b'/', b'/' | b'.') | (_, b'%' | b';' | b'\\') => false,
        _ => byte.is_ascii_graphic(),
    })
}

fn decode(text: &str) -> Result<Cow<'_, str>, &'static str> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err("The path has a malformed percent escape.");
    }
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| "The path is not valid UTF-8.")?;
    if decoded.contains(|c: char| c == '/' || c == '\\' || c.is_ascii_control()) {
        return Err("The path has an encoded slash, a backslash or a control character.");
    }
    Ok(decoded)
}

#[cfg(test)]
mod tests {
    use super::canonicalize;

    #[test]
    fn follows_the_specification() {
        for (raw, canonical) in [
            ("/", "/"),
            ("//", "/"),
            ("/.", "/"),
            ("/;a", "/"),
            ("/foo/bar;jsessionid=1234", "/foo/bar"),
            ("/foo/bar/;jsessionid=1234", "/foo/bar/"),
            ("/foo;/bar;/;", "/foo/bar/"),
            ("/foo/b%25r", "/foo/b%r"),
            ("/foo/././bar", "/foo/bar"),
            ("/foo/bar/.", "/foo/bar"),
            ("/foo/bar/./", "/foo/bar/"),
            ("/foo/.bar", "/foo/.bar"),
            ("/foo/bar/..", "/foo"),
            ("/foo/bar/../", "/foo/"),
            ("/foo/.../bar", "/foo/.../bar"),
            ("//foo//bar//", "/foo/bar/"),
            ("/foo//../bar", "/bar"),
            ("/foo%E2%82%ACbar+%3B", "/foo€bar+;"),
        ] {
            assert_eq!(canonicalize(raw).as_deref(), Ok(canonical), "{raw}");
        }
        let refused = "foo * /.. /foo/../../bar /foo%00/bar /foo%7Fbar /foo%2Fbar /foo;%2F/bar /foo\\bar /foo%5Cbar \
            /foo/%2e/bar /foo/.;/bar /foo/%2e%2E/bar /foo/..;/bar /;/foo /foo%E2%82 /foo%-1 /foo%4 /foo%";
        for raw in refused.split_whitespace() {
            assert!(canonicalize(raw).is_err(), "{raw}");
        }
    }

    #[test]
    fn no_dot_or_empty_segment_survives() {
        let pieces = ["/", "/", ".", "..", "a", ";", "%2e", "%2f", "%", "é", "%25"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let raw: String = ["/"].into_iter().chain((0..8).map(|_| pieces[random.usize(..pieces.len())])).collect();
            if let Ok(path) = canonicalize(&raw) {
                let suspect = path.contains("//") || path.split('/').any(|segment| segment == "." || segment == "..");
                assert!(path.starts_with('/') && !suspect, "{raw} gave {path}");
            }
        }
    }
}
