//! Fetches reports from the store, for a controller that has no pane to type them into.

use std::collections::HashSet;

use super::Job;
use crate::{
    context::TmuxContext,
    error::Result,
    report::{Report, controller::Controller},
};

/// Reads each stored job and report only once, so that frequent polling is cheap.
pub struct Inbox {
    context: TmuxContext,
    controller: Controller,
    last_job_row_id: i64,
    last_report_row_id: i64,
    /// The controller's jobs that have no final report yet.
    pending_job_ids: HashSet<String>,
}

impl Inbox {
    pub fn new(context: TmuxContext, controller: Controller) -> Self {
        Self { context, controller, last_job_row_id: 0, last_report_row_id: 0, pending_job_ids: HashSet::new() }
    }

    /// Passes each undelivered report to `on_report`. Returns whether any job has no final report yet.
    pub fn fetch_reports(&mut self, mut on_report: impl FnMut(&Report)) -> Result<bool> {
        let _lock_guard = self.context.get_store().acquire_lock("deliver-chats")?;
        let tables = self.context.get_tables();
        // Query the reports before the jobs, so that the job of each report is known when the report is handled.
        let report_rows = tables.list_reports_after(self.last_report_row_id)?;
        for (row_id, record) in tables.list_jobs_after(self.last_job_row_id)? {
            let job = Job::from(record);
            self.last_job_row_id = row_id;
            if job.delivery.controller == self.controller {
                self.pending_job_ids.insert(job.id);
            }
        }
        for (row_id, record) in report_rows {
            let report = Report::from(record);
            self.last_report_row_id = row_id;
            // Only a final report has the id of its job.
            self.pending_job_ids.remove(report.get_id());
            if !report.is_delivered() && report.get_delivery().controller == self.controller {
                on_report(&report);
                report.mark_delivered(&self.context)?;
            }
        }
        Ok(!self.pending_job_ids.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use echo_store::Store;
    use serde_json::json;

    use super::*;
    use crate::report::Outcome;

    /// Stores a job with only the fields that the first release wrote.
    fn store_job(context: &TmuxContext, id: &str, chat_id: &str) -> Job {
        let job = json!({
            "id": id, "worker": id, "title": "", "prompt": "", "is_codex": true, "done_marker": "", "prefix": "R",
            "timeout_seconds": 1, "address": {"socket": "/s", "id": "%0", "token": "0"},
            "delivery": {"controller": {"chat": chat_id}, "submit": "to_codex", "clears_input": false},
        });
        context.get_tables().add_job(&serde_json::from_value(job).unwrap()).unwrap();
        Job::load_by_id(context, id).unwrap()
    }

    /// Returns the ids of the fetched reports, and whether a job is pending.
    fn fetch_report_ids(inbox: &mut Inbox) -> (Vec<String>, bool) {
        let mut report_ids = Vec::new();
        let has_pending_jobs = inbox.fetch_reports(|report| report_ids.push(report.get_id().to_owned())).unwrap();
        (report_ids, has_pending_jobs)
    }

    #[test]
    fn a_chat_gets_each_of_its_reports_once_and_no_row_is_read_twice() {
        let state_directory = tempfile::tempdir().unwrap();
        let context = TmuxContext::new(Arc::new(Store::new(state_directory.path().into())), None);
        let mut first_inbox = Inbox::new(context.clone(), Controller::Chat("own-chat".into()));
        let mut second_inbox = Inbox::new(context.clone(), Controller::Chat("own-chat".into()));
        let own_job = store_job(&context, "a", "own-chat");
        let other_job = store_job(&context, "b", "other-chat");
        store_job(&context, "c", "other-chat");
        assert_eq!(fetch_report_ids(&mut first_inbox), (vec![], true));

        other_job.create_final_report(Outcome::Ok, "").store_and_deliver(&context).unwrap();
        own_job.create_interim_report("").store_and_deliver(&context).unwrap();
        assert_eq!(fetch_report_ids(&mut first_inbox), (vec![own_job.get_interim_report_id()], true));
        assert_eq!(fetch_report_ids(&mut second_inbox), (vec![], true));

        // Address the other chat's report to this chat. An inbox that read the row again would now return it.
        let changed_report = own_job.create_final_report(Outcome::Ok, "").with_id(&other_job.id);
        context.get_tables().update_report(&changed_report.into()).unwrap();
        own_job.create_final_report(Outcome::Ok, "").store_and_deliver(&context).unwrap();
        assert_eq!(fetch_report_ids(&mut second_inbox), (vec![own_job.id], false));
        assert_eq!(fetch_report_ids(&mut first_inbox), (vec![], false));
    }
}
