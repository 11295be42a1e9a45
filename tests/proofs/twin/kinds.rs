//! The objects that the requests go to, and the few fields that they touch.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::proofs::place::Place;
use support::{deployment, edited, widget};

pub struct Kind {
    /// What each of the manager's manifests holds besides the fields.
    pub skeleton: Value,
    pub versions: Vec<&'static str>,
    pub yielded: Vec<Field>,
    /// The manager always declares it, and does not yield it.
    pub plain: Field,
    /// Shares a map with a yielded field. The manager never declares it.
    pub neighbour: Field,
}

/// Every value is a small number, in the form that its field takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    path: &'static str,
    form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Number,
    Text,
    Base64,
    /// Base64, but the manager declares it in `stringData`.
    StringData,
}

pub const REPLICAS: Field = Form::Number.at("spec/replicas");

impl Kind {
    pub fn all() -> [Self; 4] {
        use Form::{Base64, Number, StringData, Text};
        let pod = json!({"spec": {"containers": [{"name": "app"}]}});
        let bare = json!({"spec": {"replicas": null, "template": pod}});
        [
            Self {
                skeleton: json!({"apiVersion": "v1", "kind": "ConfigMap"}),
                versions: vec!["v1"],
                yielded: vec![Text.at("data/key"), Text.at("data/token")],
                plain: Text.at("metadata/annotations/plain"),
                neighbour: Text.at("data/neighbour"),
            },
            Self {
                skeleton: json!({"apiVersion": "v1", "kind": "Secret"}),
                versions: vec!["v1"],
                yielded: vec![StringData.at("data/key"), Base64.at("data/token")],
                plain: Base64.at("data/plain"),
                neighbour: Base64.at("data/neighbour"),
            },
            Self {
                skeleton: edited(&deployment(), bare),
                versions: vec!["apps/v1"],
                yielded: vec![
                    REPLICAS,
                    Text.at("spec/template/metadata/annotations/restarted"),
                    Text.at("spec/template/spec/containers/name=app/image"),
                ],
                plain: Number.at("spec/minReadySeconds"),
                neighbour: Text.at("spec/template/metadata/annotations/neighbour"),
            },
            Self {
                skeleton: widget(json!({})),
                versions: vec!["example.com/v1", "example.com/v2"],
                yielded: vec![Number.at("spec/size"), Text.at("spec/settings/mode")],
                plain: Text.at("spec/color"),
                neighbour: Text.at("spec/settings/neighbour"),
            },
        ]
    }

    pub fn name(&self) -> &str {
        self.skeleton["kind"].as_str().unwrap()
    }
}

impl Form {
    const fn at(self, path: &'static str) -> Field {
        Field { path, form: self }
    }
}

impl Field {
    pub fn name(self) -> &'static str {
        self.path.rsplit('/').next().unwrap()
    }

    pub fn is_string_data(self) -> bool {
        self.form == Form::StringData
    }

    /// As a registration names it.
    pub fn pointer(self) -> String {
        format!("/{}", self.path.replace("name=app", "*"))
    }

    /// The members that lead to it in `fieldsV1`.
    pub fn members(self) -> impl Iterator<Item = String> {
        self.path.split('/').map(|step| match step.split_once('=') {
            Some((key, value)) => format!("k:{}", json!({key: value})),
            None => format!("f:{step}"),
        })
    }

    pub fn read(self, object: &Value) -> Option<u64> {
        let value = Place::new(self.path).get(object)?;
        let text = match self.form {
            Form::Number => return value.as_u64(),
            Form::Text => value.as_str()?.into(),
            Form::Base64 | Form::StringData => BASE64_STANDARD.decode(value.as_str()?).ok()?,
        };
        String::from_utf8(text).ok()?.parse().ok()
    }

    pub fn write(self, object: &mut Value, value: Option<u64>) {
        let place = Place::new(self.path);
        let Some(value) = value else {
            return place.remove(object);
        };
        *place.entry(object) = match self.form {
            Form::Number => value.into(),
            Form::Text => value.to_string().into(),
            Form::Base64 | Form::StringData => BASE64_STANDARD.encode(value.to_string()).into(),
        };
    }

    /// Writes it as the manager's manifest does.
    pub fn declare(self, manifest: &mut Value, value: u64) {
        if self.is_string_data() {
            manifest["stringData"][self.name()] = value.to_string().into();
        } else {
            self.write(manifest, Some(value));
        }
    }
}
