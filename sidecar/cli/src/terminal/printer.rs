//! Prints a chat to a terminal. Control characters in text from a model or a file are always escaped.

use std::{
    collections::VecDeque,
    env,
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use echo_chat::{Dialog, Entry, Level, TextKind, ToolState, Update};
use echo_workspace::{escape_control_characters, format_count, truncate_end};
use parking_lot::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{
    markdown::MarkdownStyler,
    spinner::{Spinner, SpinnerText},
};

/// On a terminal, only the end of a command's output is printed.
const MAX_OUTPUT_LINES: usize = 8;
const MAX_PREVIEW_LINE_BYTES: usize = 72;
/// A longer unfinished line is printed without styles, because the spinner has to fit on the screen.
const MAX_UNFINISHED_LINE_BYTES: usize = 800;

// The styles are the parameters of SGR escape sequences.
const PLAIN: &str = "";
pub(super) const BOLD: &str = "1";
const DIM: &str = "2";
pub(super) const ITALIC: &str = "3";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
pub(super) const CYAN: &str = "36";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Stdout,
    Stderr,
}

/// The output of a running call.
struct OutputTail {
    call_id: String,
    lines: VecDeque<String>,
    folded_count: usize,
}

/// Nothing is written until [`Printer::flush_output`].
pub(super) struct Printer {
    pending_output: Vec<(Stream, String)>,
    active_write: Option<JoinHandle<io::Result<()>>>,
    as_json: bool,
    has_colour: bool,
    /// Whether the last output did not end with a newline.
    is_mid_line: bool,
    /// Whether the reader of the output has exited, as `head` does.
    is_closed: bool,
    /// `None` unless the terminal can redraw lines.
    spinner: Option<Arc<Mutex<Spinner>>>,
    spinner_text: Option<SpinnerText>,
    needs_redraw: bool,
    /// Streamed text that is shown with the spinner until its line is complete.
    unfinished_line: Option<(TextKind, String)>,
    markdown_styler: MarkdownStyler,
    /// Whether echo stores the chat's transcript. Otherwise folded output could not be exported, so none is folded.
    has_transcript: bool,
    output_tails: Vec<OutputTail>,
}

impl Printer {
    pub(super) fn new(as_json: bool) -> Self {
        Self {
            pending_output: Vec::new(),
            active_write: None,
            as_json,
            has_colour: io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none(),
            is_mid_line: false,
            is_closed: false,
            spinner: (!as_json && Spinner::is_supported()).then(Arc::default),
            spinner_text: None,
            needs_redraw: false,
            unfinished_line: None,
            markdown_styler: MarkdownStyler::default(),
            has_transcript: false,
            output_tails: Vec::new(),
        }
    }

    pub(super) fn is_human_readable(&self) -> bool {
        !self.as_json && io::stdout().is_terminal()
    }

