//! The command line.

use std::{
    env,
    io::{self, IsTerminal},
    path::{self, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand, ValueEnum};
use echo_agents::Provider;
use echo_settings::{Locations, SettingsFile};
use echo_workspace::{Buffers, Environment, Folder};

/// echo: an AI coding assistant for Sublime Text and the terminal.
#[derive(Parser)]
#[command(version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Install echo into Sublime Text
    Install(SublimeDirectory),
    /// Remove echo from Sublime Text, keeping your settings and chats
    Uninstall(SublimeDirectory),
    /// Write the Sublime package, with this binary inside, to FILE
    Package { file: PathBuf },
    /// Check the set-up, and name the fix for each problem
    Doctor(Options),
    /// Chat in the terminal
    Chat(ChatArguments),
    /// List this workspace's chats, newest first
    Sessions(SessionsArguments),
    /// Print a chat as Markdown, with its tool calls
    Export {
        /// The chat
        #[arg(long, value_name = "ID|last", default_value = "last")]
        resume: String,
        #[command(flatten)]
        options: Options,
    },
    /// Show the changes of a chat's last turn, and keep or revert hunks
    Review(ReviewArguments),
    /// Undo the newest turn or Apply that changed files in these roots
    Undo(HistoryArguments),
    /// Cancel the newest undo or revert
    Redo(HistoryArguments),
    /// List, add to or reset the commands that run without approval in these roots
    Permissions(PermissionsArguments),
    /// Run workspace tools with no agent: one JSON call a line in, one answer a line out
    Tool(ToolArguments),
    /// Background runs
    #[command(subcommand)]
    Dots(DotsCommand),
    /// Drive programs in tmux, and dispatch tasks to workers there
    #[command(arg_required_else_help = true)]
    Tmux(Box<crate::tmux::TmuxArguments>),
    /// Run SCRIPT as the first process of a tmux pane
    #[cfg(unix)]
    #[command(hide = true)]
    Host { script: String },
    /// Wait for a signal from `host`, and then execute SCRIPT
    #[cfg(unix)]
    #[command(hide = true)]
    Guest { script: String },
    /// Kill an agent's process tree unless it exits within 10 s
    #[cfg(unix)]
    #[command(hide = true)]
    Reap { process_id: u32, mark: String },
    /// Kill a command's process tree when standard input closes
    #[cfg(unix)]
    #[command(hide = true)]
    Watch { process_id: u32, mark: String },
    /// Act as one of the sandbox's helper processes
    #[cfg(unix)]
    #[command(hide = true)]
    Sandbox { role: String, argument: std::ffi::OsString },
    /// Speak the plugin's protocol on standard input and output
    Serve(Options),
}

