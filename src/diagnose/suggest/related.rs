//! The objects that a refused apply will be refused on next.
//!
//! Many clients stop at their first conflict, so a log shows one object of several. Unrelated
//! programs share manager names, so a former manager's entry alone does not make an object the
//! client's. It also needs an entry of the applier, or the labels of the same installation.
//!
//! The first row that holds decides. A label here is one of `INSTALLATION_LABELS`, or Helm's annotation.
//!
//! | The object | Is |
//! |---|---|
//! | has a label, but none with a refused object's value, even if those have no such label | left out |
//! | has a label, which the refused objects have with other values | left out |
//! | has an Apply entry of the client's manager too | added |
//! | has another applier, or an owner reference | left out |
//! | has a label, with a refused object's value | added |
//! | is none of these | left out, and listed in a comment |

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    InvolvedObject, Survey,
    managed_fields::migrates_itself,
    notes::MAX_NOTES,
    record::{Blocked, Client, MAX_OBJECTS, Object},
};
use crate::{
    diagnose::{
        advice::{Dispute, Rival, Standing, names},
        builder::naming,
    },
    engine::{
        helm,
        object::Object as _,
        ownership::{Entry, entries},
        registration::{KUBE_SYSTEM, OWN_NAME},
    },
};

/// Labels whose value tells one installation from another.
const INSTALLATION_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "app.juju.is/created-by"];
/// How many of the refused objects are read, to learn their labels.
const MAX_SAMPLES: usize = 8;

/// The search on behalf of one client and field manager.
pub(crate) struct Search {
    client: Client,
    manager: String,
    owners: BTreeSet<String>,
    /// With their disputes, which are judged anew once the cluster shows the object.
    refused: BTreeMap<Object, Vec<Dispute>>,
    /// Those of the refused objects, and the client's own.
    namespaces: BTreeSet<String>,
    is_cluster_wide: bool,
    /// `None` until the cluster has shown a refused object. The log may be another cluster's.
    installation: Option<BTreeSet<(&'static str, String)>>,
    found: Vec<(Object, Blocked)>,
    /// Objects of a former manager that may or may not be the client's: how many, and the first.
    doubtful: (u64, Vec<String>),
}

impl Survey {
    /// One for each field manager whose apply a log shows refused.
    pub(crate) fn searches(&self, is_cluster_wide: bool) -> Vec<Search> {
        let mut searches = Vec::new();
        for (client, evidence) in &self.clients {
            let Client::User(user) = client else { continue };
            let home = naming::service_account(user).map(|(namespace, _)| namespace);
            for (manager, applies) in &evidence.refused {
                let objects = &applies.objects;
                let namespaces = objects
                    .keys()
                    .filter_map(|object| object.namespace.as_deref());
                let namespaces = namespaces.chain(home.filter(|&name| name != KUBE_SYSTEM));
                searches.push(Search {
                    client: client.clone(),
                    manager: manager.clone(),
                    owners: objects
                        .values()
                        .flat_map(|blocked| &blocked.disputes)
                        .filter(|it| it.rival.subresource.is_empty())
                        .map(|it| it.rival.manager.clone())
                        .collect(),
                    refused: objects
                        .iter()
                        .map(|(object, blocked)| (object.clone(), blocked.disputes.clone()))
                        .collect(),
                    namespaces: namespaces
                        .filter(|name| naming::is_label(name))
                        .map(str::to_owned)
                        .collect(),
                    is_cluster_wide,
                    installation: None,
                    found: Vec::new(),
                    doubtful: (0, Vec::new()),
                });
            }
        }
        searches
    }

    /// Shows one object to each search. Its metadata is enough.
    pub(crate) fn offer(
        &self,
        searches: &mut [Search],
        group: &str,
        resource: &str,
        object: &Value,
    ) {
        if let Some(place) = self.place_within_reach(group, resource, object) {
            for search in searches {
                search.consider(place, object);
            }
        }
    }

    pub(crate) fn adopt(&mut self, search: Search) {
        let remarks = search.remarks();
        let evidence = self.clients.entry(search.client).or_default();
        let applies = evidence.refused.entry(search.manager).or_default();
        applies.remarks = remarks;
        for (object, disputes) in search.refused {
            applies
                .objects
                .entry(object)
                .and_modify(|blocked| blocked.disputes = disputes);
        }
        for (object, blocked) in search.found {
            applies.add(object, blocked);
        }
    }
}

impl Search {
    /// Some refused objects as `(group, resource, namespace, name)`, to read for [`Self::confirm`].
    pub(crate) fn samples(&self) -> Vec<(String, String, Option<String>, String)> {
        let is_safe_in_url =
            |object: &&Object| object.namespace.as_deref().is_none_or(naming::is_label);
        let samples = self
            .refused
            .keys()
            .filter(is_safe_in_url)
            .take(MAX_SAMPLES)
            .cloned();
        samples
            .map(|object| (object.group, object.resource, object.namespace, object.name))
            .collect()
    }

