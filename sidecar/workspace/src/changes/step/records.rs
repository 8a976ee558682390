//! Conversions between a step and its stored form.

use echo_store::records::{NodeRecord, PathRecord, StepRecord};

use crate::{
    changes::step::Step,
    content::disk::Node,
    paths::workspace_path::{RootId, WorkspacePath},
};

impl From<Step> for StepRecord {
    fn from(step: Step) -> Self {
        match step {
            Step::Edit { workspace_path, is_unsaved } => Self::Edit { path: workspace_path.into(), is_unsaved },
            Step::Create { workspace_path, node } => Self::Create { path: workspace_path.into(), node: node.into() },
            Step::Delete { workspace_path, node } => Self::Delete { path: workspace_path.into(), node: node.into() },
            Step::Move { from, to } => Self::Move { source: from.into(), destination: to.into() },
            Step::SetMode { workspace_path, old_mode, new_mode } => {
                Self::SetMode { path: workspace_path.into(), old_mode, new_mode }
            }
            Step::Command { description } => Self::Command { description },
            Step::Irreversible { description } => Self::Irreversible { description },
        }
    }
}

impl From<StepRecord> for Step {
    fn from(record: StepRecord) -> Self {
        match record {
            StepRecord::Edit { path, is_unsaved } => Self::Edit { workspace_path: path.into(), is_unsaved },
            StepRecord::Create { path, node } => Self::Create { workspace_path: path.into(), node: node.into() },
            StepRecord::Delete { path, node } => Self::Delete { workspace_path: path.into(), node: node.into() },
            StepRecord::Move { source, destination } => Self::Move { from: source.into(), to: destination.into() },
            StepRecord::SetMode { path, old_mode, new_mode } => {
                Self::SetMode { workspace_path: path.into(), old_mode, new_mode }
            }
            StepRecord::Command { description } => Self::Command { description },
            StepRecord::Irreversible { description } => Self::Irreversible { description },
        }
    }
}

impl From<WorkspacePath> for PathRecord {
    fn from(workspace_path: WorkspacePath) -> Self {
        Self { root_number: workspace_path.root.get_number(), relative_path: workspace_path.path }
    }
}

impl From<PathRecord> for WorkspacePath {
    fn from(record: PathRecord) -> Self {
        Self { root: RootId::from_number(record.root_number), path: record.relative_path }
    }
}

impl From<Node> for NodeRecord {
    fn from(node: Node) -> Self {
        match node {
            Node::File { mode } => Self::File { mode },
            Node::Directory { mode } => Self::Directory { mode },
            Node::Symlink { target } => Self::Symlink { target },
        }
    }
}

impl From<NodeRecord> for Node {
    fn from(record: NodeRecord) -> Self {
        match record {
            NodeRecord::File { mode } => Self::File { mode },
            NodeRecord::Directory { mode } => Self::Directory { mode },
            NodeRecord::Symlink { target } => Self::Symlink { target },
        }
    }
}
