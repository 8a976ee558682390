//! A pane's state and text at one moment.

/// The fields are separated by tabs. A title cannot contain a tab, but a program name can, so that is the last field.
pub(super) const SNAPSHOT_FORMAT: &str = "#{pane_height}\t#{pane_dead}\t\
     #{pane_dead_status}#{?pane_dead_signal,signal #{pane_dead_signal},}\t\
     #{pane_in_mode}#{pane_input_off}\t#{alternate_on}\t#{cursor_flag}\t#{cursor_x}\t#{cursor_y}\t#{pane_tty}\t\
     #{?#{==:#{pane_title},#{host}},,#{pane_title}}\t#{pane_current_command}";

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct PaneSnapshot {
    pub(super) is_dead: bool,
    /// A number, or a text that starts with `signal`. `None` until the program has exited.
    pub(crate) exit_status: Option<String>,
    pub(crate) accepts_input: bool,
    /// Whether the program uses the alternate screen, as editors and pagers do.
    pub(crate) is_full_screen: bool,
    /// The cursor's column and row. `None` while the cursor is hidden.
    pub(crate) cursor: Option<(usize, usize)>,
    pub(crate) tty: String,
    /// Empty until the program sets a title.
    pub(crate) title: String,
    pub(crate) program_name: String,
    /// The rows of the screen, with their escape sequences.
    pub(crate) styled_rows: Vec<String>,
    /// The same text as `Pane::capture_text` returns.
    pub(crate) text: String,
}

/// Parses one line in [`SNAPSHOT_FORMAT`], then `pane_height` styled rows, then the plain text.
pub(super) fn parse_snapshot(output: &str) -> Option<PaneSnapshot> {
    let (state_line, captures) = output.split_once('\n')?;
    let fields: Vec<_> = state_line.splitn(11, '\t').collect();
    let [height, dead_flag, status, blocked_flags, alternate_flag, cursor_flag, x, y, tty, title, program_name] =
        fields[..]
    else {
        return None;
    };
    let height = height.parse().ok()?;
    let mut lines = captures.split_inclusive('\n');
    let styled_rows: Vec<_> = lines.by_ref().take(height).map(|row| row.trim_end_matches('\n').to_owned()).collect();
    if styled_rows.len() != height {
        return None;
    }
    Some(PaneSnapshot {
        is_dead: dead_flag == "1",
        exit_status: (dead_flag == "1" && !status.is_empty()).then(|| status.into()),
        accepts_input: dead_flag == "0" && blocked_flags == "00",
        is_full_screen: alternate_flag == "1",
        cursor: if cursor_flag == "1" { x.parse().ok().zip(y.parse().ok()) } else { None },
        tty: tty.into(),
        title: title.into(),
        program_name: program_name.into(),
        styled_rows,
        text: lines.collect(),
    })
}

/// Joins the last three non-empty lines of a pane's text, for a report. Skips tmux's own "Pane is dead" line.
pub(crate) fn join_last_lines(text: &str) -> String {
    let lines: Vec<_> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Pane is dead")).collect();
    lines[lines.len().saturating_sub(3)..].join(" / ")
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*};

    use super::*;
    use crate::fuzz::{create_config, generate_text};

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn any_output_is_rejected_or_consistent(
            output in generate_text(&["\t", "\n", "0", "1\t", "1\t1\t", "0\t0\t\t00\t", "99999999999999999999"]),
        ) {
            if let Some(snapshot) = parse_snapshot(&output) {
                prop_assert!(output.ends_with(&snapshot.text));
                prop_assert!(!(snapshot.accepts_input && snapshot.exit_status.is_some()));
            }
        }

        #[test]
        fn snapshot_round_trips(
            exit_status in option::of("[0-9]{1,3}|signal [0-9]"),
            (is_blocked, is_full_screen) in any::<(bool, bool)>(),
            cursor in option::of((0..500usize, 0..500usize)),
            (title, program_name) in ("[|: ]{0,2}\\PC{0,9}", "[|\t ]{0,2}[^\n]{0,9}"),
            (styled_rows, text) in (vec("[^\n]{0,9}", 0..5), "([^\n]{0,9}\n){0,5}"),
        ) {
            let is_dead = exit_status.is_some();
            let tty = "/dev/pts/1".to_owned();
            let (x, y) = cursor.unwrap_or_default();
            let [dead_flag, mode_flag, alternate_flag, cursor_flag] =
                [is_dead, is_blocked, is_full_screen, cursor.is_some()].map(u8::from);
            let height = styled_rows.len();
            let status = exit_status.as_deref().unwrap_or_default();
            let mut output = format!("{height}\t{dead_flag}\t{status}\t{mode_flag}0\t{alternate_flag}\t");
            output += &format!("{cursor_flag}\t{x}\t{y}\t{tty}\t{title}\t{program_name}\n");
            output.extend(styled_rows.iter().flat_map(|row| [row, "\n"]));
            output += &text;

            let accepts_input = !is_dead && !is_blocked;
            let expected = PaneSnapshot {
                is_dead, exit_status, accepts_input, is_full_screen, cursor, tty, title, program_name, styled_rows,
                text,
            };
            prop_assert_eq!(parse_snapshot(&output), Some(expected));
        }
    }
}
