//! Reading RegisteredClients strictly: a misspelt field must not widen or weaken one in silence.

use std::path::PathBuf;

use indexmap::IndexMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource as _;
use serde_path_to_error::Segment;

use super::{Document, ReadError, error::invalid, names_of, node::Lines, read};
use crate::{
    cluster::discovery::drop_nulls,
    engine::{object::Object as _, registration::RegisteredClient},
};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// The registrations in some files, in their order; there is at least one. Other kinds are passed
/// over, so a file may keep a registration beside its RBAC. Of two with one name the later counts,
/// as it would after `kubectl apply`.
pub(crate) fn read_registrations(paths: &[PathBuf]) -> Result<Vec<RegisteredClient>, ReadError> {
    let mut registrations = IndexMap::new();
    for document in read(paths)?.iter().filter(|it| it.means_registration()) {
        let registration = document.to_registration()?;
        registrations.insert(registration.name().to_owned(), registration);
    }
    if registrations.is_empty() {
        return Err(ReadError::NoRegistration {
            file: names_of(paths),
        });
    }
    Ok(registrations.into_values().collect())
}

impl Document {
    /// Either half of the type is enough, so that a slip in the other is reported.
    fn means_registration(&self) -> bool {
        let group = self.object["apiVersion"]
            .as_str()
            .and_then(|text| text.split('/').next());
        self.object["kind"] == *RegisteredClient::kind(&())
            || group == Some(&RegisteredClient::group(&()))
    }

    fn to_registration(&self) -> Result<RegisteredClient, ReadError> {
        let Self {
            object,
            file,
            lines,
        } = self;
        if let Some((line, cause)) = self.slip() {
            return Err(invalid(file, line, cause));
        }
        // To the API server a field that is left empty, such as a bare `preserve:`, is an absent one.
        let mut object = object.clone();
        drop_nulls(&mut object);
        let registration: RegisteredClient =
            serde_path_to_error::deserialize(object).map_err(|error| {
                let path = error.path().iter().map(|segment| match segment {
                    Segment::Seq { index } => index.to_string(),
                    other => other.to_string(),
                });
                invalid(file, lines.of(path), error)
            })?;
        registration
            .validate()
            .map_err(|error| invalid(file, lines.of(error.field.split('.')), error))?;
        Ok(registration)
    }

    /// A mistake that deserializing would not notice, with its line.
    fn slip(&self) -> Option<(u64, String)> {
        let Self { object, lines, .. } = self;
        for (field, expected) in [
            ("apiVersion", RegisteredClient::api_version(&())),
            ("kind", RegisteredClient::kind(&())),
        ] {
            if object[field] != *expected {
                return Some((lines.of([field]), format!("{field}: expected {expected}")));
            }
        }
        if let Some((field, line)) = first_repeat(lines) {
            return Some((*line, format!("`{field}` is given twice")));
        }
        let mut fields = object.as_object()?.keys();
        if let Some(field) = fields.find(|field| !TOP_LEVEL.contains(&field.as_str())) {
            return Some((lines.of([field]), format!("unknown field `{field}`")));
        }
        let known = &schemars::schema_for!(ObjectMeta).to_value()["properties"];
        let mut metadata = object.metadata_fields()?.keys();
        let field = metadata.find(|field| known.get(field).is_none())?;
        let line = lines.of(["metadata", field]);
        Some((line, format!("metadata: unknown field `{field}`")))
    }
}

fn first_repeat(lines: &Lines) -> Option<&(String, u64)> {
    let within = lines.parts.values().filter_map(first_repeat);
    within.chain(&lines.repeated).min_by_key(|(_, line)| line)
}

#[cfg(test)]
mod tests {
    use super::super::parse;
    use super::*;

    const VALID: &str = "\
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: a
spec:
  subjects:
  - kind: User
    name: b
  resources:
  - {apiGroups: [''], resources: [pods]}
  preserve:
";

    fn read(text: &str) -> Result<RegisteredClient, String> {
        let documents = parse("f", text.as_bytes()).unwrap();
        documents[0]
            .to_registration()
            .map_err(|error| error.to_string())
    }

    #[test]
    fn an_empty_field_is_an_absent_one() {
        assert!(read(VALID).unwrap().spec.preserve.is_empty());
    }

    #[test]
    fn each_slip_is_named_with_its_line() {
        for (right, wrong, expected) in [
            (
                "v1alpha1",
                "v1",
                "f:1: apiVersion: expected deconflict.dev/v1alpha1",
            ),
            (
                "  name: a",
                "  name: a\n  lables: {}",
                "f:5: metadata: unknown field `lables`",
            ),
            ("  preserve:", "mode: Audit", "f:11: unknown field `mode`"),
            (
                "    name: b",
                "    nme: b",
                "f:8: spec.subjects[0].nme: unknown field `nme`",
            ),
            (
                "name: b",
                "name: no",
                "f:8: spec.subjects[0].name: invalid type: boolean",
            ),
            (
                "preserve:",
                "preserve:\n  - /a\n  - b",
                "f:13: spec.preserve[1]: a path starts with",
            ),
            (
                "preserve:",
                "resources: []",
                "f:11: `resources` is given twice",
            ),
            (
                "preserve:",
                "kubeSystem: true",
                "f:11: spec.kubeSystem: kubeSystem needs resourceNames",
            ),
            (
                "preserve:",
                "staleWrites: {strategy: Reject, recomputed: [/status]}",
                "f:11: spec.staleWrites: recomputed and listKeys need",
            ),
            (
                "[pods]",
                "[pods], staleWrites: {listKeys: [{path: /a, keys: []}]}",
                "f:9: spec.resources.staleWrites: each of listKeys needs keys",
            ),
            (
                "kind: User",
                "kind: ServiceAccount",
                "f:6: spec.subjects: a ServiceAccount needs",
            ),
        ] {
            let message = read(&VALID.replace(right, wrong)).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
