//! Which names change, wherever they stand: in a descriptor, a string, a path or a page.

use memchr::memmem;

/// Packages and classes below `javax`. The rest of `javax.annotation` belongs to Java SE and to JSR 305.
const MOVED: [&str; 11] = [
    "servlet",
    "el",
    "websocket",
    "annotation.Generated",
    "annotation.PostConstruct",
    "annotation.PreDestroy",
    "annotation.Priority",
    "annotation.Resource",
    "annotation.Resources",
    "annotation.security",
    "annotation.sql",
];

const KEPT: &str = "servlet.jsp.jstl";

/// Before WebSocket 2.1 there was no standard way to upgrade a request, so frameworks look for these and call the first.
const TOMCAT_CLASSES: [&str; 2] =
    ["org.apache.tomcat.websocket.server.WsServerContainer", "org.apache.tomcat.websocket.server.WsHttpUpgradeHandler"];

const TOMCAT_STAND_IN: &str = "serval.shared.UpgradingContainer";

/// `text` with the Jakarta names, if it has any to change. Its encoding must be a superset of ASCII.
pub fn translate(text: &[u8]) -> Option<Vec<u8>> {
    let mut starts: Vec<usize> = candidates(text).collect();
    starts.sort_unstable();
    let (mut translated, mut copied) = (Vec::new(), 0);
    for start in starts {
        if let Some((length, replacement)) = [b'.', b'/'].into_iter().find_map(|it| replacement(text, start, it)) {
            translated.extend_from_slice(&text[copied..start]);
            translated.extend(replacement);
            copied = start + length;
        }
    }
    (copied > 0).then(|| [&translated, &text[copied..]].concat())
}

/// Where a name that changes may start.
pub(super) fn candidates(text: &[u8]) -> impl Iterator<Item = usize> {
    let tomcat = memmem::find_iter(text, "tomcat").filter_map(|at| at.checked_sub("org.apache.".len()));
    memmem::find_iter(text, "javax").chain(tomcat)
}

/// How many bytes at `start` to replace, and with what.
fn replacement(text: &[u8], start: usize, separator: u8) -> Option<(usize, Vec<u8>)> {
    let spelled = |name: &'static str| name.bytes().map(move |it| if it == b'.' { separator } else { it });
    let is_at = |at: usize, name: &'static str| {
        text.get(at..at + name.len()).is_some_and(|found| found.iter().copied().eq(spelled(name)))
    };
    let is_whole_at = |at, name: &'static str| is_at(at, name) && !text.get(at + name.len()).is_some_and(is_word);
    let continues_a_name = match &text[..start] {
        // A shaded copy, as in `com.acme.javax.el`.
        [.., word, last] if *last == separator => is_word(word),
        // A type in a descriptor.
        [.., b'L'] => false,
        before => before.last().is_some_and(is_word),
    };
    if continues_a_name {
        None
    } else if is_at(start, "javax.") {
        let rest = start + "javax.".len();
        let moved = MOVED.iter().any(|name| is_whole_at(rest, name)) && !is_whole_at(rest, KEPT);
        moved.then(|| ("javax".len(), b"jakarta".to_vec()))
    } else {
        let class = TOMCAT_CLASSES.iter().find(|name| is_whole_at(start, name))?;
        Some((class.len(), spelled(TOMCAT_STAND_IN).collect()))
    }
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn supplied_apis_are_renamed() {
        for text in [
            "javax.servlet",
            "(ILjavax/servlet/Filter;[Ljavax/el/ELContext;)V",
            "<%@ page import=\"javax.servlet.http.*,javax.websocket.Session\" %>",
            "${requestScope['javax.servlet.error.message']}",
            "META-INF/services/javax.el.ExpressionFactory",
            "/javax/servlet/resources/web-app_2_3.dtd",
            "Ljavax/annotation/Resource$AuthenticationType;",
        ] {
            assert_eq!(translate(text.as_bytes()), Some(text.replace("javax", "jakarta").into_bytes()), "{text}");
        }
    }

    #[test]
    fn other_names_stay() {
        for text in [
            "javax",
            "javax.",
            "javax.sql.DataSource",
            "javax/annotation/processing/Generated",
            "Ljavax/annotation/Nullable;",
            "javax.persistence.Entity",
            "javax.servlet.jsp.jstl.fmt.locale",
            "javax.elements",
            "com/acme/javax/el/ELContext",
            "org.apache.tomcat.websocket.server.WsSci",
        ] {
            assert_eq!(translate(text.as_bytes()), None, "{text}");
        }
    }
}
