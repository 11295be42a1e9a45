//! `suggest --error`: from a tool's output to the evidence about each of its conflicts.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context as _, bail};
use serde_json::Value;

use super::{
    Args,
    inquiry::Inquiry,
    locate::{self, Located},
    release::{Id, Release},
    sights::Sights,
};
use crate::{
    cli::{
        manifest,
        output::{self, counted},
    },
    diagnose::{
        advice::{Sight, Tool},
        shell::quote,
        suggest::{
            Deploy, InvolvedObject,
            pasted::{self, Failure, Output},
        },
    },
};

/// The releases that have been read.
type Releases = BTreeMap<Id, Option<Release>>;

/// Gives no failure if an outage is all that the text shows. Also gives a question if messages are cut short.
pub(super) fn read(args: &Args, path: &Path) -> anyhow::Result<(Vec<Failure>, Option<String>)> {
    let file = manifest::name_of(path);
    let Output {
        failures,
        broken,
        has_outage,
    } = pasted::read(manifest::open(path)?).with_context(|| format!("cannot read {file}"))?;
    let cut = (broken > 0).then(|| {
        let messages = counted(broken, "message");
        format!("{file} has {messages} whose fields are cut short or masked; give the whole output, as the tool wrote it")
    });
    if has_outage {
        way_out(args).iter().for_each(output::progress);
    }
    match (failures.is_empty(), cut) {
        (true, None) if !has_outage => bail!(
            "{file} has no 409: neither \"Apply failed with\" nor \"the object has been modified\". Tools write errors to standard error, so use 2>&1"
        ),
        (true, Some(cut)) => bail!(cut),
        (_, cut) => Ok((
            Vec::from_iter(failures),
            cut.map(|it| format!("the other conflicts: {it}")),
        )),
    }
}

fn way_out(args: &Args) -> [String; 4] {
    let shell = args.connection.shell();
    [
        "The object has parked fields, and deconflict is away or cannot give them back. Until that ends, every apply to it fails, and nothing is lost.".to_owned(),
        format!("`{}` says how to get the server back. To deploy without it, run:", shell.deconflict("doctor")),
        format!("  {}", shell.deconflict("sweep --hand-back")),
        "The deploy then gets the conflict that it would get without deconflict, and forcing it overwrites what the other program set.".to_owned(),
    ]
}

pub(super) async fn examine(
    args: &Args,
    sights: Option<&Sights>,
    failures: &[Failure],
    inquiry: &mut Inquiry,
) -> anyhow::Result<()> {
    let found = match sights {
        Some(sights) => locate::in_cluster(args, sights, failures).await?,
        None => failures
            .iter()
            .map(|it| locate::by_text(args, it))
            .collect(),
    };
    let mut releases = Releases::new();
    for (failure, found) in failures.iter().zip(found) {
        // Most stale writes are a controller's, whose log the caller only reads.
        let is_callers = failure.manager.is_some() && inquiry.user.is_some();
        if failure.rivals.is_empty() && !is_callers && args.user.is_none() {
            inquiry
                .questions
                .insert(who_wrote(failure.tool, inquiry.user.as_deref()));
            inquiry.questions.extend(found.err());
            continue;
        }
        inquiry.questions.extend(found.as_ref().err().cloned());
        for at in found.into_iter().flatten() {
            let sight = match sights {
                Some(sights) => see(sights, failure, &at, &mut releases).await,
                None => None,
            };
            if let Err(question) = record(args, failure, &at, sight.as_ref(), inquiry) {
                inquiry.questions.insert(question);
            }
        }
    }
    Ok(())
}

