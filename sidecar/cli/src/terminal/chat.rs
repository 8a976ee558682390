//! The `chat` subcommand: runs one turn, a script of prompts from standard input, or an interactive conversation.

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use echo_chat::{
    Action, ApprovalDecision, ChatHandle, ConnectionState, Dialog, OpenOptions, Response, Status, SuggestedAction,
    TurnEnding, Update,
};
use echo_dots::Dots;
use echo_workspace::{Environment, Folder, ReviewScope, truncate_start};
use parking_lot::Mutex;
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    approval::ApprovalAnswer,
    keyboard::{EditorOptions, Keyboard, KeyboardInput, read_input},
    piped_input::read_piped_input,
    printer::Printer,
    sessions::{NO_SESSIONS, format_session},
};
use crate::{
    arguments::{Approve, ChatArguments},
    planner::create_planner_extension,
    runtime::{Exit, flush_before_exit, wait_for_termination},
    slash::{self, Outcome, ViewCommand, select_by_number},
};

const WELCOME: &str = "\
Point at code with @file#L20; Tab completes. End a line with \\ to go on.
/help lists the commands. Ctrl+C stops a turn; Ctrl+D leaves.";
/// Typed keys appear beside the spinner, so this is also their longest delay.
const SPINNER_INTERVAL: Duration = Duration::from_millis(50);
const MAX_SHOWN_INPUT_BYTES: usize = 300;
/// After a shorter turn, the user is still watching.
const MIN_TURN_DURATION_FOR_BELL: Duration = Duration::from_secs(10);

struct TerminalChat {
    environment: Arc<Environment>,
    dots: Dots,
    folders: Vec<Folder>,
    chat: ChatHandle,
    /// A copy of `chat` for the line editor's thread.
    completing_chat: Arc<Mutex<ChatHandle>>,
    updates: mpsc::UnboundedReceiver<Update>,
    printer: Printer,
    status: Option<Status>,
    /// Set as soon as a turn is requested, before `status` reports it.
    is_busy: bool,
    /// When the user last entered a line.
    input_time: Instant,
    /// The commands that run in the background.
    commands: JoinSet<Result<Outcome>>,
    /// Whether to exit once no turn is running.
    should_exit: bool,
    approve: Approve,
    is_interactive: bool,
    /// The dialog that the next line answers, with the answers to its earlier questions.
    dialog: Option<(Dialog, Vec<String>)>,
    /// The ids of the dialog sections that were answered without asking the user.
    auto_answered_ids: HashSet<u64>,
    /// The lines so far of a message that is continued with a trailing backslash.
    partial_message: String,
    /// Messages that the chat has returned to the user. They are offered at the next prompt.
    returned_messages: Vec<String>,
    has_failed: bool,
}

/// An interactive chat succeeds even if one of its turns failed.
pub(crate) async fn run_chat(environment: Arc<Environment>, arguments: ChatArguments) -> Result<Exit> {
    let ChatArguments { prompt, resume, model, permissions, options } = arguments;
    let folders = options.list_folders()?;
    let is_interactive = prompt.is_none() && io::stdin().is_terminal();
    let approve = permissions.get_approve_mode();
    // With `--approve ask`, the input has the answers.
    let has_piped_input = prompt.is_some() && !io::stdin().is_terminal() && approve != Approve::Ask;
    let piped_input = if has_piped_input { read_piped_input().await? } else { None };
    let dots = Dots::new(Arc::clone(&environment));
    let extension = create_planner_extension(&dots);
    let open_options = OpenOptions {
        extension,
        folders: folders.clone(),
        resume,
        provider: options.provider,
        model,
        restore: is_interactive,
        ..OpenOptions::default()
    };
    let (chat, updates) = echo_chat::open_chat(Arc::clone(&environment), open_options).await?;
    let mut terminal = TerminalChat {
        environment,
        dots,
        folders,
        completing_chat: Arc::new(Mutex::new(chat.clone())),
        chat,
        updates,
        printer: Printer::new(options.json),
        status: None,
        is_busy: false,
        input_time: Instant::now(),
        commands: JoinSet::new(),
        should_exit: prompt.is_some(),
        approve,
        is_interactive,
        dialog: None,
        auto_answered_ids: HashSet::new(),
        partial_message: String::new(),
        returned_messages: Vec::new(),
        has_failed: false,
    };
    let result = terminal.run_event_loop(prompt, piped_input, permissions.plan).await;
    terminal.printer.set_spinner_label(None);
    terminal.printer.end_line();
    let flush = flush_before_exit(terminal.printer.flush_output(), result.is_err());
    let (flush_result, ()) = tokio::join!(flush, terminal.chat.close_chat());
    result?;
    flush_result.ok_or_else(|| anyhow!("Terminated."))??;
    Ok(Exit::from_success(is_interactive || !terminal.has_failed))
}

