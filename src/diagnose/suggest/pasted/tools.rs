//! What each tool says around the API server's message: the object, and so the field manager.
//!
//! | Tool | Its error names | The field manager | Tested with |
//! |---|---|---|---|
//! | Helm 4 | the object | `helm`; unknown inside Flux or a `helm_release` | the real program |
//! | kubectl | no object | `kubectl` | the real program |
//! | OpenTofu | the object's name or its kind | `Terraform` | the real program |
//! | Pulumi | the kind, and mostly the name | is in the error | text after its source and public reports |
//! | Flux | the object | does not matter | text after public reports |
//! | Argo CD | the object, in the table of a sync | does not matter | text after public reports; the table is from memory |
//!
//! Flux and Argo CD always force, so they get only the 409 for a version in a manifest.

use super::Mention;
use crate::diagnose::advice::{Tool, names};

/// The words before a message, back to the one before it, and those from it on.
#[derive(Clone, Copy)]
pub(super) struct Around<'a> {
    pub before: &'a str,
    pub after: &'a str,
}

/// Programs that run Helm or kubectl as a library.
#[derive(Clone, Copy)]
pub(super) struct Hosts {
    has_argo: bool,
    has_embedded_helm: bool,
}

impl Hosts {
    pub(super) fn in_text(text: &str) -> Self {
        let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        Self {
            has_argo: has(&[
                "objects failed to apply",
                "synchronization tasks",
                "OutOfSync",
                "SyncFailed",
            ]),
            has_embedded_helm: has(&[
                "helm_release.",
                "failed for release ",
                "HelmRelease",
                "helmrelease/",
            ]),
        }
    }

    /// The object as far as the tool names it, the tool, and its usual field manager.
    pub(super) fn identify(
        self,
        around: Around<'_>,
        is_stale: bool,
    ) -> (Mention, Tool, Option<String>) {
        let Around { before, after } = around;
        let called = |name: &str| Some(name.to_owned());
        if let Some(object) = helm(before) {
            (
                object,
                Tool::Helm,
                called(names::HELM).filter(|_| !self.has_embedded_helm),
            )
        } else if let Some(object) = pulumi(before) {
            let manager = between(before, "managed by field manager \"", "\"");
            (object, Tool::Pulumi, manager.map(str::to_owned))
        } else if let Some((object, tool)) = tofu(before) {
            (object, tool, called("Terraform"))
        } else if let Some(object) = flux(before).filter(|_| is_stale) {
            (object, Tool::Flux, None)
        } else if self.has_argo && is_stale {
            // A sync with `Replace=true` is no apply.
            let tool = if before.contains("when replacing") {
                Tool::Unknown
            } else {
                Tool::ArgoCd
            };
            (argo(before).unwrap_or_else(|| kubectl(before)), tool, None)
        } else if after.contains("Please review the fields above")
            || before.contains("error when patching")
            || (before.ends_with("error: ") && !is_stale)
        {
            (kubectl(before), Tool::Kubectl, called("kubectl"))
        } else {
            (kubectl(before), Tool::Unknown, None)
        }
    }
}

/// `while applying object shop/web apps/v1, Kind=Deployment: `
fn helm(before: &str) -> Option<Mention> {
    let (_, rest) = before.rsplit_once("applying object ")?;
    let (object, rest) = rest.split_once(' ')?;
    let (api_version, kind) = rest.split_once(", Kind=")?;
    let kind = kind.split(':').next().filter(|kind| is_kind(kind))?;
    (!api_version.contains(' ')).then(|| Mention::of_object(object).of_type(api_version, kind))
}

/// `kubernetes:apps/v1:Deployment (web): ... reported that "shop/web" failed`. A URN holds the type
/// too, but Pulumi's name for the object is not the cluster's.
fn pulumi(before: &str) -> Option<Mention> {
    let signs = ["field conflict detected", "had an apply conflict", "pulumi"];
    let is_pulumi = signs.iter().any(|sign| before.contains(sign));
    let object = between(before, "server reported that \"", "\"")
        .or_else(|| word_before(before, " was not successfully"))
        .map(|object| object.trim_matches('"'));
    let is_name = |object: &&str| !object.starts_with("urn:");
    let mention = (object.filter(is_name)).map_or_else(Mention::default, Mention::of_object);
    let typed = before.rsplit_once("kubernetes:").and_then(|(_, rest)| {
        let (api_version, rest) = rest.split_once(':')?;
        let kind = rest.split([' ', ':']).next()?;
        let is_type = api_version.contains('/') && !api_version.contains(' ');
        is_type.then(|| {
            (
                api_version.trim_start_matches("core/"),
                kind.trim_end_matches("Patch"),
            )
        })
    });
    match typed {
        Some((api_version, kind)) => Some(mention.of_type(api_version, kind)),
        None => is_pulumi.then_some(mention),
    }
}

/// `Deployment/shop/web dry-run failed (Conflict): `
fn flux(before: &str) -> Option<Mention> {
    let word =
        word_before(before, " dry-run failed").or_else(|| word_before(before, " apply failed"))?;
    let (kind, object) = word.rsplit('"').next()?.split_once('/')?;
    is_kind(kind).then(|| Mention {
        kind: Some(kind.to_owned()),
        ..Mention::of_object(object)
    })
}

/// `kubernetes_manifest` names the object but not its kind. The resources for single fields do the reverse.
fn tofu(before: &str) -> Option<(Mention, Tool)> {
    let (_, error) = before.rsplit_once("Error: ")?;
    if let Some(object) = between(error, "apply the manifest for \"", "\"") {
        return Some((Mention::of_object(object), Tool::TofuManifest));
    }
    let kinds = [
        ("kubernetes_config_map", "ConfigMap"),
        ("kubernetes_secret", "Secret"),
    ];
    let kind = kinds.iter().find(|(resource, _)| error.contains(resource));
    let object = kind.map_or_else(Mention::default, |(_, kind)| {
        Mention::default().of_type("v1", kind)
    });
    (error.starts_with("Field manager conflict")).then_some((object, Tool::TofuFields))
}

/// A row of `argocd app sync`: `apps Deployment shop web OutOfSync Healthy `.
fn argo(before: &str) -> Option<Mention> {
    let is_state = |word: &&str| matches!(*word, "OutOfSync" | "Synced" | "SyncFailed");
    let mut row = before
        .rsplit(' ')
        .take(8)
        .skip_while(|word| !is_state(word))
        .skip(1);
    let (name, second) = (row.next()?, row.next()?);
    let (kind, namespace) = match row.next().filter(|_| !is_kind(second)) {
        Some(kind) => (kind, Some(second)),
        None => (second, None),
    };
    is_kind(kind).then(|| Mention {
        kind: Some(kind.to_owned()),
        namespace: namespace.map(str::to_owned),
        is_cluster_scoped: namespace.is_none(),
        name: Some(name.to_owned()),
        ..Mention::default()
    })
}

/// Only an apply on the client's side says `Name: "web", Namespace: "shop"`.
fn kubectl(before: &str) -> Mention {
    Mention {
        namespace: between(before, ", Namespace: \"", "\"").map(str::to_owned),
        ..Mention::default()
    }
}

fn is_kind(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_uppercase())
        && word.bytes().all(|it| it.is_ascii_alphanumeric())
}

/// After the last `start`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.rsplit_once(start)?.1.split_once(end)?.0)
}

fn word_before<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    text.rsplit_once(words)?.0.rsplit(' ').next()
}
