//! The decision, in order:
//!
//! ```text
//! classify -> preconditions -> prepare the copies -> merge or overwrite -> postconditions -> owners -> patch
//! ```

use std::{borrow::Cow, cell::OnceCell};

use serde_json::Value;

use super::{
    Decision, Facts, Reason, RightToRead, Write,
    classify::{Class, Method, Verb, classify},
    compare::Authors,
    finish::{entries, patch},
    prepare::{Copies, preserve},
    receipts,
    refusal::{Findings, Refusal},
    result::Rewritten,
    rules::{self, Stage, StaleWrite},
    update::{Update, keyed_lists},
};
use crate::engine::{
    merge::merge,
    object::Object as _,
    path::Path,
    registration::{RegisteredClient, RegisteredClientSpec},
    schema::ResourceType,
};

/// Decides on a write as if `registration` were the only one.
pub(crate) fn decide(
    write: &Write,
    resource: &ResourceType,
    registration: &RegisteredClient,
    facts: &Facts,
) -> Decision {
    decide_beside(&[], write, resource, registration, facts)
}

/// The same, with a takeover that leaves the `reserved` paths of other registrations alone.
pub(crate) fn decide_beside(
    reserved: &[Path],
    write: &Write,
    resource: &ResourceType,
    registration: &RegisteredClient,
    facts: &Facts,
) -> Decision {
    let decision = run(reserved, write, resource, &registration.spec, facts);
    decision.unwrap_or_else(Decision::from).by(registration)
}

/// For a write that no enforcing registration covers. A client that is registered for one endpoint can undo its
/// merge through the other, so its receipts still hold. `None` if they leave the write alone.
pub(crate) fn heed_only_receipts(
    write: &Write,
    resource: &ResourceType,
    facts: &Facts,
) -> Option<Decision> {
    let no_choices = RegisteredClientSpec::default();
    let decided =
        (!write.has_other_version()).then(|| run(&[], write, resource, &no_choices, facts))?;
    Some(decided.unwrap_or_else(Decision::from)).filter(|it| it.patches() || it.forces_conflict())
}

fn run(
    reserved: &[Path],
    write: &Write,
    resource: &ResourceType,
    spec: &RegisteredClientSpec,
    facts: &Facts,
) -> Result<Decision, Refusal> {
    let rules = write.rules(resource, spec);
    let keyed_lists = keyed_lists(rules, resource);
    let rewritten = match &write.live {
        Some(live) => rewrite(
            &Update::new(write, live, resource, spec, &keyed_lists),
            facts,
        )?,
        None => None,
    };
    let Some((reason, result)) = entries::hand_over(write, spec, reserved, rewritten)? else {
        return Ok(Decision::new(Reason::NothingToDo));
    };
    let patch = patch::checked(&write.object, &result)?;
    Ok(Decision {
        recomputed: rules.recomputed.clone(),
        ..Decision::rewritten(reason, patch, result)
    })
}

/// `None` if the request can stay as it is.
fn rewrite(update: &Update<'_>, facts: &Facts) -> Result<Option<Rewritten>, Refusal> {
    Ok(match classify(update)? {
        Class::Current => adjust(update, facts)?,
        Class::Unversioned(reason) => Some((reason, with_live_version(update, facts)?)),
        Class::Stale(method) => Some((method.reason(), rebase(update, facts, &method)?)),
    })
}

/// For a write whose version needs no help.
fn adjust(update: &Update<'_>, facts: &Facts) -> Result<Option<Rewritten>, Refusal> {
    let preserved = preserved(update, facts)?;
    let (reason, result) = match &preserved {
        Some(result) => (Reason::Preserved, result),
        None => (Reason::ReceiptUpdated, &update.write.object),
    };
    let marked = receipts::heed(update, facts, result)?;
    Ok(marked.or(preserved).map(|result| (reason, result)))
}

