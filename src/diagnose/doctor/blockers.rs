//! Will the object's owners block the client's applies?

use serde_json::{Value, json};

use super::{
    basics::Basics,
    case::Case,
    dispute,
    finding::{Finding, OWNERS, Status},
};
use crate::{
    cluster::transport::api,
    engine::{
        decision::Environment,
        ownership::{
            BEFORE_FIRST_APPLY, Entry, FieldsError, Migration, entries, move_anchor, set_entries,
        },
        parking::{Knowledge, is_under_review, listed},
        policy::Policy,
        registration::{Mode, OWN_NAME, Ownership, RegisteredClient, RegisteredClientSpec},
        sweep::Step,
    },
};

/// `covering` decides the client's writes. The sweep goes by object, and may act for others too.
pub(super) fn check(
    case: &Case<'_>,
    basics: &Basics,
    object: &Result<Value, api::Error>,
    covering: Option<&RegisteredClient>,
    environment: Environment<'_>,
) -> Finding {
    match object {
        Ok(object) => judge(case, basics, object, covering, environment).unwrap_or_else(|error| {
            let message = format!("The managedFields cannot be read: {error}.");
            let clear = r#"--type=merge -p '{"metadata":{"managedFields":[{}]}}'"#;
            let fix = format_args!("patch {} {clear}", case.object_arguments());
            OWNERS.fail(message, case.site.shell.kubectl(fix))
        }),
        Err(error) => OWNERS.unread("the object", error),
    }
}

fn judge(
    case: &Case<'_>,
    basics: &Basics,
    object: &Value,
    covering: Option<&RegisteredClient>,
    environment: Environment<'_>,
) -> Result<Finding, FieldsError> {
    if is_under_review(object) && !basics.has_server {
        let message =
            "The object has parked fields and no server runs, so every apply to it fails.";
        let hand_back = format_args!("sweep --hand-back{}", case.namespace_flag());
        return Ok(OWNERS.fail(message, case.site.shell.deconflict(hand_back)));
    }
    let ownership = covering.and_then(|registration| registration.spec.ownership.as_ref());
    let registered = ownership.map(|ownership| ownership.manager.as_str());
    let manager = case.field_manager.or(registered);
    let policy = Policy::of(object, environment, basics.registrations());
    let serves_client = |found: &&&RegisteredClient| {
        let mut ownership = found.spec.ownership.iter();
        covering.is_some_and(|covering| covering.name() == found.name())
            || (found.spec.mode == Mode::Enforce
                && ownership.any(|it| Some(it.manager.as_str()) == manager))
    };
    let serving = policy.registrations().iter().filter(serves_client);
    let serving = Vec::from_iter(serving.map(|found| found.name()));
    let steps = policy
        .take_over(object)?
        .into_iter()
        .flat_map(|plan| plan.steps);
    let mut awaited = steps.filter(|step| serving.contains(&step.registration.as_str()));
    if let Some(blocking) = awaited.find_map(|step| blocking(object, &step)) {
        return Ok(OWNERS.fail(
            format!("The takeover from {blocking} has not happened yet."),
            sweep(case),
        ));
    }
    if covering.is_some_and(|it| it.spec.takeover().is_some())
        && move_anchor(&mut object.clone(), None)
    {
        return Ok(OWNERS.fail(
            format!("The entry {OWN_NAME} has an apiVersion that no other entry has. Once that version is removed, every apply fails."),
            sweep(case),
        ));
    }
    let Some(manager) = manager else {
        let message = "They matter to an apply alone. If the client applies, give --field-manager.";
        return Ok(OWNERS.skip(message));
    };
    let unparked = policy.park(object, Knowledge::HOPEFUL)?;
    let minimal = RegisteredClientSpec {
        ownership: Some(Ownership {
            manager: manager.to_owned(),
            ..Ownership::default()
        }),
        ..Default::default()
    };
    let minimal = RegisteredClient::new("", minimal);
    let plan = policy.joined_by(&minimal).take_over(object)?;
    let own_step = plan.and_then(|plan| {
        plan.steps
            .into_iter()
            .rfind(|it| it.registration.is_empty())
    });
    let Some(blocking) = own_step.and_then(|mut step| {
        let is_migrated =
            |entry: &Value| Migration::of(Entry(entry), manager, object) == Some(Migration::ByHelm);
        step.replaced.retain(|entry| !is_migrated(entry));
        blocking(object, &step)
    }) else {
        let mut parked = object.clone();
        unparked
            .entries
            .into_iter()
            .for_each(|entries| set_entries(&mut parked, entries));
        let finding = dispute::check(case, basics, &parked, manager);
        let awaited = serving
            .iter()
            .filter_map(|name| unparked.parked.get(*name))
            .flatten();
        return Ok(match Vec::from_iter(awaited.cloned())[..] {
            [] => finding,
            _ if finding.status == Status::Fail => finding,
            ref claims => OWNERS.found(Status::Warn, format!(
                "The claim on {} is not parked, so an apply that sets another value there conflicts. \
                 The server parks it at once if it can tell what {manager} last declared there.",
                listed(claims)
            )),
        });
    };
    let message = format!(
        "An apply as {manager} conflicts with {blocking}. A registration with `ownership` ends that."
    );
    let patch = json!({"spec": {"ownership": {"manager": manager}}});
    let fix = covering.map(|registration| {
        let (shell, name) = (&case.site.shell, registration.name());
        // A takeover acts on all that is covered, so a rule without names would spread it. A manager
        // that is already registered may be in use, so no command replaces it.
        let mut rules = registration.spec.resources.iter();
        if rules.all(|rule| !rule.resource_names.is_empty()) && ownership.is_none() {
            shell.patch_registration(name, &patch)
        } else {
            shell.edit_registration(name)
        }
    });
    Ok(Finding {
        fix,
        ..OWNERS.found(Status::Fail, message)
    })
}

fn sweep(case: &Case<'_>) -> String {
    let (scope, own) = (case.namespace_flag(), case.site.namespace_flag());
    (case.site.shell).deconflict(format_args!("sweep{scope}{own}"))
}

/// The owners that `step` takes fields from, if there are any.
fn blocking(object: &Value, step: &Step) -> Option<String> {
    if entries(object).next().is_none() {
        return Some(BEFORE_FIRST_APPLY.to_owned());
    }
    Some(step.managers().join(", ")).filter(|listed| !listed.is_empty())
}
