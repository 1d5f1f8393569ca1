//! The store that instances share their HTTP sessions through: Redis or Valkey.
//!
//! `sessions.lua` has the operations and the stored format, and `serval.session.SharedSession` decides when to run them.

mod connections;
mod settings;

use std::io;
use std::path::Path;
use std::sync::Arc;

use redis::{Script, Value};

use crate::Error;
use connections::Connections;
pub use settings::SessionSettings;

pub struct SessionStore {
    connections: Arc<Connections>,
    script: Script,
    prefix: String,
}

impl SessionStore {
    /// `None` if sessions stay in memory. Does not connect: the server starts whether or not the store is up.
    pub fn open(settings: &SessionSettings, base: &Path) -> Result<Option<SessionStore>, Error> {
        let wrong = |message| Error::new(format!("conf/server.toml, [sessions]: {message}"));
        let Some(client) = settings.client(base).map_err(wrong)? else { return Ok(None) };
        Ok(Some(SessionStore {
            connections: Connections::new(client, settings.timeout.0),
            script: Script::new(include_str!("sessions.lua")),
            prefix: settings.prefix().map_err(wrong)?,
        }))
    }

    /// Runs an operation. The arguments and the result are fields, each after its length in four bytes.
    pub(crate) fn ask(&self, app: &str, operation: &str, key: &str, arguments: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let mut call = self.script.prepare_invoke();
        for name in [key, "deadlines", "unclaimed", "probe"] {
            call.key(format!("{}:{{{app}}}:{name}", self.prefix));
        }
        call.arg(operation).arg(key);
        let mut rest = arguments;
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((field, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
        {
            call.arg(field);
            rest = after;
        }
        serval_http::Pool::about_to_wait();
        let Value::Array(fields) = self.connections.run(|connection| call.invoke(connection))? else { return Ok(None) };
        let mut reply = Vec::new();
        for field in fields {
            let field: Vec<u8> = match field {
                Value::Int(number) => number.to_string().into(),
                other => redis::from_redis_value(other).map_err(io::Error::other)?,
            };
            reply.extend((field.len() as u32).to_be_bytes());
            reply.extend(field);
        }
        Ok(Some(reply))
    }
}
