//! The log, on standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

pub fn start() -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,secondread=info".into());
    // These two would write addresses, which may be secret links, and parts of refused requests.
    let filter = filter.add_directive("tower_http::csrf=off".parse()?).add_directive("axum::rejection=off".parse()?);
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // A full disk must not turn a line of the log into a panic.
    let log = log.log_internal_errors(false);
    match std::env::var("SECONDREAD_LOG").unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "text" => log.with_ansi(std::io::stderr().is_terminal()).init(),
        "json" => log.json().flatten_event(true).with_span_list(false).init(),
        _ => anyhow::bail!("SECONDREAD_LOG is \"text\" or \"json\"."),
    }
    Ok(())
}
