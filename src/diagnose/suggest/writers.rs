//! Who wrote under which field manager, and when. `managedFields` name no users, but a log does.

use std::collections::BTreeMap;

use super::record::Client;
use crate::diagnose::advice::names;

const MAX_MANAGERS: usize = 10_000;
const MAX_USERS: usize = 16;

/// An event's time, if the log has one, and its place in the log.
type Moment = (String, u64);

#[derive(Default)]
pub(super) struct Writers {
    by_manager: BTreeMap<String, Writes>,
    events: u64,
}

#[derive(Default)]
struct Writes {
    /// Each user's first try, and whether any of its writes was stored.
    users: BTreeMap<String, (Moment, bool)>,
    last_stored: Moment,
}

impl Writers {
    pub(super) fn add(&mut self, user: &str, manager: &str, time: &str, is_stored: bool) {
        self.events += 1;
        let fits = self.by_manager.len() < MAX_MANAGERS || self.by_manager.contains_key(manager);
        if !fits || !names::is_nameable(manager) || user.len().max(time.len()) > 1024 {
            return;
        }
        let now = (time.to_owned(), self.events);
        let writes = self.by_manager.entry(manager.to_owned()).or_default();
        if let Some((first, has_stored)) = writes.users.get_mut(user) {
            *has_stored |= is_stored;
            if now < *first {
                first.clone_from(&now);
            }
        } else if writes.users.len() < MAX_USERS {
            writes
                .users
                .insert(user.to_owned(), (now.clone(), is_stored));
        }
        if is_stored && now > writes.last_stored {
            writes.last_stored = now;
        }
    }

    /// Whether the client wrote as `earlier`, and nobody has since it first tried as `later`.
    pub(super) fn was_renamed(&self, client: &Client, earlier: &str, later: &str) -> bool {
        let Client::User(user) = client else {
            return false;
        };
        let of_user = |manager| {
            let writes = self.by_manager.get(manager)?;
            Some((writes.users.get(user)?, &writes.last_stored))
        };
        let both = of_user(earlier).zip(of_user(later));
        !names::is_by_hand(earlier)
            && both.is_some_and(|(((_, wrote), last), ((first, _), _))| *wrote && last < first)
    }
}
