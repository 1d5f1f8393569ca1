//! Lists, deploys and undeploys apps.

use std::io::Write;

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serval_deploy::{CommandError, Leak};

use crate::api::{Call, blocking};
use crate::reply::{self, Outcome, Refusal};
use crate::{Admin, READ_TIMEOUT, json};

pub(crate) fn all(admin: &Admin) -> Vec<json::App> {
    admin.deployer.apps().into_iter().map(Into::into).collect()
}

/// The app that the path names.
pub(crate) fn one(call: &Call) -> Result<json::App, Refusal> {
    let found = all(&call.admin).into_iter().find(|app| app.name == call.text("name"));
    Ok(found.ok_or_else(|| CommandError::NoSuchApp(call.text("name").to_owned()))?)
}

pub(crate) fn reload(call: &Call) -> Outcome {
    reply::json(&json::App::from(call.admin.deployer.reload(call.text("name"))?))
}

pub(crate) fn remove(call: &Call) -> Outcome {
    let name = call.text("name");
    reply::json(&json::Removal::new(name, call.admin.deployer.remove(name)?))
}

pub(crate) fn plan_removal(call: &Call) -> Outcome {
    let name = call.text("name");
    reply::json(&json::Removal::new(name, call.admin.deployer.plan_removal(name)?))
}

pub(crate) fn leaks(call: &Call) -> Outcome {
    let describe =
        |Leak { app, generation, path, cure, is_held, .. }| json::Leak { app, generation, path, cure, held: is_held };
    reply::json(&call.admin.deployer.leaks().into_iter().map(describe).collect::<Vec<_>>())
}

pub(crate) async fn upload(call: Call, mut body: Incoming) -> Outcome {
    let limit = call.admin.max_upload_bytes;
    let too_large = || {
        let message = format!("the archive is larger than the limit of {limit} bytes (deploy.max-unpacked-size)");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > limit {
        return Err(too_large());
    }
    let upload = call.admin.deployer.begin_upload(call.text("name"))?;
    let stalled = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the upload stalled");
    let mut received = 0;
    while let Some(frame) = tokio::time::timeout(READ_TIMEOUT, body.frame()).await.map_err(stalled)? {
        let data = frame.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error))?.into_data().unwrap_or_default();
        received += data.len() as u64;
        if received > limit {
            return Err(too_large());
        }
        upload.file().write_all(&data).map_err(CommandError::Io)?;
    }
    blocking(move || reply::json(&json::App::from(call.admin.deployer.install(upload)?))).await
}
