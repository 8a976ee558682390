//! Searching the files that may match in parallel, and building the missing trigram filters afterwards.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::SystemTime,
};

use echo_redaction::Redactor;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, sinks};
use rayon::prelude::*;

use crate::{
    index::{
        fingerprint::FileFingerprint,
        listing::CacheEntry,
        query::LineQuery,
        reader::FileReader,
        trigrams::TrigramFilter,
        walk::{EntryBatch, WalkResult},
    },
    paths::relative_path::join_path,
    policy::roots::Root,
    text::encoding::{compute_sha256, decode_text},
};

/// Trigram filters are built after a search has read this many files, or bytes, that had none.
const FILTER_THRESHOLD_FILES: usize = 50;
const FILTER_THRESHOLD_BYTES: usize = 1 << 20;

pub(crate) struct Scan<'a> {
    /// Only the files that match it are passed to the searcher.
    pub(crate) query: &'a LineQuery,
    /// The text of unsaved buffers by relative path, which is searched instead of the files.
    pub(crate) unsaved: &'a HashMap<String, String>,
    /// Whether the file at a path was reported already, through a root that overlaps this one.
    pub(crate) is_reported: &'a (dyn Fn(&str) -> bool + Sync),
    /// The scan may stop after the first `max_results` matches.
    pub(crate) max_results: usize,
    /// Returns the redactor for the file at a path.
    pub(crate) get_redactor: &'a (dyn Fn(&str) -> Redactor + Sync),
}

pub(crate) struct ScanResult<T> {
    /// In path order.
    pub(crate) files: Vec<ScannedFile<T>>,
    pub(crate) match_count: usize,
    pub(crate) unreadable_count: usize,
    /// The files that match, and are UTF-8 but for a NUL, which makes them binary.
    pub(crate) binary_paths: Vec<String>,
}

pub(crate) struct ScannedFile<T> {
    pub(crate) path: String,
    /// Of its text before redaction.
    pub(crate) sha256: String,
    pub(crate) findings: T,
}

/// One thread of a scan, and what it has found.
struct ScanWorker<'a, T, S> {
    scan: &'a Scan<'a>,
    reader: FileReader<'a>,
    line_finder: LineFinder,
    search_file: S,
    /// Each with the index of its batch.
    files: Vec<(usize, ScannedFile<T>)>,
    binary_paths: Vec<String>,
    unreadable_count: usize,
    unfiltered_file_count: usize,
    unfiltered_byte_count: usize,
}

struct LineFinder {
    searcher: Searcher,
    matcher: RegexMatcher,
}

impl LineFinder {
    fn has_match(&mut self, text: &str) -> bool {
        let mut has_match = false;
        let sink = sinks::Bytes(|_, _| {
            has_match = true;
            Ok(false)
        });
        // Neither a slice nor this sink can fail.
        self.searcher.search_slice(&self.matcher, text.as_bytes(), sink).ok();
        has_match
    }
}

impl Scan<'_> {
    /// Each thread calls `new_searcher` once. A searcher receives a file's path and its redacted text. It returns the
    /// number of matches, and its own result.
    pub(crate) fn scan_files<T: Send, S: FnMut(&str, &str) -> (usize, T) + Send>(
        &self,
        files: &WalkResult,
        new_searcher: impl Fn() -> S + Sync,
    ) -> ScanResult<T> {
        // Batches are claimed in order, so once there are enough matches, every earlier batch has been claimed too.
        let next_index = AtomicUsize::new(0);
        let match_count = AtomicUsize::new(0);
        let run_worker = |_| {
            let mut worker = ScanWorker::new(self, &files.root, new_searcher());
            while match_count.load(Relaxed) < self.max_results {
                let index = next_index.fetch_add(1, Relaxed);
                let Some(batch) = files.batches.get(index) else { break };
                match_count.fetch_add(worker.scan_batch(index, batch), Relaxed);
            }
            worker
        };
        let workers: Vec<_> =
            (0..rayon::current_num_threads().min(files.batches.len())).into_par_iter().map(run_worker).collect();

        let sum = |get_count: fn(&ScanWorker<T, S>) -> usize| workers.iter().map(get_count).sum::<usize>();
        let should_build_filters = sum(|worker| worker.unfiltered_file_count) >= FILTER_THRESHOLD_FILES
            || sum(|worker| worker.unfiltered_byte_count) >= FILTER_THRESHOLD_BYTES;
        if should_build_filters && self.query.get_trigram_query().is_selective() {
            let root = Arc::clone(&files.root);
            let batches = files.batches.clone();
            files
                .query
                .run_in_background(move |wait_for_queries| build_trigram_filters(&root, &batches, wait_for_queries));
        }
        let unreadable_count = sum(|worker| worker.unreadable_count);
        let mut matching_files = Vec::new();
        let mut binary_paths = Vec::new();
        for worker in workers {
            matching_files.extend(worker.files);
            binary_paths.extend(worker.binary_paths);
        }
        matching_files.sort_by_key(|(index, _)| *index);
        binary_paths.sort();
        let files = matching_files.into_iter().map(|(_, file)| file).collect();
        ScanResult { files, match_count: match_count.into_inner(), unreadable_count, binary_paths }
    }
}

