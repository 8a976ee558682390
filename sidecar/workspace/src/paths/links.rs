//! Resolving and comparing absolute paths.

use std::{
    io,
    path::{Component, Path, PathBuf, Prefix},
};

/// Resolves the links in as much of `path` as exists.
pub(crate) fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    for existing in path.ancestors() {
        match dunce::canonicalize(existing) {
            Ok(mut real) => {
                real.extend(path.components().skip(existing.components().count()));
                return Ok(real);
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

pub(crate) fn resolve_links_or_keep(path: &Path) -> PathBuf {
    resolve_links(path).unwrap_or_else(|_| path.to_owned())
}

/// Like `resolve_links_or_keep`, but also follows a link to a directory that does not exist.
pub(crate) fn resolve_missing_directory(path: &Path) -> PathBuf {
    let path = resolve_links_or_keep(path);
    for ancestor in path.ancestors() {
        if let (Ok(target), Some(parent), Ok(rest)) =
            (ancestor.read_link(), ancestor.parent(), path.strip_prefix(ancestor))
        {
            return resolve_links_or_keep(&parent.join(target).join(rest));
        }
    }
    path
}

pub(crate) fn to_relative_path(path: &Path, directory: &Path) -> Option<String> {
    let names = path.strip_prefix(directory).ok()?.components().map(|name| match name {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    Some(names.collect::<Option<Vec<_>>>()?.join("/"))
}

pub(crate) fn starts_with_any_case(path: &Path, directory: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    let directory = directory.as_os_str().as_encoded_bytes();
    path.split_at_checked(directory.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(directory)
            && rest.first().is_none_or(|next| std::path::is_separator(char::from(*next)))
    })
}

/// Windows sends the user's login to any host whose share is looked at, so only those of open folders are.
pub(crate) fn find_network_share(path: &Path) -> Option<String> {
    let Component::Prefix(prefix) = path.components().next()? else { return None };
    match prefix.kind() {
        Prefix::Disk(_) | Prefix::VerbatimDisk(_) => None,
        Prefix::UNC(host, share) | Prefix::VerbatimUNC(host, share) => {
            Some(format!("{}/{}", host.display(), share.display()).to_lowercase())
        }
        Prefix::Verbatim(_) | Prefix::DeviceNS(_) => Some(path.display().to_string()),
    }
}

#[cfg(all(test, windows))]
mod tests {
    #[test]
    fn a_share_is_recognised_in_every_spelling() {
        let share = |path: &str| super::find_network_share(path.as_ref());
        for path in [r"\\host\code\a", "//HOST/code", r"\\?\UNC\host\code\a"] {
            assert_eq!(share(path).as_deref(), Some("host/code"), "{path}");
        }
        assert!(share(r"\\.\UNC\host\code").is_some() && share(r"C:\a").or(share(r"\\?\C:\a")).is_none());
    }
}
