//! The proposed registrations, as someone would write them for Git.

use serde_json::{Map, Value, json};

use super::{page::Page, sentences};
use crate::{
    cli::{
        output::{self, Format},
        rbac,
    },
    diagnose::report::{Report, Retries, is_tracking},
    engine::registration::{Ownership, RegisteredClient, RegisteredClientSpec, StaleWrites},
};

pub(super) struct Proposal {
    registration: RegisteredClient,
    /// A new one needs its RBAC too.
    is_new: bool,
    comments: Vec<String>,
}

/// `existing` are all the registrations of the cluster.
pub(super) fn all<'a>(
    reports: impl Iterator<Item = (&'a RegisteredClient, &'a Report)>,
    mut existing: Vec<RegisteredClient>,
) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    for (stored, report) in reports {
        if !stored.spec.only_observes() {
            proposals.push(changed(stored, report));
            continue;
        }
        for user in &report.users {
            let Some(registration) = user.registration(&stored.spec, &existing) else {
                continue;
            };
            existing.push(registration.clone());
            proposals.push(Proposal {
                registration,
                is_new: true,
                comments: vec![format!(
                    "Stale writes of {}: {}",
                    user.counts.user, user.counts.count
                )],
            });
        }
    }
    proposals
}

/// It keeps the user's own labels and annotations, since an apply removes those that it no longer names.
fn changed(stored: &RegisteredClient, report: &Report) -> Proposal {
    let mut registration = RegisteredClient::new(stored.name(), report.proposed_spec(&stored.spec));
    let [labels, annotations] =
        [&stored.metadata.labels, &stored.metadata.annotations].map(|all| {
            let mut own = all.clone().unwrap_or_default();
            own.retain(|key, _| !is_tracking(key));
            Some(own).filter(|own| !own.is_empty())
        });
    (
        registration.metadata.labels,
        registration.metadata.annotations,
    ) = (labels, annotations);
    if let Some(keeper) = report.managed_by {
        output::progress(format_args!("{}: {}", report.name, keeper.advice()));
    }
    Proposal {
        registration,
        is_new: false,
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
                .is_new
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
