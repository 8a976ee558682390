//! Reads a Unix terminal on a dedicated thread. The line editor controls the terminal only while a prompt is shown.

use std::{
    io::{self, Write},
    mem,
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr},
};
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Editor, Event, EventContext, EventHandler, RepeatCount,
    error::ReadlineError, history::DefaultHistory,
};
use tokio::sync::mpsc;

use super::{EditorOptions, KeyboardInput, completion::PromptCompleter};
use crate::input;

/// The maximum delay before the thread shows a requested prompt. Input with shorter gaps counts as one paste.
const POLL_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 15_000_000 };
const ZERO_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";
const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;
const DELETE: u8 = 0x7f;
const CONTROL_D: u8 = 0x04;
const CONTROL_U: u8 = 0x15;

type LineEditor = Editor<PromptCompleter, DefaultHistory>;

/// Input, with the number of dialogs that had been shown when its first character was typed.
pub(super) type TaggedInput = (KeyboardInput, u64);

pub(super) struct Tty {
    state: Arc<Mutex<InputState>>,
    original_modes: Termios,
    has_editor: bool,
}

/// Every read of the terminal holds this state's lock, except the line editor's reads while `is_editing` is true.
#[derive(Default)]
struct InputState {
    dialog_count: u64,
    /// `dialog_count` at the start of the line that is being typed.
    line_dialog_count: u64,
    /// Read from the terminal, and not yet passed on.
    pending_bytes: Vec<u8>,
    has_ended: bool,
    /// The prompt that is requested or on screen, and the text to start from.
    prompt: Option<(&'static str, String)>,
    is_editing: bool,
    is_capturing: bool,
    has_escape_press: bool,
}

impl Tty {
    /// Starts the reader thread. If `editor_options` are given, prompts use a line editor.
    pub(super) fn start_reader(
        editor_options: Option<EditorOptions>,
    ) -> anyhow::Result<(Self, mpsc::Receiver<TaggedInput>)> {
        let state = Arc::<Mutex<InputState>>::default();
        let mut editor = editor_options.map(|options| create_editor(options, &state)).transpose()?;
        let tty =
            Self { state: Arc::clone(&state), original_modes: tcgetattr(io::stdin())?, has_editor: editor.is_some() };
        let (sender, receiver) = mpsc::channel(1);
        thread::spawn(move || {
            while let Some(typed) = read_input(editor.as_mut(), &state)
                && sender.blocking_send(typed).is_ok()
            {}
        });
        Ok((tty, receiver))
    }

    /// Returns `false` if there is no line editor, or a prompt is open already.
    pub(super) fn show_prompt(&self, prompt: &'static str, text: &str) -> bool {
        let mut state = self.state.lock();
        if !self.has_editor || state.prompt.is_some() {
            return false;
        }
        state.prompt = Some((prompt, echo_workspace::escape_control_characters(text)));
        true
    }

    /// Returns whether keys are captured, which they cannot be while a prompt is open.
    pub(super) fn set_capturing(&self, should_capture: bool) -> bool {
        let mut state = self.state.lock();
        if state.prompt.is_none() && state.is_capturing != should_capture {
            // What was typed so far belongs to the old mode.
            state.read_available();
            let mut modes = self.original_modes.clone();
            if should_capture {
                modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
                modes.special_codes[SpecialCodeIndex::VMIN] = 1;
                modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            }
            if tcsetattr(io::stdin(), OptionalActions::Now, &modes).is_ok() {
                state.is_capturing = should_capture;
            }
        }
        state.is_capturing
    }

    pub(super) fn is_editing(&self) -> bool {
        self.state.lock().prompt.is_some()
    }

    pub(super) fn get_unfinished_line(&self) -> String {
        let state = self.state.lock();
        let line = state.pending_bytes.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        String::from_utf8_lossy(line).into_owned()
    }

