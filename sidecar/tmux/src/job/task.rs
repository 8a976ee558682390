//! Checks a task before it is dispatched, and adds the instructions for an agent.

use std::sync::LazyLock;

use regex::Regex;

use crate::report::Outcome;

/// Each pattern that makes a task risky, with the reason. This is a heuristic, not a sandbox.
const RISK_PATTERNS: [(&str, &str); 5] = [
    (r"(^|[^a-z])sudo($|[^a-z])", "it uses sudo"),
    (r"(^|[^a-z])rm\s+(-\S+\s+)+(/|~)[/*]*($|[^\w.])", "it deletes everything"),
    (r"(^|[^a-z])(dd\s+.*(?-u:\b)(if|of)=|mkfs\.)", "it writes to a disk"),
    (r"diskutil\s+(erase|apfs\s+delete)", "it erases a disk"),
    // A path does not match after `#!`, which only names a script's interpreter.
    (r"(^!?|[^#]!|[^a-z0-9_./~!-])/(System|Library|usr|bin|sbin|etc)($|[^a-z0-9_-])", "it names a system folder"),
];

/// Returns the reason if the task needs the user's confirmation.
pub fn find_risk(task: &str) -> Option<&'static str> {
    static REGEXES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        RISK_PATTERNS.map(|(pattern, _)| Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid"))
    });
    REGEXES.iter().zip(RISK_PATTERNS).find(|(pattern, _)| pattern.is_match(task)).map(|(_, (_, reason))| reason)
}

/// Returns the reason if the task cannot succeed on this operating system.
pub fn find_platform_problem(task: &str) -> Option<&'static str> {
    let has_home_path = task.split_whitespace().any(|word| word.starts_with("/home/"));
    (cfg!(target_os = "macos") && has_home_path).then_some("macOS has no writable /home; use a path under /Users")
}

/// Tells an agent to do `task` itself. Tasks are often addressed to the controller: "start a Codex and have it…".
pub(crate) fn add_worker_instructions(task: &str) -> String {
    format!(
        "You are the worker for the task below. Do it yourself, here. If it speaks of starting, asking or dispatching \
         to another agent or to Codex, you are that agent: start no other. Your last message is reported back for you, \
         so make it one line, beginning with FAILED: or BLOCKED: if that is how it ended.\n\nTask: {task}"
    )
}

/// Reads the outcome from a worker's last message, in the form that [`add_worker_instructions`] requests.
pub(crate) fn parse_outcome(message: &str) -> Outcome {
    if message.starts_with("FAILED") {
        Outcome::Fail
    } else if message.starts_with("BLOCKED") {
        Outcome::Blocked
    } else {
        Outcome::Ok
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_risky_tasks_are_flagged() {
        for task in [
            "sudo make install",
            "用sudo安装",
            "rm -rf /",
            "rm -r -f ~/",
            "dd if=a of=b",
            "mkfs.ext4 x",
            "edit /etc/hosts",
            "写入/usr/x",
            "run #!/bin/sh\ncp x /etc",
            "run #!/usr/bin/sudo sh",
            "x#!/sudo sh",
            "now!/etc/hosts",
            "!/bin/rm x",
        ] {
            assert!(super::find_risk(task).is_some(), "{task}");
        }
        for task in [
            "solve the sudoku",
            "rm -rf /tmp/build",
            "rm -rf build",
            "fix src/bin/main.rs",
            "see ~/bin/x",
            "add if=1",
            "start it with #!/usr/bin/env python3",
        ] {
            assert_eq!(super::find_risk(task), None, "{task}");
        }
    }
}
