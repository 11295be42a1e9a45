//! Inspection with a cluster. What several objects share is read once.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context as _;
use kube::Client;

use super::{Answer, Args, assumed_labels};
use crate::{
    cli::resources::Resources,
    cluster::{
        limits::budget::Share,
        load_type,
        lookup::{self, Stored},
    },
    diagnose::inspect::{Question, Surroundings, Verb, flaw, gather},
    engine::{
        object::{Labels, Object as _},
        registration::{RegisteredClient, User},
        schema::ResourceType,
    },
};

pub(super) struct Online<'a> {
    args: &'a Args,
    client: Client,
    /// Who runs the command, if they are the writer.
    asker: Option<User>,
    served: Resources,
    registrations: Vec<Arc<RegisteredClient>>,
    /// They hold for every object.
    doubts: Vec<String>,
    /// By apiVersion and kind.
    types: HashMap<(String, String), Arc<ResourceType>>,
    /// By namespace. `None` if the asker may not read it.
    labels: HashMap<String, Option<Labels>>,
}

impl<'a> Online<'a> {
    pub(super) async fn connect(
        args: &'a Args,
        tried: Vec<RegisteredClient>,
    ) -> anyhow::Result<Self> {
        let client = args.connection.client().await?;
        let asker = match args.user {
            Some(_) => None,
            None => Some(
                (lookup::identify(&client).await)
                    .context("cannot tell who you are; name the writer with --as")?,
            ),
        };
        let (served, mut doubts) = (Resources::discover(&client).await?, Vec::new());
        // A user with few rights gets a 403 also where deconflict is not installed.
        let is_installed = served
            .preferred("deconflict.dev", "registeredclients")
            .is_some();
        let Stored { usable, unusable } = match lookup::stored(&client).await {
            Err(error) if error.code() == Some(404) || !is_installed => Stored::default(),
            Err(error) if error.code() == Some(403) => {
                let doubt =
                    "you may not list the registrations, so the installed ones are left out";
                doubts.push(doubt.to_owned());
                Stored::default()
            }
            listed => listed.context("cannot list the registrations")?,
        };
        let stays = |name: &str| tried.iter().all(|new| new.name() != name);
        for (name, cause) in unusable.iter().filter(|(name, _)| stays(name)) {
            doubts.push(format!(
                "this release cannot read the registration {name}: {cause}"
            ));
        }
        let mut registrations: Vec<_> =
            usable.into_iter().filter(|old| stays(old.name())).collect();
        registrations.extend(tried);
        Ok(Self {
            args,
            asker,
            served,
            registrations: registrations.into_iter().map(Arc::new).collect(),
            doubts,
            types: HashMap::new(),
            labels: HashMap::new(),
            client,
        })
    }

    async fn labels_of(&mut self, name: &str) -> anyhow::Result<Option<Labels>> {
        if !self.labels.contains_key(name) {
            let labels = match lookup::namespace_labels(&self.client, name).await {
                Err(error) if error.code() == Some(403) => None,
                read => Some(read.with_context(|| format!("cannot read the namespace {name}"))?),
            };
            self.labels.insert(name.to_owned(), labels);
        }
        Ok(self.labels[name].clone())
    }

    pub(super) async fn answer(&mut self, question: &mut Question) -> anyhow::Result<Answer> {
        if let Some(user) = self.asker.clone() {
            (question.user, question.groups) = (user.name, user.groups);
        }
        if question.namespace().is_none() {
            let namespace = self.client.default_namespace();
            (question.object).set_metadata("namespace", Some(namespace.into()));
        }
        question.validate()?;
        let (found, live) = gather::locate(
            &self.client,
            question,
            self.served.all(),
            &mut Share::unlimited(),
        )
        .await?;
        let key = (found.api_version(), found.kind.clone());
        let resource = match self.types.get(&key) {
            Some(known) => known.clone(),
            None => {
                let loaded = load_type(&self.client, found).await;
                let loaded = Arc::new(loaded.context("cannot read the resource's schema")?);
                self.types.insert(key, loaded.clone());
                loaded
            }
        };
        let mut doubts = self.doubts.clone();
        // The same deploy may change the schema first.
        if question.verb == Verb::Apply
            && question.subresource.is_empty()
            && let Some(flaw) = flaw(&question.object, &resource)
        {
            let (kind, name) = (&resource.kind, question.object.name());
            doubts.push(format!(
                "the API server refuses to apply {kind} {name} while {flaw}"
            ));
        }
        let namespace_labels = match question.namespace_in(&resource)? {
            None => Labels::new(),
            Some(name) => self.labels_of(name).await?.unwrap_or_else(|| {
                let matters = !(self.registrations.is_empty() && self.doubts.is_empty());
                doubts.extend(matters.then(|| {
                    format!("you may not read the namespace {name}; assuming that it has opted in")
                }));
                assumed_labels(name)
            }),
        };
        let surroundings = Surroundings {
            resource,
            live,
            namespace_labels: namespace_labels.into(),
            registrations: self.registrations.clone(),
            own_namespace: self.args.installation.deconflict_namespace.clone(),
        };
        let mut prediction = gather::predict(
            &self.client,
            question,
            &surroundings,
            None,
            &mut Share::unlimited(),
        )
        .await?;
        // A writer who has just read the live object has shown that they may.
        if self.asker.is_some() && question.live.is_none() {
            prediction.verdict.assumption = None;
        }
        // With the groups given, only a missing right of the asker's own can have stopped the check.
        if !question.groups.is_empty() && prediction.verdict.assumption.take().is_some() {
            let doubt =
                "you may not ask whether the writer may read the object; assuming that it may";
            doubts.push(doubt.to_owned());
        }
        Ok(Answer {
            prediction,
            resource: surroundings.resource,
            doubts,
            may_be_false_conflict: false,
        })
    }
}
