//! The interface between a chat and an agent, in terms that belong to no provider.

mod agent;
mod config;
mod error;
mod event;
mod factory;
mod handle;
mod query;
mod question;
mod request;

pub(crate) use agent::{Agent, EventSender};
pub use config::{AgentConfig, ResumeState};
pub use echo_tool_api::{Image, ToolSet, ToolSpec};
pub use error::{AgentError, ErrorKind, Result};
pub use event::{ConnectionState, Event, TextKind, TurnOutcome, Usage};
pub(crate) use factory::AgentFactory;
pub use factory::{Capabilities, ResumeFilter, ThreadAccess};
pub use handle::AgentHandle;
pub(crate) use query::HISTORY_PAGE_TURNS;
pub use query::{
    HistoryPage, Model, PastMessage, PastTurn, Query, QuotaWindow, RawTurn, Reply, ThreadPage, ThreadQuery,
    ThreadSummary,
};
pub use question::{Choice, Question};
pub(crate) use request::ResponseFormat;
pub use request::{Answer, PendingRequest, Prompt, Request, TurnInput, TurnOptions};
