//! The secret that admin requests must present.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use http::HeaderMap;
use subtle::ConstantTimeEq;

const VARIABLE: &str = "SERVAL_ADMIN_TOKEN";
const FILE: &str = "admin.token";

/// The token from the environment, or else from the file in `work`.
pub fn find(work: &Path) -> io::Result<String> {
    let path = work.join(FILE);
    let (token, origin) = match env::var_os(VARIABLE) {
        Some(token) => (token.to_string_lossy().into_owned(), VARIABLE.to_owned()),
        None => {
            let unreadable = |error: io::Error| format!("{VARIABLE} is not set, and {}: {error}", path.display());
            let token = fs::read_to_string(&path).map_err(|error| io::Error::new(error.kind(), unreadable(error)))?;
            (token, path.display().to_string())
        }
    };
    match token.trim() {
        token if !token.is_empty() && token.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => Ok(token.to_owned()),
        _ => Err(io::Error::other(format!("{origin} must hold the admin token: printable ASCII, and not empty"))),
    }
}

/// As [`find`], but first writes a new file if there is none that only its owner can read.
pub fn find_or_create(work: &Path) -> io::Result<String> {
    let path = work.join(FILE);
    let is_sound = path.metadata().is_ok_and(|file| file.len() > 0 && file.permissions().mode() & 0o077 == 0);
    if env::var_os(VARIABLE).is_none() && !is_sound {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let cannot_write =
            |error: io::Error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()));
        // A temporary file has mode 0600 from the first moment.
        let mut file = tempfile::NamedTempFile::new_in(work).map_err(cannot_write)?;
        writeln!(file, "{}", secret.map(|byte| format!("{byte:02x}")).concat()).map_err(cannot_write)?;
        file.persist(&path).map_err(|error| cannot_write(error.error))?;
    }
    find(work)
}

pub(crate) fn is_presented(token: &str, headers: &HeaderMap) -> bool {
    let credentials = headers.get(http::header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, presented)| {
        scheme.eq_ignore_ascii_case("Bearer") && presented.trim().as_bytes().ct_eq(token.as_bytes()).into()
    })
}
