//! An object, as far as an error names it.

use std::fmt;

use crate::diagnose::{
    builder::naming,
    suggest::{join, message::MASK},
};

const MAX_NAME: usize = 253;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mention {
    pub group: Option<String>,
    /// A kind, or the plural of a resource.
    pub kind: Option<String>,
    pub namespace: Option<String>,
    /// Whether the tool says that it has none. A namespace may also be masked, or left out.
    pub is_cluster_scoped: bool,
    pub name: Option<String>,
}

impl Mention {
    /// From `shop/web`, `/web` or `web`.
    pub(super) fn of_object(object: &str) -> Self {
        let (namespace, name) = object.split_once('/').unwrap_or(("", object));
        Self {
            namespace: Some(namespace.to_owned()),
            is_cluster_scoped: namespace.is_empty(),
            name: Some(name.to_owned()),
            ..Self::default()
        }
    }

    pub(super) fn of_type(self, api_version: &str, kind: &str) -> Self {
        Self {
            group: Some(group_of(api_version).to_owned()),
            kind: Some(kind.to_owned()),
            ..self
        }
    }

    /// Without the parts that no cluster could have. The rest goes into URLs and registrations.
    pub(super) fn checked(self) -> Self {
        let is_domain =
            |text: &str| text.len() <= MAX_NAME && text.split('.').all(naming::is_label);
        let is_name = |name: &String| {
            (1..=MAX_NAME).contains(&name.len()) && !name.contains('/') && !name.contains(MASK)
        };
        Self {
            group: self.group.filter(|it| it.is_empty() || is_domain(it)),
            kind: self.kind.filter(|it| naming::is_label(&it.to_lowercase())),
            namespace: self.namespace.filter(|it| naming::is_label(it)),
            name: self.name.filter(is_name),
            ..self
        }
    }

    /// The plural by the rules of English, which the built-in kinds and most others follow.
    pub(crate) fn guessed_resource(&self) -> Option<String> {
        let kind = self.kind.as_ref()?.to_lowercase();
        let consonant_y = kind
            .strip_suffix('y')
            .filter(|it| !it.ends_with(['a', 'e', 'o', 'u']));
        Some(
            if ["ss", "us", "x", "ch", "sh"]
                .iter()
                .any(|end| kind.ends_with(end))
            {
                format!("{kind}es")
            } else if let Some(stem) = consonant_y {
                format!("{stem}ies")
            } else if kind.ends_with('s') {
                kind
            } else {
                format!("{kind}s")
            },
        )
    }
}

pub(super) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// As in `Deployment shop/web`.
impl fmt::Display for Mention {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = match (&self.namespace, &self.name) {
            (Some(namespace), Some(name)) => join(namespace, '/', name),
            (_, name) => name.clone().unwrap_or_default(),
        };
        formatter.write_str(&join(
            self.kind.as_deref().unwrap_or("object"),
            ' ',
            &object,
        ))
    }
}
