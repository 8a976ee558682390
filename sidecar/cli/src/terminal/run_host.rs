//! The chat that a run belongs to, shown on the terminal while a `dots` command works on that run.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    sync::Arc,
};

use anyhow::{Result, anyhow};
use echo_chat::{ApprovalDecision, Button, ChatHandle, OpenOptions, Update};
use echo_dots::{Dots, PlannerExtension, Run};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    approval::ApprovalAnswer,
    keyboard::{Keyboard, KeyboardInput, read_input},
    printer::Printer,
};
use crate::{arguments::Options, runtime::wait_for_termination};

const CHOICES: &str = "y: Approve · n: Reject\n? ";

pub(super) struct RunHost {
    chat: ChatHandle,
    updates: UnboundedReceiver<Update>,
    printer: Printer,
    /// `None` if standard input is not a terminal. Every dialog is then rejected.
    keyboard: Option<Keyboard>,
    /// The sections of the dialog that awaits an answer.
    section_ids: Vec<u64>,
    buttons: Vec<Button>,
}

impl RunHost {
    /// Opens the chat of `run`, or a new chat for a new run.
    pub(super) async fn open_host(dots: &Dots, options: &Options, run: Option<&Run>) -> Result<Self> {
        let open_options = OpenOptions {
            folders: options.list_folders()?,
            resume: run.map(|run| run.get_session_id().into()),
            extension: Some(Arc::new(PlannerExtension::new(dots.clone()))),
            ..OpenOptions::default()
        };
        let (chat, updates) = echo_chat::open_chat(Arc::clone(dots.get_environment()), open_options).await?;
        let keyboard = if io::stdin().is_terminal() { Some(Keyboard::new(None)?) } else { None };
        Ok(Self {
            chat,
            updates,
            printer: Printer::new(options.json),
            keyboard,
            section_ids: Vec::new(),
            buttons: Vec::new(),
        })
    }

    /// Shows the chat and answers its dialogs until `work` ends. Then closes the chat.
    pub(super) async fn run_work<T>(mut self, work: impl AsyncFnOnce(ChatHandle) -> Result<T>) -> Result<T> {
        let mut work = pin!(work(self.chat.clone()));
        let mut termination = pin!(wait_for_termination());
        let result = loop {
            // A dialog must not begin, or be answered, before all earlier output is written.
            let is_flushed = self.printer.is_flushed();
            tokio::select! {
                result = &mut work => break result,
                _ = &mut termination => break Err(anyhow!("Terminated.")),
                result = self.printer.flush_output(), if !is_flushed => result?,
                Some(update) = self.updates.recv(), if is_flushed => self.handle_update(update).await?,
                Some(input) = read_input(self.keyboard.as_mut()), if is_flushed => self.handle_input(input).await?,
            }
        };
        self.chat.close_chat().await;
        while let Ok(update) = self.updates.try_recv() {
            self.printer.print_update(&update);
        }
        self.printer.flush_output().await?;
        result
    }

    async fn handle_update(&mut self, update: Update) -> Result<()> {
        self.printer.print_update(&update);
        let Update::Dialog { dialog } = update else { return Ok(()) };
        self.section_ids.clear();
        let Some(dialog) = dialog else { return Ok(()) };
        if let Some(keyboard) = &self.keyboard {
            keyboard.begin_dialog();
        }
        for section in &dialog.sections {
            self.section_ids.push(section.id);
            self.printer.print_section(&section.text);
        }
        if self.keyboard.is_none() {
            return self.send_answer(ApprovalAnswer::new(ApprovalDecision::Reject, "")).await;
        }
        self.buttons = dialog.buttons;
        self.buttons.retain(|button| matches!(button.decision, ApprovalDecision::Approve | ApprovalDecision::Reject));
        self.printer.print_prompt(CHOICES);
        Ok(())
    }

    async fn handle_input(&mut self, input: KeyboardInput) -> Result<()> {
        if let KeyboardInput::Line(Ok(line)) = input
            && let Some(answer) = ApprovalAnswer::parse_line(&line, &self.buttons, 0)
        {
            return self.send_answer(answer).await;
        }
        if !self.section_ids.is_empty() {
            self.printer.print_prompt(CHOICES);
        }
        Ok(())
    }

    async fn send_answer(&mut self, answer: ApprovalAnswer) -> Result<()> {
        self.chat.send_action(answer.into_action(std::mem::take(&mut self.section_ids))).await?;
        Ok(())
    }
}
