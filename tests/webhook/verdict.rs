//! Sends a test's decisive write as the registered client, and checks what its outcome implies.

use crate::prelude::*;

impl Scene {
    /// The write would get a 409 without deconflict, and succeeds in silence. Returns the result.
    #[track_caller]
    pub fn merges(&self, write: &Write) -> Value {
        write.send_as(&self.other.dry_run()).conflict();
        self.send(write, &["Rebased"]).without_warnings().ok()
    }

    /// The write keeps its 409, and a warning that contains all of `why` explains it.
    #[track_caller]
    pub fn conflicts(&self, write: &Write, why: &[&str]) {
        self.refused(write, &["Conflict"])
            .warns(&[&["deconflict: Conflict"], why].concat());
    }

    /// The write keeps its 409 because deconflict does not cover it.
    #[track_caller]
    pub fn skips(&self, write: &Write) {
        self.refused(write, &["Skipped"]).without_warnings();
    }

    /// An apply that needs no merge succeeds. Returns the result.
    #[track_caller]
    pub fn applies(&self, write: &Write) -> Value {
        self.send(write, &["Unchanged", "Normalized"])
            .without_warnings()
            .ok()
    }

    /// The API server itself refuses an apply, because `manager` owns one of its fields.
    #[track_caller]
    pub fn is_blocked_by(&self, write: &Write, manager: &str) {
        let reply = self.refused(write, &["Conflict", "Skipped"]);
        assert!(
            reply.message().contains(&format!("with \"{manager}\"")),
            "{reply}"
        );
    }

    #[track_caller]
    pub fn refused(&self, write: &Write, outcomes: &[&str]) -> Reply {
        let before = self.live(&write.target);
        let reply = self.send(write, outcomes).conflict();
        assert_eq!(
            self.live(&write.target),
            before,
            "a refused write changes nothing"
        );
        reply
    }

    /// Rehearses the write as a dry run, which has to get the same answer and change nothing.
    #[track_caller]
    pub fn send(&self, write: &Write, _outcomes: &[&str]) -> Reply {
        let before = self.live(&write.target);
        let rehearsal = write.send_as(&self.client.dry_run());
        assert_eq!(version(&self.live(&write.target)), version(&before));
        let reply = write.send_as(&self.client);
        assert_eq!(
            (rehearsal.code, &rehearsal.warnings),
            (reply.code, &reply.warnings),
            "the dry run got {rehearsal}\nbut the write got {reply}"
        );
        reply
    }
}
