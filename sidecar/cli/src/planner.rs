//! Gives a chat the tools for background runs.

use std::sync::Arc;

use echo_chat::Extension;
use echo_dots::{Dots, PlannerExtension};

/// Returns `None` if the user has turned `dots.enabled` off.
pub(crate) fn create_planner_extension(dots: &Dots) -> Option<Arc<dyn Extension>> {
    if !dots.get_environment().load_settings().ok()?.dots.enabled {
        return None;
    }
    Some(Arc::new(PlannerExtension::new(dots.clone())))
}
