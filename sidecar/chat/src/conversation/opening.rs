//! The options of a new chat, and finding or creating its session.

use std::sync::Arc;

use echo_agents::Provider;
use echo_store::SessionTable;
use echo_workspace::{Environment, Folder, Roots};

use crate::{
    api::extension::{Extension, WorkerOptions},
    error::Result,
    session::{ProviderFinder, Session, find_session},
};

#[derive(Default)]
pub struct OpenOptions {
    pub folders: Vec<Folder>,
    /// The id of a session to resume, or `last`.
    pub resume: Option<String>,
    /// `None` uses the provider of the resumed session, or else the one in the settings.
    pub provider: Option<Provider>,
    pub model: Option<String>,
    /// Whether to connect at once, show the history, and return the stored draft to the prompt.
    pub restore: bool,
    /// Whether the front end still shows this chat, so that its prompt and folders are newer than the stored ones.
    pub reattach: bool,
    pub extension: Option<Arc<dyn Extension>>,
    pub worker_options: Option<WorkerOptions>,
}

/// Locks the session that `options` select, or creates one. Returns it with its provider and its roots. Blocks.
pub(super) fn prepare_session(
    environment: &Environment,
    settings: &echo_settings::Settings,
    options: &OpenOptions,
) -> Result<(Session, Provider, Roots)> {
    let (mut session, provider) = open_session(environment, settings, options)?;
    if options.model.is_some() {
        session.set_model(options.model.clone(), None);
    }
    if let Some(WorkerOptions { adopted_thread: Some((thread_id, access)), .. }) = &options.worker_options {
        session.set_resume_state(Some(provider.adopt_thread(settings, thread_id, *access)?));
    }
    let roots = session.set_folders(&options.folders);
    Ok((session, provider, roots))
}

fn open_session(
    environment: &Environment,
    settings: &echo_settings::Settings,
    options: &OpenOptions,
) -> Result<(Session, Provider)> {
    let Some(selector) = &options.resume else {
        let provider = options.provider.map_or_else(|| settings.provider.parse(), Ok)?;
        return Ok((Session::create_session(environment, provider, options.worker_options.is_some())?, provider));
    };
    let mut provider_finder = ProviderFinder::new(settings, options.provider);
    // The folders of a reattached chat may have changed, so it is found by its id alone.
    let session_id = if options.reattach && SessionTable::new(environment.get_store()).load_session(selector)?.is_some()
    {
        selector.clone()
    } else {
        find_session(environment, &options.folders, selector, |record| provider_finder.find_provider(record).is_some())?
    };
    let mut session = Session::load_session(environment, &session_id)?;
    if !options.reattach {
        session.follow_missing_root(&options.folders);
    }
    let provider = provider_finder
        .find_provider(session.get_record())
        .ok_or("That chat belongs to another agent, server or tool mode, so it cannot go on here.")?;
    Ok((session, provider))
}
