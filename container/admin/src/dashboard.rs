//! The dashboard's files. They hold no data, so they need no token. Its script sends the token as a header, which a page of
//! another site cannot do.

/// The media type and text of the file at this path.
pub(crate) fn file(path: &str) -> Option<(&'static str, &'static str)> {
    macro_rules! scripts {
        ($($name:literal)*) => { [$((concat!("/", $name), include_str!(concat!("../dashboard/", $name)))),*] };
    }
    const SCRIPTS: &[(&str, &str)] = &scripts!(
        "apps.js" "charts.js" "classes.js" "dashboard.js" "loaders.js" "memory.js" "notices.js" "page.js" "server.js" "threads.js"
    );
    match path {
        "/" => Some(("text/html; charset=utf-8", include_str!("../dashboard/index.html"))),
        "/dashboard.css" => Some(("text/css; charset=utf-8", include_str!("../dashboard/dashboard.css"))),
        _ => SCRIPTS.iter().find(|(name, _)| *name == path).map(|(_, text)| ("text/javascript; charset=utf-8", *text)),
    }
}
