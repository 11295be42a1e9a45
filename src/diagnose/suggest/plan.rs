//! All that the evidence leads to: a cure for each refused apply, and the registrations.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{
    Survey, notes,
    record::Client,
    wishes::{self, Need},
};
use crate::{
    cluster::lookup::Stored,
    diagnose::{
        advice::{Keep, wording::Finding},
        builder::{self, Draft, Endpoint, Neighbours, Target, Wish, naming},
    },
    engine::registration::Mode,
};

pub(crate) struct Plan {
    /// The conflicts of applies that were refused, or will be.
    pub(crate) findings: Vec<Finding>,
    /// The most seen first.
    clients: Vec<(Client, Vec<Need>)>,
}

/// A registration, and why.
pub(crate) struct Suggestion {
    pub(crate) draft: Draft,
    /// Lines for a comment. They quote names that clients chose, unescaped.
    pub(crate) notes: Vec<String>,
    /// Those that have to opt in. Each is a DNS label.
    pub(crate) namespaces: Vec<String>,
    /// Whether it answers a failed deploy, and so is meant to be applied as it is.
    pub(crate) is_fix: bool,
}

impl Survey {
    /// `is_whole` says that no conflict of the deploy is missing from the evidence.
    pub(crate) fn plan(&self, keep: Option<Keep>, is_whole: bool) -> Plan {
        let mut records = Vec::from_iter(&self.clients);
        records.sort_by_key(|(_, evidence)| Reverse(evidence.count()));
        let (mut findings, mut clients) = (Vec::new(), Vec::new());
        for (client, evidence) in records {
            let settled = self.settle(client, evidence, keep, is_whole);
            clients.push((client.clone(), wishes::needs(client, &settled)));
            // No apply of theirs has been refused, and none may ever be.
            if matches!(client, Client::Applier(_)) {
                continue;
            }
            for (manager, applies) in settled.refused {
                for (object, blocked) in applies.objects.into_iter().filter(|it| it.1.count > 0) {
                    findings.extend(blocked.disputes.into_iter().map(|dispute| Finding {
                        release: blocked.release.clone(),
                        object: object.place("").describe(),
                        manager: manager.clone(),
                        tool: blocked.tool,
                        dispute,
                    }));
                }
            }
        }
        findings.sort_by(|one, other| one.release.cmp(&other.release));
        Plan { findings, clients }
    }
}

impl Plan {
    pub(crate) fn worth_listing(&self, stored: &Stored) -> BTreeSet<Endpoint> {
        builder::worth_listing(&self.wishes(), stored)
    }

    /// `stored` are the cluster's registrations, as far as they are known.
    pub(crate) fn suggestions(&self, stored: &Stored, neighbours: &Neighbours) -> Vec<Suggestion> {
        let mut by_target = BTreeMap::<(&str, &Target), Vec<_>>::new();
        for (client, needs) in &self.clients {
            for need in needs {
                let key = (client.user(), &need.target);
                by_target.entry(key).or_default().push((client, need));
            }
        }
        let suggest = |draft: Draft| {
            let spec = &draft.registration.spec;
            let served = draft
                .targets
                .iter()
                .filter_map(|it| by_target.get(&(&draft.user, it)));
            let (clients, needs): (Vec<_>, Vec<_>) = served.flatten().copied().unzip();
            let namespaces = BTreeSet::from_iter(needs.iter().flat_map(|it| &it.namespaces));
            let namespaces = namespaces.into_iter().filter(|it| naming::is_label(it));
            let namespaces = Vec::from_iter(namespaces.cloned());
            Some(Suggestion {
                notes: match spec.mode {
                    Mode::Enforce => Vec::new(),
                    _ => notes::of(clients.first()?, &draft, &needs, &namespaces),
                },
                is_fix: clients.iter().any(|it| it.is_deployer()),
                namespaces,
                draft,
            })
        };
        let drafts = builder::build(self.wishes(), stored, neighbours);
        drafts.into_iter().filter_map(suggest).collect()
    }

    fn wishes(&self) -> Vec<Wish> {
        let clients = self.clients.iter();
        clients
            .flat_map(|(client, needs)| wishes::wishes(client, needs))
            .collect()
    }
}
