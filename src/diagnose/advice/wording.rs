//! The advice in words. Each line quotes names and values that others chose, unescaped.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cure, Dispute, Keep, Obstacle, Standing, Tool, dispute::Sides, fields};
use crate::engine::path::Segment;

/// How many fields of one dispute are worth reading.
const MAX_FIELDS: usize = 10;

/// A dispute, and the deploy that has it.
pub(crate) struct Finding {
    /// As in `shop/web`, for a Helm release that the pre-flight checked.
    pub release: Option<String>,
    /// As in `deployments.apps shop/web`.
    pub object: String,
    pub manager: String,
    pub tool: Tool,
    pub dispute: Dispute,
}

/// One paragraph for each cure that `findings` have, but for force and the open questions.
pub(crate) fn cures(findings: &[Finding]) -> Vec<String> {
    let with = |cure| Vec::from_iter(findings.iter().filter(|it| it.dispute.cure == cure));
    let mut lines = yields(&with(Cure::Yield));
    lines.extend(takeovers(&with(Cure::TakeOver)));
    lines.extend(with(Cure::Compute).into_iter().map(|it| {
        format!(
            "computed_fields: for {}, add {} to computed_fields, beside metadata.labels and metadata.annotations. The apply then keeps the live value. If you have changed that value in the manifest since the last good apply, change it back. To deploy another value later, take the field out of computed_fields.",
            it.object,
            it.dispute.attributes.join(", ")
        )
    }));
    if !with(Cure::Wait).is_empty() {
        lines.push("wait: the cure for these conflicts would also decide one that is not settled. Settle that first.".to_owned());
    }
    for finding in findings {
        if let Cure::Blocked(obstacle) = finding.dispute.cure {
            lines.extend(blocked(finding, obstacle));
        }
    }
    lines
}

/// Both sides of each open question, and what each answer would do.
pub(crate) fn questions(findings: &[Finding]) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in findings.iter().filter(|it| it.dispute.cure == Cure::Ask) {
        let dispute = &finding.dispute;
        let manager = &dispute.rival.manager;
        lines.extend(sides(finding));
        lines.push(match dispute.cure_for(Some(Keep::Manifest)) {
            Cure::TakeOver => format!("    --keep manifest lets every deploy overwrite what {manager} has set on this object."),
            _ => "    --keep manifest overwrites the live value, with one forced deploy.".to_owned(),
        });
        lines.push(match dispute.to_keep_live {
            Cure::Blocked(obstacle) => format!("    --keep live takes an edit of the manifest, since {obstacle}."),
            _ => "    --keep live overwrites nothing: the deploy passes, and the manifest's value is not stored.".to_owned(),
        });
    }
    lines
}

fn yields(findings: &[&Finding]) -> Vec<String> {
    if findings.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![
        "yield: with the registration, a deploy passes and the live value stays. Change that value in the manifest only after one such deploy: the first keeps the live value whatever the manifest says, and a later change gets its 409.".to_owned(),
    ];
    let disputes = || findings.iter().map(|it| &it.dispute);
    if disputes().any(|it| it.standing == Standing::Autoscaler && !it.knows_last_deploy) {
        lines.push("  No record shows the last good deploy. If you have changed the replicas since, and want them set, force one deploy before you register.".to_owned());
    }
    let mut optional = BTreeMap::<_, BTreeSet<_>>::new();
    for finding in findings.iter().filter(|it| it.dispute.can_be_left_out) {
        let objects = optional
            .entry(finding.dispute.rival.listed_fields())
            .or_default();
        objects.insert(&finding.object);
    }
    lines.extend((!optional.is_empty()).then(|| {
        "  The simplest cure needs no registration. Take these fields out of the chart or manifest, but only for the objects that have the conflict, since any other would lose its value:".to_owned()
    }));
    lines.extend(
        optional
            .iter()
            .map(|(listed, objects)| format!("    {listed} of {}", fields::listed(objects.iter()))),
    );
    let mut paths = BTreeSet::from_iter(disputes().flat_map(|it| it.rival.paths()));
    paths.retain(|path| path.segments().contains(&Segment::Any));
    lines.extend(paths.iter().map(|path| {
        format!("  A path cannot name one item, so {path} covers all items of that list. What another writer sets in any of them will stay too.")
    }));
    lines
}