impl TerminalChat {
    async fn run_event_loop(
        &mut self,
        prompt: Option<String>,
        piped_input: Option<String>,
        starts_in_plan_mode: bool,
    ) -> Result<()> {
        if let Some(text) = piped_input {
            self.chat.send_action(Action::AttachInput { text }).await?;
        }
        if starts_in_plan_mode {
            self.chat.send_action(Action::SetPlanning { on: true }).await?;
        }
        // With a `prompt` argument, lines are read only if approvals may need an answer.
        let reads_input = prompt.is_none() || self.approve == Approve::Ask;
        let mut keyboard = if reads_input { Some(self.create_keyboard().await?) } else { None };
        if let Some(prompt) = prompt {
            self.start_turn(Action::from_message(prompt)).await?;
        } else if self.is_interactive {
            self.printer.print_plain_line(WELCOME);
        }
        let mut termination = std::pin::pin!(wait_for_termination());
        // One listener spans the iterations, so that a Ctrl+C is not lost while an update is printed.
        let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
        let mut needs_prompt = true;
        let mut delayed_dialog = None;
        while self.is_working() || !self.should_exit {
            let has_spinner = self.refresh_spinner(keyboard.as_ref(), delayed_dialog.is_some());
            // A dialog begins only after all earlier output is written. A line that was typed before that is no answer.
            if self.printer.is_flushed()
                && let Some(update) = delayed_dialog.take()
            {
                if let Some(keyboard) = &keyboard {
                    keyboard.begin_dialog();
                }
                self.handle_update(update).await?;
                // The spinner has erased it, and the next Enter would send it.
                if let Some(keyboard) =
                    keyboard.as_ref().filter(|_| self.dialog.is_some() && self.printer.has_spinner())
                {
                    self.printer.print_typed_text(&keyboard.get_unfinished_line());
                }
                continue;
            }
            if needs_prompt && self.is_interactive && delayed_dialog.is_none() && self.is_idle() {
                self.printer.end_line();
                // The line editor writes to the terminal itself, so the printer has to finish first.
                if self.printer.is_flushed() {
                    needs_prompt = false;
                    self.show_prompt(keyboard.as_ref());
                }
            }
            // Updates that are already queued are written together, unless a dialog is waiting.
            let has_dialog = self.dialog.is_some() || delayed_dialog.is_some();
            let should_flush = !self.printer.is_flushed() && (self.updates.is_empty() || has_dialog);
            // A script's next line is read only after the previous turn has ended, unless it answers a dialog.
            let accepts_line = self.is_interactive || !self.is_working() || self.dialog.is_some();
            let should_read = accepts_line && keyboard.is_some() && !should_flush;
            tokio::select! {
                biased;
                _ = &mut termination => return Err(anyhow!("Terminated.")),
                _ = &mut interrupt => {
                    interrupt.set(tokio::signal::ctrl_c());
                    if self.is_working() {
                        self.chat.send_action(Action::Stop).await?;
                    } else {
                        self.should_exit = true;
                    }
                }
                result = self.printer.flush_output(), if should_flush => result?,
                update = self.updates.recv(), if !should_flush => {
                    let update = update.ok_or_else(|| anyhow!("The chat has closed."))?;
                    needs_prompt |= !matches!(update, Update::Status(_));
                    if matches!(update, Update::Dialog { dialog: Some(_) }) {
                        delayed_dialog = Some(update);
                    } else {
                        self.handle_update(update).await?;
                    }
                }
                Some(result) = self.commands.join_next(), if self.updates.is_empty() => {
                    needs_prompt = true;
                    if let Err(error) = self.handle_outcome(result?).await {
                        self.report_failure(&error);
                    }
                }
                input = read_input(keyboard.as_mut()), if should_read => {
                    needs_prompt = true;
                    self.input_time = Instant::now();
                    if has_spinner && let Some(KeyboardInput::Line(Ok(line))) = &input && self.is_interactive {
                        self.printer.print_message(line);
                    }
                    match input {
                        Some(KeyboardInput::Line(line)) => self.handle_line(line).await?,
                        Some(KeyboardInput::EarlyLine(line)) => self.handle_early_line(line).await?,
                        Some(KeyboardInput::Interrupt) if self.is_working() => {
                            self.chat.send_action(Action::Stop).await?;
                        }
                        Some(KeyboardInput::Interrupt) => self.partial_message.clear(),
                        None => {
                            keyboard = None;
                            self.handle_end_of_input().await?;
                        }
                    }
                }
                () = tokio::time::sleep(SPINNER_INTERVAL), if has_spinner && !should_flush => self.printer.advance_spinner(),
            }
        }
        while let Ok(update) = self.updates.try_recv() {
            self.printer.print_update(&update);
        }
        Ok(())
    }