#[derive(Subcommand)]
pub(crate) enum DotsCommand {
    /// Run a plan with no planner: a worker is finished when its turn succeeds
    Run {
        plan: PathBuf,
        /// Your confirmation of the cost and the plan
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Show one run, or all of this workspace
    Status {
        #[arg(value_name = "RUN|last")]
        run: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Pause or cancel a run, or resume it and wait until it ends or pauses
    Control {
        #[arg(value_name = "RUN|last")]
        run: String,
        #[arg(value_parser = ["pause", "resume", "cancel"])]
        action: String,
        /// Your confirmation of a resume
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Show each backend's models and quota
    Probe {
        #[command(flatten)]
        options: Options,
    },
    /// List the newest 100 threads on the agent's server, or print one
    Threads {
        thread: Option<String>,
        /// Only those whose name or first message has this text
        #[arg(long)]
        search: Option<String>,
        /// Print the thread as the server sends it
        #[arg(long)]
        raw: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Show what is waiting in a run's worktrees
    Diff {
        #[arg(value_name = "RUN|last", default_value = "last")]
        run: String,
        worker: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Merge a run's worktrees into your files
    Apply {
        #[arg(value_name = "RUN|last", default_value = "last")]
        run: String,
        worker: Option<String>,
        #[command(flatten)]
        options: Options,
    },
}

fn describe_providers() -> String {
    let ids: Vec<_> = Provider::ALL.iter().map(|provider| provider.get_id()).collect();
    format!("The agent: {}", ids.join(" or "))
}

impl DotsCommand {
    pub(crate) fn get_options(&self) -> &Options {
        let (Self::Run { options, .. }
        | Self::Status { options, .. }
        | Self::Control { options, .. }
        | Self::Probe { options }
        | Self::Threads { options, .. }
        | Self::Diff { options, .. }
        | Self::Apply { options, .. }) = self;
        options
    }
}

#[derive(Args, Default)]
pub(crate) struct SublimeDirectory {
    /// Sublime Text's data folder, the one that holds Packages
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

#[derive(Args, Default)]
pub(crate) struct Options {
    /// A workspace root; repeat for more [default: the current folder]
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// Use this file in place of your echo.sublime-settings
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    #[arg(long, help = describe_providers())]
    pub(crate) provider: Option<Provider>,
    /// The agent's server: ws://…, wss://… or stdio://
    #[arg(long, value_parser = echo_agents::parse_server_url)]
    url: Option<String>,
    /// Print one JSON object a line in place of text
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    sublime: SublimeDirectory,
}

#[derive(Args)]
pub(crate) struct Permissions {
    /// How approvals are answered [default: ask on a terminal, else none]
    #[arg(long, value_enum)]
    approve: Option<Approve>,
    /// Plan mode: refuse all changes, and run commands in a read-only sandbox
    #[arg(long)]
    pub(crate) plan: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Approve {
    /// Show each one and wait for an answer
    Ask,
    /// Reject them all
    None,
    /// Approve edits, but no protected file, and no command that `permissions` does not allow
    Edits,
    /// Approve them all; denied files stay denied
    All,
}

#[derive(Args)]
pub(crate) struct ChatArguments {
    /// Run this one turn and exit. Piped input is sent with it
    pub(crate) prompt: Option<String>,
    /// Continue a chat
    #[arg(long, value_name = "ID|last")]
    pub(crate) resume: Option<String>,
    /// The model, as the agent names it
    #[arg(long, value_name = "ID")]
    pub(crate) model: Option<String>,
    #[command(flatten)]
    pub(crate) permissions: Permissions,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct SessionsArguments {
    /// List the archived ones instead
    #[arg(long)]
    pub(crate) archived: bool,
    /// List the newest 100 that have TEXT in a message or the title, archived or not
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) search: Option<String>,
    /// Delete this chat, with its transcript and its undo history
    #[arg(long, value_name = "ID", conflicts_with_all = ["archived", "search"])]
    pub(crate) delete: Option<String>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct ReviewArguments {
    /// The chat [default: the one with the newest change]
    #[arg(long, value_name = "ID|last")]
    pub(crate) resume: Option<String>,
    /// Cover all of the chat's turns
    #[arg(long)]
    pub(crate) chat: bool,
    /// Keep this hunk; repeat for more
    #[arg(long, value_name = "ID")]
    pub(crate) keep: Vec<String>,
    /// Revert this hunk; repeat for more
    #[arg(long, value_name = "ID")]
    pub(crate) revert: Vec<String>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct ToolArguments {
    #[command(flatten)]
    pub(crate) permissions: Permissions,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct PermissionsArguments {
    /// [default: list what is remembered]
    #[arg(value_enum)]
    pub(crate) action: Option<PermissionsAction>,
    /// For allow: the first words of the command. Put -- before them if one starts with a dash
    #[arg(value_name = "WORD", required_if_eq("action", "allow"))]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum PermissionsAction {
    /// Run sandboxed commands without approval
    AllowSandboxed,
    /// Run commands that begin with WORD… without approval, also outside the sandbox
    Allow,
    /// Forget both
    Reset,
}

#[derive(Args)]
pub(crate) struct HistoryArguments {
    /// The chat [default: the one with the newest change]
    #[arg(long, value_name = "ID|last")]
    pub(crate) resume: Option<String>,
    /// Go on although some files conflict or need no change, and leave those as they are
    #[arg(long)]
    pub(crate) past_conflicts: bool,
    /// Like --past-conflicts, and also go on although git's HEAD or the root directory has changed
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) options: Options,
}

impl SublimeDirectory {
    pub(crate) fn find_locations(&self) -> Result<Locations> {
        Ok(Locations::find_directories(self.data_dir.clone())?)
    }
}

impl Permissions {
    pub(crate) fn get_approve_mode(&self) -> Approve {
        self.approve.unwrap_or(if io::stdin().is_terminal() { Approve::Ask } else { Approve::None })
    }
}

impl Options {
    pub(crate) fn create_environment(&self, buffers: Box<dyn Buffers>) -> Result<Arc<Environment>> {
        let locations = self.sublime.find_locations()?;
        let file = match &self.settings {
            Some(file) => {
                ensure!(file.exists(), "The settings file {} does not exist.", file.display());
                path::absolute(file)?
            }
            None => locations.get_user_settings_path(),
        };
        let mut settings = SettingsFile::new(file, echo_agents::validate_provider_settings);
        if let Some(provider) = self.provider {
            settings.add_override("provider", provider.get_id());
        }
        if let Some(url) = &self.url {
            echo_agents::apply_url_override(&mut settings, url);
        }
        Ok(Arc::new(Environment::new(settings, locations, buffers).with_helper(env::current_exe()?)))
    }

    pub(crate) fn list_folders(&self) -> Result<Vec<Folder>> {
        let roots = if self.roots.is_empty() { vec![env::current_dir()?] } else { self.roots.clone() };
        let convert_root = |root: PathBuf| {
            ensure!(root.is_dir(), "--root {} is not a folder.", root.display());
            Ok(path::absolute(root)?.into())
        };
        roots.into_iter().map(convert_root).collect()
    }
}
