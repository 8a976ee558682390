//! The `jobs` and `reports` tables. A row's position grows with each insert, so a reader can resume after it.

use super::json_rows::{select_record, select_records};
use crate::{
    Result, Store,
    records::{JobRecord, ReportRecord},
};

const MAX_JOBS: u32 = 1000;
const AFTER_POSITION: &str = "WHERE position > ? ORDER BY position";

pub struct TmuxTables<'a>(&'a Store);

impl<'a> TmuxTables<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    /// Also deletes the oldest jobs beyond `MAX_JOBS`.
    pub fn add_job(&self, job: &JobRecord) -> Result<()> {
        let connection = self.0.lock_connection()?;
        connection.execute("INSERT INTO jobs (id, state) VALUES (?, ?)", [&job.id, &serde_json::to_string(job)?])?;
        connection.execute("DELETE FROM jobs WHERE position <= last_insert_rowid() - ?", [MAX_JOBS])?;
        Ok(())
    }

    pub fn load_job(&self, id: &str) -> Result<Option<JobRecord>> {
        select_record(self.0, "jobs", id)
    }

    /// Returns each job with its position, oldest first.
    pub fn list_jobs_after(&self, position: i64) -> Result<Vec<(i64, JobRecord)>> {
        select_records(self.0, "jobs", AFTER_POSITION, [position])
    }

    /// Returns `false`, and changes nothing, if `report.id` already exists.
    pub fn add_report(&self, report: &ReportRecord) -> Result<bool> {
        let query = "INSERT OR IGNORE INTO reports (id, state) VALUES (?, ?)";
        Ok(self.0.lock_connection()?.execute(query, [&report.id, &serde_json::to_string(report)?])? == 1)
    }

    pub fn update_report(&self, report: &ReportRecord) -> Result<()> {
        let query = "UPDATE reports SET state = ? WHERE id = ?";
        self.0.lock_connection()?.execute(query, [&serde_json::to_string(report)?, &report.id])?;
        Ok(())
    }

    pub fn load_report(&self, id: &str) -> Result<Option<ReportRecord>> {
        select_record(self.0, "reports", id)
    }

    /// Returns each report with its position, oldest first.
    pub fn list_reports_after(&self, position: i64) -> Result<Vec<(i64, ReportRecord)>> {
        select_records(self.0, "reports", AFTER_POSITION, [position])
    }
}
