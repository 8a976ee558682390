//! Reads the lines that the user types.
//!
//! At a prompt on a Unix terminal, a line editor provides history and keeps a multi-line paste together. During a turn,
//! keys are captured and shown beside the spinner. A dialog uses the terminal's own line mode. A Windows console
//! always uses its own line mode, which has editing and history.

#[cfg(unix)]
mod completion;
#[cfg(unix)]
mod tty;

use std::{
    io::{self, IsTerminal},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use echo_chat::ChatHandle;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::input;

pub(super) enum KeyboardInput {
    Line(Result<String, String>),
    /// A line that was started before the latest dialog was shown, and therefore does not answer it.
    EarlyLine(String),
    /// Esc during a turn, or Ctrl+C at the prompt, where it is a key and not a signal.
    #[cfg_attr(not(unix), expect(dead_code))]
    Interrupt,
}

#[cfg_attr(not(unix), expect(dead_code))]
pub(super) struct EditorOptions {
    /// Newest first.
    pub(super) history: Vec<String>,
    /// The current chat, which completes references.
    pub(super) chat: Arc<Mutex<ChatHandle>>,
}

pub(super) struct Keyboard {
    /// Each input, with the value that `dialog_count` had when it was typed.
    inputs: mpsc::Receiver<(KeyboardInput, u64)>,
    dialog_count: Arc<AtomicU64>,
    #[cfg(unix)]
    tty: Option<tty::Tty>,
}

/// Returns `None` at the end of the input, or if there is no `keyboard`.
pub(super) async fn read_input(keyboard: Option<&mut Keyboard>) -> Option<KeyboardInput> {
    keyboard?.read_input().await
}

impl Keyboard {
    /// If `editor_options` are given, prompts on a Unix terminal use a line editor.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(super) fn new(editor_options: Option<EditorOptions>) -> anyhow::Result<Self> {
        let dialog_count = Arc::new(AtomicU64::new(0));
        #[cfg(unix)]
        if io::stdin().is_terminal() {
            let (tty, inputs) = tty::Tty::start_reader(editor_options)?;
            return Ok(Self { inputs, dialog_count, tty: Some(tty) });
        }
        let shared_count = Arc::clone(&dialog_count);
        let inputs = input::read_lines(move |line| {
            Some((KeyboardInput::Line(input::decode_line(line)), shared_count.load(Ordering::SeqCst)))
        });
        Ok(Self {
            inputs,
            dialog_count,
            #[cfg(unix)]
            tty: None,
        })
    }

    /// Must be called before a dialog is printed.
    pub(super) fn begin_dialog(&self) {
        #[cfg(unix)]
        if let Some(tty) = &self.tty {
            self.dialog_count.store(tty.increment_dialog_count(), Ordering::SeqCst);
            return;
        }
        // Piped input is written in advance, so its lines must not count as early.
        if io::stdin().is_terminal() {
            self.dialog_count.fetch_add(1, Ordering::SeqCst);
        }
    }

    /// While keys are captured, the terminal does not echo them, and Esc is an interrupt. Returns whether they are.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(super) fn set_capturing(&self, should_capture: bool) -> bool {
        #[cfg(unix)]
        if let Some(tty) = &self.tty {
            return tty.set_capturing(should_capture);
        }
        false
    }

    /// Whether the line editor is drawing on the terminal.
    pub(super) fn is_editing(&self) -> bool {
        #[cfg(unix)]
        if let Some(tty) = &self.tty {
            return tty.is_editing();
        }
        false
    }

    /// Returns the line that has been started and not entered.
    pub(super) fn get_unfinished_line(&self) -> String {
        #[cfg(unix)]
        if let Some(tty) = &self.tty {
            return tty.get_unfinished_line();
        }
        String::new()
    }

    /// Opens the line editor with `prompt` and the initial `text`. If this returns `false`, nothing was printed.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(super) fn show_editable_prompt(&self, prompt: &'static str, text: &str) -> bool {
        #[cfg(unix)]
        if let Some(tty) = &self.tty {
            return tty.show_prompt(prompt, text);
        }
        false
    }

    /// Returns `None` at the end of the input.
    pub(super) async fn read_input(&mut self) -> Option<KeyboardInput> {
        let input = self.inputs.recv().await?;
        Some(self.classify_input(input))
    }

    /// The blocking version of [`Self::read_input`].
    pub(super) fn read_input_blocking(&mut self) -> Option<KeyboardInput> {
        let input = self.inputs.blocking_recv()?;
        Some(self.classify_input(input))
    }

    fn classify_input(&self, (typed, dialog_count): (KeyboardInput, u64)) -> KeyboardInput {
        match typed {
            KeyboardInput::Line(Ok(line)) if dialog_count < self.dialog_count.load(Ordering::SeqCst) => {
                KeyboardInput::EarlyLine(line)
            }
            typed => typed,
        }
    }
}
