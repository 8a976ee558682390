//! The process table, read with `ps` flags that work on both Linux and macOS.

use crate::context::TmuxContext;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Process {
    pid: u32,
    parent_pid: u32,
    state: String,
    tty: String,
    command_line: String,
}

impl Process {
    /// Lists the processes that the `ps` flags in `selection_flags` select. The list is empty if `ps` fails.
    pub(crate) fn list_matching(context: &TmuxContext, selection_flags: &[&str]) -> Vec<Self> {
        let mut command = context.create_command("ps");
        command.args(selection_flags).args(["-ww", "-o", "pid=,ppid=,stat=,tty=,args="]);
        let table = command.output().map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&table).lines().filter_map(Self::parse_row).collect()
    }

    fn parse_row(mut row: &str) -> Option<Self> {
        let mut take_column = || {
            let (value, rest) = row.trim_start().split_once(' ')?;
            row = rest;
            Some(value)
        };
        Some(Self {
            pid: take_column()?.parse().ok()?,
            parent_pid: take_column()?.parse().ok()?,
            state: take_column()?.into(),
            tty: take_column()?.into(),
            command_line: row.trim().into(),
        })
    }

    pub(crate) fn get_pid(&self) -> u32 {
        self.pid
    }

    pub(crate) fn get_parent_pid(&self) -> u32 {
        self.parent_pid
    }

    /// Returns the program and its arguments, separated by spaces and not quoted.
    pub(crate) fn get_command_line(&self) -> &str {
        &self.command_line
    }

    /// Whether the process is in its terminal's foreground group (`+`), and neither stopped (`T`) nor a zombie (`Z`).
    pub(crate) fn is_in_foreground(&self) -> bool {
        self.state.contains('+') && !self.state.starts_with(['T', 'Z'])
    }

    pub(crate) fn has_terminal(&self) -> bool {
        !self.tty.starts_with('?')
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fuzz::{create_config, generate_text};

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn any_row_is_rejected_or_consistent(row in generate_text(&[" ", "1 ", "99999999999 ", "S+", "\u{a0}"])) {
            let process = Process::parse_row(&row);
            prop_assert!(process.is_none_or(|process| row.trim_end().ends_with(&process.command_line)));
        }

        #[test]
        fn row_round_trips(
            (pid, parent_pid) in any::<(u32, u32)>(),
            (state, tty, command_line) in ("[RSTZ]s?\\+?", "\\?\\??|pts/[0-9]|ttys00[0-9]", "\\S(.{0,9}\\S)?"),
            width in 0..12usize,
        ) {
            let row = format!("{pid:width$} {parent_pid:width$} {state:width$} {tty:width$} {command_line}");
            prop_assert_eq!(Process::parse_row(&row), Some(Process { pid, parent_pid, state, tty, command_line }));
        }
    }
}
