//! Subjects and names that the CustomResourceDefinition accepts, from whatever clients call themselves.

use crate::engine::registration::{Subject, SubjectKind};

/// Stands for the subject or the field manager where the evidence does not tell it.
pub(crate) const PLACEHOLDER: &str = "REPLACE-ME";

const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 253;

/// The `(namespace, name)` of a service account's user name.
pub(crate) fn service_account(user: &str) -> Option<(&str, &str)> {
    let account = user.strip_prefix("system:serviceaccount:")?.split_once(':');
    account.filter(|(namespace, name)| is_label(namespace) && !name.is_empty())
}

pub(super) fn subject(user: &str) -> Subject {
    let (kind, namespace, name) = match service_account(user) {
        Some((namespace, name)) => (
            SubjectKind::ServiceAccount,
            Some(namespace.to_owned()),
            name,
        ),
        None => (SubjectKind::User, None, user),
    };
    Subject {
        kind,
        api_group: None,
        namespace,
        name: name.to_owned(),
    }
}

pub(crate) fn is_nameable_user(user: &str) -> bool {
    (1..=1024).contains(&user.len()) && user != "system:anonymous"
}

pub(crate) fn is_label(text: &str) -> bool {
    (1..=MAX_LABEL).contains(&text.len()) && slug(text) == text
}

/// One or two DNS labels that stand for this user alone.
pub(super) fn user_labels(user: &str) -> String {
    match service_account(user) {
        Some((namespace, name)) => format!("{namespace}.{}", label(name)),
        None => label(user),
    }
}

/// `text` if it is a DNS label; else one that resembles it, with a checksum to tell it from others.
pub(super) fn label(text: &str) -> String {
    if is_label(text) {
        return text.to_owned();
    }
    let start: String = slug(text).chars().take(40).collect();
    slug(&format!("{start}-{}", checksum(text)))
}

pub(super) fn checksum(text: &str) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(text.as_bytes());
    format!("{:08x}", checksum.sum())
}

/// `name`, or a short one for it if no object may have a name so long.
pub(super) fn within_limit(name: String) -> String {
    if name.len() > MAX_NAME {
        label(&name)
    } else {
        name
    }
}

fn slug(text: &str) -> String {
    let keep = |character: char| {
        if character.is_ascii_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    text.chars()
        .map(keep)
        .collect::<String>()
        .trim_matches('-')
        .to_owned()
}
