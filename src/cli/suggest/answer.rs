//! Prints what an inquiry leads to: the table of conflicts, the cures, the registrations and the questions.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal as _};

use serde_json::{Value, json};

use super::{
    Args,
    inquiry::{Checked, Inquiry, Verdict},
};
use crate::{
    cli::{
        invocation::as_typed,
        output::{self, Format, Table, counted},
        rbac,
    },
    diagnose::{
        advice::{fields, wording, wording::Finding},
        builder::naming::PLACEHOLDER,
        suggest::Suggestion,
    },
    engine::registration::ENABLED_LABEL,
};

/// `account` is the namespace and the name of the server's service account.
pub(super) fn print(
    args: &Args,
    inquiry: &Inquiry,
    findings: &[Finding],
    suggestions: &[Suggestion],
    (namespace, account): (&str, &str),
) -> anyhow::Result<()> {
    let notes = [
        summary(&inquiry.releases),
        table(findings),
        remarks(inquiry, suggestions),
        wording::cures(findings),
        steps(args, suggestions),
        wording::forces(findings),
    ]
    .concat();
    let mut documents = Vec::<(&[String], Value)>::new();
    for Suggestion {
        draft,
        notes,
        is_fix,
        ..
    } in suggestions
    {
        // The rights come first, so that the server has them when it meets the registration.
        let grants = is_fix.then(|| rbac::grants(&draft.registration, namespace, account));
        documents.extend(grants.into_iter().flatten().map(|grant| (&[][..], grant)));
        documents.push((notes, json!(draft.registration)));
    }
    let has_comments =
        args.output == Format::Yaml && !(documents.is_empty() && inquiry.releases.is_empty());
    if !has_comments || !io::stdout().is_terminal() {
        notes.iter().for_each(output::progress);
    }
    if args.output == Format::Json {
        let (notes, items): (Vec<_>, Vec<_>) = documents.into_iter().unzip();
        notes.into_iter().flatten().for_each(output::progress);
        let mut list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        if args.is_survey() {
            list["releases"] = releases(&inquiry.releases, findings);
        }
        return Format::Json.print(&list);
    }
    let mut text = if has_comments {
        comments(&notes)
    } else {
        String::new()
    };
    for (notes, document) in &documents {
        text += &format!("---\n{}{}", comments(notes), Format::Yaml.render(document)?);
    }
    output::print_verbatim(text)
}

pub(super) fn ask(inquiry: &Inquiry, findings: &[Finding]) -> bool {
    for question in &inquiry.questions {
        output::progress(format_args!("Still to know: {question}."));
    }
    let sides = wording::questions(findings);
    if !sides.is_empty() {
        output::progress(
            "Still to know: whose value should win. Give --keep manifest or --keep live, which answers for all of these. For a single deploy, give its error to --error.",
        );
        sides.iter().for_each(output::progress);
    }
    !(inquiry.questions.is_empty() && sides.is_empty())
}

fn comments(notes: &[String]) -> String {
    let comment = |note| format!("# {}\n", output::safe(&as_typed(note)));
    notes.iter().map(comment).collect()
}

fn summary(releases: &[Checked]) -> Vec<String> {
    let count = |verdict| releases.iter().filter(|it| it.verdict == verdict).count();
    let read = counted(
        (releases.len() - count(Verdict::Unread)) as u64,
        "Helm release",
    );
    Vec::from_iter((!releases.is_empty()).then(|| {
        format!(
            "Checked {read}: {} would fail the next server-side upgrade.",
            count(Verdict::Fails)
        )
    }))
}

fn table(findings: &[Finding]) -> Vec<String> {
    if findings.is_empty() {
        return Vec::new();
    }
    let skipped = usize::from(findings.iter().all(|it| it.release.is_none()));
    let mut table = Table::new(&["RELEASE", "OBJECT", "FIELD", "CURE", "OWNER"][skipped..]);
    for Finding {
        release,
        object,
        dispute,
        ..
    } in findings
    {
        let places = &dispute.rival.fields;
        let mut field = places
            .first()
            .map_or_else(String::new, |it| fields::dotted(it));
        field.extend((places.len() > 1).then(|| format!(" and {} more", places.len() - 1)));
        let owner = format!("{} {}", dispute.rival.manager, dispute.standing);
        let release = release.as_deref().unwrap_or_default();
        table.row(&[release, object, &field, dispute.cure.name(), &owner][skipped..]);
    }
    let plain = anstream::adapter::strip_str(&table.to_string()).to_string();
    plain.lines().map(str::to_owned).collect()
}