    pub(crate) fn confirm(&mut self, sample: &Value) {
        let is_party = |entry: Entry<'_>| {
            entry.manager() == self.manager || self.owners.contains(entry.manager())
        };
        if entries(sample).any(is_party) {
            let labels = installation_labels(sample);
            self.installation.get_or_insert_default().extend(labels);
        }
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.installation.is_some()
    }

    /// Where it looks, unless it is cluster-wide.
    pub(crate) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(String::as_str)
    }

    fn consider(&mut self, place: InvolvedObject<'_>, object: &Value) {
        let apply = place.apply(&self.manager, Some(object));
        if let Some(disputes) = self.refused.get_mut(&place.to_object()) {
            let spelt = |it: &Dispute| it.rival.confirmed_by(object).unwrap_or(it.rival.clone());
            *disputes = apply.disputes(&Vec::from_iter(disputes.iter().map(spelt)), None, None);
            return;
        }
        let is_in_scope = place.namespace.is_none_or(|name| {
            self.namespaces.contains(name) || (self.is_cluster_wide && name != KUBE_SYSTEM)
        });
        let Some(installation) = self.installation.as_ref().filter(|_| is_in_scope) else {
            return;
        };
        let main = entries(object).filter(|entry| entry.subresource().is_empty());
        let blockers = main.clone().filter(|&entry| self.is_blocker(entry, object));
        let mut disputes =
            apply.disputes(&Vec::from_iter(blockers.map(Rival::of_entry)), None, None);
        disputes.retain(|it| it.standing != Standing::Bystander);
        let owners = BTreeSet::from_iter(disputes.iter().map(|it| it.rival.manager.clone()));
        if owners.is_empty() {
            return;
        }
        let labels = installation_labels(object);
        let is_same_installation = !labels.is_disjoint(installation);
        let is_known_key =
            |(key, _): &(&str, String)| installation.iter().any(|(known, _)| known == key);
        let differs = labels.difference(installation).any(is_known_key);
        // A label that no refused object has marks another installation, unless a second one matches.
        if differs || (!is_same_installation && !labels.is_empty()) {
            return;
        }

        let is_shared = main
            .clone()
            .any(|entry| entry.is_apply_of(&self.manager, ""));
        let is_stranger = |entry: Entry<'_>| {
            entry.is_apply() && entry.manager() != OWN_NAME && !owners.contains(entry.manager())
        };
        // Labels are copied to what a controller makes, and other appliers may use them too.
        let has_other_keeper =
            main.clone().any(is_stranger) || object.metadata("ownerReferences").is_array();
        if is_shared || (is_same_installation && !has_other_keeper) {
            // One more than fits is kept, so that the evidence notes the cut.
            if self.found.len() <= MAX_OBJECTS {
                let blocked = Blocked {
                    disputes,
                    ..Blocked::default()
                };
                self.found.push((place.to_object(), blocked));
            }
        } else if !has_other_keeper && !owners.contains(names::AGGREGATOR) {
            let (count, first) = &mut self.doubtful;
            *count += 1;
            first.extend((first.len() < MAX_NOTES).then(|| place.describe()));
        }
    }

    fn is_blocker(&self, entry: Entry<'_>, object: &Value) -> bool {
        let owner = entry.manager();
        self.owners.contains(owner)
            && !entry.is_apply_of(&self.manager, "")
            && !migrates_itself(&self.manager, entry, object)
    }

    fn remarks(&self) -> Vec<String> {
        let (count, first) = &self.doubtful;
        if !self.is_confirmed() {
            vec!["No cluster showed a refused object, so none was searched for others that will be refused next.".to_owned()]
        } else if *count == 0 {
            Vec::new()
        } else {
            let heading = format!(
                "Left out, since nothing ties them to this client, though a former manager wrote them too: {count}"
            );
            let lines = first.iter().map(|object| format!("  {object}"));
            std::iter::once(heading).chain(lines).collect()
        }
    }
}

fn installation_labels(object: &Value) -> BTreeSet<(&'static str, String)> {
    let labels = INSTALLATION_LABELS.map(|key| ("labels", key));
    let with_value = |(map, key)| Some((key, object.metadata(map)[key].as_str()?.to_owned()));
    labels
        .into_iter()
        .chain([("annotations", helm::RELEASE_NAME)])
        .filter_map(with_value)
        .collect()
}
