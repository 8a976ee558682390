//! The plan of a run, and the validation that needs no other input.

use std::{collections::HashSet, ops::RangeInclusive};

use echo_agents::{Provider, QuotaWindow};
use echo_chat::{ChatError, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::error::{bail, prefix_error};

pub(crate) const TIMEOUTS_MS: RangeInclusive<u64> = 1000..=7_200_000;
const MAX_TEXT_BYTES: usize = 32 * 1024;

/// Returns the text of `dots_probe`. It is sent only on request, so that an ordinary chat does not pay for its tokens.
pub(crate) fn describe_plan_format() -> String {
    let backends: Vec<_> = Provider::ALL.iter().map(|provider| format!("\"{provider}\"")).collect();
    PLAN_FORMAT.replace("BACKENDS", &backends.join("|"))
}

const PLAN_FORMAT: &str = r#"dots_start takes {"proposal": {
 "goal": text, "plan": text,
 "workers": [1 to 12 of {"name": "a-z0-9-", "backend": BACKENDS, "cwd": "root-1:folder", "role": text,
   "instruction": text, "sandbox"?: "read-only" (default)|"workspace-write", "dependsOn"?: [names],
   "isolation"?: "worktree" (lets writers share a git repository; the user applies the results),
   "allowedCommands"?: [exact commands; in a worktree they run unasked with no network, elsewhere they ask the user],
   "model"?, "effort"?, "timeoutMs"?,
   "maxTokens"? (if it has no quota; default 2000000), "existingThreadId"? (one that the user handed over)}],
 "quota"?: {"stopAtLeftPercent", "bucket"?, "windowMinutes"?}, "maxTurns"?: 20, "timeoutMs"?: 1800000,
 "allowedModels"?: [ids], "supervision"?: {"decisionTimeoutMs", "maxDecisionRetries", "maxTotalReminders"}}}
Three workers run at once. Those in equal or nested folders take turns if either writes."#;

