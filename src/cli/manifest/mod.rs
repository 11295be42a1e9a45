//! Reading Kubernetes objects from files as people save them, with the meaning kubectl gives them.

mod error;
mod node;
mod registration;
mod source;
#[cfg(test)]
mod tests;

use std::{panic, path::PathBuf, thread};

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy, Spanned};

pub(crate) use self::error::ReadError;
use self::error::{beyond_limits, invalid, yaml_cause};
use self::node::{Lines, Node, Yaml};
pub(crate) use self::registration::read_registrations;
use self::source::names_of;
pub(crate) use self::source::{name_of, open};
use crate::cluster::limits::weight::Weight;

const MAX_MEBIBYTES: usize = 16;
const MAX_DEPTH: usize = 100;
/// In YAML, keys count as values.
const MAX_VALUES: usize = 1_000_000;

/// The parser recurses. Unoptimized, it takes about 5 MiB of stack to reach `MAX_DEPTH`.
const STACK_BYTES: usize = 16 << 20;

/// One object of a file. It has an `apiVersion` and a `kind`.
pub(crate) struct Document {
    pub(crate) object: Value,
    file: String,
    lines: Lines,
}

/// Reads every object in YAML or JSON files, in those of directories, or in standard input for `-`.
/// Lists give their items.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Vec<Document>, ReadError> {
    let mut documents = Vec::new();
    for path in paths {
        for file in source::files_at(path)? {
            documents.extend(parse(&name_of(&file), &source::read(&file)?)?);
        }
    }
    Ok(documents)
}

/// As [`read`], where at least one object is needed.
pub(crate) fn read_objects(paths: &[PathBuf]) -> Result<Vec<Value>, ReadError> {
    let objects: Vec<_> = read(paths)?.into_iter().map(|it| it.object).collect();
    if objects.is_empty() {
        return Err(ReadError::NoObject {
            file: names_of(paths),
        });
    }
    Ok(objects)
}

/// Reads the objects in `bytes`; errors call them `file`.
pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Document>, ReadError> {
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || documents_in(file, bytes));
        let parser = parser.map_err(|source| ReadError::Unreadable {
            file: file.to_owned(),
            source,
        })?;
        parser
            .join()
            .unwrap_or_else(|bug| panic::resume_unwind(bug))
    })
}

fn documents_in(file: &str, bytes: &[u8]) -> Result<Vec<Document>, ReadError> {
    // A byte order mark chooses UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(invalid(file, 0, "this is not UTF-8 text; save it as UTF-8"));
    }
    let mut documents = Vec::new();
    for mut root in roots(file, &text)? {
        root.1.restore_overflows(&mut root.0, &text);
        collect(file, root, None, &mut documents)?;
    }
    Ok(documents)
}

/// JSON has its own parser, since YAML takes neither objects in a row nor every character in a string.
fn roots(file: &str, text: &str) -> Result<Vec<Node>, ReadError> {
    let json = || serde_json::Deserializer::from_str(text);
    let Some(json_error) = json().into_iter::<IgnoredAny>().find_map(Result::err) else {
        let weight = Weight::of(text.as_bytes());
        if weight.depth > MAX_DEPTH || weight.values > MAX_VALUES {
            return Err(invalid(file, 0, beyond_limits()));
        }
        let roots: Result<_, _> = json().into_iter().collect();
        return roots.map_err(|error| invalid(file, error.line() as u64, error));
    };
    let options = serde_saphyr::options! {
        // A snippet shows the lines around an error, and they may be a Secret's.
        with_snippet: false,
        emit_comments: false,
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_VALUES },
        // The first three bound the work. The parser's other limits would refuse files within them.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_MEBIBYTES << 20,
            max_events: usize::MAX,
            max_documents: MAX_VALUES,
            max_anchors: MAX_VALUES,
            max_aliases: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let roots: Vec<Spanned<Yaml>> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| {
            let line = error.location().map_or(0, |location| location.line());
            // The file is in the language whose parser got further.
            match json_error.line() as u64 {
                further if further > line.max(1) => {
                    invalid(file, further, format!("invalid JSON: {json_error}"))
                }
                _ => invalid(file, line, yaml_cause(&error)),
            }
        })?;
    Ok(roots.into_iter().map(Node::from).collect())
}

/// Adds an object, or its items. Those of a typed list take their `(apiVersion, kind)` from it.
fn collect(
    file: &str,
    Node(mut object, mut lines): Node,
    implied: Option<(&str, &str)>,
    documents: &mut Vec<Document>,
) -> Result<(), ReadError> {
    let Value::Object(members) = &mut object else {
        return Err(invalid(file, lines.line, "expected a Kubernetes object"));
    };
    // kubectl would keep the last of each key, and so drop an object without a word.
    if let Some((_, line)) = lines.repeated.iter().find(|(key, _)| key == "kind") {
        let cause = "`kind` is given twice; is a `---` missing between two objects?";
        return Err(invalid(file, *line, cause));
    }
    let mut identify = |field: &str, implied: Option<&str>| {
        let given = members.get(field).and_then(Value::as_str);
        let text = given.filter(|text| !text.is_empty()).or(implied);
        let absent = || invalid(file, lines.line, format!("the object has no `{field}`"));
        let text = text.ok_or_else(absent)?.to_owned();
        members.insert(field.to_owned(), text.as_str().into());
        Ok(text)
    };
    let api_version = identify("apiVersion", implied.map(|(api_version, _)| api_version))?;
    let kind = identify("kind", implied.map(|(_, kind)| kind))?;

    match (kind.strip_suffix("List"), members.get_mut("items")) {
        (Some(item_kind), Some(items @ Value::Array(_))) => {
            let implied = (!item_kind.is_empty()).then_some((api_version.as_str(), item_kind));
            let lines = lines.parts.remove("items").unwrap_or_default();
            for item in Node(items.take(), lines).into_items() {
                collect(file, item, implied, documents)?;
            }
        }
        (Some(_), Some(Value::Null)) => {}
        (Some(_), Some(_)) => {
            let cause = "the `items` of a List must be a list";
            return Err(invalid(file, lines.of(["items"]), cause));
        }
        _ => documents.push(Document {
            object,
            file: file.to_owned(),
            lines,
        }),
    }
    Ok(())
}
