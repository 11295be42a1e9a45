//! The `matchConditions` expression: who writes, and whether there is work to do.
//!
//! An expression that fails skips the webhook in silence, so every field that may be absent is
//! read as an optional.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    cel::{self, SUBRESOURCE},
    receipts,
};
use crate::engine::{
    object::LAST_APPLIED,
    ownership::Mark,
    path::{Path, Segment},
    registration::{
        Mode, OWN_NAME, Ownership, RegisteredClientSpec, ResourceRule, StaleWrites, Strategy,
    },
    schema::ResourceType,
};

pub(super) const IS_UPDATE: &str = "request.operation == 'UPDATE'";
const SENT_VERSION: &str = "object.metadata.?resourceVersion.orValue('')";
const ENDPOINT: &str = "request.resource.group + '/' + request.resource.resource + '/' + request.?subResource.orValue('')";
/// CEL limits the depth of an expression. Cutting a path short compares a larger value, which can
/// only cause a needless call, never miss one.
const MAX_DEPTH: usize = 16;

/// Each test for work, with the subjects that it is for.
#[derive(Default)]
pub(super) struct Clauses(BTreeMap<String, Subjects>);

#[derive(Clone, Default)]
struct Subjects {
    users: BTreeSet<String>,
    groups: BTreeSet<String>,
}

type Endpoint<'a> = (&'a ResourceType, &'a str);

impl Clauses {
    pub(super) fn of(spec: &RegisteredClientSpec, endpoints: &[Endpoint<'_>]) -> Self {
        let mut tests = version_tests(spec, endpoints);
        // Registrations share an entry, so these tests also see resources that this one does not cover.
        // There the work would never be done, and every write would cause a call. So they name theirs.
        let objects = format!(
            "{} && {SUBRESOURCE} != 'scale'",
            is_named(&spec.resources, endpoints)
        );
        if let Some(ownership) = spec.takeover() {
            // The second is the same for many registrations, which then share it.
            tests.push(format!("{objects} && {}", has_entries_to_take(ownership)));
            tests.push(format!("{objects} && {}", has_anchor_to_move()));
        }
        if !spec.preserve.is_empty() {
            let changes = cel::any(spec.preserve.iter().map(changes));
            tests.push(format!("{IS_UPDATE} && {objects} && {changes}"));
        }
        let pinned: Vec<_> = endpoints
            .iter()
            .copied()
            .filter(|(resource, subresource)| {
                *subresource == "scale"
                    && spec
                        .preserve
                        .iter()
                        .any(|path| path.contains(&resource.replicas_fields()))
            })
            .collect();
        if !pinned.is_empty() {
            tests.push(format!(
                "{} && object.?spec != oldObject.?spec",
                is_one_of(&pinned)
            ));
        }

        // Another registration in the same entry may route Secrets.
        if spec.leaves_out("", "secrets") {
            for test in &mut tests {
                *test = format!("{test} && {ENDPOINT} != '/secrets/'");
            }
        }

        let mut subjects = Subjects::default();
        for subject in &spec.subjects {
            match subject.user_name() {
                Some(name) => subjects.users.insert(name.into_owned()),
                None => subjects.groups.insert(subject.name.clone()),
            };
        }
        Self(
            tests
                .into_iter()
                .map(|test| (test, subjects.clone()))
                .collect(),
        )
    }

    pub(super) fn extend(&mut self, other: Self) {
        for (test, subjects) in other.0 {
            self.0.entry(test).or_default().extend(subjects);
        }
    }

    pub(super) fn expression(&self) -> String {
        if self.0.len() == 1 {
            self.any()
        } else {
            self.guarded()
        }
    }

    /// `None` if a group is among the subjects, since any user may be in it.
    pub(super) fn users(&self) -> Option<BTreeSet<String>> {
        let everyone = self.everyone();
        everyone.groups.is_empty().then_some(everyone.users)
    }

    /// As [`Self::expression`] for its own subjects, and true for all others.
    pub(super) fn expression_for_subjects(&self) -> String {
        format!("!{} || {}", self.everyone().expression(), self.any())
    }

    /// Whether `others` have each of these tests for each of its subjects.
    pub(super) fn is_within(&self, others: &Self) -> bool {
        self.0.iter().all(|(test, own)| {
            let theirs = others.0.get(test);
            theirs.is_some_and(|it| {
                own.users.is_subset(&it.users) && own.groups.is_subset(&it.groups)
            })
        })
    }

    /// The length of the tests that `others` have too, and that are written only once.
    pub(super) fn length_shared_with(&self, others: &Self) -> usize {
        let shared = self.0.keys().filter(|test| others.0.contains_key(*test));
        shared.map(String::len).sum()
    }

    /// The most that these clauses add to an expression which they share with others.
    pub(super) fn length(&self) -> usize {
        self.guarded().len()
    }

    fn any(&self) -> String {
        cel::any(
            self.0
                .iter()
                .map(|(test, subjects)| format!("{} && {test}", subjects.expression())),
        )
    }

    /// Most writers are not registered, and would pay for every clause. So one list of all subjects
    /// comes first.
    fn guarded(&self) -> String {
        format!("{} && {}", self.everyone().expression(), self.any())
    }

    fn everyone(&self) -> Subjects {
        let mut everyone = Subjects::default();
        self.0
            .values()
            .for_each(|subjects| everyone.extend(subjects.clone()));
        everyone
    }
}

impl Subjects {
    fn extend(&mut self, other: Self) {
        self.users.extend(other.users);
        self.groups.extend(other.groups);
    }