async fn see(
    sights: &Sights,
    failure: &Failure,
    at: &Located,
    releases: &mut Releases,
) -> Option<Sight> {
    let listed = at.object.as_ref()?;
    let resource = sights.served.preferred(&at.group, &at.resource)?;
    // The list gave only the metadata, which has to do for a caller that may not get the object.
    let whole = sights
        .read(resource, at.namespace.as_deref(), &at.name)
        .await;
    let live = whole.ok().flatten().unwrap_or_else(|| listed.clone());
    // Only OpenTofu's cure needs the schema, which tells a map's key from a field.
    let typed = match failure.tool {
        Tool::TofuManifest => sights.type_of(&live).await.ok(),
        _ => None,
    };
    let resource = typed.unwrap_or_else(|| resource.clone().into());
    let mut sight = sights.of(resource, live).await;
    if let Some(id) = Id::of(listed).filter(|_| failure.tool == Tool::Helm) {
        if !releases.contains_key(&id) {
            let release = Release::find(&sights.client, &id, true).await;
            releases.insert(id.clone(), release.filter(|it| it.was_refused));
        }
        sight.manifests = releases
            .get(&id)?
            .as_ref()
            .and_then(|it| it.manifests_of(listed));
    }
    sights.find_autoscaler(&mut sight).await;
    Some(sight)
}

/// Fails with a question.
fn record(
    args: &Args,
    failure: &Failure,
    at: &Located,
    sight: Option<&Sight>,
    inquiry: &mut Inquiry,
) -> Result<(), String> {
    let object = sight.map(|it| &it.object);
    let place = InvolvedObject {
        group: &at.group,
        resource: &at.resource,
        subresource: "",
        namespace: at.namespace.as_deref(),
        name: &at.name,
    };
    let deploy = |manager| Deploy {
        user: inquiry.user.as_deref(),
        manager,
        tool: failure.tool,
        release: None,
    };
    if failure.rivals.is_empty() {
        let object = place.describe();
        match inquiry.survey.add_stale_write(deploy(""), place, sight) {
            Ok(()) if failure.tool == Tool::Unknown => {}
            Ok(()) => inquiry.versioned.push(object),
            Err(cause) => inquiry
                .unhelped
                .push(format!("{object} keeps its 409, as do all {cause}.")),
        }
        return Ok(());
    }
    // If the object does not bear the error out, that is old, misread or another cluster's.
    let rivals = object.map_or(Some(failure.rivals.clone()), |it| failure.rivals_in(it));
    let rivals = rivals.ok_or_else(|| {
        format!(
            "whether {} still has this conflict, since those managers do not own those fields now: give a fresh error with its lines unbroken, or the --context of its cluster",
            failure.object
        )
    })?;
    let manager = args
        .field_manager
        .as_deref()
        .or(failure.likely_manager(object));
    let manager = manager.ok_or_else(|| who_applied(failure, place, object))?;
    inquiry
        .survey
        .add_refusal(deploy(manager), place, sight, &rivals);
    Ok(())
}

fn who_wrote(tool: Tool, caller: Option<&str>) -> String {
    if let Some(usual) = tool.usual_user() {
        return format!(
            "the account that syncs, which its message does not say: give --as, usually as in --as {usual}"
        );
    }
    let own = caller.map_or_else(String::new, |name| {
        format!(", or --as {} if it was you", quote(name))
    });
    format!(
        "who sent the stale write, which its message does not say: give --as system:serviceaccount:NAMESPACE:NAME for a pod{own}. A controller that tries again needs no registration"
    )
}

/// A registration helps only the manager that it names, so a doubt is a question.
fn who_applied(failure: &Failure, place: InvolvedObject<'_>, object: Option<&Value>) -> String {
    let appliers = object.map_or_else(Vec::new, |it| failure.appliers(it));
    let hint = match (&appliers[..], failure.tool) {
        ([], Tool::Helm) => {
            " (a program that embeds Helm applies under the name of its binary)".to_owned()
        }
        ([], _) => String::new(),
        _ => format!(" (it has been applied as {})", appliers.join(", ")),
    };
    format!(
        "the field manager that applies {}{hint}: give --field-manager",
        place.describe()
    )
}
