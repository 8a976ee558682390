//! Sends a report's line to its controller, in a way that cannot run a command by accident.

use std::{
    thread,
    time::{Duration, Instant},
};

use echo_store::records::{ControllerRecord, DeliveryRecord, SubmitModeRecord};

use super::controller::Controller;
use crate::{
    context::TmuxContext,
    error::{Result, bail},
    pane::{Pane, address::PaneAddress, input::Key, snapshot::PaneSnapshot},
    programs::{ScreenState, codex, interpreter::format_as_comment},
};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
const ECHO_TIMEOUT: Duration = Duration::from_secs(1);
const ECHO_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The length of the prefix by which a typed line is recognised on the screen.
const ECHO_PREFIX_BYTES: usize = 40;

/// Where and how a report is delivered.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub controller: Controller,
    pub submit_mode: SubmitMode,
    /// Whether to erase the controller's input line first.
    pub clears_input: bool,
}

/// Whether a typed report is also submitted. A report that is not submitted remains in the input line as a draft.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubmitMode {
    /// Submit only if the controller is Codex.
    ToCodex,
    Never,
    /// Press these keys after the line. That can run a command, so the user must have named the pane.
    Keys(Vec<Key>),
}

pub(super) fn deliver_line(context: &TmuxContext, delivery: &Delivery, line: &str) -> Result<()> {
    match &delivery.controller {
        Controller::Pane(address) => type_into_pane(context, address, delivery, line),
        Controller::Thread(thread_id) if delivery.submit_mode == SubmitMode::ToCodex => {
            if !codex::queue_message(context, thread_id, line)? {
                bail!(Failed, "`codex queue` failed for thread {thread_id}. The report is kept; see `tmux reports`.");
            }
            Ok(())
        }
        _ => bail!(Failed, "There is no pane to leave a draft in. The report is kept; see `tmux reports`."),
    }
}

/// Retries until the pane accepts `line`, its program exits, or [`DELIVERY_TIMEOUT`] expires.
fn type_into_pane(context: &TmuxContext, address: &PaneAddress, delivery: &Delivery, line: &str) -> Result<()> {
    let pane = address.find_pane(context)?;
    let start_time = Instant::now();
    let mut must_clear_input = delivery.clears_input;
    loop {
        let snapshot = pane.capture_snapshot(0)?;
        let is_unchanged = build_unchanged_condition(address, &snapshot);
        let codex_state = codex::is_in_foreground(context, &snapshot).then(|| codex::detect_screen_state(&snapshot));
        let was_typed = match (&codex_state, &delivery.submit_mode) {
            (Some(ScreenState::Dialog(_)), _) => false,
            _ if must_clear_input => {
                must_clear_input = false;
                pane.send_input_if(&[&is_unchanged], "", &[Key::new_clear_line()])?;
                false
            }
            (Some(ScreenState::Unknown), _) => false,
            (Some(ScreenState::Ready { .. }), submit_mode) => {
                codex::type_message(&pane, Some(&is_unchanged), line, *submit_mode != SubmitMode::Never)?
            }
            (None, SubmitMode::Keys(keys)) => pane.send_input_if(&[&is_unchanged], line, keys)?,
            // An editor or a pager would interpret the characters as commands.
            (None, _) if snapshot.is_full_screen => false,
            (None, _) => pane.send_input_if(&[&is_unchanged], &format_as_comment(line, &snapshot.program_name), &[])?,
        };
        if was_typed {
            if codex_state.is_some() {
                wait_for_echo(&pane, line)?;
            }
            return Ok(());
        }
        if snapshot.exit_status.is_some() || start_time.elapsed() > DELIVERY_TIMEOUT {
            bail!(
                Failed,
                "The controller in pane {} cannot take the report now. It is kept; see `tmux reports`.",
                pane.get_id()
            );
        }
        thread::sleep(RETRY_INTERVAL);
    }
}

/// Returns a tmux format that is true while the pane has the token in `address` and runs the program in `snapshot`.
fn build_unchanged_condition(address: &PaneAddress, snapshot: &PaneSnapshot) -> String {
    // Other characters could be format syntax, so they become wildcards. No program needs to be distinguished by them.
    let program_glob = snapshot.program_name.replace(|character: char| !character.is_ascii_alphanumeric(), "?");
    format!("#{{m:{} {program_glob},#{{@echo_token}} #{{pane_current_command}}}}", address.get_token())
}

/// Waits until Codex has drawn `line`. Before that, the next delivery would see an empty composer and type into it.
fn wait_for_echo(pane: &Pane, line: &str) -> Result<()> {
    let start_time = Instant::now();
    let line_prefix = &line[..line.floor_char_boundary(ECHO_PREFIX_BYTES)];
    while start_time.elapsed() < ECHO_TIMEOUT && !pane.capture_text(0)?.contains(line_prefix) {
        thread::sleep(ECHO_POLL_INTERVAL);
    }
    Ok(())
}

impl From<Delivery> for DeliveryRecord {
    fn from(delivery: Delivery) -> Self {
        Self {
            controller: match delivery.controller {
                Controller::Pane(address) => ControllerRecord::Pane(address.into()),
                Controller::Thread(thread_id) => ControllerRecord::Thread(thread_id),
                Controller::Chat(session_id) => ControllerRecord::Chat(session_id),
                Controller::None => ControllerRecord::None,
            },
            submit_mode: match delivery.submit_mode {
                SubmitMode::ToCodex => SubmitModeRecord::ToCodex,
                SubmitMode::Never => SubmitModeRecord::Never,
                SubmitMode::Keys(keys) => SubmitModeRecord::Keys(keys.into_iter().map(Key::into_bytes).collect()),
            },
            clears_input: delivery.clears_input,
        }
    }
}

impl From<DeliveryRecord> for Delivery {
    fn from(record: DeliveryRecord) -> Self {
        Self {
            controller: match record.controller {
                ControllerRecord::Pane(address) => Controller::Pane(address.into()),
                ControllerRecord::Thread(thread_id) => Controller::Thread(thread_id),
                ControllerRecord::Chat(session_id) => Controller::Chat(session_id),
                ControllerRecord::None => Controller::None,
            },
            submit_mode: match record.submit_mode {
                SubmitModeRecord::ToCodex => SubmitMode::ToCodex,
                SubmitModeRecord::Never => SubmitMode::Never,
                SubmitModeRecord::Keys(keys) => SubmitMode::Keys(keys.into_iter().map(Key::from_bytes).collect()),
            },
            clears_input: record.clears_input,
        }
    }
}
