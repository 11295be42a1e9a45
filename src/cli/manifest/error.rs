//! Why a file was refused. No message quotes an object's values, which may be a Secret's.

use std::io;

use serde_saphyr::{
    Error, ExternalMessageSource, MessageFormatter as _, UserMessageFormatter,
    granit_parser::ErrorKind,
};

use super::{MAX_DEPTH, MAX_MEBIBYTES, MAX_VALUES};

const ODD_CHARACTER: &str =
    "invalid YAML: unexpected character; put a value in double quotes, and remove a Markdown fence";

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("cannot read {file}")]
    Unreadable { file: String, source: io::Error },
    #[error("`-` is given twice, but standard input can be read only once")]
    StdinTwice,
    #[error("{file} is larger than the limit of {MAX_MEBIBYTES} MiB")]
    TooLarge { file: String },
    #[error("{place}: {cause}")]
    Invalid { place: String, cause: String },
    #[error("the directory {directory} has no .yaml, .yml or .json file")]
    NoFile { directory: String },
    #[error("{file} holds no object")]
    NoObject { file: String },
    #[error("{file} holds no RegisteredClient")]
    NoRegistration { file: String },
}

/// Line 0 stands for one that the parser does not give.
pub(super) fn invalid(file: &str, line: u64, cause: impl ToString) -> ReadError {
    let place = match line {
        0 => file.to_owned(),
        _ => format!("{file}:{line}"),
    };
    let cause = cause.to_string();
    ReadError::Invalid { place, cause }
}

pub(super) fn beyond_limits() -> String {
    format!(
        "beyond the limit of {MAX_DEPTH} levels, {MAX_VALUES} values or {MAX_MEBIBYTES} MiB of text, with aliases expanded"
    )
}

/// The parser's own words, except where they quote a value or name its options.
pub(super) fn yaml_cause(error: &Error) -> String {
    match error {
        Error::AliasError { error, .. } => return yaml_cause(error),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => return beyond_limits(),
        Error::ExternalMessage { source, .. }
            if let ExternalMessageSource::Parser(error) = &**source =>
        {
            match error.kind() {
                ErrorKind::RecursionLimitExceeded => return beyond_limits(),
                ErrorKind::UnexpectedCharacter { .. } => return ODD_CHARACTER.to_owned(),
                _ => {}
            }
        }
        _ => {}
    }
    format!(
        "invalid YAML: {}",
        UserMessageFormatter.format_message(error)
    )
}
