//! The `doctor` subcommand: checks the set-up, and names the fix for each problem.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use echo_agents::{Provider, Query};
use echo_process::Program;
use echo_settings::Locations;
use echo_workspace::{Environment, escape_control_characters};
use serde_json::json;

use crate::{install::get_installed_package_path, runtime::Exit};

const USER_NAMESPACE_ADVICE: &str = "\nIt needs unprivileged user namespaces. On Ubuntu, allow them with \
    `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or with the AppArmor profile in docs/commands.md.";

struct CheckPrinter {
    as_json: bool,
    has_problem: bool,
}

/// Fails unless a chat with the default agent would work.
pub(crate) async fn check_setup(environment: &Environment, as_json: bool) -> Result<Exit> {
    let mut printer = CheckPrinter { as_json, has_problem: false };
    printer.print_check("Sublime Text", false, find_installed_package(environment.get_locations()));
    let state_result = environment.get_store().check_database().map_err(Into::into);
    printer.print_check("State", true, state_result.map(|()| environment.get_locations().state.display().to_string()));
    let settings = match environment.load_settings() {
        Ok(settings) => settings,
        Err(error) => {
            printer.print_check("Settings", true, Err(error.into()));
            return Ok(Exit::Failed);
        }
    };
    printer.print_check("Settings", true, Ok(environment.get_settings_file().get_path().display().to_string()));
    for provider in Provider::ALL {
        let diagnosis = echo_chat::run_single_query(environment, *provider, Query::Diagnosis).await;
        let is_default = provider.get_id() == settings.provider;
        printer.print_check(provider.get_display_name(), is_default, diagnosis.map_err(Into::into));
    }
    printer.print_check("Sandbox", false, check_sandbox(environment));
    let tmux_result = match Program::find_executable("tmux", Path::new(""), settings.get_token_variable()) {
        Ok(tmux) => Ok(tmux.get_path().display().to_string()),
        Err(_) => Err(anyhow!("Not found. Only tmux workers need it; your package manager has it.")),
    };
    printer.print_check("tmux", false, tmux_result);
    Ok(Exit::from_success(!printer.has_problem))
}

impl CheckPrinter {
    /// A failed check is a problem if it `is_required`, and otherwise only a note.
    fn print_check(&mut self, subject: &str, is_required: bool, result: Result<String>) {
        self.has_problem |= is_required && result.is_err();
        let (verdict, detail) = match result {
            Ok(detail) => ("ok", detail),
            Err(error) => (if is_required { "problem" } else { "note" }, format!("{error:#}")),
        };
        if self.as_json {
            println!("{}", json!({"check": subject, "verdict": verdict, "detail": detail}));
        } else {
            println!("{verdict:<8} {subject}: {}", escape_control_characters(&detail).replace('\n', "\n         "));
        }
    }
}

fn find_installed_package(locations: &Locations) -> Result<String> {
    let candidates = [locations.get_packages_directory().join("echo"), get_installed_package_path(locations)];
    if let Some(path) = candidates.iter().find(|path| path.exists()) {
        return Ok(path.display().to_string());
    }
    if locations.get_packages_directory().is_dir() {
        bail!("echo is not installed. Run `echo-sidecar install`.");
    }
    bail!("No data folder at {}. Start Sublime Text once, or pass --data-dir.", locations.sublime.display())
}

fn check_sandbox(environment: &Environment) -> Result<String> {
    let Err(reason) = environment.create_sandbox() else { return Ok("passed its self-test".into()) };
    let advice = if reason.contains("namespace") { USER_NAMESPACE_ADVICE } else { "" };
    bail!("Unavailable, so each command needs approval or a remembered prefix: {reason}.{advice}")
}
