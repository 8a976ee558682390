//! `echo-sidecar`: the editor's back end, the terminal front end, and the installer.

mod arguments;
mod doctor;
mod input;
mod install;
mod planner;
mod runtime;
mod serve;
mod slash;
mod terminal;
mod tmux;

use std::{env, ffi::OsString, io, path::Path, process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Parser;
use echo_workspace::{Environment, NoBuffers, RestoreRequest};

use crate::{
    arguments::{Arguments, Command, Options},
    runtime::{Exit, run_event_loop, start_logging},
    serve::{EditorBuffers, EditorConnection},
};

/// With musl's allocator, completion and review take two to three times as long, and glibc's keeps what is freed.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // mimalloc delays releasing memory until later allocations, and an idle process makes none.
    #[cfg(target_os = "linux")]
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    match run_command(Arguments::parse_from(read_arguments()).command) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("echo-sidecar: {}", echo_workspace::escape_control_characters(&format!("{error:#}")));
            ExitCode::from(if matches!(error.downcast_ref(), Some(echo_tmux::TmuxError::Usage(_))) { 2 } else { 1 })
        }
    }
}

/// Returns the process's arguments, with the two alternative forms of the `tmux` subcommand normalized.
fn read_arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = env::args_os().collect();
    let program_name = arguments.first().and_then(|path| Path::new(path).file_name());
    if program_name.is_some_and(|name| name == "codex-tmux-echo") {
        // Under this name, the arguments are a task to dispatch.
        arguments.splice(1..1, ["tmux".into(), "dispatch".into()]);
    } else if arguments.get(1).is_some_and(|argument| argument == "tmux") {
        // Scripts may put `--` between the options, each of which has a value, and the command.
        let is_option =
            |index: &usize| ["--socket", "--session", "--target"].iter().any(|name| arguments[*index] == *name);
        let command_index = (2..arguments.len()).step_by(2).find(|index| !is_option(index));
        if let Some(index) = command_index.filter(|index| arguments[*index] == "--") {
            arguments.remove(index);
        }
    }
    arguments
}

fn run_command(command: Command) -> Result<Exit> {
    match command {
        Command::Serve(options) => {
            let connection = Arc::new(EditorConnection::new());
            let environment = options.create_environment(Box::new(EditorBuffers::new(Arc::clone(&connection))))?;
            start_logging(&environment);
            run_event_loop(serve::serve_editor(environment, connection))?;
        }
        Command::Chat(arguments) => {
            let environment = start_without_editor(&arguments.options)?;
            return run_event_loop(terminal::run_chat(environment, arguments));
        }
        Command::Dots(command) => {
            let environment = start_without_editor(command.get_options())?;
            return run_event_loop(terminal::run_dots_command(environment, command));
        }
        Command::Tool(arguments) => {
            run_event_loop(terminal::run_tool_calls(start_without_editor(&arguments.options)?, arguments))?;
        }
        Command::Sessions(arguments) => {
            terminal::manage_sessions(start_without_editor(&arguments.options)?, arguments)?
        }
        Command::Export { resume, options } => {
            run_event_loop(terminal::export_chat(&*start_without_editor(&options)?, &options, &resume))?;
        }
        Command::Review(arguments) => {
            run_event_loop(terminal::review_changes(start_without_editor(&arguments.options)?, arguments))?;
        }
        Command::Undo(arguments) => {
            return terminal::step_history(
                start_without_editor(&arguments.options)?,
                &arguments,
                &RestoreRequest::Undo,
            );
        }
        Command::Redo(arguments) => {
            return terminal::step_history(
                start_without_editor(&arguments.options)?,
                &arguments,
                &RestoreRequest::Redo,
            );
        }
        Command::Permissions(arguments) => {
            terminal::manage_permissions(start_without_editor(&arguments.options)?, arguments)?;
        }
        Command::Doctor(options) => {
            return run_event_loop(doctor::check_setup(&*start_without_editor(&options)?, options.json));
        }
        Command::Tmux(arguments) => {
            let environment = start_without_editor(&Options::default())?;
            return tmux::run_command(&tmux::create_context(&environment), *arguments);
        }
        Command::Install(directory) => install::install_package(&directory.find_locations()?)?,
        Command::Uninstall(directory) => install::uninstall_package(&directory.find_locations()?)?,
        Command::Package { file } => install::write_package(&file)?,
        #[cfg(unix)]
        Command::Host { script } => std::process::exit(echo_tmux::run_host(&script)?),
        #[cfg(unix)]
        Command::Guest { script } => match echo_tmux::run_guest(&script)? {},
        #[cfg(unix)]
        Command::Reap { process_id, mark } => echo_process::run_reaper(process_id, &mark),
        #[cfg(unix)]
        Command::Watch { process_id, mark } => echo_process::run_watchdog(process_id, &mark),
        #[cfg(unix)]
        Command::Sandbox { role, argument } => echo_sandbox::run_helper(&role, &argument)?,
    }
    Ok(Exit::Done)
}

/// Creates the environment of a command that has no editor, and starts its log.
fn start_without_editor(options: &Options) -> Result<Arc<Environment>> {
    let environment = options.create_environment(Box::new(NoBuffers))?;
    start_logging(&environment);
    Ok(environment)
}
