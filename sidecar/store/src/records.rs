//! The types that are stored as JSON. **Their serialized names are the state format.**
//!
//! The other crates convert their own types to and from these, so that no rename there can change what is stored. A
//! record may gain a field that has a default. Any other change needs a migration: a renamed `Option` field would read
//! as `None`, with no error.

mod entry;
mod journal;
mod permission;
mod run;
mod session;
mod tmux;

pub use entry::{CallRecord, EntryRecord, TextRecord};
pub use journal::{
    CauseRecord, ChangeRecord, HeadRecord, NodeRecord, PathRecord, RootRecord, SelectionRecord, StepRecord,
};
pub use permission::PermissionRecord;
pub use run::{
    IsolationRecord, PlanRecord, QuotaLimitRecord, QuotaWindowRecord, RunRecord, RunStateRecord, SandboxRecord,
    SupervisionRecord, WorkerRecord, WorkerSpecRecord, WorkerStateRecord, WorktreeRecord,
};
pub use session::{ContextRecord, FailedTurnRecord, SessionRecord, SessionStateRecord, UnsentMessageRecord};
pub use tmux::{
    ControllerRecord, DeliveryRecord, JobRecord, PaneAddressRecord, ReportOutcomeRecord, ReportRecord, SubmitModeRecord,
};
