//! From a path to bytes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{MAX_MEBIBYTES, ReadError};

const MAX_BYTES: usize = MAX_MEBIBYTES << 20;

static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);

/// What messages call the file.
pub(crate) fn name_of(path: &Path) -> String {
    if path == "-" {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

pub(super) fn names_of(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| name_of(path)).collect();
    names.join(" with ")
}

/// As in kubectl, a directory stands for its manifests in order of name, without its subdirectories.
pub(super) fn files_at(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    if path == "-" || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = fs::read_dir(path).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut files: Vec<PathBuf> = listed.map_err(|source| ReadError::Unreadable {
        file: name_of(path),
        source,
    })?;
    files.retain(|file| {
        let extension = file.extension().and_then(|text| text.to_str());
        matches!(extension, Some("yaml" | "yml" | "json")) && !file.is_dir()
    });
    files.sort();
    if files.is_empty() {
        return Err(ReadError::NoFile {
            directory: name_of(path),
        });
    }
    Ok(files)
}

/// Opens a file, or standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Box<dyn Read + Send>, ReadError> {
    if path != "-" {
        let file = File::open(path).map_err(|source| ReadError::Unreadable {
            file: name_of(path),
            source,
        })?;
        Ok(Box::new(file))
    } else if STDIN_TAKEN.swap(true, Ordering::Relaxed) {
        Err(ReadError::StdinTwice)
    } else {
        Ok(Box::new(io::stdin()))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, ReadError> {
    let file = name_of(path);
    let mut bytes = Vec::new();
    match open(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
    {
        Ok(size) if size <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(ReadError::TooLarge { file }),
        Err(source) => Err(ReadError::Unreadable { file, source }),
    }
}
