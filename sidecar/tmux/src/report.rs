//! A report: a worker's result as one line. It is stored before delivery, so that a failed delivery can be retried.

pub(crate) mod controller;
pub(crate) mod delivery;

use echo_store::{
    generate_id,
    records::{ReportOutcomeRecord, ReportRecord},
};
use serde::Serialize;

use self::{
    controller::Controller,
    delivery::{Delivery, deliver_line},
};
use crate::{context::TmuxContext, error::Result};

const MAX_LINE_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Fail,
    Blocked,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// A job's final report has the job's id, so a job can have only one.
    id: String,
    job_id: Option<String>,
    outcome: Outcome,
    line: String,
    delivery: Delivery,
    is_delivered: bool,
}

impl Report {
    /// Creates a report whose line is `PREFIX: from=WORKER | result=OUTCOME | details=DETAILS`.
    pub(crate) fn new(prefix: &str, worker_name: &str, outcome: Outcome, details: &str, delivery: Delivery) -> Self {
        let outcome_json = serde_json::json!(outcome);
        let outcome_name = outcome_json.as_str().unwrap_or_default();
        let header = collapse_to_line(&format!("{prefix}: from={worker_name} | result={outcome_name}"));
        let line = format!("{header} | details={}", collapse_to_line(details));
        Self { id: generate_id(), job_id: None, outcome, line, delivery, is_delivered: false }
    }

    /// Creates a report whose line is `text`, with no prefix added. The outcome is read from `result=…` in `text`.
    pub fn from_text(text: &str, delivery: Delivery) -> Self {
        let outcome = if text.contains("result=blocked") {
            Outcome::Blocked
        } else if text.contains("result=fail") {
            Outcome::Fail
        } else {
            Outcome::Ok
        };
        Self { id: generate_id(), job_id: None, outcome, line: collapse_to_line(text), delivery, is_delivered: false }
    }

    pub(crate) fn with_id(self, id: &str) -> Self {
        Self { id: id.into(), ..self }
    }

    pub(crate) fn with_job_id(self, job_id: &str) -> Self {
        Self { job_id: Some(job_id.into()), ..self }
    }

    pub(crate) fn load_by_id(context: &TmuxContext, id: &str) -> Result<Option<Self>> {
        Ok(context.get_tables().load_report(id)?.map(Self::from))
    }

    /// Loads all stored reports, oldest first.
    pub fn load_all(context: &TmuxContext) -> Result<Vec<Self>> {
        Ok(context.get_tables().list_reports_after(0)?.into_iter().map(|(_, record)| record.into()).collect())
    }

    pub(crate) fn get_id(&self) -> &str {
        &self.id
    }

    pub fn get_outcome(&self) -> Outcome {
        self.outcome
    }

    pub fn get_line(&self) -> &str {
        &self.line
    }

    pub fn get_delivery(&self) -> &Delivery {
        &self.delivery
    }

    pub fn get_delivery_mut(&mut self) -> &mut Delivery {
        &mut self.delivery
    }

    pub fn is_delivered(&self) -> bool {
        self.is_delivered
    }

    /// Inserts the report and attempts delivery. Does nothing if `self.id` exists. The row remains if delivery fails.
    pub fn store_and_deliver(self, context: &TmuxContext) -> Result<()> {
        let is_new = context.get_tables().add_report(&self.clone().into())?;
        if is_new { self.attempt_delivery(context) } else { Ok(()) }
    }

    /// Delivers a stored report. Does nothing if it is already delivered, or if its controller is a chat or absent.
    pub fn attempt_delivery(self, context: &TmuxContext) -> Result<()> {
        let lock_suffix = match &self.delivery.controller {
            Controller::Pane(address) => address.get_token(),
            Controller::Thread(_) => "threads",
            Controller::Chat(_) | Controller::None => return Ok(()),
        };
        // Without this lock, two reports could be typed into one message, and a retry could deliver a report twice.
        let _lock_guard = context.get_store().acquire_lock(&format!("deliver-{lock_suffix}"))?;
        if Self::load_by_id(context, &self.id)?.is_some_and(|stored_report| stored_report.is_delivered) {
            return Ok(());
        }
        deliver_line(context, &self.delivery, &self.line)?;
        self.mark_delivered(context)
    }

    pub(crate) fn mark_delivered(mut self, context: &TmuxContext) -> Result<()> {
        self.is_delivered = true;
        Ok(context.get_tables().update_report(&self.into())?)
    }
}

/// Replaces each run of whitespace and control characters with a space, and truncates to [`MAX_LINE_BYTES`].
pub(crate) fn collapse_to_line(text: &str) -> String {
    let words = text
        .split(|character: char| character.is_whitespace() || character.is_control())
        .filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if line.len() <= MAX_LINE_BYTES {
        line
    } else {
        format!("{}…", &line[..line.floor_char_boundary(MAX_LINE_BYTES)])
    }
}

impl From<Report> for ReportRecord {
    fn from(report: Report) -> Self {
        Self {
            id: report.id,
            job_id: report.job_id,
            outcome: match report.outcome {
                Outcome::Ok => ReportOutcomeRecord::Ok,
                Outcome::Fail => ReportOutcomeRecord::Fail,
                Outcome::Blocked => ReportOutcomeRecord::Blocked,
            },
            line: report.line,
            delivery: report.delivery.into(),
            is_delivered: report.is_delivered,
        }
    }
}

impl From<ReportRecord> for Report {
    fn from(record: ReportRecord) -> Self {
        Self {
            id: record.id,
            job_id: record.job_id,
            outcome: match record.outcome {
                ReportOutcomeRecord::Ok => Outcome::Ok,
                ReportOutcomeRecord::Fail => Outcome::Fail,
                ReportOutcomeRecord::Blocked => Outcome::Blocked,
            },
            line: record.line,
            delivery: record.delivery.into(),
            is_delivered: record.is_delivered,
        }
    }
}
