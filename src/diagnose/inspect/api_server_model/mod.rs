//! A model of what the API server does to a write before a webhook sees it: it lays an apply over
//! the live object, and brings `managedFields` up to date. Defaulting is left out.

mod apply;
mod conflicts;
mod conversion;
mod decode;
mod flaw;
mod layout;
mod overlay;
mod prune;
mod scale;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub(crate) use self::flaw::flaw;
use self::{apply::Applied, layout::Layout};
use super::{Error, Question, Verb, user_with_implied_groups};
use crate::engine::{
    decision::{FieldConflict, Write},
    helm,
    object::Object as _,
    ownership::{
        Changes, FieldSet, FieldsError, UNNAMED_MANAGER, carry_owners, entries,
        fold_oldest_updates, is_written_by_helm, set_entries,
    },
    schema::ResourceType,
};

pub(super) struct IncomingWrite {
    pub write: Write,
    /// The fields of others that an apply would change. With any, it never reaches a webhook.
    pub conflicts: Vec<FieldConflict>,
    /// The same, as the parts of those managers' entries.
    pub losses: Vec<Value>,
}

/// Whose entry a write goes into.
#[derive(Clone, Copy)]
struct Writer<'a> {
    manager: &'a str,
    subresource: &'a str,
}

impl IncomingWrite {
    pub(super) fn of(
        question: &Question,
        resource: &ResourceType,
        stored: Option<&Value>,
    ) -> Result<Self, Error> {
        let namespace = question.namespace_in(resource)?;
        let subresource = question.subresource.as_str();
        let mut sent = question.object.clone();
        sent.set_metadata("namespace", namespace.map(Value::from));
        let (mut live, mut parent) = (stored.cloned(), None);
        if subresource == "scale" {
            sent = scale::requested(sent, resource);
            parent = live.take();
            let shown = parent.as_ref().map(|parent| scale::of(parent, resource));
            live = shown.transpose()?;
        }
        let field_manager = Some(question.field_manager.as_str()).filter(|name| !name.is_empty());
        let writer = Writer {
            manager: field_manager.unwrap_or(UNNAMED_MANAGER),
            subresource,
        };
        let layout = Layout::of(resource, subresource);
        let Applied {
            object,
            losses,
            conflicts,
        } = match question.verb {
            Verb::Update => Applied {
                object: update(sent, live.as_ref(), writer, layout)?,
                losses: Vec::new(),
                conflicts: Vec::new(),
            },
            Verb::Apply => {
                stamp_as_helm_would(&mut sent, live.as_ref(), writer);
                apply::apply(&sent, live.as_ref(), writer, question.force, layout)?
            }
        };
        let write = Write {
            is_dry_run: false,
            user: user_with_implied_groups(&question.user, &question.groups),
            namespace: namespace.map(str::to_owned),
            name: question.name().to_owned(),
            subresource: subresource.to_owned(),
            field_manager: field_manager.map(str::to_owned),
            object,
            live,
            parent,
            received: Some(jiff::Timestamp::now()),
        };
        Ok(Self {
            write,
            conflicts,
            losses,
        })
    }
}

/// `helm template` prints a manifest without the stamp of its release, which the upgrade then adds.
fn stamp_as_helm_would(sent: &mut Value, live: Option<&Value>, writer: Writer<'_>) {
    if let Some(live) = live.filter(|live| is_written_by_helm(live, writer.manager))
        && let Some(namespace) = live.annotation(helm::RELEASE_NAMESPACE)
        && let Some(name) = live.annotation(helm::RELEASE_NAME)
        && sent.annotation(helm::RELEASE_NAME).is_none()
        && writer.subresource.is_empty()
    {
        helm::stamp(sent, namespace, name);
    }
}

/// Every path that differs from the live object moves to the writer's Update entry.
fn update(
    mut sent: Value,
    live: Option<&Value>,
    writer: Writer<'_>,
    layout: Layout<'_>,
) -> Result<Value, FieldsError> {
    decode::normalize(&mut sent, live, layout);
    let own = sent.metadata("managedFields");
    let clears = *own == json!([]) || *own == json!([{}]);
    let is_usable = own.is_array() && entries(&sent).all(|entry| entry.fields().is_ok());
    let start = match (writer.subresource, is_usable) {
        ("", _) if clears => None,
        ("", true) => Some(&sent),
        _ => live,
    };
    let start = start.unwrap_or(&Value::Null);
    // An existing object without entries is not tracked until its first apply.
    let owners = if live.is_some() && entries(start).next().is_none() {
        Vec::new()
    } else {
        let changes = layout.changes(live.unwrap_or(&sent.identity()), &sent);
        let mut owners = writer.record_update(start, &sent, &changes)?;
        if let Some(live) = live {
            conversion::take_respelt_paths(&mut owners, live, &changes, layout)?;
        }
        owners
    };
    set_entries(&mut sent, owners);
    Ok(sent)
}

impl Writer<'_> {
    /// The entries of `start` once this writer has made `changes`.
    fn record_update(
        self,
        start: &Value,
        object: &Value,
        changes: &Changes,
    ) -> Result<Vec<Value>, FieldsError> {
        let own = self.entry("Update", object, &changes.written);
        let source = json!({"metadata": {"managedFields": [own]}});
        fold_oldest_updates(carry_owners(start, &source, changes)?)
    }

    fn entry(self, operation: &str, object: &Value, fields: &FieldSet) -> Value {
        let mut entry = json!({
            "manager": self.manager,
            "operation": operation,
            "apiVersion": object["apiVersion"],
            "time": format!("{:.0}", jiff::Timestamp::now()),
            "fieldsType": "FieldsV1",
            "fieldsV1": fields.to_fields_v1(),
        });
        if !self.subresource.is_empty() {
            entry["subresource"] = self.subresource.into();
        }
        entry
    }
}