    fn expression(&self) -> String {
        let (users, groups) = (cel::list(&self.users), cel::list(&self.groups));
        let by_name = format!("request.userInfo.username in {users}");
        let by_group = format!("request.userInfo.?groups.orValue([]).exists(g, g in {groups})");
        let terms = [(by_name, &self.users), (by_group, &self.groups)];
        cel::any(
            terms
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(term, _)| term),
        )
    }
}

/// Whether a merge at this endpoint can leave a receipt, after which its client's fresh writes need a review.
pub(super) fn leaves_receipts(
    spec: &RegisteredClientSpec,
    resource: &ResourceType,
    subresource: &str,
) -> bool {
    let mut rules = spec.rules_at(resource, subresource);
    spec.mode == Mode::Enforce
        && subresource != "scale"
        && rules.any(|rule| spec.stale_writes_of(rule).strategy == Strategy::Merge)
}

/// Each finds writes whose version the registration may have to replace, with a newer or an older one.
fn version_tests(spec: &RegisteredClientSpec, endpoints: &[Endpoint<'_>]) -> Vec<String> {
    let those_that = |choose: fn(&StaleWrites) -> bool| -> Vec<_> {
        let is_chosen = |(resource, subresource): &Endpoint<'_>| {
            let mut rules = spec.rules_at(resource, subresource);
            rules.any(|rule| choose(spec.stale_writes_of(rule)))
        };
        endpoints.iter().copied().filter(is_chosen).collect()
    };
    let under = |choose: fn(&StaleWrites) -> bool| {
        let rules = spec.resources.iter();
        let chosen = rules.filter(|rule| choose(spec.stale_writes_of(rule)));
        let (exact, named) = (those_that(choose), Vec::from_iter(chosen.cloned()));
        // An earlier rule may take an endpoint from a chosen one, which only a list can say.
        let is_named_by = |(resource, sub): &&Endpoint<'_>| {
            named
                .iter()
                .any(|rule| rule.names(&resource.group, &resource.plural, sub))
        };
        if endpoints.iter().filter(is_named_by).count() == exact.len() {
            is_named(&named, &exact)
        } else {
            is_one_of(&exact)
        }
    };
    let mut tests = Vec::new();
    let overwrites = |rules: &StaleWrites| rules.strategy == Strategy::Overwrite;
    let overwritten = those_that(overwrites);
    if overwritten.len() == endpoints.len() {
        tests.push(format!("{IS_UPDATE} && {}", is_older()));
    } else {
        let is_stale = format!("{} && {SENT_VERSION} != ''", is_older());
        let merges = |(resource, sub): &Endpoint<'_>| leaves_receipts(spec, resource, sub);
        // Each further test would list the subjects once more.
        tests.push(match endpoints.iter().any(merges) {
            true => format!(
                "{IS_UPDATE} && ({is_stale} || {})",
                receipts::needs_a_review()
            ),
            false => format!("{IS_UPDATE} && {is_stale}"),
        });
        if !overwritten.is_empty() {
            tests.push(format!(
                "{IS_UPDATE} && {SENT_VERSION} == '' && {}",
                under(overwrites)
            ));
        }
    }
    // A version from another cluster may be newer than ours. And when a manifest no longer has the
    // version that its last-applied annotation has, kubectl's patch removes the object's.
    let ignoring = those_that(StaleWrites::ignores_version);
    if !ignoring.is_empty() {
        tests.push(format!(
            "{IS_UPDATE} && {SENT_VERSION} != oldObject.metadata.resourceVersion && {} && \
             ({SENT_VERSION} != '' || oldObject.metadata.?annotations[?'{LAST_APPLIED}'].orValue('').contains('\"resourceVersion\"'))",
            under(StaleWrites::ignores_version)
        ));
    }
    tests
}

