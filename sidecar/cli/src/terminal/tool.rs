//! The `tool` subcommand: runs tool calls from standard input, under the same access policy as an agent's calls.

use std::{
    cell::RefCell,
    collections::VecDeque,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, anyhow};
use echo_chat::list_buttons;
use echo_workspace::{
    Approval, CallContext, Decision, Environment, PolicyEnforcer, Roots, ToolError, ToolRegistry, ToolRunner,
    create_workspace_tools, escape_control_characters,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    approval::{ApprovalAnswer, format_choices},
    keyboard::{Keyboard, KeyboardInput},
};
use crate::{
    arguments::{Approve, ToolArguments},
    runtime::wait_for_termination,
};

/// How long an interrupted call may take to kill its command and to put protected files back.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallRequest {
    tool: String,
    #[serde(default)]
    arguments: Value,
}

struct TerminalCallContext {
    approve: Approve,
    keyboard: RefCell<Keyboard>,
    /// Calls that were pasted together, or typed before a dialog.
    queued_lines: RefCell<VecDeque<String>>,
    is_interrupted: Arc<AtomicBool>,
    /// False while the thread waits for input, which an interrupt does not end.
    is_working: watch::Sender<bool>,
}

/// For the changes that jobs have made after the last call, when nobody is left to ask.
struct RejectingContext;

impl CallContext for RejectingContext {
    fn request_approval(&self, _: &Approval) -> Decision {
        Decision::Reject(String::new())
    }
}

pub(crate) async fn run_tool_calls(environment: Arc<Environment>, arguments: ToolArguments) -> Result<()> {
    environment.load_settings()?;
    let enforcer =
        Arc::new(PolicyEnforcer::new(environment, Roots::new(Vec::new(), &arguments.options.list_folders()?)));
    enforcer.set_planning(arguments.permissions.plan);
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let (is_working, mut work_state) = watch::channel(true);
    let keyboard = Keyboard::new(None)?.into();
    let context = TerminalCallContext {
        approve: arguments.permissions.get_approve_mode(),
        keyboard,
        queued_lines: RefCell::default(),
        is_interrupted: Arc::clone(&is_interrupted),
        is_working,
    };
    let call_enforcer = Arc::clone(&enforcer);
    let outcome = tokio::select! {
        outcome = tokio::task::spawn_blocking(move || context.answer_calls(&call_enforcer)) => outcome?,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("Interrupted.")),
        _ = wait_for_termination() => Err(anyhow!("Interrupted.")),
    };
    is_interrupted.store(true, Ordering::SeqCst);
    tokio::time::timeout(INTERRUPT_TIMEOUT, work_state.wait_for(|is_working| !is_working)).await.ok();
    tokio::task::spawn_blocking(move || end_jobs(&enforcer)).await?;
    outcome
}

fn end_jobs(enforcer: &PolicyEnforcer) {
    enforcer.get_commands().stop_all_jobs();
    for note in ToolRunner::new(enforcer, None, &RejectingContext).record_job_changes() {
        eprintln!("{}", escape_control_characters(&note));
    }
}

impl TerminalCallContext {
    fn read_call_line(&self) -> Option<std::result::Result<String, String>> {
        loop {
            if let Some(line) = self.queued_lines.borrow_mut().pop_front() {
                return Some(Ok(line));
            }
            match self.wait_for_input()? {
                KeyboardInput::Line(Ok(text)) | KeyboardInput::EarlyLine(text) => self.queue_lines(&text),
                KeyboardInput::Line(Err(reason)) => return Some(Err(reason)),
                KeyboardInput::Interrupt => return None,
            }
        }
    }

    fn wait_for_input(&self) -> Option<KeyboardInput> {
        self.is_working.send_replace(false);
        let input = self.keyboard.borrow_mut().read_input_blocking();
        self.is_working.send_replace(true);
        input.filter(|_| !self.is_cancelled())
    }

    fn queue_lines(&self, text: &str) {
        self.queued_lines.borrow_mut().extend(text.lines().map(str::to_owned));
    }

    fn answer_calls(&self, enforcer: &PolicyEnforcer) -> Result<()> {
        let tools = ToolRegistry::from(create_workspace_tools());
        let runner = ToolRunner::new(enforcer, None, self);
        while let Some(line) = self.read_call_line() {
            if line.as_ref().is_ok_and(|line| line.trim().is_empty()) {
                continue;
            }
            let request =
                line.and_then(|line| serde_json::from_str::<CallRequest>(&line).map_err(|error| error.to_string()));
            let request = request.map_err(|reason| {
                ToolError(format!(r#"Expected {{"tool":…,"arguments":{{…}}}} on one line: {reason}."#))
            });
            let call = request.and_then(|request| tools.parse_call(&request.tool, &request.arguments));
            let answer = match call.and_then(|call| runner.run_call(&call)) {
                Ok(output) => {
                    let mut answer = json!({"ok": true, "result": output.result, "text": output.text});
                    if let Some(image) = output.image {
                        answer["image"] = json!({"mediaType": image.media_type, "base64": image.base64});
                    }
                    answer
                }
                Err(error) => json!({"ok": false, "text": error.format_for_model()}),
            };
            io::stdout().write_all(format!("{answer}\n").as_bytes())?;
            if self.is_cancelled() {
                break;
            }
        }
        Ok(())
    }

    fn ask_user(&self, approval: &Approval) -> Option<ApprovalAnswer> {
        self.keyboard.borrow().begin_dialog();
        eprint!("{approval}");
        // There are no turns here, so a grant for the turn also lasts until the process ends.
        let buttons = list_buttons(&[(0, approval)]);
        let file_count = approval.list_optional_files().len();
        loop {
            eprint!("{}\n? ", format_choices(&buttons, file_count));
            match self.wait_for_input()? {
                KeyboardInput::Line(Ok(line))
                    if let Some(answer) = ApprovalAnswer::parse_line(&line, &buttons, file_count) =>
                {
                    return Some(answer);
                }
                KeyboardInput::EarlyLine(text) => self.queue_lines(&text),
                _ => {}
            }
        }
    }
}

impl CallContext for TerminalCallContext {
    fn request_approval(&self, approval: &Approval) -> Decision {
        let answer =
            ApprovalAnswer::from_approve_mode(self.approve, approval.is_routine()).or_else(|| self.ask_user(approval));
        answer.map_or(Decision::Reject(String::new()), ApprovalAnswer::into_decision)
    }

    fn is_cancelled(&self) -> bool {
        self.is_interrupted.load(Ordering::SeqCst)
    }
}
