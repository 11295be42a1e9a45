//! The API server's own words for a 409, which every tool and every log passes on.

use crate::diagnose::advice::{Rival, fields};

/// What the API server says of a stale resourceVersion, and of nothing else.
pub(super) const STALE: &str = "the object has been modified";
pub(super) const APPLY_FAILED: &str = "Apply failed with ";
/// What a CI system puts in place of any text that equals one of its secrets.
pub(super) const MASK: &str = "***";
/// Each of an owner's fields may get a copy of its name.
const MAX_NAME: usize = 256;

/// What follows `Apply failed with `.
pub(super) struct Conflicts<'a> {
    pub rivals: Vec<Rival>,
    /// That of an updater, which tells the object's API group.
    pub api_version: Option<&'a str>,
    /// Whether as many fields follow as the message announces.
    pub is_whole: bool,
}

/// Reads `2 conflicts: conflicts with "a" using v1: - .x conflicts with "b": - .y`.
pub(super) fn read(message: &str) -> Conflicts<'_> {
    let count = message.split(' ').next().and_then(|it| it.parse().ok());
    let mut left: usize = count.unwrap_or(0);
    let mut found = Conflicts {
        rivals: Vec::new(),
        api_version: None,
        is_whole: false,
    };
    let opening = if left == 1 {
        "conflict with "
    } else {
        "conflicts with "
    };
    for part in message.split(opening).skip(1) {
        let Some((mut rival, api_version, list)) = owner(part) else {
            break;
        };
        for field in listed_fields(list).take(left) {
            let Some(place) = fields::from_message(field).filter(|_| !field.contains(MASK)) else {
                break;
            };
            rival.fields.insert(place);
            left -= 1;
        }
        if rival.fields.is_empty() {
            break;
        }
        found.api_version = found.api_version.or(api_version);
        found.rivals.push(rival);
    }
    found.rivals.sort();
    found.is_whole = left == 0 && !found.rivals.is_empty();
    found
}

/// Reads `"NAME" with subresource "scale" using apps/v1: FIELDS`. Only an updater has a version.
pub(super) fn owner(text: &str) -> Option<(Rival, Option<&str>, &str)> {
    // Manager names are printable, and for those Go quotes as JSON does.
    let mut strings = serde_json::Deserializer::from_str(text).into_iter();
    let manager: String = strings.next()?.ok()?;
    let rest = text.get(strings.byte_offset()..)?;
    let (subresource, rest) = match rest.strip_prefix(" with subresource \"") {
        Some(rest) => rest.split_once('"')?,
        None => ("", rest),
    };
    let (details, list) = rest.split_once(": ").unwrap_or((rest, ""));
    let api_version = match details.strip_prefix(" using ") {
        Some(version) => version.split(' ').next(),
        None if details.is_empty() => None,
        None => return None,
    };
    let rival = Rival {
        manager: manager.chars().take(MAX_NAME).collect(),
        subresource: subresource.chars().take(MAX_NAME).collect(),
        is_apply: api_version.is_none(),
        ..Rival::default()
    };
    Some((rival, api_version, list))
}

/// A field comes first or after a bullet. An unknown log prefix may stand between two.
fn listed_fields(mut list: &str) -> impl Iterator<Item = &str> {
    let mut may_follow = true;
    std::iter::from_fn(move || {
        while !list.is_empty() {
            if std::mem::take(&mut may_follow) && list.starts_with('.') {
                let field;
                (field, list) = list.split_at(field_length(list)?);
                return Some(field.trim_end_matches(['.', ':']));
            }
            let word;
            (word, list) = list.split_once(' ').unwrap_or((list, ""));
            may_follow = matches!(word, "-" | "*" | "•" | "–");
        }
        None
    })
}

/// An item is passed over whole, so any other `]` closes what a logger put around the message.
/// `None` if it breaks off inside an item, or was shortened with dots.
fn field_length(text: &str) -> Option<usize> {
    let mut length = 0;
    loop {
        let rest = &text[length..];
        length += rest
            .find(|it| " \"'`,;)}[]".contains(it))
            .unwrap_or(rest.len());
        if !text[length..].starts_with('[') {
            let field = text[..length].trim_end_matches(':');
            return (!field.ends_with("...") && !field.ends_with('…')).then_some(length);
        }
        length += fields::item_length(&text[length..])?;
    }
}