    pub(super) fn has_spinner(&self) -> bool {
        self.spinner.is_some()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Shows the spinner with `label`, or erases it.
    pub(super) fn set_spinner_label(&mut self, label: Option<String>) {
        let text =
            label.map(|label| SpinnerText { preview: self.format_preview(), label: escape_control_characters(&label) });
        self.needs_redraw |= text != self.spinner_text;
        self.spinner_text = text;
    }

    pub(super) fn advance_spinner(&mut self) {
        self.needs_redraw = true;
    }

    fn format_preview(&self) -> String {
        let mut preview = self.unfinished_line.as_ref().map_or_default(|(_, line)| format!("{line}\n"));
        for line in self.output_tails.last().into_iter().flat_map(|tail| &tail.lines) {
            preview.extend(["  │ ", &truncate_end(line, MAX_PREVIEW_LINE_BYTES), "\n"]);
        }
        escape_control_characters(&preview)
    }

    pub(super) fn ring_bell(&mut self) {
        self.write_control_sequence("\x07");
    }

    pub(super) fn clear_screen(&mut self) {
        self.write_control_sequence("\x1b[H\x1b[2J");
    }

    fn write_control_sequence(&mut self, sequence: &str) {
        if self.is_human_readable() {
            self.append_output(Stream::Stdout, sequence);
        }
    }

    /// Does nothing unless the output is JSON.
    pub(super) fn print_json(&mut self, value: &serde_json::Value) {
        if self.as_json {
            self.append_output(Stream::Stdout, &format!("{value}\n"));
        }
    }

    pub(super) fn print_update(&mut self, update: &Update) {
        match update {
            // Only an editor keeps a review open.
            Update::ReviewStale => {}
            _ if self.as_json => self.print_json(&serde_json::json!(update)),
            // The terminal has already echoed the prompt as the user typed it.
            Update::Entry(Entry::Prompt { .. }) => {}
            Update::Entry(entry) => self.print_entry(entry),
            Update::History { entries, .. } => {
                // The history arrives before the first status. Any output in it is from a stored transcript.
                let has_transcript = std::mem::replace(&mut self.has_transcript, true);
                for entry in entries {
                    self.print_entry(entry);
                }
                self.has_transcript = has_transcript;
            }
            Update::TurnEnded { .. } => self.end_text(),
            Update::Status(status) => self.has_transcript = status.has_transcript,
            Update::Cleared | Update::Dialog { .. } | Update::Returned { .. } | Update::FilesChanged { .. } => {}
        }
    }

    fn print_entry(&mut self, entry: &Entry) {
        match entry {
            Entry::Prompt { text } => self.print_message(text),
            Entry::Text { kind, delta, .. } => self.print_delta(*kind, &delta.replace('\r', "")),
            Entry::TextEnded { .. } => self.end_text(),
            Entry::TextDropped { .. } => self.print_line(DIM, "(the model is starting that over)"),
            // The user's own command is printed in full.
            Entry::Tool { id, state: ToolState::Running, description, .. } => {
                if self.has_transcript && self.is_human_readable() && !description.starts_with('!') {
                    self.output_tails.push(OutputTail { call_id: id.clone(), lines: VecDeque::new(), folded_count: 0 });
                }
            }
            Entry::Tool { id, state, description, detail } => {
                self.print_output_tail(id);
                self.print_line(
                    if *state == ToolState::Failed { YELLOW } else { DIM },
                    &state.format_line(description, detail),
                );
            }
            Entry::Output { id, text } => {
                for line in text.lines() {
                    self.add_output_line(id, line);
                }
            }
            Entry::Notice { level: Level::Info, text } => {
                self.print_line(CYAN, &format!("◆ {}", text.replace('\n', "\n  ")))
            }
            Entry::Notice { level: Level::Error, text } => self.print_error(text),
        }
    }

    pub(super) fn print_message(&mut self, text: &str) {
        self.print_line(BOLD, &format!("❯ {text}"));
    }

    fn print_delta(&mut self, kind: TextKind, delta: &str) {
        for part in delta.split_inclusive('\n') {
            if !self.has_spinner() || self.is_mid_line {
                self.write_styled(get_text_style(kind), part);
                continue;
            }
            let (_, line) = self.unfinished_line.get_or_insert_with(|| (kind, String::new()));
            line.push_str(part);
            if part.ends_with('\n') || line.len() > MAX_UNFINISHED_LINE_BYTES {
                self.print_unfinished_line();
            }
        }
    }

    fn print_unfinished_line(&mut self) {
        let Some((kind, line)) = self.unfinished_line.take() else { return };
        let styles = match kind {
            TextKind::Reasoning => Vec::new(),
            _ => self.markdown_styler.list_styles(line.trim_suffix('\n')),
        };
        let mut offset = 0;
        for (range, style) in styles {
            self.write_styled(PLAIN, &line[offset..range.start]);
            offset = range.end;
            self.write_styled(style, &line[range]);
        }
        self.write_styled(get_text_style(kind), &line[offset..]);
    }

    fn end_text(&mut self) {
        self.end_line();
        self.markdown_styler = MarkdownStyler::default();
    }

    fn add_output_line(&mut self, call_id: &str, line: &str) {
        let Some(tail) = self.output_tails.iter_mut().find(|tail| tail.call_id == call_id) else {
            return self.print_line(DIM, &format!("  │ {line}"));
        };
        tail.lines.push_back(line.into());
        if tail.lines.len() > MAX_OUTPUT_LINES {
            tail.lines.pop_front();
            tail.folded_count += 1;
        }
    }

    fn print_output_tail(&mut self, call_id: &str) {
        let Some(index) = self.output_tails.iter().position(|tail| tail.call_id == call_id) else { return };
        let OutputTail { lines, folded_count, .. } = self.output_tails.remove(index);
        if folded_count > 0 {
            let count = format_count(folded_count, "earlier line", "earlier lines");
            self.print_line(DIM, &format!("  ┆ {count}, which `echo-sidecar export` prints"));
        }
        for line in lines {
            self.print_line(DIM, &format!("  │ {line}"));
        }
    }

    /// Prints one section of a dialog. The first character of each line selects its style, as in a diff.
    pub(super) fn print_section(&mut self, text: &str) {
        for line in text.lines() {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                Some('@') => CYAN,
                Some('⚠') => YELLOW,
                Some('◆' | '$') => BOLD,
                _ => PLAIN,
            };
            self.print_line(style, line);
        }
    }

