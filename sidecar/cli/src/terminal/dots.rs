//! The `dots` subcommand: background runs from the terminal.

use std::{
    fs,
    io::{self, IsTerminal, Write},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use echo_agents::ThreadQuery;
use echo_chat::{Action, ChatHandle};
use echo_dots::{Confirmation, Control, Dots, Run, RunHandle, RunState, ThreadView};
use echo_workspace::{Environment, Roots, escape_control_characters, escape_to_single_line};
use serde_json::json;

use super::run_host::RunHost;
use crate::{
    arguments::{DotsCommand, Options},
    runtime::Exit,
};

const MAX_LISTED_THREADS: usize = 100;

struct DotsTerminal<'a> {
    dots: Dots,
    options: &'a Options,
    workspace_fingerprint: String,
}

pub(crate) async fn run_dots_command(environment: Arc<Environment>, command: DotsCommand) -> Result<Exit> {
    environment.load_settings()?;
    let options = command.get_options();
    let terminal = DotsTerminal {
        dots: Dots::new(Arc::clone(&environment)),
        options,
        workspace_fingerprint: Roots::new(Vec::new(), &options.list_folders()?).compute_fingerprint(),
    };
    match &command {
        DotsCommand::Run { plan, yes, .. } => return terminal.start_run(plan, *yes).await,
        DotsCommand::Control { run, action, yes, .. } => return terminal.control_run(run, action, *yes).await,
        DotsCommand::Apply { run, worker, .. } => return terminal.apply_worktrees(run, worker.as_deref()).await,
        DotsCommand::Status { run: Some(selector), .. } => terminal.print_run(&terminal.find_run(selector).await?)?,
        DotsCommand::Status { run: None, .. } => terminal.print_all_runs().await?,
        DotsCommand::Diff { run, worker, .. } => {
            let run = terminal.find_run(run).await?;
            print_text(&echo_dots::format_worktree_diff(&environment, &run, worker.as_deref()).await?)?;
        }
        DotsCommand::Probe { .. } => {
            print_text(&escape_control_characters(&echo_dots::describe_backends(&environment).await))?;
        }
        DotsCommand::Threads { thread: Some(thread_id), raw, .. } => {
            let view = if *raw { ThreadView::Raw } else { ThreadView::Rendered };
            print_text(&echo_dots::read_thread(&environment, thread_id, view, usize::MAX).await?)?;
        }
        DotsCommand::Threads { thread: None, search, .. } => terminal.print_threads(search.clone()).await?,
    }
    Ok(Exit::Done)
}

impl DotsTerminal<'_> {
    async fn start_run(&self, plan_path: &Path, is_confirmed: bool) -> Result<Exit> {
        let bytes = fs::read(plan_path).with_context(|| format!("Cannot read {}", plan_path.display()))?;
        let plan =
            echo_settings::parse_json(&bytes).map_err(|problem| anyhow!("Fix {}: {problem}.", plan_path.display()))?;
        let confirmation = choose_confirmation(is_confirmed)?;
        let work = async |chat: ChatHandle| {
            let run_id = echo_dots::start_run(&self.dots, &chat, &plan, false, confirmation).await?;
            chat.send_action(Action::Rename { title: format!("Run {run_id}") }).await?;
            Ok((wait_for_run(&self.dots.open_run(&chat, &run_id).await?).await?, run_id))
        };
        let (exit, run_id) = RunHost::open_host(&self.dots, self.options, None).await?.run_work(work).await?;
        // The chat has already shown the summary of a completed run.
        if exit != Exit::Done || self.options.json {
            self.print_run(&self.find_run(&run_id).await?)?;
        }
        Ok(exit)
    }

    async fn control_run(&self, selector: &str, action: &str, is_confirmed: bool) -> Result<Exit> {
        let run = self.find_run(selector).await?;
        let control = serde_json::from_value(json!(action))?;
        let confirmation = choose_confirmation(is_confirmed || control != Control::Resume)?;
        let work = async |chat: ChatHandle| {
            let handle = self.dots.open_run(&chat, run.get_id()).await?;
            echo_dots::control_run(&handle, control, confirmation).await?;
            wait_for_run(&handle).await
        };
        let exit = RunHost::open_host(&self.dots, self.options, Some(&run)).await?.run_work(work).await?;
        self.print_run(&self.find_run(run.get_id()).await?)?;
        Ok(if control == Control::Resume { exit } else { Exit::Done })
    }

    async fn apply_worktrees(&self, selector: &str, worker_name: Option<&str>) -> Result<Exit> {
        let run = self.find_run(selector).await?;
        let work = async |chat: ChatHandle| {
            Ok(echo_dots::apply_worktrees(&self.dots.open_run(&chat, run.get_id()).await?, worker_name).await?)
        };
        let report = RunHost::open_host(&self.dots, self.options, Some(&run)).await?.run_work(work).await?;
        Ok(Exit::from_success(report.conflicts.is_empty()))
    }

    /// Lists this workspace's runs, most recently changed first.
    async fn list_runs(&self) -> Result<Vec<Run>> {
        let mut runs = self.dots.list_runs().await?;
        runs.retain(|run| run.get_workspace_fingerprint() == self.workspace_fingerprint);
        Ok(runs)
    }

    /// `selector` is a run's id, or `last`.
    async fn find_run(&self, selector: &str) -> Result<Run> {
        let mut runs = self.list_runs().await?.into_iter();
        runs.find(|run| selector == "last" || selector == run.get_id()).context("These folders have no such run.")
    }

    async fn print_all_runs(&self) -> Result<()> {
        let runs = self.list_runs().await?;
        if runs.is_empty() {
            eprintln!("These folders have no runs.");
        }
        for run in &runs {
            self.print_run(run)?;
        }
        Ok(())
    }

    fn print_run(&self, run: &Run) -> io::Result<()> {
        if self.options.json {
            return print_text(&echo_dots::build_run_status(run).to_string());
        }
        print_text(&echo_dots::describe_run(run))
    }

    async fn print_threads(&self, search: Option<String>) -> Result<()> {
        let query = ThreadQuery { search, limit: MAX_LISTED_THREADS, ..ThreadQuery::default() };
        for thread in echo_dots::list_threads(self.dots.get_environment(), query).await?.threads {
            if self.options.json {
                print_text(&json!(thread).to_string())?;
            } else {
                print_text(&escape_to_single_line(&format!("{}  {}  {}", thread.id, thread.directory, thread.title)))?;
            }
        }
        Ok(())
    }
}

fn print_text(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text.trim_end())
}

fn choose_confirmation(is_confirmed: bool) -> Result<Confirmation> {
    if is_confirmed {
        return Ok(Confirmation::Given);
    }
    ensure!(io::stdin().is_terminal(), "Nothing was started: there is no terminal to confirm on. Pass --yes.");
    Ok(Confirmation::Ask)
}

/// Waits until the run is completed or paused. After Ctrl+C, closing the host chat pauses it.
async fn wait_for_run(run: &RunHandle) -> Result<Exit> {
    tokio::select! {
        state = run.wait_until_idle() => Ok(if state? == RunState::Completed { Exit::Done } else { Exit::Paused }),
        _ = tokio::signal::ctrl_c() => Ok(Exit::Paused),
    }
}
