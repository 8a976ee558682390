//! Which part of a chat's history the front end shows.

use tokio::sync::watch;

use crate::{
    error::Result,
    recording::{Page, UpdateSender, convert_records},
    view::Update,
};

pub(super) struct HistoryPager {
    /// Whether the newest page has been requested and is not shown yet.
    is_loading: watch::Sender<bool>,
    /// The cursor of the next page to show, if there is one and it is not being loaded.
    earlier_cursor: Option<String>,
    updates: UpdateSender,
}

impl HistoryPager {
    pub(super) fn new(updates: UpdateSender) -> Self {
        Self { is_loading: watch::Sender::new(false), earlier_cursor: None, updates }
    }

    pub(super) fn is_loading(&self) -> bool {
        *self.is_loading.borrow()
    }

    pub(super) fn set_loading(&self, is_loading: bool) {
        self.is_loading.send_replace(is_loading);
    }

    /// A turn waits for this, so that it is not also part of the newest page.
    pub(super) fn wait_until_loaded(&self) -> impl Future<Output = ()> + use<> {
        let mut is_loading = self.is_loading.subscribe();
        async move {
            is_loading.wait_for(|is_loading| !is_loading).await.ok();
        }
    }

    pub(super) fn has_earlier_page(&self) -> bool {
        self.earlier_cursor.is_some()
    }

    pub(super) fn take_earlier_cursor(&mut self) -> Result<String> {
        Ok(self.earlier_cursor.take().ok_or("There are no earlier messages.")?)
    }

    pub(super) fn show_newest_page(&mut self, page: Page) {
        self.show_page(page, true);
    }

    /// If the page at `cursor` failed to load, the cursor is kept for another attempt.
    pub(super) fn show_earlier_page(&mut self, cursor: String, result: Result<Page>) -> Result<()> {
        self.earlier_cursor = Some(cursor);
        self.show_page(result?, false);
        Ok(())
    }

    fn show_page(&mut self, page: Page, is_newest: bool) {
        self.earlier_cursor = page.earlier_cursor;
        self.updates.send_update(Update::History { entries: convert_records(page.entries), is_newest });
    }
}