    fn is_working(&self) -> bool {
        self.is_busy || !self.commands.is_empty()
    }

    /// Shows the spinner while the agent works and needs no answer. Returns whether it is shown.
    fn refresh_spinner(&mut self, keyboard: Option<&Keyboard>, has_delayed_dialog: bool) -> bool {
        let is_shown = self.printer.has_spinner()
            && self.is_working()
            && self.dialog.is_none()
            && !has_delayed_dialog
            && !keyboard.is_some_and(Keyboard::is_editing);
        // A single turn may run in the background, where changing the terminal's modes would suspend it.
        let capturing_keyboard = keyboard.filter(|keyboard| keyboard.set_capturing(is_shown && self.is_interactive));
        let label = match capturing_keyboard.map(Keyboard::get_unfinished_line) {
            Some(line) if line.is_empty() => "Esc stops".into(),
            Some(line) => format!("❯ {}", truncate_start(&line, MAX_SHOWN_INPUT_BYTES)),
            None => "Ctrl+C stops".into(),
        };
        self.printer.set_spinner_label(is_shown.then_some(label));
        is_shown
    }

    fn report_failure(&mut self, error: &anyhow::Error) {
        self.printer.print_error(&format!("{error:#}"));
        self.has_failed = true;
        self.should_exit |= !self.is_interactive;
    }

    /// Whether no turn is running, every update is printed, and the chat is not connecting.
    fn is_idle(&self) -> bool {
        !self.is_working()
            && self.updates.is_empty()
            && self.status.as_ref().is_some_and(|status| status.connection_state != ConnectionState::Connecting)
    }

    async fn create_keyboard(&self) -> Result<Keyboard> {
        if self.is_interactive
            && self.printer.is_human_readable()
            && let Response::Texts(history) =
                self.chat.send_action(Action::PromptHistory { reply: Default::default() }).await?
        {
            return Keyboard::new(Some(EditorOptions { history, chat: Arc::clone(&self.completing_chat) }));
        }
        Keyboard::new(None)
    }

    fn show_prompt(&mut self, keyboard: Option<&Keyboard>) {
        let prompt = if self.partial_message.is_empty() { "❯ " } else { "… " };
        let initial_text = std::mem::take(&mut self.returned_messages).join("\n");
        if keyboard.is_some_and(|keyboard| keyboard.show_editable_prompt(prompt, &initial_text)) {
            return;
        }
        if !initial_text.is_empty() {
            self.printer.print_plain_line(&format!("To send again: {initial_text}"));
        }
        self.printer.print_prompt(prompt);
    }

    async fn start_turn(&mut self, action: Action) -> Result<()> {
        self.chat.send_action(action).await?;
        self.is_busy = true;
        Ok(())
    }

    async fn handle_update(&mut self, update: Update) -> Result<()> {
        self.printer.print_update(&update);
        match update {
            Update::Status(status) => self.handle_status(status).await?,
            Update::TurnEnded { ending } => {
                self.is_busy = self.status.as_ref().is_some_and(|status| status.is_busy);
                if self.is_interactive && self.input_time.elapsed() >= MIN_TURN_DURATION_FOR_BELL {
                    self.printer.ring_bell();
                }
                self.has_failed |= ending != TurnEnding::Completed;
                self.should_exit |= self.has_failed && !self.is_interactive;
            }
            Update::Dialog { dialog } => {
                self.dialog = None;
                if let Some(dialog) = dialog {
                    self.handle_dialog(dialog).await?;
                }
            }
            Update::Returned { text } if self.is_interactive => self.returned_messages.push(text),
            _ => {}
        }
        Ok(())
    }

