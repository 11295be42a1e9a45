//! Who made the changes since the base: the client itself, or another writer?
//!
//! Only `managedFields` can tell, so writers are told apart by their field manager. An update takes
//! each field whose value it changes. One that removes a field leaves no trace of its writer.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeSet};

use serde_json::Value;

use super::{History, Place};
use crate::engine::{
    decision::{Between, Write, update::Update},
    ownership::{Changes, Entry, FieldSet, Owners, UNNAMED_MANAGER, entries},
    path::Trail,
    registration::OWN_NAME,
    schema::Shape,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    Client,
    Other,
    /// The entries do not say. Each rule assumes whichever keeps the 409.
    Unknown,
}

impl Author {
    /// The author of several changes together.
    fn of_all(authors: impl IntoIterator<Item = Self>) -> Self {
        let agree = |a, b| if a == b { a } else { Self::Unknown };
        authors.into_iter().reduce(agree).unwrap_or(Self::Unknown)
    }

    fn short_of_client(self) -> Self {
        if self == Self::Client {
            Self::Unknown
        } else {
            self
        }
    }
}

pub(crate) struct Authors<'a> {
    write: &'a Write,
    base: &'a Value,
    live: &'a Value,
    shape: Shape<'a>,
    pub history: History<'a>,
    /// Finding it can take a diff, and most merges never ask.
    manager: OnceCell<Option<&'a str>>,
    base_time: OnceCell<Option<&'a str>>,
    latest_rival: OnceCell<Option<&'a str>>,
    /// What each write since the base changed, and whose it was.
    writes: OnceCell<Vec<(Changes, Author)>>,
    suspects: OnceCell<BTreeSet<&'a str>>,
}

impl<'a> Authors<'a> {
    pub(crate) fn new(update: &'a Update<'a>, base: &'a Value, between: &'a Between) -> Self {
        Self {
            write: update.write,
            base,
            live: update.live,
            shape: update.shape,
            history: History::new(update, between),
            manager: OnceCell::new(),
            base_time: OnceCell::new(),
            latest_rival: OnceCell::new(),
            writes: OnceCell::new(),
            suspects: OnceCell::new(),
        }
    }

    /// Whether `entry` is surely the client's.
    pub(crate) fn is_client(&self, entry: Entry<'_>) -> bool {
        self.manager() == Some(entry.manager())
    }

    /// Whether `entry` is the client's, or is likely to be. A request that sets no new value and sends
    /// no `fieldManager` has no name. Writers look after their own fields, so the client is then taken
    /// for an owner of what it removes, or else for any writer to this endpoint.
    pub(crate) fn may_be_client(&self, entry: Entry<'_>) -> bool {
        let suspects = self.suspects.get_or_init(|| {
            if let Some(name) = self.manager() {
                return [name].into();
            }
            let removed = Changes::between(self.base, &self.write.object, self.shape).removed;
            if removed.is_empty() {
                self.rivals().map(Entry::manager).collect()
            } else {
                owners_of(self.base, &removed).map(Entry::manager).collect()
            }
        });
        suspects.contains(entry.manager())
    }

    /// Who seems to have made the last change at a place that differs between the base and the live
    /// object. A rule that needs proof asks [`Self::of_every_change`].
    pub(crate) fn of(&self, place: &Place<'_>) -> Author {
        if place.live_owners.are_of_whole_list {
            // The owner wrote the list last, but anyone who wrote before may have changed this item.
            return match self.behind(&place.live_owners) {
                Author::Client if !self.rivals_rest() => Author::Unknown,
                last => last,
            };
        }
        if place.values.live.is_some() {
            return self.behind(&place.live_owners);
        }
        // A zero that someone set may show as absent, and yet have an owner. A Scale omits a zero too.
        if place.live_owners.entries().next().is_some() || self.write.is_scale() {
            return self.behind(&place.live_owners).short_of_client();
        }
        // Anyone may have removed it. Writers look after their own fields, so it is put down to its
        // last owner, but to the client only if nobody else is known to write here.
        match self.behind(&place.base_owners) {
            Author::Other if !place.base_owners.are_of_whole_list => Author::Other,
            _ if self.is_alone()
                && place
                    .base_owners
                    .entries()
                    .all(|entry| self.is_client(entry)) =>
            {
                Author::Client
            }
            _ => Author::Unknown,
        }
    }

    /// Who provably made all the changes at `place` since the base.
    pub(crate) fn of_every_change(&self, place: &Place<'_>, trail: &Trail<'_>) -> Author {
        if self.manager().is_none() {
            return Author::Unknown;
        }
        if self.history.is_assumed() {
            return self.of_last_changes(place);
        }
        let path = &trail.location().elements;
        let touches = |(changes, _): &&(Changes, _)| {
            changes.written.overlaps(path) || changes.removed.overlaps(path)
        };
        let writes = self.writes.get_or_init(|| self.writes_since_base());
        Author::of_all(writes.iter().filter(touches).map(|(_, author)| *author))
    }

