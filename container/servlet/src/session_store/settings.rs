//! The `[sessions]` table. No message quotes the URL or the password.

use std::path::{Path, PathBuf};
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};
use serde::Deserialize;
use serval_http::Span;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSettings {
    /// `memory`, or the URL of a server.
    store: String,
    /// Of any type, since the parser would quote a value of the wrong one.
    password: Option<toml::Value>,
    prefix: String,
    pub(super) timeout: Span,
    ca: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Default for SessionSettings {
    fn default() -> Self {
        SessionSettings {
            store: "memory".into(),
            password: None,
            prefix: "serval".into(),
            timeout: Span(Duration::from_secs(2)),
            ca: None,
            certificate: None,
            key: None,
        }
    }
}

impl SessionSettings {
    pub(super) fn prefix(&self) -> Result<String, String> {
        from_environment("prefix", &self.prefix)
    }

    pub(super) fn client(&self, base: &Path) -> Result<Option<Client>, String> {
        let store = from_environment("store", &self.store)?;
        if store.trim().eq_ignore_ascii_case("memory") {
            return Ok(None);
        }
        if self.timeout.0.is_zero() {
            return Err("timeout: must be more than zero".into());
        }
        let server = parse_url(store.trim())?;
        let mut login = server.redis_settings().clone().set_skip_set_lib_name();
        if let Some(password) = &self.password {
            let password = password.as_str().ok_or("password: expected text in quotes")?;
            login = login.set_password(from_environment("password", password)?);
        }
        let server = server.set_redis_settings(login).set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match (self.certificates(base)?, server.addr()) {
            (None, _) => Client::open(server),
            (Some(certificates), ConnectionAddr::TcpTls { .. }) => Client::build_with_tls(server, certificates),
            (Some(_), _) => return Err("ca, certificate and key are for TLS, which needs a rediss:// URL".into()),
        };
        client.map(Some).map_err(|error| error.to_string())
    }

    fn certificates(&self, base: &Path) -> Result<Option<TlsCertificates>, String> {
        let read = |file: &Option<PathBuf>| {
            let read = |path: PathBuf| match std::fs::read(&path) {
                Ok(pem) if memchr::memmem::find(&pem, b"-----BEGIN ").is_some() => Ok(pem),
                Ok(_) => Err(format!("{} is not in PEM format", path.display())),
                Err(error) => Err(format!("cannot read {}: {error}", path.display())),
            };
            file.as_ref().map(|file| read(base.join(file))).transpose()
        };
        let client_tls = match (read(&self.certificate)?, read(&self.key)?) {
            (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
            (None, None) => None,
            _ => return Err("certificate and key go together".into()),
        };
        let root_cert = read(&self.ca)?;
        Ok((client_tls.is_some() || root_cert.is_some()).then_some(TlsCertificates { client_tls, root_cert }))
    }
}

fn parse_url(text: &str) -> Result<ConnectionInfo, String> {
    let expected = || {
        "store: expected \"memory\" or a URL such as \"redis://user:password@host:6379/0\" (rediss:// for TLS). \
         A password with any of / ? # @ % goes percent-encoded, or as it is under the key `password`"
            .to_owned()
    };
    let url = redis::parse_redis_url(text).ok_or_else(expected)?;
    // An unencoded password can end the authority early. Part of it would pass for the host, and be logged.
    let is_socket = url.scheme().ends_with("unix");
    if url.fragment().is_some() || !is_socket && url.query().is_some() {
        return Err(expected());
    }
    url.into_connection_info().map_err(|_| expected())
}

/// Fills in `${NAME}`. Unlike in a descriptor, a name without a value is an error.
fn from_environment(key: &str, text: &str) -> Result<String, String> {
    let unresolved = serval_webapp::expand(text, &|name| std::env::var(name).ok().map(|_| String::new()));
    match unresolved.split_once("${").and_then(|(_, rest)| rest.split_once('}')) {
        Some((name, _)) => Err(format!("{key}: the environment variable {name} is not set")),
        None => Ok(serval_webapp::expand(text, &|name| std::env::var(name).ok())),
    }
}

#[test]
fn takes_urls_and_refuses_the_rest_without_quoting_it() {
    for (url, address, password, database) in [
        ("redis://cache", "cache:6379", None, 0),
        ("REDIS://:se%2Fcret@cache:7000/3", "cache:7000", Some("se/cret"), 3),
        ("valkeys://app:secret@[::1]/", "::1:6379", Some("secret"), 0),
        ("unix:///run/redis.sock?db=2", "/run/redis.sock", None, 2),
    ] {
        let server = parse_url(url).unwrap();
        assert_eq!(server.addr().to_string().replace(['[', ']'], ""), address);
        assert_eq!((server.redis_settings().password(), server.redis_settings().db()), (password, database));
    }
    for url in ["", "cache:6379", "http://cache", "redis://cache/x", "redis://a:12#secret@b", "redis://a:1?secret@b"] {
        let message = parse_url(url).unwrap_err();
        assert!(message.starts_with("store: expected") && !message.contains("secret"), "{message}");
    }
}
