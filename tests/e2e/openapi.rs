//! Holds the admin API to its OpenAPI description.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::apps::{SHARED, probe, probe_classes};
use crate::harness::poll;
use crate::server::{Reply, Server, send};

struct Judge {
    description: Value,
    /// The named schemas that some answer has had a value of.
    met: BTreeSet<String>,
}

impl Judge {
    #[track_caller]
    fn answer(&mut self, reply: &Reply, response: &Value, place: &str) {
        let response = self.resolve(response);
        let media_type = reply.header("Content-Type").split(';').next().unwrap();
        let content = response["content"].get(media_type).unwrap_or_else(|| panic!("{place} gives {media_type}"));
        if let Some(schema) = content.get("schema").filter(|_| media_type == "application/json") {
            let answer = serde_json::from_str(&reply.text).unwrap();
            self.fits(&answer, schema).unwrap_or_else(|fault| panic!("{place}: {fault}"));
        }
    }

    fn resolve(&mut self, item: &Value) -> Value {
        let Some(reference) = item["$ref"].as_str() else { return item.clone() };
        self.met.extend(reference.strip_prefix("#/components/schemas/").map(str::to_owned));
        self.description.pointer(&reference[1..]).expect(reference).clone()
    }

    /// Stricter than JSON Schema: an object has all of the described properties, and no other.
    fn fits(&mut self, value: &Value, schema: &Value) -> Result<(), String> {
        let schema = self.resolve(schema);
        let require = |holds: bool| if holds { Ok(()) } else { Err(format!("{value} does not fit {schema}")) };
        if let Some(choices) = schema["oneOf"].as_array() {
            return require(choices.iter().filter(|choice| self.fits(value, choice).is_ok()).count() == 1);
        }
        let is_of = |kind: &Value| match kind.as_str().unwrap() {
            "null" => value.is_null(),
            "boolean" => value.is_boolean(),
            "integer" => value.is_u64(),
            "number" => value.is_number(),
            "string" => value.is_string(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            other => panic!("there is no type {other}"),
        };
        require(schema["type"].as_array().map_or_else(|| is_of(&schema["type"]), |kinds| kinds.iter().any(is_of)))?;
        require(schema["enum"].as_array().is_none_or(|allowed| allowed.contains(value)))?;
        if let Some(properties) = schema["properties"].as_object() {
            let required = schema["required"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
            let names: BTreeSet<_> = properties.keys().map(String::as_str).collect();
            require(
                names == required.collect() && names == value.as_object().unwrap().keys().map(|it| &**it).collect(),
            )?;
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            self.fits(member, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]))?;
        }
        value.as_array().into_iter().flatten().try_for_each(|item| self.fits(item, &schema["items"]))
    }
}

/// A unit test of the admin crate sees to it that no path or parameter is missing from the description.
#[test]
fn every_operation_needs_the_token_and_answers_as_described() {
    let mut server = Server::new();
    server.write("lib/shared.jar", SHARED.zip());
    server.write("lib/probe.jar", probe_classes(2).zip());
    server.write("webapps/broken.war", "no archive");
    server.write("webapps/app.war", probe(1).zip());
    server.start(&[]);
    server.get("/app/probe/register").ok();
    server.api("POST", "/api/apps/app/reload");
    poll(|| server.api("GET", "/api/leaks").get(0).cloned()).unwrap();

    let mut judge = Judge { description: server.api("GET", "/api/openapi.json"), met: BTreeSet::new() };
    for (template, operations) in judge.description["paths"].as_object().unwrap().clone() {
        for method in ["GET", "POST", "DELETE", "PUT", "PATCH"] {
            let path = template.replace("{name}", if method == "PUT" { "app.war" } else { "app" });
            let path = path.replace("{class}", "probe.Probe").replace("{id}", "0");
            let place = format!("{method} {path}");
            let Some(operation) = operations.get(method.to_lowercase()) else {
                let refusal = server.admin(method, &path, b"");
                let allowed: BTreeSet<_> = refusal.header("Allow").split(", ").map(str::to_lowercase).collect();
                assert_eq!(refusal.status, 405, "{place}");
                assert!(allowed.iter().eq(operations.as_object().unwrap().keys()), "{place}: {allowed:?}");
                continue;
            };
            let is_open = operation["security"].as_array().is_some_and(Vec::is_empty);
            for headers in [&[][..], &[("Authorization", "Bearer wrong")], &[("Authorization", "Bearer")]] {
                let reply = send(method, &format!("{}{path}", server.admin_url), headers, b"");
                assert_eq!(reply.status, if is_open { 200 } else { 401 }, "{place}");
                judge.answer(&reply, &operation["responses"][if is_open { "200" } else { "default" }], &place);
            }
            let body = if method == "PUT" { probe(2).zip() } else { Vec::new() };
            let queries: &[_] = if path == "/api/threads" { &["", "?format=json"] } else { &[""] };
            for query in queries {
                let reply = server.admin(method, &format!("{path}{query}"), &body);
                assert_eq!(reply.status, 200, "{place}: {}", reply.text);
                judge.answer(&reply, &operation["responses"]["200"], &place);
            }
        }
    }
    let schemas = judge.description["components"]["schemas"].as_object().unwrap();
    assert_eq!(judge.met, schemas.keys().cloned().collect());
}
