//! Puts users' text into CEL as literals, and nothing else.

use std::fmt::Write as _;

pub(super) const FIELD_MANAGER: &str = "request.?options.?fieldManager.orValue('')";
pub(super) const SUBRESOURCE: &str = "request.?subResource.orValue('')";

pub(super) fn string(text: &str) -> String {
    let mut literal = String::with_capacity(text.len() + 2);
    literal.push('\'');
    for character in text.chars() {
        let _ = match character {
            '\'' | '\\' => write!(literal, "\\{character}"),
            ' '..='~' => literal.write_char(character),
            _ => write!(literal, "\\U{:08x}", u32::from(character)),
        };
    }
    literal.push('\'');
    literal
}

pub(super) fn list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let literals: Vec<_> = texts
        .into_iter()
        .map(|text| string(text.as_ref()))
        .collect();
    format!("[{}]", literals.join(", "))
}

/// A regular expression for whole names that match one of `patterns`, where `*` is any text.
pub(super) fn globs(patterns: &[String]) -> String {
    let translate = |character: char| match character {
        '*' => ".*".to_owned(),
        _ if character.is_ascii_punctuation() => format!("\\{character}"),
        _ => character.to_string(),
    };
    let alternatives: Vec<String> = patterns
        .iter()
        .map(|pattern| pattern.chars().map(translate).collect())
        .collect();
    string(&format!("^({})$", alternatives.join("|")))
}

/// True if any of `terms` is.
pub(super) fn any(terms: impl IntoIterator<Item = String>) -> String {
    let terms: Vec<_> = terms.into_iter().collect();
    if terms.is_empty() {
        "false".to_owned()
    } else {
        format!("({})", terms.join(" || "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_literal() {
        assert_eq!(string(r#"a"b\c' || true"#), r#"'a"b\\c\' || true'"#);
        assert_eq!(string("a\né"), r"'a\U0000000a\U000000e9'");
    }

    #[test]
    fn only_the_star_is_special_in_a_glob() {
        assert_eq!(globs(&["a.b*".into(), "(c".into()]), r"'^(a\\.b.*|\\(c)$'");
    }
}