    /// Returns the new count. All input so far, including an unfinished line, is tagged with a lower count.
    pub(super) fn increment_dialog_count(&self) -> u64 {
        let mut state = self.state.lock();
        if !state.is_editing {
            state.read_available();
            // In canonical mode, an unfinished line cannot be read, so leave that mode for one read.
            if let Ok(modes) = tcgetattr(io::stdin()) {
                let mut raw_modes = modes.clone();
                raw_modes.local_modes.remove(LocalModes::ICANON);
                tcsetattr(io::stdin(), OptionalActions::Now, &raw_modes).ok();
                state.read_available();
                tcsetattr(io::stdin(), OptionalActions::Now, &modes).ok();
            }
        }
        state.dialog_count += 1;
        state.dialog_count
    }
}

/// Restores the terminal's modes, because a signal can end the chat while the line editor is active.
impl Drop for Tty {
    fn drop(&mut self) {
        self.set_capturing(false);
        if self.state.lock().prompt.take().is_some() {
            tcsetattr(io::stdin(), OptionalActions::Now, &self.original_modes).ok();
            io::stdout().write_all(END_BRACKETED_PASTE).ok();
        }
    }
}

impl InputState {
    fn read_available(&mut self) {
        let mut buffer = [0; 4096];
        while !self.has_ended && has_input(&ZERO_TIMEOUT) {
            if self.pending_bytes.is_empty() {
                self.line_dialog_count = self.dialog_count;
            }
            match rustix::io::read(io::stdin(), &mut buffer) {
                Ok(length @ 1..) if self.is_capturing => self.handle_keys(&buffer[..length]),
                Ok(length @ 1..) => self.pending_bytes.extend(&buffer[..length]),
                Err(rustix::io::Errno::INTR) => {}
                _ => self.has_ended = true,
            }
        }
    }

    /// Does the editing that the terminal does in its line mode.
    fn handle_keys(&mut self, bytes: &[u8]) {
        // An arrow key sends a sequence that starts with the same byte as Esc.
        if bytes[0] == ESCAPE {
            self.has_escape_press |= bytes.iter().all(|byte| *byte == ESCAPE);
            return;
        }
        for byte in bytes {
            match *byte {
                BACKSPACE | DELETE => {
                    let is_continuation_byte = |byte: &mut u8| (0x80..0xc0).contains(byte);
                    while self.pending_bytes.pop_if(is_continuation_byte).is_some() {}
                    self.pending_bytes.pop();
                }
                CONTROL_U => self.pending_bytes.clear(),
                CONTROL_D => self.has_ended |= self.pending_bytes.is_empty(),
                byte => self.pending_bytes.push(byte),
            }
        }
    }
}

/// A key handler that sets `line_dialog_count` at the first key of a line. The editor then handles the key as usual.
struct LineStartRecorder(Arc<Mutex<InputState>>);

impl ConditionalEventHandler for LineStartRecorder {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        if context.line().is_empty() {
            let mut state = self.0.lock();
            state.line_dialog_count = state.dialog_count;
        }
        None
    }
}

fn create_editor(
    EditorOptions { history, chat }: EditorOptions,
    state: &Arc<Mutex<InputState>>,
) -> rustyline::Result<LineEditor> {
    let mut editor = LineEditor::with_config(Config::builder().completion_type(CompletionType::List).build())?;
    editor.set_helper(Some(PromptCompleter::new(chat)));
    for prompt in history.into_iter().rev() {
        editor.add_history_entry(prompt)?;
    }
    editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(LineStartRecorder(Arc::clone(state)))));
    Ok(editor)
}

/// Blocks. Returns `None` at the end of the input.
fn read_input(mut editor: Option<&mut LineEditor>, shared_state: &Mutex<InputState>) -> Option<TaggedInput> {
    loop {
        let is_input_arriving = has_input(&POLL_TIMEOUT);
        let mut state = shared_state.lock();
        if mem::take(&mut state.has_escape_press) {
            return Some((KeyboardInput::Interrupt, state.dialog_count));
        }
        // Lines that arrive together are one paste. If they were split, a `y` among them could approve a change.
        if state.has_ended || (!is_input_arriving && state.pending_bytes.ends_with(b"\n")) {
            let bytes = mem::take(&mut state.pending_bytes);
            if bytes.is_empty() {
                return None;
            }
            return Some((KeyboardInput::Line(input::decode_line(Ok(bytes))), state.line_dialog_count));
        }
        if let Some(editor) = &mut editor
            && let Some((prompt, mut text)) = state.prompt.clone()
        {
            text.push_str(&String::from_utf8_lossy_owned(mem::take(&mut state.pending_bytes)));
            state.is_editing = true;
            drop(state);
            let typed = edit_line(editor, prompt, &text);
            let mut state = shared_state.lock();
            state.prompt = None;
            state.is_editing = false;
            return Some((typed?, state.line_dialog_count));
        }
        state.read_available();
    }
}

fn edit_line(editor: &mut LineEditor, prompt: &str, text: &str) -> Option<KeyboardInput> {
    match editor.readline_with_initial(prompt, (text, "")) {
        Ok(line) => {
            editor.add_history_entry(&line).ok();
            Some(KeyboardInput::Line(Ok(line)))
        }
        Err(ReadlineError::Interrupted) => Some(KeyboardInput::Interrupt),
        Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
            Some(KeyboardInput::Line(Err("the line is not UTF-8".into())))
        }
        Err(_) => None,
    }
}

fn has_input(timeout: &Timespec) -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(timeout)).is_ok_and(|ready_count| ready_count > 0)
}
