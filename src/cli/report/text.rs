//! A report for people.

use std::collections::BTreeSet;

use super::{
    page::{DETAIL, Page},
    sentences::{caution, conclusions, percent, retries, totals, verdict},
};
use crate::{
    diagnose::report::{Observed, Period, Refusal, Report},
    engine::{
        decision::Against,
        registration::{Mode, NameCount},
    },
};

const SHOWN_REFUSALS: usize = 20;
const SHOWN_USERS: usize = 20;
const SHOWN_NAMES: usize = 3;

pub(super) fn render(report: &Report) -> String {
    let mut page = Page::default();
    page.heading(&format!("{}: {:?} mode", report.name, report.mode));
    add_period(&mut page, &report.period);
    if !report.users.is_empty() {
        add_users(&mut page, &report.users);
    }
    if !report.refusals.is_empty() {
        add_refusals(&mut page, &report.refusals);
        page.gap();
        page.paragraph(&conclusions(report).join(" "));
    }
    let proposal = match report.mode {
        Mode::Observe if !report.users.is_empty() => {
            Some("a registration in Audit mode for each user")
        }
        _ => report.has_proposal().then_some("the changed registration"),
    };
    if let Some(proposal) = proposal {
        page.gap();
        page.paragraph(&format!(
            "`deconflict report {} --propose` prints {proposal}.",
            report.name
        ));
    }
    // What an observer proposes are new registrations.
    if let Some(keeper) = report.managed_by.filter(|_| report.mode != Mode::Observe) {
        page.gap();
        page.paragraph(keeper.advice());
    }
    if let Some(previous) = &report.previous {
        let mode = previous
            .counted_in
            .map(|mode| format!(", in {mode:?} mode"));
        page.gap();
        page.heading(&format!(
            "Before the spec changed{}",
            mode.unwrap_or_default()
        ));
        add_period(&mut page, previous);
    }
    page.0
}

fn add_period(page: &mut Page, period: &Period) {
    if period.counted_in != Some(Mode::Observe) {
        for judged in &period.resources {
            page.add("  ", "    ", &verdict(judged));
        }
    }
    page.paragraph(&totals(period));
    if let Some(caution) = caution(period) {
        page.paragraph(caution);
    }
}

fn add_users(page: &mut Page, users: &[Observed]) {
    let cells = |count: &str, against: &str| format!("{count:<9}{against:<17}");
    page.gap();
    page.heading(&(cells("WRITES", "MOSTLY AGAINST") + "USER"));
    for Observed {
        counts,
        mostly_against,
    } in users.iter().take(SHOWN_USERS)
    {
        let count = format!(
            "{}{}",
            counts.count,
            if counts.missed > 0 { "+" } else { "" }
        );
        page.row(&cells(&count, against(*mostly_against)), &counts.user);
        let places = format!(
            "{} in {}",
            names(&counts.resources),
            names(&counts.namespaces)
        );
        page.row(&(cells("", "") + "  "), &places);
    }
    add_rest(
        page,
        users.len().saturating_sub(SHOWN_USERS),
        "quieter users",
    );
}

fn names(rows: &[NameCount]) -> String {
    let name = |row: &NameCount| match row.name.as_str() {
        "" => "no namespace".to_owned(),
        name => name.to_owned(),
    };
    let named = Vec::from_iter(rows.iter().take(SHOWN_NAMES).map(name)).join(", ");
    named
        + if rows.len() > SHOWN_NAMES {
            " and more"
        } else {
            ""
        }
}

fn add_refusals(page: &mut Page, refusals: &[Refusal]) {
    let cells = |[count, share, reason, against]: [&str; 4]| {
        format!("  {count:<8} {share:<6} {reason:<20} {against:<8} ")
    };
    let (shown, rest) = refusals.split_at(refusals.len().min(SHOWN_REFUSALS));
    let resources: indexmap::IndexSet<_> = shown.iter().map(|kind| &kind.resource).collect();
    for resource in resources {
        page.gap();
        page.heading(resource);
        page.row(&cells(["REFUSED", "SHARE", "REASON", "AGAINST"]), "PATH");
        for kind in shown.iter().filter(|kind| kind.resource == *resource) {
            let (count, share) = (kind.count.to_string(), percent(kind.share));
            let row = cells([&count, &share, &kind.reason, against(kind.against)]);
            page.row(
                &row,
                if kind.path.is_empty() {
                    "-"
                } else {
                    &kind.path
                },
            );
            if let Some(evidence) = &kind.retries {
                page.row(&format!("{DETAIL}Retries: "), &retries(evidence));
            }
            if let Some(remedy) = &kind.remedy {
                let caution = if remedy.proposed {
                    ""
                } else {
                    " (not proposed)"
                };
                let text = format!("{} with {}{caution}", remedy.would_rescue, remedy.setting);
                page.row(&format!("{DETAIL}Would rescue: "), &text);
            }
        }
    }
    add_rest(page, rest.len(), "rarer kinds");
    page.gap();
    let causes: BTreeSet<_> = shown
        .iter()
        .map(|kind| (&kind.reason, &kind.cause))
        .collect();
    for (reason, cause) in causes.into_iter().filter(|(_, cause)| !cause.is_empty()) {
        page.add("", "  ", &format!("{reason}: {cause}."));
    }
}

fn add_rest(page: &mut Page, count: usize, what: &str) {
    if count > 0 {
        page.paragraph(&format!("and {count} {what}, which `-o yaml` shows"));
    }
}

fn against(writer: Against) -> &'static str {
    match writer {
        Against::Itself => "itself",
        Against::Other => "other",
        Against::Unknown => "unknown",
    }
}