fn takeovers(findings: &[&Finding]) -> Vec<String> {
    if findings.is_empty() {
        return Vec::new();
    }
    let owners = |transfers: bool| {
        let chosen = findings.iter().map(|it| &it.dispute);
        let chosen = chosen.filter(|it| !transfers || it.transfers());
        BTreeSet::from_iter(chosen.map(|it| &it.rival.manager))
    };
    let mut lines = vec![format!(
        "formerManagers: with the registration, every deploy overwrites what {} has set on these objects, wherever the manifest differs.",
        fields::listed(owners(false).into_iter())
    )];
    lines.extend((!owners(true).is_empty()).then(|| {
        format!(
            "  It also deletes what {} set and the manifest no longer has, as the tool would have under that name.",
            fields::listed(owners(true).into_iter())
        )
    }));
    lines
}

/// Force comes after any registration, which keeps it from the yielded fields.
pub(crate) fn forces(findings: &[Finding]) -> Vec<String> {
    let mut by_option = BTreeMap::<_, Vec<_>>::new();
    for finding in findings.iter().filter(|it| it.dispute.cure == Cure::Force) {
        let option = finding.tool.force(&finding.manager);
        by_option.entry(option).or_default().extend(sides(finding));
    }
    let paragraph = |(option, overwritten)| {
        let heading = format!("force: deploy once with {option}. That overwrites:");
        [vec![heading], overwritten].concat()
    };
    by_option.into_iter().flat_map(paragraph).collect()
}

fn blocked(finding: &Finding, obstacle: Obstacle) -> Vec<String> {
    let dispute = &finding.dispute;
    let (manager, listed) = (&dispute.rival.manager, dispute.rival.listed_fields());
    let edit = if dispute.can_be_left_out {
        format!("take {listed} out of the chart or manifest")
    } else {
        format!("give {listed} its live value in the chart or manifest")
    };
    let way_out = match (obstacle, &dispute.controller) {
        (Obstacle::Lock, _) => format!(
            "To end that, leave the lock to {manager}: take {listed} out of the chart or manifest."
        ),
        (Obstacle::Yielded, _) => {
            "To end that, put back the value that the manifest had in its last good deploy."
                .to_owned()
        }
        (_, Some(controller)) if dispute.standing == Standing::Controlled => {
            format!("{controller} controls this object. Make the change there, or {edit}.")
        }
        (Obstacle::Rightful, _) => {
            format!(
                "{manager} wants this object too. Take the field out of its manifest, or {edit}. If it no longer runs, force one deploy."
            )
        }
        _ => format!("To end that, {edit}."),
    };
    let heading = format!("none: the deploy will still fail, since {obstacle}.");
    [
        vec![heading],
        sides(finding),
        vec![format!("    {way_out}")],
    ]
    .concat()
}

/// Who wrote, when, and what.
fn sides(finding: &Finding) -> Vec<String> {
    let dispute = &finding.dispute;
    let when = (dispute.time.as_ref()).map_or_else(String::new, |time| format!(" at {time}"));
    let release =
        (finding.release.as_ref()).map_or_else(String::new, |it| format!(" of the release {it}"));
    let (object, manager) = (&finding.object, &dispute.rival.manager);
    let mut lines = vec![format!("  {object}{release}, as {manager} wrote it{when}:")];
    let describe = |(place, Sides { live, manifest }): (&Vec<_>, &Sides)| {
        let field = fields::dotted(place);
        match (live, manifest) {
            (Some(live), Some(own)) => format!("    {field} is {live}, and the manifest has {own}"),
            (Some(live), None) => format!("    {field} is {live}"),
            (None, _) => format!("    {field}"),
        }
    };
    lines.extend(dispute.values.iter().take(MAX_FIELDS).map(describe));
    let more = dispute.values.len().saturating_sub(MAX_FIELDS);
    lines.extend((more > 0).then(|| format!("    and {more} more")));
    lines
}