/// Moves a stale write onto the live version, unless a rule or a conflict stops it.
fn rebase(update: &Update<'_>, facts: &Facts, method: &Method) -> Result<Value, Refusal> {
    let stored_base = facts.base.as_ref().filter(|base| update.is_base(base));
    let base = stored_base
        .map(|base| update.at_endpoint(base))
        .transpose()?;
    let sent = update.sides(base.as_deref());
    let verb = match method {
        Method::IgnoreVersion(declared) => Verb::known_apply(update, sent, declared.clone()),
        Method::Merge | Method::Overwrite => Verb::of(update, sent)?,
    };
    let authors = Authors::new(update, sent.base, &facts.between);
    let prepared = OnceCell::new();
    let through_the_rules = || {
        let mut stale = StaleWrite {
            update,
            facts,
            overwrites: *method != Method::Merge,
            verb: &verb,
            authors: &authors,
            stored_base,
            sent,
            copies: sent,
            result: Cow::Borrowed(sent.request),
            edits: OnceCell::new(),
        };
        rules::check(Stage::Precondition, &stale)?;

        let prepare = || Copies::prepare(update, sent.base, &authors);
        let copies = (!stale.overwrites).then(|| prepared.get_or_init(prepare));
        stale.copies = copies.map_or(sent, Copies::as_read);

        stale.result = Cow::Owned(match copies {
            Some(copies) => merged(&stale, copies)?,
            None => with_live_version(update, facts)?,
        });
        rules::check(Stage::Postcondition, &stale)?;

        let result = stale.result.to_mut();
        match method {
            Method::Merge => {
                entries::settle(result, update.write, sent, update.shape, &verb)?;
                receipts::leave(&mut stale)?;
            }
            Method::IgnoreVersion(_) => {
                entries::keep_if_unchanged(result, update.live, update.shape)?
            }
            Method::Overwrite => {}
        }
        rules::check(Stage::Finished, &stale)?;
        Ok(stale.result.into_owned())
    };
    let result = through_the_rules();
    if authors.history.was_missed() {
        return Err(Reason::HistoryUnavailable.into());
    }
    result
}

/// The live object with the client's changes.
fn merged(stale: &StaleWrite<'_>, copies: &Copies<'_>) -> Result<Value, Refusal> {
    let Update { shape, rules, .. } = *stale.update;
    let declared = stale.verb.declared.as_ref();
    merge(copies.to_merge(), shape, rules.same_value, declared).map_err(|mut clashes| {
        clashes.sort_by_key(|clash| clash.kind);
        let first = clashes.first();
        let reason = first.map_or(Reason::BothChanged, |clash| clash.kind.into());
        let locations = clashes.into_iter().map(|clash| clash.location);
        Findings::blaming(locations, &stale.root(), stale.authors).refuse(reason)
    })
}

/// The request, such that the API server stores it.
fn with_live_version(update: &Update<'_>, facts: &Facts) -> Result<Value, Refusal> {
    let mut result = preserved(update, facts)?.unwrap_or_else(|| update.write.object.clone());
    let version = update.live.metadata("resourceVersion").clone();
    result.set_metadata("resourceVersion", Some(version));
    Ok(result)
}

/// The request with the live values and owners at its preserved paths, if that differs.
fn preserved(update: &Update<'_>, facts: &Facts) -> Result<Option<Value>, Refusal> {
    let (sides, shape) = (update.sides(None), update.shape);
    let goes = preserve::Emptied::Goes;
    let restored = preserve::restore(&update.preserved, sides.request, sides.live, shape, goes);
    let Cow::Owned(mut result) = restored else {
        return Ok(None);
    };
    // The answer to a write shows the stored object, and so the preserved values.
    if facts.right_to_read == RightToRead::Missing {
        return Err(Reason::NotReadable.into());
    }
    entries::settle(
        &mut result,
        update.write,
        sides,
        shape,
        &Verb::of(update, sides)?,
    )?;
    Ok(Some(result))
}
