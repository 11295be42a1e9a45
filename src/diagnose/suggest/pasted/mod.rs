//! Evidence in a tool's error output, as people paste it.

mod mention;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Read};

use serde_json::Value;

pub(crate) use self::mention::Mention;
use self::tools::{Around, Hosts};
use super::{
    audit,
    message::{self, APPLY_FAILED, STALE},
};
use crate::{
    diagnose::advice::{Rival, Tool, names},
    engine::{ownership::entries, registration::OWN_NAME, routing::GUARD_ENTRY},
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
    pub tool: Tool,
    /// The field manager that the tool names, or else its usual one.
    pub manager: Option<String>,
    /// Empty for a stale write.
    pub rivals: Vec<Rival>,
    /// Whether it names no object and came more than once, so that it may stand for several.
    pub is_repeated: bool,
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
    Unreadable(#[from] io::Error),
    #[error("it is larger than the limit of {MAX_MEBIBYTES} MiB; give only the failed step")]
    TooLarge,
    #[error("it has more than {MAX_FAILURES} different conflicts; give only the failed step")]
    TooManyConflicts,
    #[error("it holds a NUL, as UTF-16 without a byte order mark does; save the file as UTF-8")]
    NotText,
}

pub(crate) fn read(input: impl Read) -> Result<Output, ReadError> {
    let mut bytes = Vec::new();
    let most = MAX_MEBIBYTES << 20;
    if audit::open(input)?.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(ReadError::TooLarge);
    }
    // UTF-16 without its mark is full of these.
    if bytes.contains(&0) {
        return Err(ReadError::NotText);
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
    let mut seen = BTreeSet::new();
    output.has_outage = text.contains(GUARD_ENTRY);
    for (index, &(start, opening)) in starts.iter().enumerate() {
        let end = starts.get(index + 1).map_or(text.len(), |(next, _)| *next);
        let from = text.ceil_char_boundary(start.saturating_sub(CONTEXT_BYTES));
        let around = Around {
            before: &text[from.max(previous)..start],
            after: &text[start + opening.len()..end],
        };
        previous = start;
        let (mut object, tool, manager) = hosts.identify(around, opening == CANNOT_FULFIL);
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
            let conflicts = message::read(around.after);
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
        let mut failure = Failure {
            object,
            tool,
            manager,
            rivals,
            is_repeated: false,
        };
        output.failures.remove(&failure);
        failure.is_repeated = failure.object.name.is_none() && !seen.insert(failure.clone());
        output.failures.insert(failure);
        if output.failures.len() > MAX_FAILURES {
            return Err(ReadError::TooManyConflicts);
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
    // It also repeats a stale write without its namespace.
    let placed = output
        .failures
        .iter()
        .filter(|it| it.object.namespace.is_some());
    let placed =
        BTreeSet::from_iter(placed.map(|it| (it.object.kind.clone(), it.object.name.clone())));
    output.failures.retain(|it| {
        let key = (it.object.kind.clone(), it.object.name.clone());
        !it.rivals.is_empty() || it.object.namespace.is_some() || !placed.contains(&key)
    });
    Ok((output, score))
}

/// `deployments.apps "web": the object has been modified`
fn stale_object(around: Around<'_>, by_tool: Mention) -> Option<Mention> {
    let (resource, rest) = around.after.split_once(" \"")?;
    let (name, rest) = rest.split_once("\": ")?;
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    let logged = || namespace_in(around.before, name).map(str::to_owned);
    rest.starts_with(STALE).then(|| Mention {
        group: Some(group.to_owned()),
        kind: Some(plural.to_owned()),
        namespace: by_tool.namespace.or_else(logged),
        name: Some(name.to_owned()),
        ..by_tool
    })
}

/// The message has no namespace, but loggers add `namespace=shop`, its like in JSON, or `shop/web`.
fn namespace_in<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let is_outside = |it: char| !it.is_ascii_alphanumeric() && !"-*".contains(it);
    let keys = ["namespace\":", "namespace="];
    match keys.iter().find_map(|key| line.split_once(key)) {
        Some((_, rest)) => rest.trim_start_matches([' ', '"']).split(is_outside).next(),
        None => line.split([' ', '"', '=', '[', ']']).find_map(|word| {
            let (namespace, object) = word.trim_end_matches([':', ',']).split_once('/')?;
            (object == name).then_some(namespace)
        }),
    }
}

impl Failure {
    /// Its rivals with their fields as `object` spells them. `None` if one does not claim them there.
    pub(crate) fn rivals_in(&self, object: &Value) -> Option<Vec<Rival>> {
        self.rivals
            .iter()
            .map(|it| it.confirmed_by(object))
            .collect()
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

    /// The tool's usual manager, unless the evidence shows that it wrote under another.
    pub(crate) fn likely_manager(&self, object: Option<&Value>) -> Option<&str> {
        let usual = self.manager.as_deref()?;
        // No apply conflicts with its own last one, and Helm migrates its updates too.
        let is_own = |it: &Rival| {
            it.manager == usual
                && it.subresource.is_empty()
                && (it.is_apply || usual == names::HELM)
        };
        let appliers = object.map_or_else(Vec::new, |it| self.appliers(it));
        // A generated name is in the error, and a release of Helm 3 has only updates.
        let has_written = object.is_some_and(|it| entries(it).any(|it| it.manager() == usual));
        let is_likely = appliers.is_empty() || has_written || names::is_generated(usual);
        (is_likely && !self.rivals.iter().any(is_own)).then_some(usual)
    }
}
