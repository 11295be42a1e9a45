//! Evidence in a tool's error output, as people paste it.

mod conflicts;
mod mention;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use serde_json::Value;

pub(crate) use self::mention::Mention;
use self::tools::{Around, Hosts};
use super::{
    InvolvedObject, LeftOut, Survey,
    audit::{self, APPLY_FAILED, STALE},
    naming, noise, settle,
};
use crate::{
    diagnose::rivals::{Apply, Rival, fields},
    engine::{
        ownership::entries,
        path::Path,
        registration::{OWN_NAME, opted_out, passes_webhooks},
        routing::GUARD_ENTRY,
    },
};

const MAX_MEBIBYTES: u64 = 16;
const MAX_FAILURES: usize = 500;
/// How far before a message its tool names the object.
const CONTEXT_BYTES: usize = 2000;
const CANNOT_FULFIL: &str = "Operation cannot be fulfilled on ";

/// One write that got a 409.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Failure {
    pub object: Mention,
    /// The field manager that the tool names, or else its usual one.
    pub manager: Option<String>,
    /// Empty for a stale write.
    pub rivals: Vec<Rival>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Output {
    pub failures: BTreeSet<Failure>,
    /// How many refused applies list fewer fields than they announce.
    pub broken: u64,
    /// Whether an apply failed because the entry that fails closed did.
    pub has_outage: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("it is larger than the limit of {MAX_MEBIBYTES} MiB; give only the failed step")]
    Size,
    #[error("it has more than {MAX_FAILURES} different conflicts; give only the failed step")]
    Count,
    #[error("it holds a NUL, as UTF-16 without a byte order mark does; save the file as UTF-8")]
    Encoding,
}

/// The object of a failure, with what the cluster showed of it.
pub(crate) struct Located {
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
    pub object: Option<Value>,
    pub manifest: Option<Value>,
}

pub(crate) fn read(input: impl Read) -> Result<Output, ReadError> {
    let mut bytes = Vec::new();
    let most = MAX_MEBIBYTES << 20;
    if audit::open(input)?.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(ReadError::Size);
    }
    // UTF-16 without its mark is full of these.
    if bytes.contains(&0) {
        return Err(ReadError::Encoding);
    }
    let [by_words, anywhere] = text::readings(&String::from_utf8_lossy(&bytes));
    // A wrong reading loses messages, or makes two of one, or puts a space into a name.
    let merit = |(output, score): &(Output, usize)| {
        let rivals = output.failures.iter().flat_map(|failure| &failure.rivals);
        let spaced = rivals.filter(|rival| rival.manager.contains(' ')).count();
        (*score, Reverse(output.failures.len()), Reverse(spaced))
    };
    let (first, second) = (scan(&by_words)?, scan(&anywhere)?);
    let has_outage = first.0.has_outage || second.0.has_outage;
    let best = if merit(&second) > merit(&first) {
        second.0
    } else {
        first.0
    };
    Ok(Output { has_outage, ..best })
}

/// Also gives how much of the text made sense, to choose between two readings.
fn scan(text: &str) -> Result<(Output, usize), ReadError> {
    let mut starts = Vec::from_iter(text.match_indices(APPLY_FAILED));
    starts.extend(text.match_indices(CANNOT_FULFIL));
    starts.sort_unstable();
    let hosts = Hosts::in_text(text);
    let (mut output, mut score, mut previous) = (Output::default(), 0, 0);
    output.has_outage = text.contains(GUARD_ENTRY);
    for (index, &(start, opening)) in starts.iter().enumerate() {
        let end = starts.get(index + 1).map_or(text.len(), |(next, _)| *next);
        let from = text.ceil_char_boundary(start.saturating_sub(CONTEXT_BYTES));
        let around = Around {
            before: &text[from.max(previous)..start],
            after: &text[start + opening.len()..end],
        };
        previous = start;
        let (mut object, manager) = hosts.identify(around);
        let mut rivals = Vec::new();
        if opening == CANNOT_FULFIL {
            let Some(stale) = stale_object(around, object) else {
                continue;
            };
            object = stale;
        } else if around.before.ends_with("next time you apply. Error: ") {
            // kubectl only warns that it could not migrate its annotation.
            continue;
        } else {
            let conflicts = conflicts::read(around.after);
            if !conflicts.is_whole {
                output.broken += 1;
                continue;
            }
            let group = conflicts.api_version.map(mention::group_of);
            object.group = object.group.or(group.map(str::to_owned));
            rivals = conflicts.rivals;
        }
        let object = object.checked();
        let known = [
            &object.group,
            &object.kind,
            &object.namespace,
            &object.name,
            &manager,
        ];
        score += 1 + known.iter().filter(|part| part.is_some()).count();
        output.failures.insert(Failure {
            object,
            manager,
            rivals,
        });
        if output.failures.len() > MAX_FAILURES {
            return Err(ReadError::Count);
        }
    }
    // A summary repeats a conflict without its object.
    let named = output.failures.iter().filter(|it| it.object.name.is_some());
    let named: BTreeSet<_> = named
        .map(|it| (it.manager.clone(), it.rivals.clone()))
        .collect();
    output.failures.retain(|it| {
        it.object.name.is_some() || !named.contains(&(it.manager.clone(), it.rivals.clone()))
    });
    Ok((output, score))
}

