//! Making the bytes of a snapshot's files recoverable: as a compressed copy, or in a large tree as a blob that git has.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, OnceLock},
};

use echo_store::{Backup, BackupKey, BackupStore, CompressedContent, Content, Store};
use parking_lot::Mutex;
use rayon::prelude::*;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::state::{DirectoryState, FileState};
use crate::{
    content::disk::MAX_FILE_BYTES,
    error::Result,
    git,
    index::reader::FileReader,
    paths::{identity::DirectoryIdentity, relative_path::join_path},
    policy::{deny_list::is_protected, roots::Root},
};

/// The most that is copied of one root, before compression. Protected files come first, and then the smallest ones.
const MAX_COPIED_BYTES: u64 = 1 << 30;
/// A file of at most this size is copied even beyond that limit, so that new source files are always covered.
const ALWAYS_COPIED_BYTES: u64 = 64 << 10;
/// Less than this is always copied, because a command outside the sandbox can delete the repository too.
const MIN_BYTES_FOR_GIT: u64 = 64 << 20;
/// The most bytes that are read for one transaction.
const BATCH_BYTES: u64 = 32 << 20;

pub(super) struct Backups {
    /// The name of the database. It depends on the repository, whose blobs the database refers to.
    name: String,
    database: OnceLock<BackupStore>,
    /// The commit that files were last compared with. It is locked during a backup, so two chats do not read the same
    /// files.
    compared_head: Mutex<Option<git::Head>>,
}

/// A file that has no backup yet.
struct PendingFile<'a> {
    directory: &'a str,
    file: &'a Arc<FileState>,
}

impl PendingFile<'_> {
    fn get_path(&self) -> String {
        join_path(self.directory, self.file.get_name())
    }

    /// Returns `None` if the file has changed too recently for its fingerprint to identify its content.
    fn compute_key(&self) -> Option<BackupKey> {
        let hash =
            Sha256::new_with_prefix(self.file.get_stable_fingerprint()?.to_bytes()).chain_update(self.get_path());
        hash.finalize().first_chunk().copied()
    }
}

impl Backups {
    pub(super) fn new(root_path: &Path) -> Self {
        let mut hash = Sha256::new_with_prefix(root_path.as_os_str().as_encoded_bytes());
        let repository = git::find_work_tree(root_path).map(|work_tree| work_tree.join(".git"));
        if let Some(identity) = repository.and_then(|path| DirectoryIdentity::read_identity(&path)) {
            hash.update(identity.to_string());
        }
        Self { name: hex::encode(&hash.finalize()[..16]), database: OnceLock::new(), compared_head: Mutex::default() }
    }

    pub(super) fn has_same_source(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub(super) fn back_up_files(&self, store: &Store, root: &Root, top_directory: &DirectoryState) -> Result<()> {
        let mut compared_head = self.compared_head.lock();
        let mut pending_files = list_pending_files(top_directory);
        let database = match self.database.get() {
            Some(database) => database,
            None => {
                let database = BackupStore::open_database(store, &self.name, root.get_path())?;
                reuse_stored_backups(&database.load_backups()?, &mut pending_files);
                self.database.get_or_init(|| database)
            }
        };
        // The files beyond the limit stay pending, and are not read again for each command.
        let head = git::read_head(root.get_path());
        let byte_count: u64 = pending_files.iter().map(|pending| pending.file.get_size()).sum();
        if byte_count >= MIN_BYTES_FOR_GIT && head != *compared_head {
            refer_to_git(database, root, &pending_files)?;
            pending_files.retain(|pending| pending.file.needs_backup());
            *compared_head = head;
        }
        let budget = MAX_COPIED_BYTES.saturating_sub(count_copied_bytes(top_directory));
        for batch in split_into_batches(root, pending_files, budget) {
            copy_files(database, root, &batch)?;
        }
        Ok(())
    }

    pub(super) fn load_contents(&self, root_path: &Path, files: &[&FileState]) -> Vec<Option<Content>> {
        let get_blob_id = |file: &&FileState| match file.get_backup()? {
            Backup::GitBlob(blob_id) => Some(blob_id.to_string()),
            Backup::Copy(_) => None,
        };
        let blob_ids: Vec<_> = files.iter().filter_map(get_blob_id).collect();
        let blobs =
            if blob_ids.is_empty() { Vec::new() } else { git::read_objects(root_path, &blob_ids).unwrap_or_default() };
        let mut blobs = blobs.into_iter();
        let load_content = |file: &&FileState| match file.get_backup()? {
            Backup::Copy(hash) => self.database.get()?.load_content(*hash).ok(),
            Backup::GitBlob(blob_id) => {
                let bytes = blobs.next()??.bytes?;
                // `git replace` can substitute another object.
                has_blob_id(&bytes, blob_id).then(|| Content::new(bytes))
            }
        };
        files.iter().map(load_content).collect()
    }
}

fn list_pending_files(top_directory: &DirectoryState) -> Vec<PendingFile<'_>> {
    let mut pending_files = Vec::new();
    top_directory.visit_directories(&mut |directory| {
        let files = directory.list_files().filter(|file| file.needs_backup() && file.get_size() <= MAX_FILE_BYTES);
        pending_files.extend(files.map(|file| PendingFile { directory: directory.get_path(), file }));
    });
    pending_files
}

