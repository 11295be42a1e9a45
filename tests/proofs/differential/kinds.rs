//! What the writers may edit in each kind. Few values and few keys make them collide often.

use serde_json::{Value, json};

use crate::proofs::place::Place;
use support::{config_map, deployment, widget};

pub struct Kind {
    /// The least that the API server accepts.
    pub skeleton: Value,
    /// A round keeps to a few of these. The first is the labels, which every round may edit.
    pub areas: Vec<Area>,
}

/// Neighbouring slots, and the endpoint through which they are written.
pub struct Area {
    pub subresource: &'static str,
    pub slots: Vec<Slot>,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub place: Place,
    pub content: Content,
    pub removable: bool,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// One of these indivisible values.
    OneOf(Vec<Value>),
    /// A struct, an item or a set's member, which starts with these fields.
    Presence(Value),
}

impl Kind {
    pub fn config_map() -> Self {
        let binary = ["x", "y"].map(|key| one_of(&format!("binaryData/{key}"), ["AA==", "AQ=="]));
        let areas = [main(map("data", ["1", "2", "3"])), main(binary)];
        Self::new(config_map(json!({})), areas)
    }

    pub fn deployment() -> Self {
        let pod = "spec/template/spec";
        let app = format!("{pod}/containers/name=app");
        let sidecar = format!("{pod}/containers/name=sidecar");
        let replicas = one_of("spec/replicas", [0, 1, 2, 3]).required();
        let containers = [
            one_of(&format!("{app}/image"), ["app:1", "app:2", "app:3"]).required(),
            one_of(&format!("{app}/args"), lists()),
            presence(&sidecar, json!({"image": "sidecar:1"})),
            one_of(&format!("{sidecar}/image"), ["sidecar:1", "sidecar:2"]).required(),
            presence(
                &format!("{pod}/containers/name=extra"),
                json!({"image": "extra:1"}),
            ),
        ];
        let structs = [
            presence(&format!("{app}/securityContext"), json!({})),
            one_of(&format!("{app}/securityContext/runAsUser"), [1, 2]),
            one_of(&format!("{app}/securityContext/runAsGroup"), [1, 2]),
            one_of(&format!("{app}/resources/limits/cpu"), ["1", "2"]),
            one_of(&format!("{app}/resources/limits/memory"), ["1Gi", "2Gi"]),
        ];
        let spec = [
            replicas.clone(),
            one_of("spec/minReadySeconds", [1, 2]),
            one_of(&format!("{pod}/nodeSelector"), maps()),
        ];
        let mut status = conditions();
        status.push(one_of("status/observedGeneration", [1, 2, 3]));
        status.push(one_of("status/replicas", [1, 2, 3]));
        let areas = [
            main(containers),
            main(items(
                &format!("{app}/env"),
                &["name=A", "name=B", "name=C"],
                &["value"],
            )),
            main(ports(&format!("{app}/ports"), "containerPort")),
            main(structs),
            main(spec),
            main(map("spec/template/metadata/annotations", ["1", "2"])),
            through("status", status),
            through("scale", [replicas]),
        ];
        Self::new(deployment(), areas)
    }

    pub fn widget() -> Self {
        let size = one_of("spec/size", [0, 1, 2, 3]).required();
        let atomic = [
            size.clone(),
            one_of("spec/color", ["red", "blue"]),
            one_of("spec/args", lists()),
            one_of("spec/selector", maps()),
        ];
        let schemaless = [
            presence("spec/free/inner", json!({})),
            one_of("spec/free/inner/a", [1, 2]),
            one_of("spec/free/inner/b", [1, 2]),
            one_of("spec/free/list", lists()),
        ];
        let mut parts = items("spec/parts", &["name=a", "name=b", "name=c"], &["value"]);
        parts.push(one_of("spec/parts/name=a/weight", [1, 2]));
        let mut status = map("status/entries", ["1", "2"]);
        status.push(one_of("status/phase", ["Pending", "Running"]));
        status.push(one_of("status/size", [1, 2, 3]));
        let areas = [
            main(atomic),
            main(map("spec/counters", [1, 2, 3])),
            main(set("spec/tags", "")),
            main(parts),
            main(ports("spec/ports", "port")),
            main(schemaless),
            through("status", status),
            through("status", conditions()),
            through("scale", [size]),
        ];
        Self::new(widget(json!({"size": 1})), areas)
    }

