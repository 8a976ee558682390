//! A job: one task, the worker that runs it in a new session, and the destination of its reports.

pub(crate) mod handover;
pub(crate) mod inbox;
pub(crate) mod spec;
pub(crate) mod supervisor;
pub(crate) mod task;

use echo_store::{generate_id, records::JobRecord};

use self::{
    spec::JobSpec,
    task::{add_worker_instructions, parse_outcome},
};
use crate::{
    context::TmuxContext,
    error::{Result, bail},
    pane::{Pane, address::PaneAddress, input::check_text},
    programs::{codex, interpreter::starts_interpreter, pi},
    report::{Outcome, Report, collapse_to_line, controller::Controller, delivery::Delivery},
    server::Server,
    session::{create_session, prepare_shared_environment},
    system::{
        environment::{VARIABLE_PREFIX, get_current_executable},
        shell::Script,
    },
};

const MAX_TITLE_BYTES: usize = 80;

#[derive(Clone, Debug)]
pub struct Job {
    id: String,
    worker_name: String,
    /// The start of the task, as one line.
    title: String,
    delivery: Delivery,
    /// The worker's pane.
    address: PaneAddress,
    /// The text that the worker receives: the task, with any added instructions.
    prompt: String,
    /// Whether the script starts Codex directly. Only then does Codex have echo's `notify` hook.
    is_codex: bool,
    is_pi: bool,
    done_marker: String,
    timeout_seconds: u64,
    report_prefix: String,
}

impl Job {
    /// Starts the worker and stores the job. The task is submitted later, by [`handover::submit_task`].
    pub fn start_worker(server: &Server, spec: JobSpec) -> Result<Self> {
        let context = server.get_context();
        let id = generate_id();
        let task = spec.task.replace("\r\n", "\n").trim().to_owned();
        check_text(&task)?;
        if task.is_empty() {
            bail!(Usage, "The task is empty.");
        }

        let notify_command =
            [get_current_executable()?.to_string_lossy().into_owned(), "tmux".into(), "notify".into(), id.clone()];
        let script = Script::new(&spec.script);
        let codex_script = codex::extend_script(context, &script, &spec.working_directory, Some(&notify_command));
        let is_codex = codex_script.is_some();
        if is_codex && task.len() > codex::MAX_TASK_BYTES {
            bail!(
                Failed,
                "The task has {} bytes; the limit for Codex is {}. Put the rest in a file and name that.",
                task.len(),
                codex::MAX_TASK_BYTES
            );
        }

        // The default marker has no underscores around it, because an agent would render them as Markdown emphasis.
        let done_marker = spec.done_marker.unwrap_or_else(|| format!("ECHO_DONE_{id}"));
        let prompt = if !spec.adds_instructions {
            task.clone()
        } else if is_codex {
            add_worker_instructions(&task)
        } else if starts_interpreter(&script) {
            task.clone()
        } else {
            // The marker is in the middle of a line, so that the echo of the prompt does not count as the marker.
            format!("{}\n\nLast of all, print {done_marker} on a line of its own.", add_worker_instructions(&task))
        };

        let environment = prepare_worker_environment(context, &id, &done_marker, &spec.delivery.controller)?;
        let script_text = codex_script.as_deref().unwrap_or(&spec.script);
        let pane = create_session(server, &spec.worker_name, &spec.working_directory, script_text, &environment)?;
        let job = Self {
            id,
            worker_name: spec.worker_name,
            title: collapse_to_line(&task[..task.floor_char_boundary(MAX_TITLE_BYTES)]),
            delivery: spec.delivery,
            address: PaneAddress::from_pane(&pane)?,
            prompt,
            is_codex,
            is_pi: script.starts_program(pi::PROGRAM_NAME),
            done_marker,
            timeout_seconds: spec.timeout_seconds,
            report_prefix: spec.report_prefix,
        };
        context.get_tables().add_job(&job.clone().into())?;
        Ok(job)
    }

    pub fn load_by_id(context: &TmuxContext, id: &str) -> Result<Self> {
        match context.get_tables().load_job(id)? {
            Some(record) => Ok(record.into()),
            None => bail!(Failed, "There is no job {id:?}."),
        }
    }

    /// Loads all stored jobs, oldest first.
    pub fn load_all(context: &TmuxContext) -> Result<Vec<Self>> {
        Ok(context.get_tables().list_jobs_after(0)?.into_iter().map(|(_, record)| record.into()).collect())
    }

