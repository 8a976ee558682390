//! Parses tmux's lists of panes and clients. Targets are matched here, because tmux's own matching is not exact.

/// Only the last field can contain a colon.
pub(super) const LOCATION_FORMAT: &str =
    "#{pane_id}:#{window_active}:#{pane_active}:#{window_index}:#{pane_index}:#{session_name}:#{window_name}";

/// A pane's position in one session. A pane has several locations if its window is linked into several sessions.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PaneLocation<'a> {
    pane_id: &'a str,
    is_window_active: bool,
    is_pane_active: bool,
    window_index: &'a str,
    pane_index: &'a str,
    session_name: &'a str,
    window_name: &'a str,
}

impl<'a> PaneLocation<'a> {
    /// Parses a line in [`LOCATION_FORMAT`].
    pub(super) fn parse_line(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(7, ':');
        Some(Self {
            pane_id: fields.next()?,
            is_window_active: fields.next()? == "1",
            is_pane_active: fields.next()? == "1",
            window_index: fields.next()?,
            pane_index: fields.next()?,
            session_name: fields.next()?,
            window_name: fields.next()?,
        })
    }

    pub(super) fn get_pane_id(&self) -> &'a str {
        self.pane_id
    }

    pub(super) fn get_session_name(&self) -> &'a str {
        self.session_name
    }

    pub(super) fn format_target(&self) -> String {
        format!("{}:{}.{}", self.session_name, self.window_index, self.pane_index)
    }

    /// A target that names only a window or a session matches the active pane of that window or session.
    pub(super) fn matches_target(&self, target: &str) -> bool {
        let matches_window = |pane_suffix: &str| {
            [self.window_index, self.window_name]
                .iter()
                .any(|window| target == format!("{}:{window}{pane_suffix}", self.session_name))
        };
        target == self.pane_id
            || matches_window(&format!(".{}", self.pane_index))
            || (self.is_pane_active && matches_window(""))
            || (self.is_pane_active && self.is_window_active && target == self.session_name)
    }
}

/// Returns the session name from the line `FLAGS:SESSION`, or `None` if the client is one of echo's control clients.
/// iTerm2 is also a control client, but only echo's have the `ignore-size` flag too.
pub(super) fn parse_viewed_session(client_line: &str) -> Option<&str> {
    let (flags, session_name) = client_line.split_once(':')?;
    let has_flag = |expected_flag| flags.split(',').any(|flag| flag == expected_flag);
    let is_echo_client = has_flag("control-mode") && has_flag("ignore-size");
    if is_echo_client { None } else { Some(session_name) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fuzz::{create_config, generate_text};

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn a_line_parses_if_it_has_all_fields(
            line in generate_text(&[":", "1", "%0", "control-mode", ",ignore-size"]),
        ) {
            prop_assert_eq!(PaneLocation::parse_line(&line).is_some(), line.matches(':').count() >= 6);
            prop_assert!(parse_viewed_session(&line).is_none_or(|session| line.ends_with(session)));
        }

        #[test]
        fn location_round_trips_and_matches_only_exact_targets(
            (id, window_index, pane_index) in ("%[0-9]{1,3}", "[0-9]{1,2}", "[0-9]"),
            (is_window_active, is_pane_active) in any::<(bool, bool)>(),
            (session, window_name) in ("[^:.%\n]{1,9}", "[^0-9\n]{0,9}"),
        ) {
            let window_flag = u8::from(is_window_active);
            let pane_flag = u8::from(is_pane_active);
            let line = format!("{id}:{window_flag}:{pane_flag}:{window_index}:{pane_index}:{session}:{window_name}");
            let location = PaneLocation {
                pane_id: &id,
                is_window_active,
                is_pane_active,
                window_index: &window_index,
                pane_index: &pane_index,
                session_name: &session,
                window_name: &window_name,
            };
            for target in [id.clone(), format!("{session}:{window_index}.{pane_index}")] {
                prop_assert!(location.matches_target(&target));
                prop_assert!(!location.matches_target(&(target + "0")));
            }
            prop_assert_eq!(location.matches_target(&session), is_window_active && is_pane_active);
            prop_assert_eq!(PaneLocation::parse_line(&line), Some(location));
        }
    }
}