fn count_copied_bytes(top_directory: &DirectoryState) -> u64 {
    let mut byte_count = 0;
    top_directory.visit_directories(&mut |directory| {
        let files = directory.list_files().filter(|file| matches!(file.get_backup(), Some(Backup::Copy(_))));
        byte_count += files.map(|file| file.get_size()).sum::<u64>();
    });
    byte_count
}

/// Takes over the backups that an earlier process made, and removes their files from `pending_files`.
fn reuse_stored_backups(stored_backups: &HashMap<BackupKey, Backup>, pending_files: &mut Vec<PendingFile>) {
    for pending in pending_files.iter() {
        if let Some(backup) = pending.compute_key().and_then(|key| stored_backups.get(&key)) {
            pending.file.set_backup(backup.clone());
        }
    }
    pending_files.retain(|pending| pending.file.needs_backup());
}

/// Git's status is not enough: with a filter or a line-ending rule, a clean file differs from its blob.
fn refer_to_git(database: &BackupStore, root: &Root, pending_files: &[PendingFile]) -> Result<()> {
    let blob_ids = git::map_committed_files(root.get_path());
    let find_backup = |reader: &mut FileReader, pending: &PendingFile| {
        let path = pending.get_path();
        let blob_id = blob_ids.get(path.as_str()).filter(|_| !is_protected(root.get_name(), &path))?;
        let (_, bytes) = reader.read_file(pending.directory, pending.file.get_name(), |_| true).ok()?;
        has_blob_id(bytes, blob_id).then(|| Backup::GitBlob(blob_id.clone()))
    };
    let backups = pending_files.par_iter().map_init(|| FileReader::new(root), find_backup).collect();
    store_backups(database, pending_files, backups, &[])
}

fn has_blob_id(bytes: &[u8], blob_id: &str) -> bool {
    let header = format!("blob {}\0", bytes.len());
    if blob_id.len() == 2 * Sha1::output_size() {
        return hex::encode(Sha1::new_with_prefix(header).chain_update(bytes).finalize()) == blob_id;
    }
    hex::encode(Sha256::new_with_prefix(header).chain_update(bytes).finalize()) == blob_id
}

/// Selects the files that fit `budget`. The batches are in the order of the tree, in which files are read fastest.
fn split_into_batches<'a>(root: &Root, mut files: Vec<PendingFile<'a>>, budget: u64) -> Vec<Vec<PendingFile<'a>>> {
    if files.iter().map(|pending| pending.file.get_size()).sum::<u64>() > budget {
        let get_rank = |pending: &PendingFile| {
            if is_protected(root.get_name(), &pending.get_path()) { 0 } else { pending.file.get_size() }
        };
        files.sort_by_cached_key(get_rank);
        let mut byte_count = 0;
        files.retain(|pending| {
            byte_count += pending.file.get_size();
            byte_count <= budget || get_rank(pending) <= ALWAYS_COPIED_BYTES
        });
        files.sort_by_key(|pending| pending.directory);
    }
    let mut batches: Vec<Vec<PendingFile>> = Vec::new();
    let mut batch_bytes = 0;
    for pending in files {
        batch_bytes += pending.file.get_size();
        match batches.last_mut() {
            Some(batch) if batch_bytes <= BATCH_BYTES => batch.push(pending),
            _ => {
                batch_bytes = pending.file.get_size();
                batches.push(vec![pending]);
            }
        }
    }
    batches
}

/// A file that cannot be read is left without a backup.
fn copy_files(database: &BackupStore, root: &Root, pending_files: &[PendingFile]) -> Result<()> {
    let create_tools = || (FileReader::new(root), CompressedContent::create_compressor());
    let contents: Vec<_> = pending_files
        .par_iter()
        .map_init(create_tools, |(reader, compress), pending| {
            compress(reader.read_file(pending.directory, pending.file.get_name(), |_| true).ok()?.1).ok()
        })
        .collect();
    let backups = contents.iter().map(|content| Some(Backup::Copy(content.as_ref()?.get_hash()))).collect();
    store_backups(database, pending_files, backups, &Vec::from_iter(contents.into_iter().flatten()))
}

/// `backups` has one element for each of `pending_files`.
fn store_backups(
    database: &BackupStore,
    pending_files: &[PendingFile],
    backups: Vec<Option<Backup>>,
    contents: &[CompressedContent],
) -> Result<()> {
    let create_row =
        |(pending, backup): (&PendingFile, &Option<Backup>)| Some((pending.compute_key()?, backup.clone()?));
    let mut rows: Vec<_> = pending_files.iter().zip(&backups).filter_map(create_row).collect();
    // SQLite inserts fastest in the order of the key.
    rows.sort_unstable_by_key(|(key, _)| *key);
    database.add_backups(&rows, contents)?;
    for (pending, backup) in pending_files.iter().zip(backups) {
        if let Some(backup) = backup {
            pending.file.set_backup(backup);
        }
    }
    Ok(())
}
