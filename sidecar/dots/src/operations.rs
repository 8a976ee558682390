//! What the user and the planner can do with runs. Confirmations are requested here.

pub(crate) mod adoption;
pub(crate) mod apply;
pub(crate) mod consent;
pub(crate) mod control;
pub(crate) mod start;
pub(crate) mod transcript;
