//! Reading from git: the current `HEAD`, the tracked files, and the files of a commit.

pub(crate) mod command;

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
    process::Stdio,
    thread,
};

use echo_store::records::HeadRecord;

use self::command::create_git_command;
use crate::content::disk::MAX_FILE_BYTES;

const BRANCH_PREFIX: &str = "refs/heads/";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Head {
    /// `None` if it is detached.
    pub(crate) branch: Option<String>,
    pub(crate) commit: String,
}

/// A file in a commit.
pub(crate) struct Blob {
    pub(crate) id: String,
    /// `None` for a directory, and for a file over the size limit.
    pub(crate) bytes: Option<Vec<u8>>,
}

pub(crate) fn is_work_tree(directory: &Path) -> bool {
    directory.join(".git").exists()
}

pub(crate) fn find_work_tree(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|ancestor| is_work_tree(ancestor))
}

/// Returns the `HEAD` of the work tree that contains `directory`, or `None` if there is no work tree or no commit.
pub(crate) fn read_head(directory: &Path) -> Option<Head> {
    let work_tree = find_work_tree(directory)?;
    // Every change reads `HEAD`, so the common case starts no process.
    read_loose_head(&work_tree.join(".git")).or_else(|| query_head(work_tree))
}

/// Returns `None` unless `HEAD` is a branch with a file of its own in `git_directory`.
fn read_loose_head(git_directory: &Path) -> Option<Head> {
    let head = fs::read_to_string(git_directory.join("HEAD")).ok()?;
    let branch = head.trim_end().strip_prefix("ref: ")?.strip_prefix(BRANCH_PREFIX)?;
    let commit = fs::read_to_string(git_directory.join(BRANCH_PREFIX).join(branch)).ok()?;
    let commit = commit.trim_end();
    let is_object_id = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_object_id.then(|| Head { branch: Some(branch.into()), commit: commit.into() })
}

fn query_head(work_tree: &Path) -> Option<Head> {
    let arguments = ["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"];
    let output = create_git_command(work_tree).args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    let (commit, reference) = text.trim_end().split_once('\n')?;
    Some(Head { branch: reference.strip_prefix(BRANCH_PREFIX).map(Into::into), commit: commit.into() })
}

/// Lists the files in the index, relative to `directory`. The list is empty if git fails.
pub(crate) fn list_tracked_files(directory: &Path) -> HashSet<Box<str>> {
    read_records(directory, &["ls-files", "-z"]).split_terminator('\0').map(Into::into).collect()
}

/// Maps each file of `HEAD`, relative to `directory`, to the id of its blob. The map is empty if git fails.
pub(crate) fn map_committed_files(directory: &Path) -> HashMap<Box<str>, Box<str>> {
    // A record is `MODE TYPE ID`, a tab and the path.
    let parse_record = |record: &str| {
        let (header, path) = record.split_once('\t')?;
        Some((path.into(), header.rsplit(' ').next()?.into()))
    };
    read_records(directory, &["ls-tree", "-r", "-z", "HEAD"]).split('\0').filter_map(parse_record).collect()
}

fn read_records(directory: &Path, arguments: &[&str]) -> String {
    let output = create_git_command(directory).args(arguments).output();
    String::from_utf8_lossy_owned(output.map_or_default(|output| output.stdout))
}

/// Looks up each pair of a commit and a path relative to `directory`. A result is `None` if the commit lacks the path.
pub(crate) fn read_blobs(directory: &Path, requests: &[(&str, &str)]) -> io::Result<Vec<Option<Blob>>> {
    // A line break would split a request, so such a path is looked up with an escaped name, and is not found.
    let format_name = |(commit, path): &(&str, &str)| format!("{commit}:./{}", path.replace('\n', "\\n"));
    read_objects(directory, &Vec::from_iter(requests.iter().map(format_name)))
}

/// Looks up each of the object names `names`, which have no line break. A result is `None` for a missing object.
pub(crate) fn read_objects(directory: &Path, names: &[String]) -> io::Result<Vec<Option<Blob>>> {
    let mut command = create_git_command(directory);
    let mut child = command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let request_text: String = names.iter().flat_map(|name| [name, "\n"]).collect();
    let blobs = thread::scope(|scope| {
        scope.spawn(move || input.write_all(request_text.as_bytes()));
        let mut output = BufReader::new(output);
        names.iter().map(|_| read_blob(&mut output)).collect()
    });
    child.wait()?;
    blobs
}

/// Reads `ID TYPE SIZE`, a line break, the bytes and another line break; or one line that ends in `missing`.
fn read_blob(output: &mut impl BufRead) -> io::Result<Option<Blob>> {
    let mut header = String::new();
    if output.read_line(&mut header)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let fields: Vec<_> = header.split_whitespace().collect();
    let [id, object_type, size] = fields[..] else { return Ok(None) };
    let Ok(size) = size.parse::<u64>() else { return Ok(None) };
    let mut bytes = None;
    let mut body = output.take(size + 1);
    if object_type == "blob" && size <= MAX_FILE_BYTES {
        body.read_exact(bytes.insert(vec![0; size as usize]))?;
    }
    io::copy(&mut body, &mut io::sink())?;
    Ok(Some(Blob { id: id.into(), bytes }))
}

impl From<Head> for HeadRecord {
    fn from(head: Head) -> Self {
        Self { branch: head.branch, commit: head.commit }
    }
}

impl From<HeadRecord> for Head {
    fn from(record: HeadRecord) -> Self {
        Self { branch: record.branch, commit: record.commit }
    }
}