impl<'a, T, S: FnMut(&str, &str) -> (usize, T)> ScanWorker<'a, T, S> {
    fn new(scan: &'a Scan<'a>, root: &'a Root, search_file: S) -> Self {
        let searcher = SearcherBuilder::new().bom_sniffing(false).build();
        Self {
            scan,
            reader: FileReader::new(root),
            line_finder: LineFinder { searcher, matcher: scan.query.clone_matcher() },
            search_file,
            files: Vec::new(),
            binary_paths: Vec::new(),
            unreadable_count: 0,
            unfiltered_file_count: 0,
            unfiltered_byte_count: 0,
        }
    }

    /// Returns the number of matches.
    fn scan_batch(&mut self, index: usize, batch: &EntryBatch) -> usize {
        let scan = self.scan;
        let directory = batch.get_directory();
        let mut match_count = 0;
        for entry in batch.list_entries() {
            let CacheEntry::File(trigram_filter) = &entry.cache else { continue };
            let build_path = || join_path(directory, &entry.name);
            let cached = trigram_filter.lock().as_ref().map(|trigram_filter| {
                (trigram_filter.fingerprint, trigram_filter.may_match(scan.query.get_trigram_query()))
            });
            let unsaved_text = if scan.unsaved.is_empty() { None } else { scan.unsaved.get(&build_path()) };
            let text = match (unsaved_text, cached) {
                (Some(unsaved_text), _) => unsaved_text.into(),
                (None, Some((fingerprint, false)))
                    if self.reader.read_fingerprint(directory, &entry.name) == Some(fingerprint) =>
                {
                    continue;
                }
                (None, _) => {
                    let outcome =
                        self.reader.read_file(directory, &entry.name, |chunk| self.line_finder.has_match(chunk));
                    let (metadata, bytes) = match outcome {
                        Ok(file) => file,
                        Err(error) => {
                            self.unreadable_count += usize::from(error.kind() != io::ErrorKind::NotFound);
                            continue;
                        }
                    };
                    let has_current_filter = cached
                        .is_some_and(|(fingerprint, _)| Some(fingerprint) == FileFingerprint::from_metadata(&metadata));
                    if !has_current_filter && batch.listing.has_reliable_timestamps && !batch.listing.is_ignored(entry)
                    {
                        trigram_filter.lock().take();
                        self.unfiltered_file_count += 1;
                        self.unfiltered_byte_count += metadata.len() as usize;
                    }
                    let Some(text) = decode_text(bytes) else {
                        // A match within a credential must not show that the file has it.
                        if let Ok(text) = str::from_utf8(bytes)
                            && self.line_finder.has_match(text)
                            && self.line_finder.has_match(&(scan.get_redactor)(&build_path()).redact_text(text))
                        {
                            self.binary_paths.push(build_path());
                        }
                        continue;
                    };
                    text
                }
            };
            // Only a file that matches is scanned for credentials.
            if !self.line_finder.has_match(&text) {
                continue;
            }
            let path = build_path();
            let (count, findings) = (self.search_file)(&path, &(scan.get_redactor)(&path).redact_text(&text));
            if count > 0 && !(scan.is_reported)(&path) {
                self.files.push((index, ScannedFile { path, sha256: compute_sha256(&text), findings }));
                match_count += count;
                if match_count >= scan.max_results {
                    break;
                }
            }
        }
        match_count
    }
}

fn build_trigram_filters(root: &Root, batches: &[EntryBatch], wait_for_queries: &dyn Fn()) {
    let mut reader = FileReader::new(root);
    for batch in batches.iter().filter(|batch| batch.listing.has_reliable_timestamps) {
        for entry in batch.list_entries().filter(|entry| !batch.listing.is_ignored(entry)) {
            let CacheEntry::File(trigram_filter) = &entry.cache else { continue };
            if trigram_filter.lock().is_some() || !TrigramFilter::has_memory_budget() {
                continue;
            }
            wait_for_queries();
            let now = SystemTime::now();
            if let Ok((metadata, bytes)) = reader.read_file(batch.get_directory(), &entry.name, |_| true)
                && let Some(fingerprint) = FileFingerprint::from_stable_metadata(&metadata, now)
            {
                let text = decode_text(bytes).unwrap_or_else(|| str::from_utf8(bytes).unwrap_or_default().into());
                let new_filter = TrigramFilter::new(fingerprint, &text);
                *trigram_filter.lock() = Some(Box::new(new_filter));
            }
        }
    }
}
