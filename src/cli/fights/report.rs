//! What `fights` prints.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::{Followed, ObjectKey};
use crate::{
    cli::output::{Format, HEADING, Table, counted, safe},
    cluster::transport::raw::label,
    diagnose::fights::Contest,
    engine::{
        object::Labels,
        path::Path,
        registration::{Exemption, Target},
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FightSummary {
    watched_seconds: u64,
    /// The most written first.
    fights: Vec<Fight>,
    /// The resources that could not be watched to the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unwatched: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fight {
    resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    writes: u64,
    paths: Vec<Contest>,
    /// For the registration of the writer that should give way. Empty if none can apply.
    preserve: Vec<Path>,
    #[serde(skip)]
    exemption: Option<Exemption>,
}

impl Fight {
    pub(super) fn over(key: ObjectKey, object: &Followed<'_>, own_namespace: &str) -> Option<Self> {
        let (resource, namespace, name) = key;
        let paths: Vec<_> = object.tracker.contests().collect();
        let no_labels = Labels::new();
        let target = Target {
            group: &object.resource.group,
            resource: &object.resource.plural,
            subresource: "",
            namespace: namespace.as_deref(),
            name: &name,
            labels: &no_labels,
            namespace_labels: &no_labels,
        };
        let exemption = Exemption::of(&target, object.tracker.latest().as_slice(), own_namespace);
        let mut preserve: Vec<_> = paths
            .iter()
            .filter(|_| exemption.is_none())
            .filter_map(Contest::preserve)
            .collect();
        preserve.dedup();
        let writes = object.tracker.writes();
        (!paths.is_empty()).then_some(Self {
            resource,
            namespace,
            name,
            writes,
            paths,
            preserve,
            exemption,
        })
    }

    fn table(&self) -> Table {
        let mut table = Table::new(&["PATH", "FLIPS", "SET BY", "REMOVED BY"]);
        for contest in &self.paths {
            let likely = contest
                .likely_removed_by
                .iter()
                .map(|manager| format!("{manager} (likely)"));
            let removers = contest.removed_by.iter().cloned().chain(likely).collect();
            table.row(&[
                &contest.path,
                &contest.flips.to_string(),
                &listing(&contest.set_by),
                &listing(&removers),
            ]);
        }
        table
    }

    fn advice(&self) -> Result<String, fmt::Error> {
        if let Some(exemption) = self.exemption {
            return Ok(format!("No registration can end this one: {exemption}.\n"));
        }
        let removers = self
            .paths
            .iter()
            .flat_map(|contest| contest.removed_by.iter().chain(&contest.likely_removed_by));
        let who = match Vec::from_iter(removers.collect::<BTreeSet<_>>()).as_slice() {
            [remover] => format!("the client behind {}", safe(remover)),
            _ => "the client that should give way".to_owned(),
        };
        let lines = Format::Yaml
            .render(&json!({"preserve": self.preserve}))
            .map_err(|_| fmt::Error)?;
        let indented: String = lines.lines().flat_map(|line| ["  ", line, "\n"]).collect();
        Ok(format!(
            "To end it, add to the registration of {who}:\n{indented}"
        ))
    }
}

fn listing(managers: &BTreeSet<String>) -> String {
    match Vec::from_iter(managers.iter().map(String::as_str)).as_slice() {
        [] => "-".to_owned(),
        names => names.join(", "),
    }
}

impl FightSummary {
    pub(super) fn new(watched: Duration, mut fights: Vec<Fight>, unwatched: Vec<String>) -> Self {
        fights.sort_by_key(|fight| std::cmp::Reverse(fight.writes));
        Self {
            watched_seconds: watched.as_secs_f64().round() as u64,
            fights,
            unwatched,
        }
    }

    pub(super) fn has_fights(&self) -> bool {
        !self.fights.is_empty()
    }
}

impl fmt::Display for FightSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.watched_seconds;
        if self.fights.is_empty() {
            let limit = match self.unwatched.as_slice() {
                [] => "",
                _ => " among the resources that could be watched",
            };
            return writeln!(formatter, "No fights in {seconds} s{limit}.");
        }
        for fight in &self.fights {
            let label = label(&fight.resource, fight.namespace.as_deref(), &fight.name);
            let writes = counted(fight.writes, "write");
            writeln!(
                formatter,
                "\n{HEADING}{}{HEADING:#}: {writes} in {seconds} s",
                safe(&label)
            )?;
            write!(formatter, "{}", fight.table())?;
            if fight.paths.iter().all(|contest| contest.set_by.is_empty()) {
                writeln!(
                    formatter,
                    "Its managedFields name no writers, so this may also be one writer going back and forth."
                )?;
            }
            write!(formatter, "{}", fight.advice()?)?;
        }
        Ok(())
    }
}
