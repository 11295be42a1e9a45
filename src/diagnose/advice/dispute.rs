//! The conflicts on one object, each with its cure. The first row that fits decides.
//!
//! | The evidence | The cure |
//! |---|---|
//! | Another controller owns the object, or another tool still applies the field | None: the 409 is right. |
//! | The owner is an earlier name of this tool | `formerManagers` |
//! | The manifest changed this value since its last good deploy | Force, once. |
//! | An autoscaler scales the object, or a program fills in a blank or aggregates | `yield` |
//! | Anything else | Ask whose value should win. |

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Apply, Cure, Keep, Manifests, Obstacle, Rival, Standing, Tool, fields, names};
use crate::{
    diagnose::inspect::{self, Surroundings},
    engine::{
        object::{Labels, Object as _},
        ownership::Entry,
        parking::{self, Extent, Place},
        path::{MAX_PATHS, Path},
        registration::{
            Exemption, Mode, Ownership, RegisteredClient, RegisteredClientSpec, ResourceRule,
            Takeover, Target, opted_out, passes_webhooks, validate_yielded,
        },
        schema::ResourceType,
    },
};

/// How many characters of a value are worth reading.
const MAX_SHOWN: usize = 60;

/// What a cluster shows of one object.
pub(crate) struct Sight {
    pub surroundings: Surroundings,
    /// The object with no claim parked. A parked claim is handed back to an apply that it would refuse.
    pub object: Value,
    pub manifests: Option<Manifests>,
    pub has_autoscaler: Option<bool>,
}

/// Some fields of one rival, for which the evidence is the same.
#[derive(Clone, Debug)]
pub(crate) struct Dispute {
    pub rival: Rival,
    pub standing: Standing,
    /// Set by [`prescribe`].
    pub cure: Cure,
    /// When the rival last wrote.
    pub time: Option<String>,
    pub controller: Option<String>,
    /// For each field, as far as they are known. A Secret's never are.
    pub values: BTreeMap<Place, Sides>,
    /// The fields as OpenTofu's `computed_fields` takes them, as far as it can.
    pub attributes: Vec<String>,
    /// This and the next tell the cure for each answer to "whose value should win?".
    pub to_keep_live: Cure,
    pub can_take_over: bool,
    /// Whether a record shows what the last good deploy declared.
    pub knows_last_deploy: bool,
    /// Whether the client, under the rival's name, would have deleted what its manifest has dropped.
    pub would_prune: bool,
    /// Whether a new install works without these fields, too.
    pub can_be_left_out: bool,
}

/// Short JSON.
#[derive(Clone, Debug)]
pub(crate) struct Sides {
    pub live: Option<String>,
    pub manifest: Option<String>,
}

impl Sight {
    pub(crate) fn of(surroundings: Surroundings) -> Self {
        let mut object = surroundings.live.clone().unwrap_or_default();
        // Entries that cannot be read have no parked claim that could be found.
        let _ = parking::hand_back(&mut object, Extent::EveryClaim);
        Self {
            surroundings,
            object,
            manifests: None,
            has_autoscaler: None,
        }
    }

    pub(crate) fn apply<'a>(&'a self, manager: &'a str, tool: Tool) -> Apply<'a> {
        Apply {
            manager,
            tool,
            group: &self.surroundings.resource.group,
            resource: &self.surroundings.resource.plural,
            object: Some(&self.object),
            manifests: self.manifests.as_ref(),
            has_autoscaler: self.has_autoscaler,
            is_refused: false,
        }
    }

    /// The conflicts of the next manifest.
    pub(crate) fn predict(&self, manager: &str) -> Result<Vec<Rival>, inspect::Error> {
        let Some(manifests) = &self.manifests else {
            return Ok(Vec::new());
        };
        let losses = self.surroundings.losses(&manifests.next, manager)?;
        let mut rivals = Vec::from_iter(losses.iter().map(Entry).map(Rival::of_entry));
        // The model has no defaults, so its digest of a yielded value can differ where the manifest does not.
        let is_unchanged = |place: &Place| {
            let value = |manifest| fields::value_at(manifest, place);
            (manifests.deployed.as_ref()).is_some_and(|it| value(it) == value(&manifests.next))
        };
        let live = self.surroundings.live.as_ref().unwrap_or(&self.object);
        for parked in rivals.iter_mut().filter(|it| !it.is_in_the_way(live)) {
            (parked.fields).retain(|it| !(is_unchanged(it) && self.yields(manager, it)));
        }
        rivals.retain(|it| !it.fields.is_empty());
        Ok(rivals)
    }

