//! `conf/server.toml`. An unknown key is refused, never ignored.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

use anyhow::{Context, anyhow};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serval_http::{Count, Size, Span};
use serval_webapp::{ArchiveLimits, Overrides, Parameters};

use super::logging::Log;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub http: serval_http::Settings,
    pub admin: Admin,
    pub vm: Vm,
    pub log: Log,
    pub sessions: serval_servlet::SessionSettings,
    deploy: Deploy,
    resources: Resources,
    pub apps: BTreeMap<String, App>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Admin {
    pub address: IpAddr,
    pub port: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Vm {
    pub max_heap: Option<Size>,
    #[serde(deserialize_with = "vm_options")]
    pub options: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Deploy {
    grace: Option<Span>,
    undeploy_grace: Option<Span>,
    settle: Option<Span>,
    poll: Option<Span>,
    max_unpacked_size: Option<Size>,
    max_entries: Option<Count>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct App {
    delegate: Option<bool>,
    redeploy: Redeploy,
    max_heap: Option<Size>,
    unload: Option<Unload>,
    parameters: BTreeMap<String, Text>,
    environment: BTreeMap<String, Text>,
    resources: Resources,
}

type Resources = BTreeMap<String, BTreeMap<String, Text>>;

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Redeploy {
    #[default]
    Beside,
    StopFirst,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Unload {
    Safe,
    Force,
}

/// A value that reaches the app as text, whether or not it is written with quotes.
struct Text(String);

impl Config {
    /// Gives the defaults if the base folder has no such file.
    pub fn load(base: &Path) -> anyhow::Result<Config> {
        let path = base.join("conf/server.toml");
        match std::fs::read_to_string(&path) {
            Ok(text) => Config::parse(&text).map_err(|message| anyhow!("{}, {message}", path.display())),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(Config::default()),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// An error does not quote its line, which may hold a password.
    fn parse(text: &str) -> Result<Config, String> {
        toml::from_str(text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let number = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            let key = text
                .lines()
                .nth(number)
                .and_then(|line| line.rsplit('\r').next()?.split_once('='))
                .map(|(key, _)| key.trim());
            let message = reworded(error.message());
            format!("line {}: {}{message}", number + 1, key.map(|key| format!("{key}: ")).unwrap_or_default())
        })
    }

    pub fn archive_limits(&self) -> ArchiveLimits {
        let default = ArchiveLimits::default();
        ArchiveLimits {
            max_bytes: self.deploy.max_unpacked_size.map_or(default.max_bytes, |size| size.0),
            max_entries: self.deploy.max_entries.map_or(default.max_entries, |count| count.0 as usize),
        }
    }

    pub fn deployer(&self, dev: bool) -> serval_deploy::Settings {
        let default = serval_deploy::Settings::default();
        let or = |span: Option<Span>, default| span.map_or(default, |span| span.0);
        serval_deploy::Settings {
            dev,
            grace: or(self.deploy.grace, default.grace),
            undeploy_grace: or(self.deploy.undeploy_grace, default.undeploy_grace),
            settle: or(self.deploy.settle, default.settle),
            poll: or(self.deploy.poll, default.poll),
            apps: self.apps.iter().map(|(name, app)| (name.clone(), app.settings())).collect(),
            resources: attributes(&self.resources),
        }
    }
}

impl App {
    pub fn settings(&self) -> serval_deploy::AppSettings {
        serval_deploy::AppSettings {
            delegate: self.delegate,
            stop_first: self.redeploy == Redeploy::StopFirst,
            max_heap: self.max_heap.map(|size| size.0),
            force_unload: self.unload.map(|unload| unload == Unload::Force),
            overrides: Overrides {
                parameters: texts(&self.parameters),
                environment: texts(&self.environment),
                resources: attributes(&self.resources),
                ..Overrides::default()
            },
        }
    }
}

fn attributes(resources: &Resources) -> BTreeMap<String, Parameters> {
    resources.iter().map(|(name, table)| (name.clone(), texts(table))).collect()
}

fn texts(table: &BTreeMap<String, Text>) -> Parameters {
    table.iter().map(|(name, text)| (name.clone(), text.0.clone())).collect()
}

impl Default for Admin {
    fn default() -> Self {
        Admin { address: Ipv4Addr::LOCALHOST.into(), port: 8081 }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Text(text)),
            toml::Value::Table(_) | toml::Value::Array(_) => {
                Err(D::Error::custom("expected text, a number or a boolean; a name with dots needs quotes"))
            }
            other => Ok(Text(other.to_string())),
        }
    }
}

/// Puts the parser's message into the terms of someone who edits the file.
fn reworded(message: &str) -> String {
    if ["invalid float", "invalid boolean", "string values must be quoted"].iter().any(|it| message.starts_with(it)) {
        return "expected a whole number, true, false, or text in quotes".to_owned();
    }
    let message = message.replace("unknown field", "unknown key").replace("unknown variant", "unknown value");
    message.replace("expected u16", "expected a port from 0 to 65535")
}

fn vm_options<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let arguments = Vec::<String>::deserialize(deserializer)?;
    super::run::vm_options(arguments.clone()).map_err(D::Error::custom)?;
    Ok(arguments)
}