// Doc comments from here down go into the planner's prompt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Plan {
    pub(crate) goal: String,
    pub(crate) plan: String,
    pub(crate) workers: Vec<WorkerSpec>,
    #[serde(default)]
    pub(crate) quota: Quota,
    #[serde(default = "get_default::<20>")]
    #[schemars(range(min = 1))]
    pub(crate) max_turns: u64,
    #[serde(default = "get_default::<1_800_000>")]
    #[schemars(range(min = 1))]
    pub(crate) timeout_ms: u64,
    #[serde(default)]
    pub(crate) allowed_models: Vec<String>,
    #[serde(default)]
    pub(crate) supervision: Supervision,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct WorkerSpec {
    pub(crate) name: String,
    #[schemars(with = "String", extend("enum" = Provider::ALL))]
    pub(crate) backend: Provider,
    pub(crate) cwd: String,
    pub(crate) role: String,
    pub(crate) instruction: String,
    #[serde(default)]
    pub(crate) sandbox: Sandbox,
    #[serde(default)]
    pub(crate) depends_on: Vec<String>,
    // Not an enum in the schema, which would force its one value on a model that fills in every argument.
    /// "worktree", or empty.
    #[schemars(with = "Option<String>")]
    pub(crate) isolation: Option<Isolation>,
    #[serde(default)]
    pub(crate) allowed_commands: Vec<String>,
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    #[schemars(range(min = 1))]
    pub(crate) timeout_ms: Option<u64>,
    /// For a backend that has no quota.
    #[schemars(range(min = 1))]
    #[serde(default = "get_default::<2_000_000>")]
    pub(crate) max_tokens: u64,
    pub(crate) existing_thread_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sandbox {
    #[default]
    ReadOnly,
    WorkspaceWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Isolation {
    Worktree,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Quota {
    pub(crate) stop_at_left_percent: Option<f64>,
    pub(crate) bucket: Option<String>,
    #[schemars(range(min = 1))]
    pub(crate) window_minutes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct Supervision {
    #[schemars(range(min = 1))]
    pub(crate) decision_timeout_ms: u64,
    pub(crate) max_decision_retries: u64,
    pub(crate) max_total_reminders: u64,
}

impl Default for Supervision {
    fn default() -> Self {
        Self { decision_timeout_ms: 60_000, max_decision_retries: 2, max_total_reminders: 8 }
    }
}

fn get_default<const N: u64>() -> u64 {
    N
}

/// Deserializes JSON from a planner or a file. The error names the invalid field.
pub(crate) fn parse_json_value<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| ChatError(format!("{error}.")))
}

pub(crate) fn check_range(field: &str, value: u64, range: RangeInclusive<u64>) -> Result<()> {
    if !range.contains(&value) {
        bail!("{field}: expected {} to {}, not {value}.", range.start(), range.end());
    }
    Ok(())
}

pub(crate) fn check_not_blank(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
        bail!("{field}: expected text of at most {MAX_TEXT_BYTES} bytes.");
    }
    Ok(())
}

impl Plan {
    pub(crate) fn validate_plan(&self) -> Result<()> {
        check_not_blank("goal", &self.goal)?;
        check_not_blank("plan", &self.plan)?;
        check_range("workers", self.workers.len() as u64, 1..=12)?;
        check_range("maxTurns", self.max_turns, 1..=200)?;
        check_range("timeoutMs", self.timeout_ms, TIMEOUTS_MS)?;
        check_range("quota.windowMinutes", self.quota.window_minutes.unwrap_or(1), 1..=525_600)?;
        if self.quota.stop_at_left_percent.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            bail!("quota.stopAtLeftPercent: expected 0 to 100.");
        }
        check_range("supervision.decisionTimeoutMs", self.supervision.decision_timeout_ms, 1000..=600_000)?;
        check_range("supervision.maxDecisionRetries", self.supervision.max_decision_retries, 0..=5)?;
        check_range("supervision.maxTotalReminders", self.supervision.max_total_reminders, 0..=30)?;
        for (index, worker) in self.workers.iter().enumerate() {
            self.validate_worker(index, worker).map_err(prefix_error(format!("workers[{index}].")))?;
        }
        Ok(())
    }

    fn validate_worker(&self, index: usize, worker: &WorkerSpec) -> Result<()> {
        let name = &worker.name;
        let is_valid_name =
            name.chars().all(|character| matches!(character, 'a'..='z' | '0'..='9' | '-')) && !name.starts_with('-');
        if !is_valid_name || !(1..=48).contains(&name.len()) || self.find_worker_index(name) != Some(index) {
            bail!("name: expected a unique name of 1 to 48 of a-z, 0-9 and hyphens, not starting with a hyphen.");
        }
        check_not_blank("role", &worker.role)?;
        check_not_blank("instruction", &worker.instruction)?;
        check_range("maxTokens", worker.max_tokens, 1..=u64::from(u32::MAX))?;
        if let Some(unknown) = worker.depends_on.iter().find(|other| self.find_worker_index(other).is_none()) {
            bail!("dependsOn: there is no worker {unknown:?}.");
        }
        let predecessors = self.list_predecessors(index);
        if predecessors.contains(&index) {
            bail!("dependsOn: {name} waits for itself through a cycle.");
        }
        if worker.isolation.is_none() && predecessors.iter().any(|other| self.workers[*other].isolation.is_some()) {
            bail!("isolation: it needs a worktree too, or it would not see the work of those that it waits for.");
        }
        if worker.sandbox == Sandbox::ReadOnly && !worker.allowed_commands.is_empty() {
            bail!("allowedCommands: a read-only worker runs no commands.");
        }
        if let Some(thread) = &worker.existing_thread_id {
            let is_id = (1..=128).contains(&thread.len())
                && thread.chars().all(|character| character.is_ascii_alphanumeric() || character == '-');
            if !is_id || worker.isolation.is_some() || !worker.allowed_commands.is_empty() {
                bail!("existingThreadId: expected a thread id, and neither isolation nor allowedCommands with it.");
            }
        }
        Ok(())
    }

    pub(crate) fn find_worker_index(&self, name: &str) -> Option<usize> {
        self.workers.iter().position(|worker| worker.name == name)
    }

    pub(crate) fn get_timeout_ms(&self, worker: &WorkerSpec) -> u64 {
        worker.timeout_ms.unwrap_or(self.timeout_ms)
    }

    /// Lists the `existingThreadId` of each worker that has one.
    pub(crate) fn list_adopted_threads(&self) -> impl Iterator<Item = &str> {
        self.workers.iter().filter_map(|worker| worker.existing_thread_id.as_deref())
    }

    /// Lists the indexes of the worker's direct and indirect dependencies, in topological order.
    pub(crate) fn list_predecessors(&self, index: usize) -> Vec<usize> {
        fn visit_dependencies(plan: &Plan, index: usize, visited: &mut HashSet<usize>, order: &mut Vec<usize>) {
            for other in plan.workers[index].depends_on.iter().filter_map(|name| plan.find_worker_index(name)) {
                if visited.insert(other) {
                    visit_dependencies(plan, other, visited, order);
                    order.push(other);
                }
            }
        }
        let mut order = Vec::new();
        visit_dependencies(self, index, &mut HashSet::new(), &mut order);
        order
    }
}

