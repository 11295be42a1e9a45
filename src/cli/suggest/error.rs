//! `suggest --error`: from a tool's output to the registration, its RBAC and the steps to take.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal as _};
use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, Client, api::PostParams};
use serde_json::{Value, json};

use super::{Args, Releases, comments, locate};
use crate::{
    cli::{
        failure, manifest,
        output::{self, Format, counted},
        rbac,
    },
    cluster::lookup,
    diagnose::{
        doctor::{Site, quote},
        suggest::{
            Suggestion, Survey,
            pasted::{self, Failure, Located},
        },
    },
    engine::{
        registration::{ENABLED_LABEL, Mode, OWN_NAME},
        schema::ResourceType,
    },
};

/// What the answer lacks, as the ends of "Still to know: ...".
type Questions = BTreeSet<String>;

pub(super) async fn run(args: &Args, path: &Path) -> anyhow::Result<()> {
    let (failures, mut questions) = read(args, path)?;
    if failures.is_empty() {
        return Ok(());
    }
    let client = connect(args).await?;
    let (found, caller, site) = match &client {
        Some(client) => (
            locate::in_cluster(args, client, &failures).await?,
            caller(client).await,
            Some(
                Site::find(
                    client,
                    args.named_installation(),
                    None,
                    args.connection.shell(),
                )
                .await,
            ),
        ),
        None => {
            let found = failures.iter().map(|it| locate::by_text(args, it));
            (found.collect(), None, None)
        }
    };
    let account = site.as_ref().map_or(
        (args.installation.deconflict_namespace.as_str(), OWN_NAME),
        Site::account,
    );
    let mut survey = Survey::new(account.0);
    let (mut advice, mut releases) = (Vec::new(), Releases::default());
    let user = args.user.as_deref().or(caller.as_deref());
    for (failure, found) in failures.iter().zip(found) {
        let is_stale = failure.rivals.is_empty();
        // Most stale writes are a controller's, whose log the caller only reads.
        if is_stale && args.user.is_none() {
            questions.insert(who_wrote(caller.as_deref()));
            questions.extend(found.err());
            continue;
        }
        let with_manager = |at: Located| Ok((manager(args, failure, &at)?, at));
        match found.and_then(|all| {
            all.into_iter()
                .map(with_manager)
                .collect::<Result<Vec<_>, _>>()
        }) {
            Ok(all) => {
                for (manager, mut at) in all {
                    if let Some((client, object)) = client.as_ref().zip(at.object.as_ref()) {
                        if !is_confirmed(client, failure, &at, object).await {
                            questions.insert(format!(
                                "whether {} still has this conflict, since those managers do not own those fields now: give a fresh error with its lines unbroken, or the --context of its cluster",
                                failure.object
                            ));
                            continue;
                        }
                        at.manifest = releases.manifest(client, manager, object).await;
                    }
                    survey.add_failure(failure, &at, user, manager);
                }
            }
            Err(question) => {
                advice.extend(failure.advice());
                questions.insert(question);
            }
        }
    }
    survey.keep_frequent(args.min_count);
    super::report_left_out(&survey);
    advice.extend(survey.advice());
    let suggestions = survey.suggestions();
    if client.is_none() && !suggestions.is_empty() {
        output::warning("no cluster confirmed the resources, the paths or the field manager");
    }
    print(args, advice, suggestions, account)?;
    for question in &questions {
        output::progress(format_args!("Still to know: {question}."));
    }
    ensure!(
        questions.is_empty(),
        "the result is incomplete; run this again with what is asked above"
    );
    Ok(())
}