fn remarks(inquiry: &Inquiry, suggestions: &[Suggestion]) -> Vec<String> {
    let mut lines = Vec::new();
    let name = |it: &Checked| format!("{}/{}", it.namespace, it.name);
    for release in &inquiry.releases {
        let unread = (release.cause.iter()).filter(|_| release.verdict == Verdict::Unread);
        lines.extend(
            unread
                .map(|cause| format!("The release {} could not be read: {cause}.", name(release))),
        );
    }
    let failing = inquiry
        .releases
        .iter()
        .filter(|it| it.client_side && (it.yields || it.verdict == Verdict::Fails));
    let failing = Vec::from_iter(failing.map(name));
    lines.extend((!failing.is_empty()).then(|| {
        format!(
            "Upgrade {} with --server-side=true. Otherwise Helm goes on with client-side patches, which overwrite others' values whatever is registered, and delete those that you take out of the chart.",
            failing.join(", ")
        )
    }));
    let resetting = Vec::from_iter(
        inquiry
            .releases
            .iter()
            .filter(|it| !it.resets_replicas.is_empty()),
    );
    if !resetting.is_empty() {
        lines.push("These releases are still on client-side patches. Without --server-side=true, an upgrade resets their autoscalers' replicas with no error, whatever is registered:".to_owned());
        lines.extend(
            resetting
                .iter()
                .map(|it| format!("  {}: {}", name(it), it.resets_replicas.join(", "))),
        );
    }
    if !inquiry.versioned.is_empty() {
        lines.push(format!(
            "The manifest of {} holds a resourceVersion. The simplest cure needs no registration: delete that line.",
            fields::listed(inquiry.versioned.iter())
        ));
    }
    let mut specs = suggestions.iter().map(|it| &it.draft.registration.spec);
    if !inquiry.versioned.is_empty() && specs.any(|it| it.stale_writes.ignores_version()) {
        lines.push("versionInApply: with the registration, a deploy goes as if the manifest had no version, and so overwrites others' changes to the fields that it sets.".to_owned());
    }
    lines.extend(
        inquiry
            .unhelped
            .iter()
            .map(|it| format!("none: the write will still fail. {it}")),
    );
    lines
}

/// Namespaces and the names of registrations are DNS names here, so they need no quotes.
fn steps(args: &Args, suggestions: &[Suggestion]) -> Vec<String> {
    let fixes = Vec::from_iter(suggestions.iter().filter(|it| it.is_fix));
    let Some(user) = fixes.first().map(|it| &it.draft.user) else {
        return Vec::new();
    };
    let mut lines = vec![match user.as_str() {
        PLACEHOLDER => format!(
            "The fix goes by field manager, so it works with the subject {PLACEHOLDER}. To name the user, give --as."
        ),
        user => format!("The fix is for the user {user}. If another deploys, give --as."),
    }];
    let extended = fixes.iter().filter(|it| !it.draft.is_new);
    lines.extend(extended.map(|it| {
        format!(
            "It extends the registration {}.",
            it.draft.registration.name()
        )
    }));
    let file = if args.output == Format::Yaml {
        "fix.yaml"
    } else {
        "fix.json"
    };
    lines.push(format!("With deconflict installed and this output saved as {file}, run these before the next deploy:"));

    let mut commands = Vec::new();
    let namespaces = BTreeSet::from_iter(
        fixes
            .iter()
            .flat_map(|it| &it.namespaces)
            .map(String::as_str),
    );
    if !namespaces.is_empty() {
        let names = Vec::from_iter(namespaces).join(" ");
        commands.push(format!(
            "label namespace {names} {ENABLED_LABEL}=true --overwrite"
        ));
    }
    commands.push(format!("apply -f {file}"));
    let mut awaited = BTreeMap::<_, Vec<_>>::new();
    for registration in fixes.iter().map(|it| &it.draft.registration) {
        let condition = if registration.spec.ownership.is_some() {
            "Swept"
        } else {
            "Ready"
        };
        awaited
            .entry(condition)
            .or_default()
            .push(registration.name());
    }
    commands.extend(awaited.iter().map(|(condition, names)| {
        format!(
            "wait --for=condition={condition} --timeout=2m registeredclient {}",
            names.join(" ")
        )
    }));
    let shell = args.connection.shell();
    lines.extend(commands.iter().map(|it| format!("  {}", shell.kubectl(it))));
    lines
}

fn releases(checked: &[Checked], findings: &[Finding]) -> Value {
    let mut conflicts = BTreeMap::<_, Vec<_>>::new();
    for Finding {
        release,
        object,
        dispute,
        ..
    } in findings
    {
        let of_release = conflicts.entry(release.clone()).or_default();
        of_release.extend(dispute.rival.fields.iter().map(|place| {
            json!({
                "object": object,
                "field": fields::dotted(place),
                "owner": dispute.rival.manager,
                "evidence": dispute.standing.to_string(),
                "cure": dispute.cure.name(),
            })
        }));
    }
    let with_conflicts = |it: &Checked| {
        let own = conflicts.remove(&Some(format!("{}/{}", it.namespace, it.name)));
        let mut release = json!(it);
        release["conflicts"] = own.unwrap_or_default().into();
        release
    };
    checked.iter().map(with_conflicts).collect()
}