    /// Whether `rival` loses all its fields once the sweep has served `ownership` too.
    fn is_cleared_by(&self, rival: &Rival, ownership: Ownership) -> bool {
        let resource = &self.surroundings.resource;
        let spec = RegisteredClientSpec {
            resources: vec![ResourceRule {
                api_groups: vec![resource.group.clone()],
                resources: vec![resource.plural.clone()],
                resource_names: vec![self.object.name().to_owned()],
                stale_writes: None,
            }],
            ownership: Some(ownership),
            ..RegisteredClientSpec::default()
        };
        let tried = RegisteredClient::new("", spec);
        let policy = self.surroundings.policy(&self.object).joined_by(&tried);
        let swept = policy.foresee(&self.object);
        swept.is_ok_and(|swept| !rival.is_in_the_way(&swept))
    }

    fn yields(&self, manager: &str, place: &Place) -> bool {
        let policy = self.surroundings.policy(&self.object);
        let specs = policy.registrations().iter().map(|it| &it.spec);
        let mut own = (specs.filter(|it| it.mode == Mode::Enforce))
            .flat_map(|it| &it.ownership)
            .filter(|it| it.manager == manager);
        fields::pattern(place)
            .is_some_and(|path| own.any(|it| it.r#yield.iter().any(|it| it.holds(&path))))
    }
}

impl Apply<'_> {
    /// Why no registration can act on the object, if none can.
    pub(crate) fn exemption(
        self,
        namespace: Option<&str>,
        name: &str,
        own_namespace: &str,
    ) -> Option<Obstacle> {
        let target = Target {
            group: self.group,
            resource: self.resource,
            subresource: "",
            namespace,
            name,
            labels: &Labels::new(),
            namespace_labels: &Labels::new(),
        };
        match Exemption::of(&target, self.object.as_slice(), own_namespace) {
            Some(Exemption::Lock) => Some(Obstacle::Lock),
            None if !self.object.is_some_and(opted_out) => None,
            _ => Some(Obstacle::OutOfReach),
        }
    }

    /// Each still needs its [cure](prescribe).
    pub(crate) fn disputes(
        self,
        rivals: &[Rival],
        sight: Option<&Sight>,
        exemption: Option<Obstacle>,
    ) -> Vec<Dispute> {
        let mut disputes = Vec::new();
        for rival in rivals {
            let as_writer = self.writer_standing(rival);
            let mut alike = BTreeMap::<_, BTreeSet<_>>::new();
            for place in &rival.fields {
                let standing = self.standing(rival, as_writer, place);
                // Only a record of the manifests can tell why a yielded field conflicts.
                let is_yielded = self.manifests.is_none()
                    && !standing.is_former()
                    && sight.is_some_and(|it| it.yields(self.manager, place));
                let standing = if is_yielded {
                    Standing::Yielded
                } else {
                    standing
                };
                alike.entry(standing).or_default().insert(place.clone());
            }
            if alike.is_empty() {
                alike.insert(as_writer, BTreeSet::new());
            }
            disputes.extend(alike.into_iter().map(|(standing, fields)| {
                self.dispute(rival.with_fields(fields), standing, sight, exemption)
            }));
        }
        disputes
    }

    fn dispute(
        self,
        rival: Rival,
        standing: Standing,
        sight: Option<&Sight>,
        exemption: Option<Obstacle>,
    ) -> Dispute {
        let exemption =
            exemption.or((!names::is_nameable(self.manager)).then_some(Obstacle::OutOfReach));
        let works = |former: bool, paths: BTreeSet<Path>| {
            let ownership = Ownership {
                manager: self.manager.to_owned(),
                former_managers: Vec::from_iter(former.then(|| rival.manager.clone())),
                r#yield: Vec::from_iter(paths),
                ..Ownership::default()
            };
            sight.is_none_or(|sight| sight.is_cleared_by(&rival, ownership))
        };
        let unseen = ResourceType::default();
        let shape = sight
            .map_or(&unseen, |it| &it.surroundings.resource)
            .whole_shape();
        let mut places = rival.fields.iter();
        let attribute = |place: &Place| fields::attribute(place, shape, self.object);
        let attributes = Vec::from_iter(places.clone().filter_map(attribute));
        let to_keep_live = match exemption {
            Some(Obstacle::Lock) => Cure::Blocked(Obstacle::Lock),
            _ if self.tool == Tool::TofuManifest && attributes.len() < places.len() => {
                Cure::Blocked(Obstacle::Path)
            }
            _ if self.tool == Tool::TofuManifest => Cure::Compute,
            _ => (exemption.or_else(|| self.obstacle_to_yield(&rival, standing)))
                .or_else(|| {
                    let is_aggregator = standing == Standing::Aggregator;
                    (!works(is_aggregator, rival.paths())).then_some(Obstacle::Trial)
                })
                .map_or(Cure::Yield, Cure::Blocked),
        };
        let can_take_over = exemption.is_none()
            && rival.subresource.is_empty()
            && names::is_nameable(&rival.manager)
            && !names::is_control_plane(&rival.manager)
            && works(true, BTreeSet::new());
        Dispute {
            standing,
            cure: Cure::Ask,
            time: self.last_write_of(&rival).map(str::to_owned),
            controller: self.controller(&rival),
            values: (places.clone().map(|it| (it.clone(), self.sides(it)))).collect(),
            attributes,
            to_keep_live,
            can_take_over,
            knows_last_deploy: self.manifests.is_some_and(|it| it.deployed.is_some()),
            // A generated name is for one object or one try, so it can inherit nothing.
            would_prune: (rival.is_apply || standing == Standing::OtherHelm)
                && !names::is_generated(self.manager),
            can_be_left_out: places.all(|it| self.can_leave_out(&rival, standing, it)),
            rival,
        }
    }

    fn obstacle_to_yield(self, rival: &Rival, standing: Standing) -> Option<Obstacle> {
        let can_name =
            |place: &Place| fields::pattern(place).is_some_and(|it| validate_yielded(&it).is_ok());
        let is_schema = |place: &Place| {
            self.resource == "customresourcedefinitions"
                && fields::is_at(place, &["spec", "versions"])
        };
        if standing == Standing::Yielded {
            Some(Obstacle::Yielded)
        } else if !passes_webhooks(self.group) {
            Some(Obstacle::NoWebhook)
        } else if rival.fields.iter().any(is_schema) {
            Some(Obstacle::Schema)
        } else if rival.is_apply && standing != Standing::Aggregator {
            Some(Obstacle::Applies)
        } else if rival.fields.is_empty() || !rival.fields.iter().all(can_name) {
            Some(Obstacle::Path)
        } else if names::is_generated(self.manager) && self.own_entry().is_none() {
            Some(Obstacle::NewName)
        } else {
            None
        }
    }

    /// A schema's `required` does not tell this: it lets a container have no image.
    fn can_leave_out(self, rival: &Rival, standing: Standing, place: &Place) -> bool {
        let is_opaque = |it: &Manifests| it.next.get("type").is_none_or(|it| it == "Opaque");
        let has_free_keys = (self.group, self.resource) == ("", "configmaps")
            || (self.is_secret() && self.manifests.is_some_and(is_opaque));
        let is_placeholder = matches!(standing, Standing::Blank | Standing::MayBeBlank);
        // Helm adds these by itself.
        let name = fields::dotted(place);
        let is_helm_s =
            name.contains("meta.helm.sh/") || name.ends_with("app.kubernetes.io/managed-by");
        rival.subresource == "scale"
            || matches!(standing, Standing::Autoscaler | Standing::Aggregator)
            || fields::is_bundle(place)
            || (fields::lies_in(place, &["metadata"]) && !is_helm_s)
            || (has_free_keys && is_placeholder && fields::lies_in(place, &["data"]))
    }

    /// Long values often differ only near their end, so each starts shortly before they differ.
    fn sides(self, place: &Place) -> Sides {
        let copies = [self.object, self.manifests.map(|it| &it.next)];
        let [live, manifest] = copies.map(|copy| {
            let value = fields::value_at(copy.filter(|_| !self.is_secret())?, place)?;
            let mut sorted = value.clone();
            sorted.sort_all_objects();
            Some(Vec::from_iter(sorted.to_string().chars()))
        });
        let both = live.iter().flatten().zip(manifest.iter().flatten());
        let alike = both.take_while(|(one, other)| one == other).count();
        let start = if alike > MAX_SHOWN / 2 {
            alike - MAX_SHOWN / 4
        } else {
            0
        };
        let excerpt = |text: Vec<char>| {
            let dots = |is_cut| if is_cut { "…" } else { "" };
            let shown = String::from_iter(text.iter().skip(start).take(MAX_SHOWN));
            format!(
                "{}{shown}{}",
                dots(start > 0),
                dots(text.len() > start + MAX_SHOWN)
            )
        };
        Sides {
            live: live.map(excerpt),
            manifest: manifest.map(excerpt),
        }
    }
}

impl Dispute {
    /// The cure if this were the only conflict.
    pub(super) fn cure_for(&self, keep: Option<Keep>) -> Cure {
        let overwrite = |for_good| {
            if for_good && self.can_take_over {
                Cure::TakeOver
            } else {
                Cure::Force
            }
        };
        match (self.standing, keep) {
            _ if self.to_keep_live == Cure::Blocked(Obstacle::Lock) => self.to_keep_live,
            (Standing::Controlled | Standing::StillApplies, _) => Cure::Blocked(Obstacle::Rightful),
            (standing, _) if standing.is_former() => overwrite(true),
            (Standing::Changed, _) | (Standing::Yielded, Some(Keep::Manifest)) => Cure::Force,
            (Standing::Autoscaler | Standing::Aggregator | Standing::Blank, _)
            | (_, Some(Keep::Live)) => self.to_keep_live,
            // A program will write again, and a person's next edit should get its 409.
            (_, Some(Keep::Manifest)) => overwrite(!names::is_by_hand(&self.rival.manager)),
            (_, None) => Cure::Ask,
        }
    }

