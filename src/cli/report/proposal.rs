//! The proposed registrations, as someone would write them for Git.

use serde_json::{Map, Value, json};

use super::{page::Page, sentences};
use crate::{
    cli::{
        output::{self, Format},
        rbac,
    },
    cluster::lookup::Stored,
    diagnose::{
        builder::{self, Neighbours},
        report::{Report, Retries},
    },
    engine::registration::{Ownership, RegisteredClient, RegisteredClientSpec, StaleWrites},
};

pub(super) struct Proposal {
    registration: RegisteredClient,
    /// One that covers new resources needs its RBAC too.
    needs_rights: bool,
    comments: Vec<String>,
}

/// `existing` are all the registrations of the cluster.
pub(super) fn all<'a>(
    reports: impl Iterator<Item = (&'a RegisteredClient, &'a Report)>,
    existing: Vec<RegisteredClient>,
) -> Vec<Proposal> {
    let (observers, others): (Vec<_>, Vec<_>) =
        reports.partition(|(it, _)| it.spec.only_observes());
    let mut proposals = Vec::from_iter(others.into_iter().map(changed));
    let mut stored = Stored {
        usable: existing,
        unusable: Vec::new(),
    };
    // What is proposed for a registration has to outlast its extension.
    for own in &mut stored.usable {
        if let Some(proposal) = proposals
            .iter()
            .find(|it| it.registration.name() == own.name())
        {
            own.spec = proposal.registration.spec.clone();
        }
    }
    let users = || {
        observers
            .iter()
            .flat_map(|(it, report)| report.users.iter().map(|user| (&it.spec, user)))
    };
    let wishes = users().filter_map(|(observer, user)| user.wish(observer, &stored.usable));
    for draft in builder::build(wishes.collect(), &stored, &Neighbours::default()) {
        let own = users().filter(|(_, user)| user.counts.user == draft.user);
        let count = own.fold(0_i64, |sum, (_, user)| {
            sum.saturating_add(user.counts.count)
        });
        let earlier =
            proposals.extract_if(.., |it| it.registration.name() == draft.registration.name());
        let mut comments = Vec::from_iter(earlier.flat_map(|it| it.comments));
        comments.push(format!("Stale writes of {}: {count}", draft.user));
        proposals.push(Proposal {
            registration: draft.registration,
            needs_rights: true,
            comments,
        });
    }
    proposals
}

fn changed((stored, report): (&RegisteredClient, &Report)) -> Proposal {
    if let Some(keeper) = report.managed_by {
        output::progress(format_args!("{}: {}", report.name, keeper.advice()));
    }
    Proposal {
        registration: builder::revised(stored, report.proposed_spec(&stored.spec)),
        needs_rights: false,
        comments: comments(report),
    }
}

fn comments(report: &Report) -> Vec<String> {
    let mut lines = vec![format!("{}: {:?} mode", report.name, report.mode)];
    lines.extend(report.period.resources.iter().map(sentences::verdict));
    lines.push(sentences::totals(&report.period));
    lines.extend(sentences::caution(&report.period).map(str::to_owned));
    for evidence in report
        .retries
        .chunk_by(|a, b| a.counts.resource == b.counts.resource)
    {
        let Some(resource) = evidence.first().map(|row| &row.counts.resource) else {
            continue;
        };
        lines.push(String::new());
        lines.push(match report.proposed.get(resource) {
            Some(paths) => format!(
                "{resource} gets recomputed: {}, for up to {} more.",
                sentences::listed(paths),
                report.gain(Some(resource))
            ),
            None => format!("{resource} gets no recomputed path."),
        });
        let describe =
            |row: &Retries| format!("  {}  {}", row.counts.path, sentences::retries(row));
        lines.extend(evidence.iter().map(describe));
    }
    lines.push(String::new());
    lines.extend(sentences::conclusions(report));
    lines
}

/// `account` is the namespace and the name of the server's service account.
pub(super) fn print(
    proposals: &[Proposal],
    format: Option<Format>,
    as_values: bool,
    (namespace, account): (&str, &str),
) -> anyhow::Result<()> {
    if proposals.is_empty() {
        output::progress("No user without a registration has been seen yet.");
    }
    // Each document, with the proposals whose comments go before it.
    let mut documents = Vec::<(&[Proposal], Value)>::new();
    if as_values {
        let entry = |it: &Proposal| {
            (
                it.registration.name().to_owned(),
                terse(&it.registration.spec),
            )
        };
        let registrations = Map::from_iter(proposals.iter().map(entry));
        documents.push((proposals, json!({"registrations": registrations})));
    } else {
        for proposal @ Proposal { registration, .. } in proposals {
            let mut manifest = json!(registration);
            manifest["spec"] = terse(&registration.spec);
            documents.push((std::slice::from_ref(proposal), manifest));
            let grants = proposal
                .needs_rights
                .then(|| rbac::grants(registration, namespace, account));
            documents.extend(grants.into_iter().flatten().map(|grant| (&[][..], grant)));
        }
    }
    match (format, &documents[..]) {
        (Some(Format::Json), [(_, values)]) if as_values => Format::Json.print(values),
        (Some(Format::Json), _) => {
            Format::Json.print_objects(&Vec::from_iter(documents.iter().map(|(_, object)| object)))
        }
        _ => {
            let texts: anyhow::Result<Vec<_>> = documents.iter().map(commented).collect();
            output::print_verbatim(texts?.join("---\n"))
        }
    }
}

fn commented((proposals, document): &(&[Proposal], Value)) -> anyhow::Result<String> {
    let mut page = Page::default();
    for line in proposals.iter().flat_map(|proposal| &proposal.comments) {
        page.add("# ", "#     ", line);
    }
    Ok(page.0 + &Format::Yaml.render(document)?)
}

/// `spec` without its defaults. A rule's `staleWrites` stays even if it is empty, since it replaces the
/// registration's.
fn terse(spec: &RegisteredClientSpec) -> Value {
    fn drop_defaults(value: Option<&mut Value>, defaults: Value) {
        if let Some(Value::Object(fields)) = value {
            fields.retain(|name, field| defaults.get(name) != Some(field));
        }
    }
    let (mut terse, stale_writes) = (json!(spec), json!(StaleWrites::default()));
    drop_defaults(Some(&mut terse), json!(RegisteredClientSpec::default()));
    drop_defaults(terse.get_mut("ownership"), json!(Ownership::default()));
    drop_defaults(terse.get_mut("staleWrites"), stale_writes.clone());
    for rule in terse
        .get_mut("resources")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        drop_defaults(rule.get_mut("staleWrites"), stale_writes.clone());
    }
    terse
}
