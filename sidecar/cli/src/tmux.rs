//! The `tmux` subcommand. Sessions, input and waiting are handled here; the rest is in [`jobs`] and [`reports`].

mod arguments;
mod jobs;
mod reports;
mod selftest;

use std::{
    env,
    io::{self, Write},
    path::{self, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use echo_tmux::{Job, Pane, Server, TmuxContext, Watcher};
use echo_workspace::Environment;

pub(crate) use self::arguments::TmuxArguments;
use self::arguments::TmuxCommand;
pub(crate) use self::jobs::create_default_job_spec;
use crate::runtime::Exit;

const MIN_POLL_INTERVAL_SECONDS: f64 = 0.01;

/// Creates the context for `echo_tmux`. Errors in the settings are ignored, so that they cannot block a report.
pub(crate) fn create_context(environment: &Environment) -> TmuxContext {
    let excluded_variable =
        environment.load_settings().ok().and_then(|settings| settings.get_token_variable().map(str::to_owned));
    TmuxContext::new(Arc::clone(environment.get_store()), excluded_variable)
}

pub(crate) fn run_command(context: &TmuxContext, arguments: TmuxArguments) -> Result<Exit> {
    let TmuxArguments { socket, session, target, command } = arguments;
    let select_server =
        |default_socket: &str| Server::from_socket_option(context, socket.as_deref().unwrap_or(default_socket));
    let session_name = session.as_deref().unwrap_or("tmux-echo");
    let find_pane = || Pane::find_by_target(&select_server("auto")?, target.as_deref().unwrap_or(session_name));
    match command {
        TmuxCommand::Whoami => print_text(&describe_caller(&select_server("auto")?))?,
        TmuxCommand::New { dir, cmd, env, kill_existing } => {
            let server = select_server("auto")?;
            if kill_existing {
                server.kill_session(session_name)?;
            }
            echo_tmux::create_session(&server, session_name, &dir, &cmd, &env)?;
        }
        TmuxCommand::List => print_text(&select_server("auto")?.list_sessions())?,
        TmuxCommand::Kill => select_server("auto")?.kill_session(session_name)?,
        TmuxCommand::Send { text, keys } => {
            let text =
                if text.as_deref() == Some("-") { io::read_to_string(io::stdin())? } else { text.unwrap_or_default() };
            find_pane()?.send_input(&text, &keys)?;
        }
        TmuxCommand::Capture { lines } => print_text(&find_pane()?.capture_text(lines)?)?,
        TmuxCommand::Wait { pattern, timeout, interval, lines, quiet, count_increase } => {
            let pane = find_pane()?;
            let min_match_count = if count_increase == 0 {
                1
            } else {
                pattern.count_matches(&pane.capture_text(lines)?).saturating_add(count_increase)
            };
            let poll_interval = Duration::try_from_secs_f64(interval.max(MIN_POLL_INTERVAL_SECONDS));
            let mut watcher = Watcher::new(&pane);
            watcher.set_poll_interval(poll_interval.unwrap_or(Duration::MAX));
            if !watcher.wait_for_matches(&pattern, min_match_count, lines, Duration::from_secs(timeout))? {
                ensure!(
                    quiet,
                    "The pattern did not show within {timeout} s. The pane has:\n{}",
                    pane.capture_text(0)?.trim_end()
                );
                return Ok(Exit::Failed);
            }
        }
        TmuxCommand::Report(arguments) => reports::send_report(context, &select_server("auto")?, arguments)?,
        TmuxCommand::Reports { all, deliver, json } => {
            if deliver {
                reports::retry_deliveries(context)?;
            }
            reports::print_reports(context, all, json)?;
        }
        TmuxCommand::Run(arguments) => return jobs::run_prompt(context, &select_server("auto")?, session, *arguments),
        TmuxCommand::Scheduler { workdir, cmd, kill_existing } => {
            let server = select_server("system")?;
            let session_name = session.as_deref().unwrap_or("scheduler");
            if kill_existing {
                server.kill_session(session_name)?;
            }
            echo_tmux::create_controller_session(&server, session_name, &workdir, &cmd)?;
            let socket_flag =
                server.get_socket_path().map(|path| format!(" -S {}", path.display())).unwrap_or_default();
            print_text(&format!("Started. Attach with: tmux{socket_flag} attach -t {session_name}\n"))?;
        }
        TmuxCommand::Dispatch(arguments) => return jobs::dispatch_task(context, &select_server("system")?, *arguments),
        TmuxCommand::Selftest => {
            selftest::run_selftest(context)?;
            print_text("The self-test passed.\n")?;
        }
        TmuxCommand::InstallSkill { dir } => {
            let codex_home =
                env::var_os("CODEX_HOME").map_or_else(|| echo_settings::expand_home("~/.codex"), PathBuf::from);
            let skill_directory = path::absolute(dir.unwrap_or_else(|| codex_home.join("skills/codex-tmux-echo")))?;
            echo_tmux::install_skill(&skill_directory)?;
            print_text(&format!("Installed the skill in {}\n", skill_directory.display()))?;
        }
        TmuxCommand::Supervise { job } => echo_tmux::supervise_job(context, &Job::load_by_id(context, &job)?)?,
        TmuxCommand::Notify { job, event } => Job::load_by_id(context, &job)?.handle_notify_event(context, &event)?,
    }
    Ok(Exit::Done)
}

/// Unlike `print!`, this returns an error for a closed pipe instead of panicking.
fn print_text(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

/// Returns the output of `tmux whoami`.
fn describe_caller(server: &Server) -> String {
    let pane = Pane::find_current(server);
    let target = pane.as_ref().map_or("unknown", Pane::get_target);
    let session_name = pane.as_ref().map_or("unknown", Pane::get_session_name);
    let pane_id = pane.as_ref().map_or("unknown", Pane::get_id);
    let (socket_mode, socket_path) = match server.get_socket_path() {
        Some(path) => ("isolated", path.display().to_string()),
        None => ("system", "(system)".into()),
    };
    let in_tmux = u8::from(env::var_os("TMUX").is_some());
    format!(
        "in_tmux={in_tmux}\nself_target={target}\nself_session={session_name}\nself_pane_id={pane_id}\n\
         socket_mode={socket_mode}\nsocket_path={socket_path}\n"
    )
}
