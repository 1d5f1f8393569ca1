//! A jar's manifest, as the scan of its classes and the loaders both read it.

use std::collections::BTreeSet;

pub const FILE: &str = "META-INF/MANIFEST.MF";

/// The release of Java whose entries a multi-release jar serves.
const RELEASE: u32 = 17;

/// The names and values of the main section, unfolded.
pub fn main_attributes(manifest: &[u8]) -> Vec<(String, String)> {
    let unfolded = String::from_utf8_lossy(manifest).replace("\r\n", "\n").replace("\n ", "");
    let main = unfolded.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    main.map(|(name, value)| (name.to_owned(), value.trim().to_owned())).collect()
}

/// The release that an entry below `META-INF/versions` is for.
pub fn release_of(entry: &str) -> Option<u32> {
    entry.strip_prefix("META-INF/versions/")?.split('/').next()?.parse().ok()
}

/// The folders that apply, newest first, in a jar that has these main attributes and entries for these releases.
pub fn versioned_folders(attributes: &[(String, String)], releases: &BTreeSet<u32>) -> Vec<String> {
    let switch = attributes.iter().find(|(name, _)| name.eq_ignore_ascii_case("Multi-Release"));
    if !switch.is_some_and(|(_, value)| value.eq_ignore_ascii_case("true")) {
        return Vec::new();
    }
    releases.range(8..=RELEASE).rev().map(|release| format!("META-INF/versions/{release}/")).collect()
}
