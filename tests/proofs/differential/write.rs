//! What a writer means to do, apart from any copy of the object, so that it can do it again.

use std::collections::HashMap;
use std::fmt;

use serde_json::{Value, json};

use super::kinds::{Content, Slot};
use super::operations;
use crate::proofs::place::merge_patch_between;
use support::client::APPLY;
use support::{Client, Reply, edited, manifest, pinned, version};

#[derive(Clone, Debug)]
pub struct Write {
    pub manager: &'static str,
    pub verb: Verb,
    pub subresource: &'static str,
    /// To the object as it was read or, for an apply, to the manager's last manifest.
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Put,
    MergePatch,
    JsonPatch,
    Apply { force: bool },
    Delete,
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub slot: Slot,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Set(Value),
    /// Adds a list item in front of the others.
    Prepend(Value),
    Remove {
        omit_empty: bool,
    },
}

/// One object on the server, and what each manager last applied to it.
pub struct Subject {
    pub stored: Value,
    manifests: HashMap<(&'static str, &'static str), Value>,
}

impl Edit {
    pub fn changes(&self, object: &Value) -> bool {
        let mut changed = object.clone();
        self.make(&mut changed);
        self.slot.observe(&changed) != self.slot.observe(object)
    }

    pub fn make(&self, object: &mut Value) {
        let place = &self.slot.place;
        match (&self.action, &self.slot.content) {
            (Action::Set(value), Content::OneOf(_)) => *place.entry(object) = value.clone(),
            (Action::Set(_), Content::Presence(_)) if place.get(object).is_some() => {}
            (Action::Set(fields), Content::Presence(_)) => {
                let added = place.entry(object);
                if !added.is_string() {
                    json_patch::merge(added, fields);
                }
            }
            (Action::Prepend(_), _) if place.get(object).is_some() => {}
            (Action::Prepend(fields), _) => {
                let append = Self {
                    slot: self.slot.clone(),
                    action: Action::Set(fields.clone()),
                };
                append.make(object);
                let list = self.slot.parent();
                list.entry(object).as_array_mut().unwrap().rotate_right(1);
            }
            (Action::Remove { omit_empty }, _) => {
                place.remove(object);
                if *omit_empty {
                    place.omit_empty_parent(object);
                }
            }
        }
    }
}

impl Write {
    pub fn by(self, manager: &'static str, verb: Verb) -> Self {
        Self {
            manager,
            verb,
            ..self
        }
    }

    /// The write that gives each edited slot its value in `read` again.
    pub fn undone(&self, read: &Value) -> Self {
        let undo = |edit: &Edit| Edit {
            slot: edit.slot.clone(),
            action: match edit.slot.place.get(read) {
                Some(value) => Action::Set(value.clone()),
                None => Action::Remove { omit_empty: true },
            },
        };
        Self {
            edits: self.edits.iter().map(undo).collect(),
            ..self.clone()
        }
    }

    /// For each edit, the JSON patch operations that make it on `read`.
    pub fn operations(&self, read: &Value) -> Vec<Vec<Value>> {
        let mut object = read.clone();
        let operations = |edit: &Edit| {
            let before = object.clone();
            edit.make(&mut object);
            operations::between(&before, &object)
        };
        self.edits.iter().map(operations).collect()
    }
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Put => "PUT",
            Self::MergePatch => "merge patch",
            Self::JsonPatch => "JSON patch",
            Self::Delete => "DELETE",
            Self::Apply { .. } => "apply",
        }
    }

    pub fn is_apply(self) -> bool {
        matches!(self, Self::Apply { .. })
    }
}

impl Subject {
    pub fn new(stored: Value) -> Self {
        Self {
            stored,
            manifests: HashMap::new(),
        }
    }

    /// What the edits of `write` start from.
    pub fn draft(&self, write: &Write, read: &Value) -> Value {
        if !write.verb.is_apply() {
            return read.clone();
        }
        let last = self.manifests.get(&(write.manager, write.subresource));
        last.cloned().unwrap_or_else(|| manifest(read, json!({})))
    }

    /// The object, or for an apply the manifest, as the writer wants it.
    pub fn wanted(&self, write: &Write, read: &Value) -> Value {
        let mut wanted = self.draft(write, read);
        write.edits.iter().for_each(|edit| edit.make(&mut wanted));
        wanted
    }

    /// Reads and writes, with nobody in between.
    pub fn write(&mut self, user: &Client, write: &Write) -> Reply {
        self.write_from(&self.stored.clone(), user, write)
    }

    /// Sends `write` as it is worked out from `read`, and with that version.
    pub fn write_from(&mut self, read: &Value, user: &Client, write: &Write) -> Reply {
        let reply = self.send(read, user, write);
        if reply.is_ok() {
            self.stored = user.get(read).ok();
            if write.verb.is_apply() {
                let wanted = self.wanted(write, read);
                self.manifests
                    .insert((write.manager, write.subresource), wanted);
            }
        }
        reply
    }

    /// Only sends it, as for a dry run.
    pub fn send(&self, read: &Value, user: &Client, write: &Write) -> Reply {
        let wanted = self.wanted(write, read);
        let (from, to) = match write.subresource {
            "scale" => (scale_of(read), scale_of(&wanted)),
            _ => (read.clone(), wanted),
        };
        let mut writer = user.manager(write.manager);
        writer.options.subresource = Some(write.subresource.to_owned()).filter(|s| !s.is_empty());
        match write.verb {
            Verb::Put => writer.put_to(read, &pinned(read, to)),
            Verb::MergePatch => {
                writer.merge_patch(read, &pinned(read, merge_patch_between(&from, &to)))
            }
            Verb::JsonPatch => {
                let mut patch = match write.subresource {
                    // A Scale leaves out a zero, and then has no field to replace.
                    "scale" => vec![json!({"op": "add", "path": "/spec", "value": to["spec"]})],
                    _ => write.operations(read).concat(),
                };
                patch.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version(read)}));
                writer.json_patch(read, &patch.into())
            }
            Verb::Delete => writer.delete(read),
            Verb::Apply { force } => {
                writer.options.force = force;
                writer.patch(read, APPLY, &pinned(read, to))
            }
        }
    }
}

fn scale_of(object: &Value) -> Value {
    let spec = &object["spec"];
    let replicas = spec.get("replicas").or(spec.get("size"));
    let scale =
        json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": replicas}});
    edited(&manifest(object, json!({})), scale)
}

impl fmt::Display for Write {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}: {:?} /{}",
            self.manager, self.verb, self.subresource
        )?;
        self.edits.iter().try_for_each(|edit| {
            let place = &edit.slot.place;
            match &edit.action {
                Action::Set(value) => write!(out, "; {place} := {:.120}", value.to_string()),
                Action::Prepend(value) => write!(out, "; {place} := {value} (first)"),
                Action::Remove { omit_empty: false } => write!(out, "; remove {place}"),
                Action::Remove { omit_empty: true } => write!(out, "; remove {place} (omitempty)"),
            }
        })
    }
}
