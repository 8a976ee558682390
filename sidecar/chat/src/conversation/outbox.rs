//! The messages that the agent has not accepted yet, oldest first.

use echo_store::records::UnsentMessageRecord;

use super::message::Message;
use crate::{ChatError, Result, session::derive_title, view::WaitingMessage};

const MAX_MESSAGE_COUNT: usize = 50;

#[derive(Default)]
pub(super) struct Outbox(Vec<(Delivery, Message)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delivery {
    /// It starts a turn after the running one.
    Queued,
    /// It joins the running turn as soon as the agent has accepted that turn.
    AwaitingSteer,
    /// It was sent as a steering message.
    Steering,
    /// It is the prompt of the turn that is starting.
    Starting,
}

impl Outbox {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn check_capacity(&self) -> Result<()> {
        if self.0.len() >= MAX_MESSAGE_COUNT {
            return Err(ChatError(format!("{MAX_MESSAGE_COUNT} messages are waiting already.")));
        }
        Ok(())
    }

    pub(super) fn push_message(&mut self, delivery: Delivery, message: Message) {
        self.0.push((delivery, message));
    }

    pub(super) fn pop_newest_message(&mut self) -> Option<Message> {
        self.0.pop().map(|(_, message)| message)
    }

    /// Automatic messages that wait together are merged into one turn.
    pub(super) fn queue_automatic_message(&mut self, summary: String, text: String) {
        let is_mergeable = |(delivery, message): &&mut (Delivery, Message)| {
            *delivery == Delivery::Queued && message.get_input_text().is_none()
        };
        match self.0.iter_mut().find(is_mergeable) {
            Some((_, message)) => message.append_text(&summary, &text),
            None => self.push_message(Delivery::Queued, Message::from_echo(summary, text)),
        }
    }

    /// Marks the oldest message as the prompt of a new turn, and returns it.
    pub(super) fn start_oldest_message(&mut self) -> Option<&Message> {
        let (delivery, message) = self.0.first_mut()?;
        *delivery = Delivery::Starting;
        Some(message)
    }

    pub(super) fn get_starting_message(&self) -> Option<&Message> {
        self.0.first().filter(|(delivery, _)| *delivery == Delivery::Starting).map(|(_, message)| message)
    }

    /// Marks the messages that await steering as sent, and returns them.
    pub(super) fn start_steering(&mut self) -> Vec<&Message> {
        let mut messages = Vec::new();
        for (delivery, message) in self.0.iter_mut().filter(|(delivery, _)| *delivery == Delivery::AwaitingSteer) {
            *delivery = Delivery::Steering;
            messages.push(&*message);
        }
        messages
    }

    /// Lists the user's messages that are meant for the running turn.
    pub(super) fn list_steering_messages(&self) -> impl Iterator<Item = &Message> {
        let is_steering = |delivery| matches!(delivery, Delivery::AwaitingSteer | Delivery::Steering);
        let messages = self.0.iter().filter(move |(delivery, _)| is_steering(*delivery)).map(|(_, message)| message);
        messages.filter(|message| message.get_input_text().is_some())
    }

    pub(super) fn remove_message(&mut self, message_id: &str) -> Option<(Delivery, Message)> {
        let index = self.0.iter().position(|(_, message)| message.get_id() == message_id)?;
        Some(self.0.remove(index))
    }

    /// Removes a message, unless it has been sent.
    pub(super) fn withdraw_message(&mut self, message_id: &str) -> Result<Message> {
        let index = self.0.iter().position(|(delivery, message)| {
            message.get_id() == message_id && matches!(delivery, Delivery::Queued | Delivery::AwaitingSteer)
        });
        Ok(self.0.remove(index.ok_or("That message has been sent already.")?).1)
    }

    pub(super) fn take_all_messages(&mut self) -> Vec<Message> {
        self.0.drain(..).map(|(_, message)| message).collect()
    }

    /// After a completed turn, queues each steering message that came too late. Returns the turn's own prompt if the
    /// agent ignored it, because sending that again could repeat indefinitely.
    pub(super) fn requeue_messages(&mut self) -> Vec<Message> {
        let ignored_messages = self.0.extract_if(.., |(delivery, _)| *delivery == Delivery::Starting);
        let ignored_messages = ignored_messages.map(|(_, message)| message).collect();
        for (delivery, _) in &mut self.0 {
            *delivery = Delivery::Queued;
        }
        ignored_messages
    }

    pub(super) fn to_records(&self) -> Vec<UnsentMessageRecord> {
        self.0.iter().filter_map(|(_, message)| message.to_record()).collect()
    }

    /// Lists the user's messages that are not in the transcript yet.
    pub(super) fn list_waiting_messages(&self) -> Vec<WaitingMessage> {
        let mut waiting_messages = Vec::new();
        for (delivery, message) in self.0.iter().filter(|(delivery, _)| *delivery != Delivery::Starting) {
            if let Some(text) = message.get_input_text() {
                let is_editable = *delivery != Delivery::Steering;
                waiting_messages.push(WaitingMessage {
                    id: message.get_id().into(),
                    text: derive_title(text),
                    is_editable,
                });
            }
        }
        waiting_messages
    }
}
