//! The settings that apps written for Tomcat keep in `META-INF/context.xml`.

use serde::Serialize;

use super::Parameters;

/// Parameters, naming entries and session cookie settings are not here: they are merged into the descriptor.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Context {
    /// `<Loader delegate>`.
    pub delegate: Option<bool>,
    /// `sameSiteCookies` of the cookie processor, for every cookie of the app: `Strict`, `Lax` or `None`.
    pub same_site_cookies: Option<String>,
    /// `allowCasualMultipartParsing`: parts are parsed for servlets without a multipart configuration too.
    pub casual_multipart: bool,
    /// `crossContext`, which is not supported. The container warns of it.
    pub cross_context: bool,
    /// `useHttpOnly="false"`: the session cookie is `HttpOnly` only if the descriptor or code asks for that.
    pub scripts_may_read_cookie: bool,
    /// `sessionCookiePathUsesTrailingSlash`.
    pub cookie_path_ends_in_slash: bool,
    /// `sessionCookieName`, `sessionCookiePath` and `sessionCookieDomain`, which win over the app's code too.
    pub cookie_name: Option<String>,
    pub cookie_path: Option<String>,
    pub cookie_domain: Option<String>,
    /// `<Manager pathname="">`: sessions are never written to a disk, and so end when the server stops.
    pub keeps_sessions_off_disk: bool,
    /// `preemptiveAuthentication`: credentials are checked even where no constraint asks for them.
    pub preemptive_authentication: bool,
    /// `failCtxIfServletStartFails`.
    pub needs_every_servlet: bool,
    /// `containerSciFilter`: a regular expression for the initializers of the container and `lib/` that do not run.
    pub skipped_initializers: Option<String>,
    /// `maxActiveSessions` of the manager.
    pub max_sessions: Option<u32>,
    /// They run in this order, before security constraints and filters.
    pub valves: Vec<Valve>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Valve {
    pub kind: ValveKind,
    /// The element's attributes as Tomcat spells them, without `className`.
    pub properties: Parameters,
}

/// The Tomcat valves that Serval has an equivalent of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum ValveKind {
    RemoteAddr,
    RemoteCidr,
    RemoteIp,
}
