//! The lines below the output that are redrawn while the agent works. Every method blocks if the terminal does.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct SpinnerText {
    /// Output that is not final yet. Each of its lines ends with a newline.
    pub(super) preview: String,
    pub(super) label: String,
}

#[derive(Default)]
pub(super) struct Spinner(Option<ProgressBar>);

impl Spinner {
    /// False for a pipe or a dumb terminal.
    pub(super) fn is_supported() -> bool {
        !ProgressDrawTarget::stdout().is_hidden()
    }

    /// Runs `write` with the spinner erased, and then shows `text`, if there is one.
    pub(super) fn redraw_around<T>(&mut self, text: Option<SpinnerText>, write: impl FnOnce() -> T) -> T {
        let Some(SpinnerText { preview, label }) = text else {
            if let Some(bar) = self.0.take() {
                bar.finish_and_clear();
            }
            return write();
        };
        let bar = self.0.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{prefix}{spinner} {elapsed} {msg}").expect("the template is valid");
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style)
        });
        // These set the text without drawing it.
        *bar = bar.clone().with_prefix(preview).with_message(label);
        let output = bar.suspend(write);
        bar.tick();
        output
    }
}
