//! One request, which can be sent to either object of a pair.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::kinds::{Field, Kind};
use super::stage::Users;
use crate::proofs::place::merge_patch_between;
use support::write::labels;
use support::{Reply, edited, eventually_some, manifest, pinned};

/// The field manager that the registration names.
pub const MANAGER: &str = "deployer";

#[derive(Clone)]
pub enum Request {
    Apply(Apply),
    Update(Update),
    Scale(u64),
}

#[derive(Clone)]
pub struct Apply {
    pub manager: &'static str,
    pub by_registered_user: bool,
    pub version: &'static str,
    pub force: bool,
    pub values: BTreeMap<Field, u64>,
}

#[derive(Clone)]
pub struct Update {
    pub manager: &'static str,
    pub verb: Verb,
    pub version: &'static str,
    pub field: Field,
    /// `None` removes the field.
    pub value: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Patch,
    Put,
    PutWithoutEntries,
}

pub struct Exchange {
    /// The object just before the request. For a scale or a PUT, nothing came in between.
    pub before: Value,
    pub reply: Reply,
}

impl Request {
    pub fn as_deploy(&self) -> Option<&Apply> {
        match self {
            Self::Apply(apply) if apply.manager == MANAGER => Some(apply),
            _ => None,
        }
    }

    pub fn send(&self, users: &Users, kind: &Kind, object: &Value) -> Exchange {
        // The sweep can make any copy stale, so a writer that sends a version reads again.
        eventually_some("the copy is current", || {
            let before = users.colleague.get(object).body;
            let reply = match self {
                Self::Apply(apply) => apply.send(users, kind, object),
                Self::Update(update) => update.send(users, &before),
                Self::Scale(replicas) => scale(users, &before, *replicas),
            };
            let is_stale = reply.code == 409 && !matches!(self, Self::Apply(_));
            (!is_stale).then_some(Exchange { before, reply })
        })
    }
}

impl Apply {
    fn send(&self, users: &Users, kind: &Kind, object: &Value) -> Reply {
        let mut body = manifest(object, json!({"apiVersion": self.version}));
        if self.manager == MANAGER {
            // Nobody else touches this label, so the manager always has an entry.
            body = edited(&kind.skeleton, body);
            body = edited(&body, labels(json!({"chart": "web"})));
        }
        for (field, &value) in &self.values {
            if self.manager == MANAGER {
                field.declare(&mut body, value);
            } else {
                field.write(&mut body, Some(value));
            }
        }
        let mut user = match self.by_registered_user {
            true => users.registered.manager(self.manager),
            false => users.colleague.manager(self.manager),
        };
        user.options.force = self.force;
        user.apply(&body)
    }
}

impl Update {
    fn send(&self, users: &Users, live: &Value) -> Reply {
        let user = users.colleague.manager(self.manager);
        // The versions of a kind differ only in name.
        let read = edited(live, json!({"apiVersion": self.version}));
        let mut changed = read.clone();
        self.field.write(&mut changed, self.value);
        match self.verb {
            Verb::Patch => user.merge_patch(&read, &merge_patch_between(&read, &changed)),
            Verb::Put => user.put(&changed),
            Verb::PutWithoutEntries => user.put(&edited(
                &changed,
                json!({"metadata": {"managedFields": null}}),
            )),
        }
    }
}

fn scale(users: &Users, live: &Value, replicas: u64) -> Reply {
    let scale =
        json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": replicas}});
    let autoscaler = users.colleague.manager("autoscaler").scale();
    autoscaler.put_to(live, &pinned(live, manifest(live, scale)))
}

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply(apply) => {
                let verb = if apply.force { "forces" } else { "applies" };
                write!(out, "{} {verb} {}", apply.manager, apply.version)?;
                for (field, value) in &apply.values {
                    write!(out, " {}={value}", field.name())?;
                }
                if apply.manager == MANAGER && !apply.by_registered_user {
                    write!(out, " as a colleague")?;
                }
                Ok(())
            }
            Self::Update(update) => {
                let (manager, name) = (update.manager, update.field.name());
                match update.value {
                    Some(value) => write!(out, "{manager} sets {name}={value}")?,
                    None => write!(out, "{manager} removes {name}")?,
                }
                write!(out, " by {:?} in {}", update.verb, update.version)
            }
            Self::Scale(replicas) => write!(out, "autoscaler scales to {replicas}"),
        }
    }
}