    fn of_last_changes(&self, place: &Place<'_>) -> Author {
        let mut authors = Vec::new();
        let is_unchanged = |place: &Place<'_>| !place.is_changed_meanwhile();
        place.walk(&Trail::Root, is_unchanged, &mut |value, _| {
            authors.extend(value.is_changed_meanwhile().then(|| self.of(value)));
        });
        Author::of_all(authors)
    }

    /// A write owns each value that it set. One that only removed some shows no writer.
    fn writes_since_base(&self) -> Vec<(Changes, Author)> {
        let write = |before: &Value, after: &Value| {
            let changes = Changes::between(before, after, self.shape);
            let author = if !changes.written.is_empty() {
                self.among(owners_of(after, &changes.written))
            } else if self.is_alone()
                && self.among(owners_of(before, &changes.removed)) == Author::Client
            {
                Author::Client
            } else {
                Author::Unknown
            };
            (changes, author)
        };
        let between = self.history.at_endpoint().map(Cow::Owned);
        let mut before = Cow::Borrowed(self.base);
        let each = between.chain([Cow::Borrowed(self.live)]).map(|after| {
            let written = write(&before, &after);
            before = after;
            written
        });
        each.collect()
    }

    /// Whether nobody else is known to write to this endpoint. A Scale shows only the owners of its replicas,
    /// so nobody is ever known to be alone there.
    pub(crate) fn is_alone(&self) -> bool {
        self.manager().is_some() && !self.write.is_scale() && self.latest_rival().is_none()
    }

    /// Whether no other writer to this endpoint has written since the base.
    fn rivals_rest(&self) -> bool {
        let base_time = self
            .base_time
            .get_or_init(|| entries(self.base).map(Entry::time).max());
        self.latest_rival()
            .is_none_or(|time| Some(time) < *base_time)
    }

    fn latest_rival(&self) -> Option<&'a str> {
        *self
            .latest_rival
            .get_or_init(|| self.rivals().map(Entry::time).max())
    }

    fn behind(&self, owners: &Owners<'_>) -> Author {
        self.among(owners.entries())
    }

    fn among<'e>(&self, entries: impl Iterator<Item = Entry<'e>>) -> Author {
        Author::of_all(entries.map(|entry| match self.manager() {
            Some(name) if name == entry.manager() => Author::Client,
            Some(_) if entry.names_its_writer() => Author::Other,
            _ => Author::Unknown,
        }))
    }

    /// The entries of others who write to this endpoint. One that stands for several writers has
    /// lost their subresources, so it counts for every endpoint.
    fn rivals(&self) -> impl Iterator<Item = Entry<'a>> {
        entries(self.live).filter(|entry| {
            (entry.subresource() == self.write.subresource || !entry.names_its_writer())
                && entry.manager() != OWN_NAME
                && !self.is_client(*entry)
        })
    }

    /// The client's field manager. The API server passes it on only if the client sent it as a
    /// parameter; one that was taken from the User-Agent has to be read off the request.
    pub(crate) fn manager(&self) -> Option<&'a str> {
        *self.manager.get_or_init(|| {
            let sent = self.write.field_manager.as_deref();
            sent.or_else(|| self.owner_of_new_values())
                .filter(|name| *name != UNNAMED_MANAGER)
        })
    }

    /// Each value that differs from the live one now belongs to the writer. A value that an earlier
    /// webhook changed keeps its old owner, so two names prove nothing.
    fn owner_of_new_values(&self) -> Option<&'a str> {
        let request = &self.write.object;
        let written = Changes::between(self.live, request, self.shape).written;
        let has_written = |entry: &Entry<'_>| {
            !entry.is_apply()
                && entry.names_its_writer()
                && entry.subresource() == self.write.subresource
                && entry
                    .fields_within(&written)
                    .is_ok_and(|fields| !fields.is_empty())
        };
        let mut names: BTreeSet<_> = entries(request)
            .filter(has_written)
            .map(Entry::manager)
            .collect();
        names.pop_first().filter(|_| names.is_empty())
    }
}

/// The entries of `version` that own any of `paths`, or that cannot be read.
fn owners_of<'v>(version: &'v Value, paths: &FieldSet) -> impl Iterator<Item = Entry<'v>> {
    entries(version).filter(|entry| {
        !entry
            .fields_within(paths)
            .is_ok_and(|fields| fields.is_empty())
    })
}