    async fn handle_status(&mut self, status: Status) -> Result<()> {
        for (suggestion, hint) in [
            (SuggestedAction::UsePrivateServer, "/private lets echo run the server."),
            (SuggestedAction::Implement, "/implement carries the plan out. /plan edit lets you change it first."),
            (SuggestedAction::Retry, "/retry starts the turn again."),
        ] {
            let was_suggested = self.status.as_ref().is_some_and(|previous| previous.offers.contains(&suggestion));
            if self.is_interactive && status.offers.contains(&suggestion) && !was_suggested {
                self.printer.print_plain_line(hint);
            }
        }
        // A non-interactive chat has no user to request a reconnection, so its turn would wait forever.
        if status.is_busy && status.connection_state == ConnectionState::Offline && !self.is_interactive {
            self.chat.send_action(Action::Stop).await?;
        }
        self.is_busy |= status.is_busy;
        self.status = Some(status);
        Ok(())
    }

    async fn handle_dialog(&mut self, dialog: Dialog) -> Result<()> {
        // With `--approve ask`, a piped line may answer an approval. Confirming a run requires a user at a terminal.
        let can_ask = if dialog.sections.iter().any(|section| section.needs_person) {
            io::stdin().is_terminal() && (self.is_interactive || self.approve == Approve::Ask)
        } else {
            self.approve == Approve::Ask
        };
        if can_ask && !self.printer.is_closed() {
            self.printer.ring_bell();
            for section in &dialog.sections {
                self.printer.print_section(&section.text);
            }
            self.printer.print_choices(&dialog);
            self.dialog = Some((dialog, Vec::new()));
            return Ok(());
        }
        for section in dialog.sections.iter().filter(|section| !self.auto_answered_ids.contains(&section.id)) {
            self.printer.print_section(&section.text);
            let automatic_answer =
                ApprovalAnswer::from_approve_mode(self.approve, section.is_routine).filter(|_| !section.needs_person);
            let action = if dialog.questions.is_empty() {
                automatic_answer
                    .unwrap_or(ApprovalAnswer::new(ApprovalDecision::Reject, ""))
                    .into_action(vec![section.id])
            } else {
                Action::Answer { id: section.id, answers: None }
            };
            self.chat.send_action(action).await?;
        }
        self.auto_answered_ids.extend(dialog.sections.iter().map(|section| section.id));
        Ok(())
    }

    async fn handle_line(&mut self, line: std::result::Result<String, String>) -> Result<()> {
        let result = match (line, self.dialog.take()) {
            (Ok(line), Some((dialog, answers))) => self.handle_answer(dialog, answers, &line).await,
            (Ok(line), None) => self.handle_message(line).await,
            (Err(reason), dialog) => {
                self.dialog = dialog;
                Err(anyhow!("Cannot read the input: {reason}."))
            }
        };
        if let Err(error) = result {
            self.report_failure(&error);
        }
        Ok(())
    }

    /// Handles a line that was started before the dialog appeared: sends it as a message, and repeats the choices.
    async fn handle_early_line(&mut self, line: String) -> Result<()> {
        let dialog = self.dialog.take();
        self.handle_line(Ok(line)).await?;
        if let Some((dialog, _)) = &dialog {
            self.printer.print_plain_line("You began that line before the question, so it was taken as a message.");
            if dialog.questions.is_empty() {
                self.printer.print_plain_line("To reject with it as the note, answer n.");
            }
            self.printer.print_choices(dialog);
        }
        self.dialog = dialog;
        Ok(())
    }

    async fn handle_message(&mut self, line: String) -> Result<()> {
        if let Some(text) = line.strip_suffix('\\') {
            self.partial_message.push_str(text);
            self.partial_message.push('\n');
            return Ok(());
        }
        let message = std::mem::take(&mut self.partial_message) + &line;
        if message.trim().is_empty() {
            return Ok(());
        }
        let Some(command) = slash::parse_input(&message, self.is_interactive)? else {
            return self.start_turn(Action::from_message(message)).await;
        };
        if command.runs_in_background() {
            self.commands.spawn(slash::run_command(self.chat.clone(), command));
            return Ok(());
        }
        self.handle_outcome(slash::run_command(self.chat.clone(), command).await).await
    }