impl Quota {
    /// Returns the reason to pause if `quota_result` is an error, lacks the window, or is at the threshold.
    pub(crate) fn check_threshold(&self, quota_result: &Result<Vec<QuotaWindow>>) -> Option<String> {
        let threshold = self.stop_at_left_percent?;
        let windows = match quota_result {
            Ok(windows) => windows,
            Err(error) => return Some(format!("The quota cannot be read. {error}")),
        };
        let matching = windows.iter().filter(|window| {
            self.bucket.as_ref().is_none_or(|bucket| *bucket == window.bucket_id)
                && self.window_minutes.is_none_or(|minutes| window.minutes == Some(minutes))
        });
        match matching.min_by(|left, right| left.percent_left.total_cmp(&right.percent_left)) {
            None => Some("The quota window that the plan watches is not reported.".into()),
            Some(lowest) => (lowest.percent_left <= threshold)
                .then(|| format!("The quota is at its threshold of {threshold}%: {lowest}.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn create_worker(name: &str, dependencies: &[&str]) -> Value {
        let backend = Provider::ALL[0];
        json!({"name": name, "backend": backend, "cwd": ".", "role": "r", "instruction": "i", "dependsOn": dependencies})
    }

    #[track_caller]
    fn assert_rejected(workers: &[Value], max_turns: u64, expected_error: &str) {
        let plan = json!({"goal": "g", "plan": "p", "workers": workers, "maxTurns": max_turns});
        let error = parse_json_value::<Plan>(&plan).and_then(|plan| plan.validate_plan()).unwrap_err();
        assert!(error.0.contains(expected_error), "{error}");
    }

    #[test]
    fn a_dependency_cycle_is_rejected() {
        let workers = [create_worker("a", &["b"]), create_worker("b", &["a"])];
        assert_rejected(&workers, 20, "workers[0].dependsOn: a waits for itself");
    }

    #[test]
    fn an_unknown_dependency_is_rejected() {
        assert_rejected(&[create_worker("a", &["c"])], 20, "workers[0].dependsOn: there is no worker");
    }

    #[test]
    fn an_unknown_worker_field_is_rejected() {
        let mut worker = create_worker("a", &[]);
        worker["colour"] = json!("red");
        assert_rejected(&[worker], 20, "unknown field `colour`");
    }

    #[test]
    fn a_duplicate_name_is_rejected() {
        assert_rejected(&[create_worker("a", &[]), create_worker("a", &[])], 20, "workers[1].name");
    }

    #[test]
    fn a_number_out_of_range_is_reported_with_its_limits() {
        assert_rejected(&[create_worker("a", &[])], 0, "maxTurns: expected 1 to 200, not 0.");
    }
}
