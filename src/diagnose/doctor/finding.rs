//! The outcome of one check.

use serde::Serialize;

pub(super) const OWNERS: Check = Check("owners");

#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub check: &'static str,
    pub status: Status,
    /// Holds users' text: escape it before display.
    pub message: String,
    /// A command for a POSIX shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The check could not be made, so the run is no all clear.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Status {
    Pass,
    /// It does not apply, or needs an earlier check to pass.
    Skip,
    /// It could not be checked, or may be a cause.
    Warn,
    Fail,
}

/// One step of the list, by its name.
#[derive(Clone, Copy)]
pub(super) struct Check(pub &'static str);

impl Check {
    pub(super) fn found(self, status: Status, message: impl Into<String>) -> Finding {
        Finding {
            check: self.0,
            status,
            message: message.into(),
            fix: None,
            incomplete: false,
        }
    }

    pub(super) fn pass(self, message: impl Into<String>) -> Finding {
        self.found(Status::Pass, message)
    }

    pub(super) fn skip(self, message: impl Into<String>) -> Finding {
        self.found(Status::Skip, message)
    }

    pub(super) fn fail(self, message: impl Into<String>, fix: String) -> Finding {
        self.found(Status::Fail, message).fixed_by(fix)
    }

    pub(super) fn unread(self, what: &str, error: &dyn std::error::Error) -> Finding {
        self.found(Status::Warn, format!("Cannot read {what}: {error}"))
            .incomplete()
    }
}

impl Finding {
    pub(crate) fn leaves_apply_in_doubt(&self) -> bool {
        self.check == OWNERS.0 && self.status == Status::Warn
    }

    pub(super) fn incomplete(self) -> Self {
        Self {
            incomplete: true,
            ..self
        }
    }

    pub(super) fn fixed_by(self, command: String) -> Self {
        Self {
            fix: Some(command),
            ..self
        }
    }
}
