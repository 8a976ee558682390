//! What an agent may access, and what needs the user's approval.

pub(crate) mod access;
pub(crate) mod approval;
pub(crate) mod deny_list;
pub(crate) mod grants;
pub(crate) mod path_redaction;
pub(crate) mod permissions;
pub(crate) mod permit;
pub(crate) mod prefix;
pub(crate) mod roots;
pub(crate) mod shared_roots;
pub(crate) mod worker;
