//! `${name}` and `${name:-default}` in descriptors and settings.

/// Looks up a system property or an environment variable.
pub type Properties<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A placeholder with neither a value nor a default stays as it is, since frameworks have placeholders of their own.
pub fn expand(text: &str, properties: Properties) -> String {
    let mut expanded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inside, after)) = opened.split_once('}')
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = if name.is_empty() { None } else { properties(name) };
        expanded.push_str(before);
        match value.as_deref().or(default) {
            Some(value) => expanded.push_str(value),
            None => expanded.extend(["${", inside, "}"]),
        }
        rest = after;
    }
    expanded + rest
}

/// The name in the first placeholder that [`expand`] has left.
pub(crate) fn unresolved(expanded: &str) -> Option<&str> {
    Some(expanded.split_once("${")?.1.split_once('}')?.0)
}

#[test]
fn replaces_known_names_and_keeps_the_rest() {
    let properties = |name: &str| (name == "user").then(|| "${user}!".to_owned());
    for (text, expected) in [
        ("a ${user} b", "a ${user}! b"),
        ("${missing} ${missing:-x} ${user:-x}", "${missing} x ${user}!"),
        ("${} $user ${open", "${} $user ${open"),
    ] {
        assert_eq!(expand(text, &properties), expected);
    }
}