    pub(super) fn print_choices(&mut self, dialog: &Dialog) {
        let choices = wrap_choices(&super::approval::format_choices(&dialog.buttons, dialog.count_files()));
        self.print_prompt(&format!(
            "{}\n? ",
            if choices.is_empty() { "A number, your own answer, or /skip" } else { &choices }
        ))
    }

    /// Prints `text` without a newline. If the input is a terminal, the echo of the user's Enter ends the line.
    pub(super) fn print_prompt(&mut self, text: &str) {
        self.end_line();
        self.write_styled(BOLD, text);
        self.is_mid_line = !io::stdin().is_terminal();
    }

    /// Continues a prompt with what the user has typed. The echo of their Enter ends the line.
    pub(super) fn print_typed_text(&mut self, text: &str) {
        self.write_styled(PLAIN, text);
        self.is_mid_line = !io::stdin().is_terminal();
    }

    pub(super) fn print_plain_line(&mut self, text: &str) {
        self.print_line(PLAIN, text)
    }

    pub(super) fn print_error(&mut self, text: &str) {
        self.end_line();
        self.append_output(Stream::Stderr, &format!("⚠ {}\n", escape_control_characters(text)));
    }

    fn print_line(&mut self, style: &str, text: &str) {
        self.end_line();
        self.write_styled(style, text);
        self.end_line()
    }

    pub(super) fn end_line(&mut self) {
        self.print_unfinished_line();
        if self.is_mid_line {
            self.write_styled(PLAIN, "\n")
        }
    }

    fn write_styled(&mut self, style: &str, text: &str) {
        if self.as_json || text.is_empty() {
            return;
        }
        self.is_mid_line = !text.ends_with('\n');
        let text = escape_control_characters(text);
        if self.has_colour && style != PLAIN {
            self.append_output(Stream::Stdout, &format!("\x1b[{style}m{text}\x1b[0m"));
        } else {
            self.append_output(Stream::Stdout, &text);
        }
    }

    fn append_output(&mut self, stream: Stream, text: &str) {
        if self.is_closed && stream == Stream::Stdout {
            return;
        }
        match self.pending_output.last_mut() {
            Some((last_stream, pending_text)) if *last_stream == stream => pending_text.push_str(text),
            _ => self.pending_output.push((stream, text.into())),
        }
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.pending_output.is_empty() && !self.needs_redraw && self.active_write.is_none()
    }

    /// Writes on another thread, so that a terminal or a pipe that blocks does not stall agents and workers. If the
    /// future is dropped, the write continues, and the next call waits for it.
    pub(super) async fn flush_output(&mut self) -> io::Result<()> {
        while !self.is_flushed() {
            let active_write = self.active_write.get_or_insert_with(|| {
                let output = std::mem::take(&mut self.pending_output);
                self.needs_redraw = false;
                let spinner = self.spinner.clone();
                // The spinner needs a line of its own.
                let spinner_text = self.spinner_text.clone().filter(|_| !self.is_mid_line);
                spawn_blocking(move || match spinner {
                    Some(spinner) => spinner.lock().redraw_around(spinner_text, || write_output(&output)),
                    None => write_output(&output),
                })
            });
            let result = active_write.await;
            self.active_write = None;
            match result? {
                // The turn goes on, so that it does not leave half of its changes.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
                result => result?,
            }
        }
        Ok(())
    }
}

/// Breaks the line between two choices, so that a narrow terminal does not break it within a word.
fn wrap_choices(choices: &str) -> String {
    const SEPARATOR: &str = " · ";
    const MAX_LINE_BYTES: usize = 80;
    let mut lines: Vec<String> = Vec::new();
    for choice in choices.split(SEPARATOR) {
        match lines.last_mut() {
            Some(line) if line.len() + SEPARATOR.len() + choice.len() <= MAX_LINE_BYTES => {
                line.extend([SEPARATOR, choice])
            }
            _ => lines.push(choice.into()),
        }
    }
    lines.join("\n")
}

fn get_text_style(kind: TextKind) -> &'static str {
    if kind == TextKind::Reasoning { DIM } else { PLAIN }
}

fn write_output(output: &[(Stream, String)]) -> io::Result<()> {
    for (stream, text) in output {
        match stream {
            Stream::Stdout => {
                io::stdout().write_all(text.as_bytes())?;
                io::stdout().flush()?;
            }
            Stream::Stderr => io::stderr().write_all(text.as_bytes())?,
        }
    }
    Ok(())
}
