//! `serval new`: writes a small project into `webapps`.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

use super::{Base, print};

const FILES: [(&str, &str); 4] = [
    ("pom.xml", include_str!("../../template/pom.xml")),
    ("src/main/java/app/HomeServlet.java", include_str!("../../template/HomeServlet.java")),
    ("src/main/webapp/style.css", include_str!("../../template/style.css")),
    (".gitignore", "/target\n"),
];

#[derive(clap::Args)]
pub struct New {
    /// Letters, digits, hyphens and underscores. The app is served at /NAME
    name: String,
    #[command(flatten)]
    base: Base,
}

impl New {
    pub fn execute(self) -> anyhow::Result<()> {
        let New { name, base } = self;
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'));
        ensure!(is_plain && !name.is_empty(), "{name:?} is not a name for a project; use letters, digits, - and _");
        let project = base.folder.join("webapps").join(&name);
        for archive in ["war", "jar"].map(|extension| project.with_extension(extension)) {
            ensure!(!archive.exists(), "{} would be served in its place; choose another name", archive.display());
        }
        fs::create_dir_all(base.folder.join("webapps"))?;
        fs::create_dir(&project).with_context(|| format!("cannot create {}", project.display()))?;
        for (file, text) in FILES {
            let path = project.join(file);
            fs::create_dir_all(path.parent().unwrap_or(&project))?;
            fs::write(path, text.replace("APP_NAME", &name))?;
        }
        let (project, path) = (project.display(), if name == "ROOT" { "" } else { &name });
        let folder =
            if base.folder == Path::new(".") { String::new() } else { format!(" --base {}", base.folder.display()) };
        Ok(print(&format!(
            "Wrote {project}. Serve it with `serval run --dev{folder}`, and open http://localhost:8080/{path}\n"
        ))?)
    }
}