/// `deployments.apps "web": the object has been modified`
fn stale_object(around: Around<'_>, by_tool: Mention) -> Option<Mention> {
    let (resource, rest) = around.after.split_once(" \"")?;
    let (name, rest) = rest.split_once("\": ")?;
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    let logged = || audit::namespace_in(around.before, name).map(str::to_owned);
    rest.starts_with(STALE).then(|| Mention {
        group: Some(group.to_owned()),
        kind: Some(plural.to_owned()),
        namespace: by_tool.namespace.or_else(logged),
        name: Some(name.to_owned()),
    })
}

impl Failure {
    /// Whether each rival owns its fields in this object.
    pub(crate) fn fits(&self, object: &Value) -> bool {
        self.rivals
            .iter()
            .all(|rival| exact(rival, object).is_some())
    }

    /// The same conflict, less the fields at or below `paths`.
    pub(crate) fn without(&self, paths: &[&Path]) -> Self {
        // A message does not show where a key with dots begins.
        let is_among = |path: &Path| {
            (paths.iter()).any(|it| it.holds(path) || fields::dotted(it) == fields::dotted(path))
        };
        let mut rest = self.clone();
        for rival in &mut rest.rivals {
            rival.paths.retain(|path| !is_among(path));
        }
        rest
    }

    /// The managers that have applied to `object`, and may be the one that was refused.
    pub(crate) fn appliers<'a>(&self, object: &'a Value) -> Vec<&'a str> {
        let is_rival = |name| (self.rivals.iter()).any(|it| it.is_apply && it.manager == name);
        let applied = entries(object).filter(|it| it.is_apply() && it.subresource().is_empty());
        let names = applied.map(|entry| entry.manager());
        names
            .filter(|&name| name != OWN_NAME && !is_rival(name))
            .collect()
    }

    /// What can be said although the object or the client's manager is not known.
    pub(crate) fn advice(&self) -> Vec<String> {
        let resource = self.object.guessed_resource().unwrap_or_default();
        let apply = Apply {
            manager: self.manager.as_deref().unwrap_or_default(),
            group: self.object.group.as_deref().unwrap_or_default(),
            resource: &resource,
            object: None,
            manifest: None,
        };
        let explain = |rival| {
            let standing = apply.standing(rival);
            let cure = standing.cure(apply.group, rival);
            settle::explain(&self.object.to_string(), rival, standing, cure)
        };
        self.rivals.iter().flat_map(explain).collect()
    }
}

/// `rival` with its paths as the object's entries spell them; `None` if it lacks one there.
pub(super) fn exact(rival: &Rival, object: &Value) -> Option<Rival> {
    let owned = rival
        .entries(object)
        .flat_map(|it| Rival::of_entry(it).paths);
    let owned: BTreeMap<_, _> = owned.map(|path| (fields::dotted(&path), path)).collect();
    let paths = (rival.paths.iter()).map(|path| owned.get(&fields::dotted(path)).cloned());
    Some(Rival {
        paths: paths.collect::<Option<_>>()?,
        ..rival.clone()
    })
}

impl Survey {
    /// `user` is `None` if nobody knows it. `manager` matters only to a refused apply.
    pub(crate) fn add_failure(
        &mut self,
        failure: &Failure,
        at: &Located,
        user: Option<&str>,
        manager: &str,
    ) {
        self.is_pasted = true;
        let user = user.unwrap_or(naming::PLACEHOLDER);
        let place = InvolvedObject {
            group: &at.group,
            resource: &at.resource,
            subresource: "",
            namespace: at.namespace.as_deref(),
            name: &at.name,
        };
        let copies = Vec::from_iter(&at.object);
        let outcome = if self.is_exempt(place, &copies) || at.object.iter().any(opted_out) {
            Err(LeftOut::Exempt)
        } else if !naming::is_nameable_user(user) {
            Err(LeftOut::Unnameable)
        } else if !failure.rivals.is_empty() {
            let spelt = |rival| at.object.as_ref().and_then(|object| exact(rival, object));
            let rivals = failure
                .rivals
                .iter()
                .map(|it| spelt(it).unwrap_or_else(|| it.clone()));
            let apply = Apply {
                manifest: at.manifest.as_ref(),
                ..place.apply(manager, at.object.as_ref())
            };
            self.add_refused_apply(user, place, apply, rivals.collect())
        } else if passes_webhooks(place.group) && noise::can_help(place.group, place.resource) {
            self.evidence_of(user).add_stale_write(place);
            Ok(())
        } else {
            Err(LeftOut::OutOfReach)
        };
        if let Err(cause) = outcome {
            *self.left_out.entry(cause).or_default() += 1;
        }
    }
}
