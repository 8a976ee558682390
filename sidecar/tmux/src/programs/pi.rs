//! Recognises Pi's terminal interface.

use super::ScreenState;
use crate::pane::snapshot::PaneSnapshot;

pub(crate) const PROGRAM_NAME: &str = "pi";
pub(crate) const HOME_VARIABLE: &str = "PI_CODING_AGENT_DIR";

const TRUST_DIALOG_TEXT: &str = "Trust project folder";
const TITLE_PREFIX: char = 'π';

/// Returns [`ScreenState::Dialog`] if the pane shows Pi's trust dialog. Pi's other states are not recognised.
pub(crate) fn detect_dialog(snapshot: &PaneSnapshot) -> Option<ScreenState> {
    snapshot.text.contains(TRUST_DIALOG_TEXT).then_some(ScreenState::Dialog("It asks whether to trust the folder"))
}

/// Pi prints nothing while it loads, and sets the pane's title when it has finished. An Enter that is sent earlier
/// would confirm its trust dialog.
pub(crate) fn has_loaded(snapshot: &PaneSnapshot) -> bool {
    snapshot.title.starts_with(TITLE_PREFIX)
}