    /// Whether the client inherits the rival's fields, and so deletes those that its manifest lacks. A
    /// client that has repeated the rival's manifest owns them already.
    pub(super) fn transfers(&self) -> bool {
        let is_sure = self.standing.is_former() && self.standing != Standing::SameFields;
        self.cure == Cure::TakeOver && self.would_prune && is_sure
    }
}

/// Gives each dispute of one object its cure. A fix covers more than one field, and must decide no other.
pub(crate) fn prescribe(disputes: &mut [Dispute], keep: Option<Keep>) {
    for dispute in &mut *disputes {
        dispute.cure = dispute.cure_for(keep);
    }
    let paths_of = |cures: &[Cure]| {
        let chosen = disputes.iter().filter(|it| cures.contains(&it.cure));
        BTreeSet::from_iter(chosen.flat_map(|it| it.rival.paths()))
    };
    let overwritten = paths_of(&[Cure::Force, Cure::TakeOver]);
    let (open, yielded) = (paths_of(&[Cure::Ask]), paths_of(&[Cure::Yield]));
    for dispute in disputes.iter_mut().filter(|it| it.cure == Cure::Yield) {
        let paths = dispute.rival.paths();
        if yielded.len() > MAX_PATHS {
            dispute.cure = Cure::Blocked(Obstacle::Path);
        } else if !paths.is_disjoint(&overwritten) {
            dispute.cure = Cure::Blocked(Obstacle::Neighbour);
        } else if !paths.is_disjoint(&open) {
            dispute.cure = Cure::Wait;
        }
    }
    // A takeover releases all of a manager's fields that are not yielded.
    let unsettled = disputes.iter().filter(|it| !it.cure.passes());
    let unsettled = BTreeSet::from_iter(unsettled.map(|it| it.rival.manager.clone()));
    let transfers = disputes.iter().any(Dispute::transfers);
    let takeovers = disputes.iter_mut().filter(|it| it.cure == Cure::TakeOver);
    for (index, dispute) in takeovers.enumerate() {
        if unsettled.contains(&dispute.rival.manager) {
            dispute.cure = Cure::Wait;
        } else if index >= MAX_PATHS || (transfers && !dispute.transfers()) {
            // A registration has so many former managers, and treats them all alike.
            dispute.cure = Cure::Force;
        }
    }
}

/// Force overwrites every conflict of a deploy, so it is no cure while one of them is unsettled.
/// `is_whole` says that `disputes` are all of them.
pub(crate) fn withhold_force(disputes: Vec<&mut Dispute>, is_whole: bool) {
    if !is_whole || disputes.iter().any(|it| !it.cure.passes()) {
        let forced = disputes.into_iter().filter(|it| it.cure == Cure::Force);
        forced.for_each(|it| it.cure = Cure::Wait);
    }
}

/// What a registration needs for these cures, if they need one.
pub(crate) fn ownership(manager: &str, disputes: &[Dispute]) -> Option<Ownership> {
    let with = |cure| disputes.iter().filter(move |it| it.cure == cure);
    // The aggregator applies, and an applier's claim is parked only if it is a former manager's.
    let aggregator = with(Cure::Yield).filter(|it| it.standing == Standing::Aggregator);
    let former = with(Cure::TakeOver).chain(aggregator);
    let former = BTreeSet::from_iter(former.map(|it| it.rival.manager.clone()));
    let paths = BTreeSet::from_iter(with(Cure::Yield).flat_map(|it| it.rival.paths()));
    let transfers = disputes.iter().any(Dispute::transfers);
    (!former.is_empty() || !paths.is_empty()).then(|| Ownership {
        manager: manager.to_owned(),
        former_managers: Vec::from_iter(former),
        takeover: if transfers {
            Takeover::Transfer
        } else {
            Takeover::Release
        },
        r#yield: Vec::from_iter(paths),
    })
}
