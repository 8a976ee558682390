use std::collections::HashSet;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::json;

use super::*;

const DIRECTORIES: &[&str] = &["/p/", "/p/a/", "/p/a/deep/", "/p/ab/", "/p/b/", "/q/"];

/// The properties of a worker that affect scheduling.
#[derive(Debug)]
struct WorkerScenario {
    directory: &'static str,
    may_write: bool,
    is_isolated: bool,
    /// It depends on this worker, if that is an earlier one.
    dependency_index: usize,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Pause,
    Crash,
    Resume,
    /// A worker takes its next step. If that is not a success, its turn fails, or the planner asks for another.
    Step {
        is_success: bool,
    },
}

impl WorkerScenario {
    fn may_run_concurrently(&self, other: &Self) -> bool {
        let overlap = self.directory.starts_with(other.directory) || other.directory.starts_with(self.directory);
        self.is_isolated || other.is_isolated || !(self.may_write || other.may_write) || !overlap
    }
}

fn generate_worker() -> impl Strategy<Value = WorkerScenario> {
    (select(DIRECTORIES), any::<bool>(), prop::bool::weighted(0.2), 0..12usize).prop_map(
        |(directory, may_write, is_isolated, dependency_index)| WorkerScenario {
            directory,
            may_write,
            is_isolated,
            dependency_index,
        },
    )
}

fn generate_event() -> impl Strategy<Value = Event> {
    prop_oneof![
        1 => Just(Event::Pause),
        1 => Just(Event::Crash),
        3 => Just(Event::Resume),
        10 => prop::bool::weighted(0.7).prop_map(|is_success| Event::Step { is_success }),
    ]
}

fn create_run(workers: &[WorkerScenario], max_turns: u64, has_planner: bool) -> Run {
    let worker_spec = |(index, worker): (usize, &WorkerScenario)| {
        json!({
            "name": format!("w{index}"), "backend": "codex", "cwd": "", "role": "r", "instruction": "first",
            "sandbox": if worker.may_write { "workspace-write" } else { "read-only" },
            "isolation": worker.is_isolated.then_some("worktree"),
            "dependsOn": Vec::from_iter((worker.dependency_index < index).then(|| format!("w{}", worker.dependency_index))),
        })
    };
    let worker_specs: Vec<_> = workers.iter().enumerate().map(worker_spec).collect();
    let plan =
        serde_json::from_value(json!({"goal": "g", "plan": "p", "workers": worker_specs, "maxTurns": max_turns}));
    let directories = workers.iter().map(|worker| worker.directory.into()).collect();
    Run::new(plan.unwrap(), directories, String::new(), String::new(), has_planner)
}

/// Does what the engine and the planner would. Returns the instruction, if a turn began.
fn apply_event(run: &mut Run, worker: usize, event: Event) -> Option<String> {
    match (event, run.workers[worker].state) {
        (Event::Pause, _) => run.pause_run(String::new()),
        (Event::Crash, _) => run.recover_after_exit(),
        (Event::Resume, _) if run.state == RunState::Paused => run.resume_run(),
        (Event::Step { .. }, WorkerState::Starting) => match run.begin_turn(worker, "session") {
            None => run.end_turn(worker, None),
            instruction => return instruction,
        },
        (Event::Step { is_success }, WorkerState::Running) => run.end_turn(worker, (!is_success).then(String::new)),
        (Event::Step { is_success }, _) if run.workers[worker].decision_id.take().is_some() => {
            run.workers[worker].state = if is_success { WorkerState::Completed } else { WorkerState::Queued };
            run.workers[worker].instruction = Some("next".into());
        }
        _ => {}
    }
    None
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn the_limits_hold_for_any_sequence_of_events(
        plans in vec((vec(generate_worker(), 1..8), 1..10u64, any::<bool>()), 1..3),
        events in vec((any::<Index>(), any::<Index>(), generate_event()), 1..150),
    ) {
        let mut runs: Vec<_> =
            plans.iter().map(|(workers, max_turns, has_planner)| create_run(workers, *max_turns, *has_planner)).collect();
        let mut started_workers = HashSet::new();
        for (run_index, worker, event) in events {
            let mut claims = runs.iter().flat_map(Run::list_claims).collect();
            for run in &mut runs {
                run.update_run_state();
                while run.start_next_worker(&mut claims).is_some() {}
            }
            let workers = runs.iter().zip(&plans).flat_map(|(run, (scenarios, ..))| run.workers.iter().zip(scenarios));
            let active: Vec<_> = workers.filter_map(|(worker, scenario)| worker.is_active().then_some(scenario)).collect();
            prop_assert!(active.len() <= 3);
            for (index, one) in active.iter().enumerate() {
                prop_assert!(active[..index].iter().all(|other| one.may_run_concurrently(other)), "{active:?}");
            }

            let run_index = run_index.index(runs.len());
            let run = &mut runs[run_index];
            let worker = worker.index(run.workers.len());
            if let Some(instruction) = apply_event(run, worker, event) {
                let is_done = |other: &usize| run.workers[*other].state == WorkerState::Completed;
                prop_assert!(run.state == RunState::Running && run.turn_count <= run.plan.max_turns);
                prop_assert!(run.plan.list_predecessors(worker).iter().all(is_done));
                prop_assert_eq!(instruction == "first", started_workers.insert((run_index, worker)));
            }
        }
    }
}
