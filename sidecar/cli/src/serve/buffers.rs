//! Implements the workspace's interface to an editor with requests to the plugin.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use echo_chat::ReplyType;
use echo_workspace::{BufferEdit, BufferText, Buffers, DiagnosticReport, OpenFile, Result};
use serde::de::DeserializeOwned;

use super::{
    connection::{EditorConnection, create_protocol_error},
    protocol::SidecarRequest,
};

/// The plugin reads diagnostics on a thread that all packages share, and that any of them can block.
const DIAGNOSTICS_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct EditorBuffers(Arc<EditorConnection>);

impl EditorBuffers {
    pub(crate) fn new(connection: Arc<EditorConnection>) -> Self {
        Self(connection)
    }

    fn send_request<T: DeserializeOwned>(
        &self,
        create_request: impl FnOnce(ReplyType<T>) -> SidecarRequest,
    ) -> Result<T> {
        // There is no timeout, because the editor could still make an abandoned edit.
        let reply = self.0.send_request(&create_request(ReplyType::default()), Duration::MAX)?;
        serde_json::from_value(reply).map_err(create_protocol_error)
    }
}

impl Buffers for EditorBuffers {
    fn list_open_files(&self) -> Result<Vec<OpenFile>> {
        self.send_request(|reply| SidecarRequest::ListOpenFiles { reply })
    }

    fn read_buffer(&self, buffer: u64) -> Result<BufferText> {
        self.send_request(|reply| SidecarRequest::ReadBuffer { buffer, reply })
    }

    fn edit_buffer(&self, buffer: u64, version: u64, edits: Vec<BufferEdit>, save: bool) -> Result<BufferText> {
        self.send_request(|reply| SidecarRequest::EditBuffer { buffer, version, edits, save, reply })
    }

    fn retarget_buffer(&self, buffer: u64, path: &Path) -> Result<()> {
        self.send_request(|_| SidecarRequest::RetargetBuffer { buffer, path: path.into() })
    }

    fn close_buffer(&self, buffer: u64, version: u64) -> Result<()> {
        self.send_request(|_| SidecarRequest::CloseBuffer { buffer, version })
    }

    fn reload_buffer(&self, buffer: u64) -> Result<()> {
        self.send_request(|_| SidecarRequest::ReloadBuffer { buffer })
    }

    fn read_diagnostics(&self, paths: Vec<PathBuf>) -> Result<DiagnosticReport> {
        let request = SidecarRequest::ReadDiagnostics { paths, reply: ReplyType::default() };
        serde_json::from_value(self.0.send_request(&request, DIAGNOSTICS_TIMEOUT)?).map_err(create_protocol_error)
    }
}
