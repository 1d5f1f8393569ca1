//! Runs `serval` as its users do: on scratch base folders, with listeners on loopback.

#[path = "../harness/mod.rs"]
mod harness;

mod admin;
mod apps;
mod caches;
mod chromium;
mod collisions;
mod commands;
mod dashboard;
mod develop;
mod differential;
mod dumps;
mod examples;
mod frameworks;
mod handover;
mod headers;
mod isolation;
mod javax;
mod lacking;
mod leak_reports;
mod log_handlers;
mod logins;
mod logs;
mod model;
mod naming;
mod openapi;
mod protection;
mod redeploy;
mod redis;
mod server;
mod servlets;
mod sessions;
mod settings;
mod shared_libraries;
mod signed_jars;
mod snapshot;
mod soak;
mod socket;
mod swap;
mod tomcat_conf;
mod unlisted;
mod uploads;
mod waits;
mod websockets;
mod written;
