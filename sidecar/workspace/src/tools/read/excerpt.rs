//! The result of reading one part of one file.

use std::path::PathBuf;

use crate::{read_tracker::ShownFile, tools::output::Output, workspace::Workspace};

pub(super) struct Excerpt {
    output: Output,
    /// `None` for a file that cannot be edited.
    shown: Option<(PathBuf, ShownFile)>,
}

impl Excerpt {
    pub(super) fn new(output: Output, shown: Option<(PathBuf, ShownFile)>) -> Self {
        Self { output, shown }
    }

    pub(super) fn get_output(&self) -> &Output {
        &self.output
    }

    /// Records the excerpt as shown. An excerpt that is dropped for a shorter one is thus not recorded.
    pub(super) fn into_shown_output(self, workspace: &Workspace) -> Output {
        if let Some((path, shown)) = self.shown {
            workspace.get_read_tracker().record_file(path, shown);
        }
        self.output
    }
}
