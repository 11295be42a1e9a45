//! What ends a conflict.

/// Whose value should win where the evidence does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Keep {
    /// The deploy overwrites the other writer's value
    Manifest,
    /// The deploy passes, and leaves the other writer's value as it is
    Live,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cure {
    Force,
    TakeOver,
    Yield,
    /// `kubernetes_manifest` fails if the stored value is not the planned one, so it cannot yield. But it
    /// can be told to plan the live value.
    Compute,
    /// Only the user knows whose value should win.
    Ask,
    /// The cure would also decide another conflict, which is not settled.
    Wait,
    /// The deploy will still fail.
    Blocked(Obstacle),
}

/// Why nothing that we can offer ends a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("the 409 is right, and two writers would undo each other's work")]
    Rightful,
    #[error("the object is a lock, where the 409 is what keeps two holders apart")]
    Lock,
    #[error("no registration can cover this object or name this client")]
    OutOfReach,
    #[error("the API server calls no webhook for this kind, so nothing could keep the live value")]
    NoWebhook,
    #[error("that manager applies too, and yield leaves such a conflict alone")]
    Applies,
    #[error("no setting can name just that field")]
    Path,
    #[error("yield would hold back the whole schema of every later deploy")]
    Schema,
    #[error("yield would cover the list's other items too, and so keep a value that should change")]
    Neighbour,
    #[error("the tool draws a new manager name for each try at a create, and yield goes by name")]
    NewName,
    #[error("a registration yields it already")]
    Yielded,
    #[error("a trial on the live object shows that yield would leave the conflict")]
    Trial,
}

impl Cure {
    /// Whether the deploy gets past the conflict once the advice is followed.
    pub(crate) fn passes(self) -> bool {
        matches!(
            self,
            Self::Force | Self::TakeOver | Self::Yield | Self::Compute
        )
    }

    /// For a table.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Force => "force",
            Self::TakeOver => "formerManagers",
            Self::Yield => "yield",
            Self::Compute => "computed_fields",
            Self::Ask => "ask",
            Self::Wait => "wait",
            Self::Blocked(_) => "none",
        }
    }
}
