//! Settings that come from the environment.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Context;

#[derive(Clone)]
pub struct Config {
    /// Without it, a private Postgres runs in `data_folder`.
    pub database_url: Option<String>,
    pub data_folder: PathBuf,
    /// Where people reach the site, for links. Never taken from a request, whose sender could choose it.
    pub url: String,
    pub smtp: Option<Smtp>,
    pub openreview: OpenReview,
    /// The environment, for the keys and hosts of models and indexes.
    pub variables: HashMap<String, String>,
    /// This program, which reads each PDF in a process of its own.
    pub program: PathBuf,
}

#[derive(Clone)]
pub struct Smtp {
    pub url: String,
    pub from: String,
}

#[derive(Clone, Default)]
pub struct OpenReview {
    /// Address and password.
    pub login: Option<(String, String)>,
    /// Other hosts for versions 1 and 2 of the API.
    pub hosts: Option<(String, String)>,
}

impl Config {
    /// `address` is where the server listens, and stands in for `SECONDREAD_URL`.
    pub fn from_env(address: &str) -> anyhow::Result<Self> {
        let data_folder = match variable("SECONDREAD_DATA") {
            Some(folder) => std::path::absolute(folder)?,
            None => dirs::data_dir().context("There is no home folder. Set SECONDREAD_DATA.")?.join("secondread"),
        };
        let url = variable("SECONDREAD_URL").unwrap_or_else(|| format!("http://{address}"));
        anyhow::ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "SECONDREAD_URL must start with http:// or https://."
        );
        let smtp = match variable("SECONDREAD_SMTP_URL") {
            Some(url) => {
                let from =
                    variable("SECONDREAD_MAIL_FROM").context("SECONDREAD_SMTP_URL needs SECONDREAD_MAIL_FROM.")?;
                Some(Smtp { url, from })
            }
            None => None,
        };
        let openreview = OpenReview {
            login: variable("OPENREVIEW_USERNAME").zip(variable("OPENREVIEW_PASSWORD")),
            hosts: variable("OPENREVIEW_API_V1").zip(variable("OPENREVIEW_API_V2")),
        };
        let (database_url, url) = (variable("DATABASE_URL"), url.trim_end_matches('/').into());
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let variables = names.filter_map(|name| variable(&name).map(|value| (name, value))).collect();
        Ok(Self { database_url, data_folder, url, smtp, openreview, variables, program: std::env::current_exe()? })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