    pub fn get_id(&self) -> &str {
        &self.id
    }

    pub fn get_worker_name(&self) -> &str {
        &self.worker_name
    }

    pub fn get_title(&self) -> &str {
        &self.title
    }

    pub fn get_delivery(&self) -> &Delivery {
        &self.delivery
    }

    /// Returns the prompt approximately as the worker echoes it: after a prompt sign.
    pub fn format_prompt_echo(&self) -> String {
        format!("> {}", self.prompt)
    }

    pub fn find_pane(&self, context: &TmuxContext) -> Result<Pane> {
        self.address.find_pane(context)
    }

    pub fn load_final_report(&self, context: &TmuxContext) -> Result<Option<Report>> {
        Report::load_by_id(context, &self.id)
    }

    /// Loads the final report, or else the interim report.
    pub fn load_newest_report(&self, context: &TmuxContext) -> Result<Option<Report>> {
        let final_report = self.load_final_report(context)?;
        let interim_report = Report::load_by_id(context, &self.get_interim_report_id())?;
        Ok(final_report.or(interim_report))
    }

    fn get_interim_report_id(&self) -> String {
        format!("{}-waiting", self.id)
    }

    /// Creates the report that says that the worker is blocked on a dialog. It does not end the job.
    fn create_interim_report(&self, details: &str) -> Report {
        self.create_final_report(Outcome::Blocked, details).with_id(&self.get_interim_report_id())
    }

    /// Only the first final report that is stored takes effect.
    fn create_final_report(&self, outcome: Outcome, details: &str) -> Report {
        Report::new(&self.report_prefix, &self.worker_name, outcome, details, self.delivery.clone())
            .with_id(&self.id)
            .with_job_id(&self.id)
    }

    /// Creates the final report from the worker's `text`. If `text` starts with the report prefix, it is the whole
    /// line. Otherwise it is the details.
    pub fn create_final_report_from_text(&self, text: &str) -> Report {
        let verbatim_report = Report::from_text(text, self.delivery.clone());
        if text.starts_with(&format!("{}:", self.report_prefix)) {
            verbatim_report.with_id(&self.id).with_job_id(&self.id)
        } else {
            self.create_final_report(verbatim_report.get_outcome(), text)
        }
    }

    /// Implements Codex's `notify` hook. The hook runs outside Codex's sandbox, so it can reach tmux.
    pub fn handle_notify_event(&self, context: &TmuxContext, event_json: &str) -> Result<()> {
        let Some(message) = codex::parse_final_message(&self.prompt, event_json) else { return Ok(()) };
        let message = message.trim();
        self.create_final_report(parse_outcome(message), message).store_and_deliver(context)
    }
}

/// Returns the `NAME=VALUE` entries for a worker's session.
fn prepare_worker_environment(
    context: &TmuxContext,
    job_id: &str,
    done_marker: &str,
    controller: &Controller,
) -> Result<Vec<String>> {
    let controller_target = match controller {
        Controller::Pane(address) => address.get_pane_id(),
        _ => "",
    };
    let mut environment = prepare_shared_environment(context)?;
    environment.push(format!("{VARIABLE_PREFIX}JOB={job_id}"));
    environment.push(format!("{VARIABLE_PREFIX}DONE_MARKER={done_marker}"));
    environment.push(format!("{VARIABLE_PREFIX}CONTROLLER_TARGET={controller_target}"));
    Ok(environment)
}

impl From<Job> for JobRecord {
    fn from(job: Job) -> Self {
        Self {
            id: job.id,
            worker_name: job.worker_name,
            title: job.title,
            delivery: job.delivery.into(),
            address: job.address.into(),
            prompt: job.prompt,
            is_codex: job.is_codex,
            is_pi: job.is_pi,
            done_marker: job.done_marker,
            timeout_seconds: job.timeout_seconds,
            report_prefix: job.report_prefix,
        }
    }
}

impl From<JobRecord> for Job {
    fn from(record: JobRecord) -> Self {
        Self {
            id: record.id,
            worker_name: record.worker_name,
            title: record.title,
            delivery: record.delivery.into(),
            address: record.address.into(),
            prompt: record.prompt,
            is_codex: record.is_codex,
            is_pi: record.is_pi,
            done_marker: record.done_marker,
            timeout_seconds: record.timeout_seconds,
            report_prefix: record.report_prefix,
        }
    }
}
