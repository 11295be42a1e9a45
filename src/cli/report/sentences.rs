//! What a report and the comments of a proposal say.

use crate::{
    cli::output::counted,
    diagnose::report::{Behaviour, ENOUGH, Judged, Period, Report, Retries, Verdict},
    engine::{path::Path, registration::Mode},
};

pub(super) fn totals(period: &Period) -> String {
    let Some(since) = &period.since else {
        return "Nothing has been counted under this spec. Counts take up to 30 s to show."
            .to_owned();
    };
    let (rescued, refused) = (period.rescued, period.refused);
    let share = percent(rescued as f64 / rescued.saturating_add(refused).max(1) as f64);
    let mut text = match period.counted_in {
        Some(Mode::Observe) => format!("Since {since}, {refused} stale writes got their 409."),
        Some(Mode::Audit) => format!(
            "Since {since}, Enforce would have rescued {rescued} stale writes ({share}) and refused {refused}."
        ),
        _ => format!(
            "Since {since}, {rescued} stale writes were rescued ({share}) and {refused} refused."
        ),
    };
    if period.takeovers > 0 || period.yields > 0 {
        let [takeovers, yields] = [(period.takeovers, "takeover"), (period.yields, "yield")]
            .map(|(count, noun)| counted(count.unsigned_abs(), noun));
        text += &format!(" It made {takeovers} and {yields}.");
    }
    text
}

/// The verdict on one resource with its grounds, or else its counts.
pub(super) fn verdict(judged: &Judged) -> String {
    let counts = &judged.counts;
    let (rescued, mut all) = (counts.after_rescue, counts.after_refusal);
    all.add(rescued);
    let (departed, checked) = (rescued.departed(), rescued.total());
    let text = match &judged.verdict {
        None => format!("{} rescued and {} refused.", counts.rescued, counts.refused),
        Some(Verdict::WorthEnforcing) => format!(
            "worth enforcing. After {} of {} conflicts the client did not try again, or took many seconds. So its retries cannot show whether it relies on the 409.",
            all.total().saturating_sub(all.at_once()),
            all.total()
        ),
        Some(Verdict::SavesOnlyLogLines) => format!(
            "saves only log lines. The client tried again at once after {} of {} conflicts. {} Do not enforce, unless it runs out of retries.",
            all.at_once(),
            all.total(),
            match checked {
                0 => "Enforce would rescue none of them.".to_owned(),
                _ => format!(
                    "It dropped or altered its change in {departed} of the {checked} that Enforce would rescue."
                ),
            }
        ),
        Some(Verdict::Unsafe { guard }) => format!(
            "unsafe. The client tries again, but it dropped or altered its change in {departed} of the {checked} conflicts that Enforce would rescue. So its 409 is a lock. The proposal keeps it with {}.",
            lock(guard)
        ),
        Some(Verdict::TooLittleEvidence { needed }) => format!(
            "too little evidence. A verdict takes at least {}{}.",
            counted(needed.unsigned_abs(), "more conflict"),
            if all.total() < ENOUGH {
                ""
            } else {
                " that Enforce would rescue"
            }
        ),
    };
    format!("{}: {text}", counts.resource)
}

/// Why `saves only log lines` advises against enforcing. It is said once for all resources.
pub(super) fn caution(period: &Period) -> Option<&'static str> {
    let mut verdicts = period.resources.iter().map(|judged| &judged.verdict);
    verdicts.any(|it| *it == Some(Verdict::SavesOnlyLogLines)).then_some(
        "A client that tries again gains only a quieter log. Its retry may also act on another object, which an audit cannot see and a merge would skip.",
    )
}

fn lock(guard: &[Path]) -> String {
    match guard {
        [] => "strategy: Reject".to_owned(),
        paths => format!("guard: {}", listed(paths)),
    }
}

pub(super) fn listed(paths: &[Path]) -> String {
    format!(
        "[{}]",
        Vec::from_iter(paths.iter().map(Path::to_string)).join(", ")
    )
}

/// What is proposed, what is not, and what the evidence cannot show.
pub(super) fn conclusions(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    let remedies = || {
        report
            .refusals
            .iter()
            .filter_map(|kind| kind.remedy.as_ref())
    };
    if !report.has_proposal() {
        lines.push("The evidence supports no new setting.".to_owned());
    } else if !report.proposed.is_empty() {
        lines.push(format!(
            "The proposed settings would rescue up to {} of the {} refused writes.",
            report.gain(None),
            report.period.refused
        ));
        lines.push(
            "Retries cannot show a lock whose effect lies outside the object: it looks recomputed."
                .to_owned(),
        );
        lines.push(
            "If the client takes such a lock at a proposed path, list that path in a `guard` beside `recomputed`."
                .to_owned(),
        );
    }
    if report.paths_omitted {
        lines.push(
            "More paths clashed than the status can hold, so some have no evidence.".to_owned(),
        );
    }
    if remedies()
        .any(|remedy| !remedy.proposed && !remedy.ignores_version() && !remedy.divides_a_list())
    {
        lines.push(format!("For some paths the evidence is thin. It takes {ENOUGH} retries that agree, so let it run longer."));
    }
    if remedies().any(|remedy| remedy.divides_a_list()) {
        lines.push("Both writers added different items to an atomic list. If each item stands for itself, name the fields that identify one in `listKeys`.".to_owned());
    }
    if remedies().any(|remedy| remedy.ignores_version()) {
        lines.push("`versionInApply: Ignore` is yours to choose: it lets a manifest overwrite later changes to its fields.".to_owned());
    }
    lines
}

pub(super) fn retries(evidence: &Retries) -> String {
    let counts = &evidence.counts;
    let (agreeing, all) = (counts.agreeing(), counts.total());
    match evidence.behaviour {
        Behaviour::Recomputed => format!("recomputed: {agreeing} of {all} agree"),
        Behaviour::Counter => format!("a counter: {} of {all} counted", counts.counted),
        Behaviour::Unproven => format!("may be a counter: no retry in {all}"),
        Behaviour::Unclear => format!("may be a claim: {agreeing} of {all} agree"),
        Behaviour::NoGauge => "may be a claim: no number or condition".to_owned(),
        Behaviour::SharedList => "a list that several add to".to_owned(),
        Behaviour::Thin => format!("thin: {agreeing} of {all} agree"),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