/// `oldObject` may come from a lagging cache, so a fresh write can differ from it by being newer.
/// Only an older version is stale. Converting a version to a number could fail, and skip the
/// webhook in silence, so they are compared as text. A missing one counts as older.
fn is_older() -> String {
    let (sent, live) = (SENT_VERSION, "oldObject.metadata.resourceVersion");
    format!(
        "{sent} != {live} && (size({sent}) == size({live}) ? {sent} < {live} : size({sent}) < size({live}))"
    )
}

/// Whether the request is for one of `endpoints`, which are those that `rules` name. A wildcard may
/// stand for hundreds, so the rules themselves are tested where that is shorter.
fn is_named(rules: &[ResourceRule], endpoints: &[Endpoint<'_>]) -> String {
    let (by_rule, listed) = (
        cel::any(rules.iter().map(is_named_by)),
        is_one_of(endpoints),
    );
    std::cmp::min_by_key(listed, by_rule, String::len)
}

/// The same test as [`ResourceRule::names`].
fn is_named_by(rule: &ResourceRule) -> String {
    let mut terms = Vec::new();
    if !rule.api_groups.iter().any(|group| group == "*") {
        terms.push(format!(
            "request.resource.group in {}",
            cel::list(&rule.api_groups)
        ));
    }
    if !rule.resources.iter().any(|listed| listed == "*") {
        let with_slash = |listed: &String| match listed.split_once('/') {
            None => Some(format!("{listed}/")),
            Some((_, subresource)) => (!subresource.is_empty()).then(|| listed.clone()),
        };
        let listed = cel::list(rule.resources.iter().filter_map(with_slash));
        terms.push(format!(
            "[request.resource.resource, '*'].exists(r, r + '/' + {SUBRESOURCE} in {listed})"
        ));
    }
    if terms.is_empty() {
        "true".to_owned()
    } else {
        terms.join(" && ")
    }
}

fn is_one_of(endpoints: &[Endpoint<'_>]) -> String {
    let names = endpoints
        .iter()
        .map(|(resource, sub)| format!("{}/{}/{sub}", resource.group, resource.plural));
    format!("{ENDPOINT} in {}", cel::list(names))
}

/// The same test as the takeover's own.
fn has_entries_to_take(ownership: &Ownership) -> String {
    let manager = cel::string(&ownership.manager);
    let is_former = match ownership.former_managers.as_slice() {
        [] => "false".to_owned(),
        patterns => format!("e.?manager.orValue('').matches({})", cel::globs(patterns)),
    };
    let stays = format!(
        "e.?manager.orValue('') in [{manager}, '{OWN_NAME}'] || e.?manager == request.?options.?fieldManager"
    );
    format!(
        "(!has(object.metadata.managedFields) || object.metadata.managedFields.exists(e, !has(e.subresource) && \
         (e.operation == 'Apply' ? !({stays}) && {is_former} || e.?fieldsV1[?'{lent}'].hasValue() : e.?manager.orValue('') == {manager} || {is_former})))",
        lent = Mark::Lent.key(),
    )
}

/// The same test as [`move_anchor`](crate::engine::ownership::move_anchor)'s own.
fn has_anchor_to_move() -> String {
    let entries = "object.metadata.managedFields";
    let is_anchor = |entry| {
        format!(
            "({entry}.?manager.orValue('') == '{OWN_NAME}' && {entry}.operation == 'Apply' && !has({entry}.subresource))"
        )
    };
    let (a, e) = (is_anchor("a"), is_anchor("e"));
    format!(
        "has({entries}) && size({entries}) > 1 && {entries}.exists(a, {a} && {entries}.all(e, {e} || e.?apiVersion != a.?apiVersion))"
    )
}

fn changes(path: &Path) -> String {
    let selection: String = fixed_fields(path)
        .map(|name| format!("[?{}]", cel::string(name)))
        .collect();
    format!("object{selection} != oldObject{selection}")
}

/// The fields that lead to the value which holds everything that the path can match.
fn fixed_fields(path: &Path) -> impl Iterator<Item = &str> {
    let segments = path.segments().iter().take(MAX_DEPTH);
    segments.map_while(|segment| match segment {
        Segment::Name(name) if !segment.may_be_index() => Some(name.as_str()),
        _ => None,
    })
}
