//! `conf/server.toml`. An unknown key is refused, never ignored.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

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
        Ok(serval_servlet::toml_file::read(&base.join("conf/server.toml"))?)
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
            ..default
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

fn vm_options<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let arguments = Vec::<String>::deserialize(deserializer)?;
    super::run::vm_options(arguments.clone()).map_err(D::Error::custom)?;
    Ok(arguments)
}