    fn new(skeleton: Value, own: impl IntoIterator<Item = Area>) -> Self {
        let mut areas = vec![
            main(map("metadata/labels", ["1", "2"])),
            main(map("metadata/annotations", ["1", "2"])),
            main(set("metadata/finalizers", "example.com|")),
            main(owner_references()),
        ];
        areas.extend(own);
        Self { skeleton, areas }
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.areas.iter().flat_map(|area| &area.slots)
    }
}

impl Slot {
    /// What counts as this slot's value. The fields inside a struct or item have slots of their own.
    pub fn observe(&self, object: &Value) -> Option<Value> {
        let value = self.place.get(object);
        match self.content {
            Content::OneOf(_) => value.cloned(),
            Content::Presence(_) => value.map(|_| "present".into()),
        }
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.content, Content::Presence(_)) && !self.place.is_item()
    }

    /// A condition, a member of a map, or the rest of the status. `None` outside the status.
    pub fn part_of_status(&self) -> Option<String> {
        let place = self.place.to_string();
        let steps: Vec<_> = place.strip_prefix("status/")?.split('/').collect();
        Some(steps.get(..2).unwrap_or_default().join("/"))
    }

    /// Whether one lies inside the other, or both in one condition, which is indivisible.
    pub fn is_entangled_with(&self, other: &Self) -> bool {
        let is_condition = |part: &String| part.starts_with("conditions/");
        let condition = self.part_of_status().filter(is_condition);
        self.place.overlaps(&other.place)
            || condition.is_some() && condition == other.part_of_status()
    }

    /// The map, struct or list that holds it.
    pub fn parent(&self) -> Place {
        Place::new(self.place.to_string().rsplit_once('/').unwrap().0)
    }

    fn required(self) -> Self {
        Self {
            removable: false,
            ..self
        }
    }
}

fn main(slots: impl Into<Vec<Slot>>) -> Area {
    through("", slots)
}

fn through(subresource: &'static str, slots: impl Into<Vec<Slot>>) -> Area {
    Area {
        subresource,
        slots: slots.into(),
    }
}

fn slot(place: &str, content: Content) -> Slot {
    Slot {
        place: Place::new(place),
        content,
        removable: true,
    }
}

pub fn one_of(place: &str, values: impl IntoIterator<Item: Into<Value>>) -> Slot {
    slot(
        place,
        Content::OneOf(values.into_iter().map(Into::into).collect()),
    )
}

fn presence(place: &str, fields: Value) -> Slot {
    slot(place, Content::Presence(fields))
}

fn map(place: &str, values: impl IntoIterator<Item: Into<Value>> + Copy) -> Vec<Slot> {
    let key = |key| one_of(&format!("{place}/{key}"), values);
    ["a", "b", "c"].map(key).into()
}

fn set(place: &str, prefix: &str) -> Vec<Slot> {
    let member = |name| presence(&format!("{place}/={prefix}{name}"), json!({}));
    ["a", "b", "c"].map(member).into()
}

fn items(place: &str, keys: &[&str], fields: &[&str]) -> Vec<Slot> {
    let mut slots = Vec::new();
    for key in keys {
        slots.push(presence(&format!("{place}/{key}"), json!({})));
        for field in fields {
            let values = ["a", "b"].map(|letter| format!("{letter}{}", slots.len()));
            slots.push(one_of(&format!("{place}/{key}/{field}"), values));
        }
    }
    slots
}

fn ports(place: &str, number: &str) -> Vec<Slot> {
    let keys = [(53, "TCP"), (53, "UDP"), (80, "TCP")]
        .map(|(port, protocol)| format!("{number}={port},protocol={protocol}"));
    items(place, &keys.each_ref().map(String::as_str), &["name"])
}

fn conditions() -> Vec<Slot> {
    let mut slots = Vec::new();
    for kind in ["A", "B"] {
        let item = format!("status/conditions/type={kind}");
        slots.push(presence(&item, json!({"status": "True"})));
        slots.push(one_of(&format!("{item}/status"), ["True", "False"]).required());
        slots.push(one_of(&format!("{item}/reason"), ["Up", "Down"]));
    }
    slots
}

/// Two rivals for the one place of controller, and a plain owner.
fn owner_references() -> [Slot; 3] {
    [("a", true), ("b", true), ("c", false)].map(|(name, is_controller)| {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "controller": is_controller});
        presence(&format!("metadata/ownerReferences/uid={name}"), owner)
    })
}

fn lists() -> [Value; 3] {
    [json!(["a"]), json!(["a", "b"]), json!(["c", "a"])]
}

fn maps() -> [Value; 3] {
    [
        json!({"a": "1"}),
        json!({"a": "1", "b": "1"}),
        json!({"a": "1", "c": "1"}),
    ]
}