    /// Applies `line` to `dialog`. Prompts again if `line` is not a valid answer, or if more questions remain.
    async fn handle_answer(&mut self, dialog: Dialog, mut answers: Vec<String>, line: &str) -> Result<()> {
        let ids: Vec<_> = dialog.sections.iter().map(|section| section.id).collect();
        let action = match dialog.questions.get(answers.len()) {
            // A dialog without questions is an approval.
            None if line.trim() == "n"
                && self.chat.get_status().await?.offers.contains(&SuggestedAction::RejectWithMessage) =>
            {
                Some(Action::RejectWithMessage)
            }
            None => ApprovalAnswer::parse_line(line, &dialog.buttons, dialog.count_files())
                .map(|answer| answer.into_action(ids)),
            Some(_) if line.trim() == "/skip" => Some(Action::Answer { id: ids[0], answers: None }),
            Some(question) => {
                if let Some(option) = select_by_number(&question.options, line.trim()) {
                    answers.push(option.label.clone());
                } else if question.takes_text && !line.trim().is_empty() {
                    answers.push(line.to_owned());
                }
                let is_complete = answers.len() == dialog.questions.len();
                is_complete.then(|| Action::Answer { id: ids[0], answers: Some(answers.clone()) })
            }
        };
        if let Some(action) = action {
            self.chat.send_action(action).await?;
        } else {
            if dialog.questions.is_empty() && line.trim().contains(' ') {
                self.printer.print_plain_line("To reject with that as the note, put n before it.");
            }
            self.printer.print_choices(&dialog);
            self.dialog = Some((dialog, answers));
        }
        Ok(())
    }

    async fn handle_end_of_input(&mut self) -> Result<()> {
        self.should_exit = true;
        self.is_interactive = false;
        if self.approve == Approve::Ask {
            self.approve = Approve::None;
        }
        match self.dialog.take() {
            Some((dialog, _)) => self.handle_dialog(dialog).await,
            None => Ok(()),
        }
    }

    async fn handle_outcome(&mut self, outcome: Result<Outcome>) -> Result<()> {
        match outcome? {
            Outcome::Done => {}
            Outcome::TurnStarted => self.is_busy = true,
            Outcome::ShowText(text) => self.printer.print_plain_line(&text),
            Outcome::OpenChat { session_id } => self.switch_chat(Some(&session_id)).await?,
            Outcome::View(command) => self.run_view_command(command).await?,
        }
        Ok(())
    }

    async fn run_view_command(&mut self, command: ViewCommand) -> Result<()> {
        let action = match command {
            ViewCommand::ListModels => Action::Models { reply: Default::default() },
            ViewCommand::ListPrompts => Action::PastPrompts { reply: Default::default() },
            ViewCommand::ShowDiff => Action::Review { scope: ReviewScope::Chat, reply: Default::default() },
            ViewCommand::ListSessions => return self.print_sessions(),
            ViewCommand::NewChat => return self.switch_chat(None).await,
            ViewCommand::ClearChat => {
                self.printer.clear_screen();
                return self.switch_chat(None).await;
            }
            ViewCommand::Exit => {
                self.should_exit = true;
                Action::Stop
            }
        };
        match self.chat.send_action(action).await? {
            Response::Models(models) => {
                for model in models {
                    self.printer.print_plain_line(&format!("{}  {}", model.id, model.efforts.join(" ")));
                }
            }
            Response::PastPrompts(prompts) => {
                for (prompt, number) in prompts.iter().zip(1..) {
                    self.printer.print_plain_line(&format!("{number}. {}", prompt.text));
                }
            }
            Response::Review(review) => self.printer.print_section(&review.text),
            _ => {}
        }
        Ok(())
    }

    fn print_sessions(&mut self) -> Result<()> {
        let sessions = echo_chat::list_sessions(&self.environment, &self.folders)?;
        let lines: Vec<_> = sessions.iter().filter(|session| !session.archived).map(format_session).collect();
        let text = if lines.is_empty() { NO_SESSIONS.into() } else { lines.join("\n") };
        self.printer.print_plain_line(&text);
        Ok(())
    }

    /// Replaces the current chat with the chat `session_id`, or with a new one.
    async fn switch_chat(&mut self, session_id: Option<&str>) -> Result<()> {
        let options = OpenOptions {
            folders: self.folders.clone(),
            resume: session_id.map(Into::into),
            restore: true,
            extension: create_planner_extension(&self.dots),
            ..OpenOptions::default()
        };
        let (chat, updates) = echo_chat::open_chat(Arc::clone(&self.environment), options).await?;
        *self.completing_chat.lock() = chat.clone();
        std::mem::replace(&mut self.chat, chat).close_chat().await;
        self.updates = updates;
        self.is_busy = false;
        self.auto_answered_ids.clear();
        Ok(())
    }
}