/// Whether the object bears the error out. If not, the error is old, misread or another cluster's.
async fn is_confirmed(client: &Client, failure: &Failure, at: &Located, object: &Value) -> bool {
    if failure.fits(object) {
        return true;
    }
    // The sweep parks a yielded field within a second, so its owner in the error no longer shows.
    let stored = lookup::stored(client).await.unwrap_or_default();
    let resource = ResourceType {
        group: at.group.clone(),
        plural: at.resource.clone(),
        ..ResourceType::default()
    };
    let specs = stored.usable.iter().map(|registration| &registration.spec);
    let naming = specs.filter(|spec| spec.rule_for(&resource, "", &at.name).is_some());
    let yielded = naming
        .flat_map(|spec| &spec.ownership)
        .flat_map(|it| &it.r#yield);
    failure.without(&Vec::from_iter(yielded)).fits(object)
}

/// Gives no failure if an outage is all that the text shows.
fn read(args: &Args, path: &Path) -> anyhow::Result<(Vec<Failure>, Questions)> {
    let file = manifest::name_of(path);
    let found =
        pasted::read(manifest::open(path)?).with_context(|| format!("cannot read {file}"))?;
    let cut = || {
        let messages = counted(found.broken, "message");
        format!(
            "{file} has {messages} with fewer fields than announced; give the whole output, as the tool wrote it"
        )
    };
    if found.has_outage {
        way_out(args).iter().for_each(output::progress);
    }
    match (found.failures.is_empty(), found.broken) {
        (true, 0) if found.has_outage => Ok(Default::default()),
        (true, 0) => bail!(
            "{file} has no 409: neither \"Apply failed with\" nor \"the object has been modified\". Tools write errors to standard error, so use 2>&1"
        ),
        (true, _) => bail!(cut()),
        (false, broken) => {
            let rest = (broken > 0).then(|| format!("the other conflicts: {}", cut()));
            Ok((Vec::from_iter(found.failures), Questions::from_iter(rest)))
        }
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

/// An error is often read far from its cluster, so only one that a flag names has to answer.
async fn connect(args: &Args) -> anyhow::Result<Option<Client>> {
    if args.offline {
        return Ok(None);
    }
    match args.connection.client().await {
        Err(error) if !args.names_cluster() => {
            let cause = failure::sentence(error.as_ref());
            output::warning(format_args!("going by the error alone: {cause}"));
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

async fn caller(client: &Client) -> Option<String> {
    let reviews = Api::<SelfSubjectReview>::all(client.clone());
    let review = reviews
        .create(&PostParams::default(), &SelfSubjectReview::default())
        .await;
    review.ok()?.status?.user_info?.username
}

fn who_wrote(caller: Option<&str>) -> String {
    let own = caller.map_or_else(String::new, |name| {
        format!(", or --as {} if it was you", quote(name))
    });
    format!(
        "who sent the stale write, which its message does not say: give --as system:serviceaccount:NAMESPACE:NAME for a pod{own}. A controller that tries again needs no registration"
    )
}

/// A registration helps only the manager that it names, so a doubt is a question.
fn manager<'a>(args: &'a Args, failure: &'a Failure, at: &Located) -> Result<&'a str, String> {
    let appliers = at
        .object
        .as_ref()
        .map_or_else(Vec::new, |object| failure.appliers(object));
    let is_likely = |usual: &&str| appliers.is_empty() || appliers.contains(usual);
    let usual = failure.manager.as_deref().filter(is_likely);
    match args.field_manager.as_deref().or(usual) {
        Some(manager) => Ok(manager),
        None if failure.rivals.is_empty() => Ok(""),
        None => {
            let seen = if appliers.is_empty() {
                String::new()
            } else {
                format!(" (it has been applied as {})", appliers.join(", "))
            };
            Err(format!(
                "the field manager that applies {}/{}{seen}: give --field-manager",
                at.resource, at.name
            ))
        }
    }
}

fn print(
    args: &Args,
    mut notes: Vec<String>,
    suggestions: Vec<Suggestion>,
    (namespace, account): (&str, &str),
) -> anyhow::Result<()> {
    let mut objects = Vec::new();
    for suggestion in &suggestions {
        notes.extend(suggestion.notes.iter().cloned());
        objects.extend(rbac::grants(&suggestion.registration, namespace, account));
        objects.push(json!(suggestion.registration));
    }
    notes.extend(steps(args, &suggestions));
    let has_comments = args.output == Format::Yaml && !objects.is_empty();
    if !has_comments || !io::stdout().is_terminal() {
        notes.iter().for_each(output::progress);
    }
    if has_comments {
        output::print_verbatim(comments(&notes))?;
    }
    args.output.print_objects(&objects)
}

/// Namespaces and the names of registrations are DNS names here, so they need no quotes.
fn steps(args: &Args, suggestions: &[Suggestion]) -> Vec<String> {
    if suggestions.is_empty() {
        return Vec::new();
    }
    let namespaces = BTreeSet::from_iter(
        suggestions
            .iter()
            .flat_map(|it| &it.namespaces)
            .map(String::as_str),
    );
    let file = if args.output == Format::Yaml {
        "fix.yaml"
    } else {
        "fix.json"
    };
    let mut commands = Vec::new();
    if !namespaces.is_empty() {
        let names = Vec::from_iter(namespaces).join(" ");
        commands.push(format!(
            "label namespace {names} {ENABLED_LABEL}=true --overwrite"
        ));
    }
    commands.push(format!("apply -f {file}"));
    for Suggestion { registration, .. } in suggestions {
        let condition = if registration.spec.mode == Mode::Enforce {
            "Swept"
        } else {
            "Ready"
        };
        commands.push(format!(
            "wait --for=condition={condition} registeredclient/{}",
            registration.name()
        ));
    }
    let shell = args.connection.shell();
    let heading = format!(
        "With deconflict installed and this output saved as {file}, run these, and then try again:"
    );
    let commands = commands
        .iter()
        .map(|command| format!("  {}", shell.kubectl(command)));
    std::iter::once(heading).chain(commands).collect()
}
