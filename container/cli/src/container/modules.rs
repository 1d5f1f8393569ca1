//! What the server needs of the JDK's modules, of which an image from `jlink` has only some.

use anyhow::ensure;
use serval_image::Jdk;

/// The container's own classes use these whatever the app.
const REQUIRED: [&str; 3] = ["java.instrument", "java.logging", "java.naming"];

/// Tomcat's start script opens these, and apps have come to rely on it.
const OPENED_PACKAGES: [(&str, &str); 6] = [
    ("java.base", "java.lang"),
    ("java.base", "java.lang.reflect"),
    ("java.base", "java.io"),
    ("java.base", "java.util"),
    ("java.base", "java.util.concurrent"),
    ("java.rmi", "sun.rmi.transport"),
];

pub fn require(jdk: &Jdk) -> anyhow::Result<()> {
    let missing: Vec<&str> = REQUIRED.into_iter().filter(|module| !jdk.has_module(module)).collect();
    ensure!(
        missing.is_empty(),
        "the Java runtime in {} lacks {}; add that to the modules of jlink, or use a whole JDK",
        jdk.home().display(),
        missing.join(", ")
    );
    Ok(())
}

pub fn opening_options(jdk: &Jdk) -> Vec<String> {
    let present = OPENED_PACKAGES.iter().filter(|(module, _)| jdk.has_module(module));
    present.map(|(module, package)| format!("--add-opens={module}/{package}=ALL-UNNAMED")).collect()
}
