//! `serval user`: edits `conf/users.toml`. A running server picks the change up by itself.

use std::io::IsTerminal;

use anyhow::{anyhow, ensure};

use super::{Base, print};

#[derive(clap::Subcommand)]
pub enum User {
    /// Add a user, or replace one's password and roles. Asks for the password, or reads it from standard input
    Add {
        name: String,
        /// The user's roles
        #[arg(long = "role", alias = "roles", value_name = "ROLE", value_delimiter = ',')]
        roles: Vec<String>,
        #[command(flatten)]
        base: Base,
    },
}

impl User {
    pub fn execute(self) -> anyhow::Result<()> {
        let User::Add { name, roles, base } = self;
        let path = base.folder.join("conf/users.toml");
        let password = read_password()?;
        std::fs::create_dir_all(base.folder.join("conf"))?;
        serval_servlet::users::add(&path, &name, &password, &roles).map_err(|error| anyhow!("{error}"))?;
        Ok(print(&format!("{name} is saved in {}\n", path.display()))?)
    }
}

fn read_password() -> anyhow::Result<String> {
    let password = if std::io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ")?;
        ensure!(password == rpassword::prompt_password("Again: ")?, "the passwords differ");
        password
    } else {
        std::io::stdin().lines().next().transpose()?.unwrap_or_default()
    };
    ensure!(!password.is_empty(), "the password is empty");
    Ok(password)
}
