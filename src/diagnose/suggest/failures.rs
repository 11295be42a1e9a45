//! Evidence of a deploy that fails, or will: from its error, or from the pre-flight.

use super::{
    InvolvedObject, LeftOut, Survey, noise,
    record::{Blocked, Client},
};
use crate::{
    diagnose::{
        advice::{Obstacle, Rival, Sight, Tool},
        builder::naming,
    },
    engine::registration::passes_webhooks,
};

/// Who deploys, and with what.
#[derive(Clone, Copy)]
pub(crate) struct Deploy<'a> {
    /// `None` if nobody knows.
    pub user: Option<&'a str>,
    pub manager: &'a str,
    pub tool: Tool,
    /// As in `shop/web`, for the pre-flight.
    pub release: Option<&'a str>,
}

impl Survey {
    pub(crate) fn add_refusal(
        &mut self,
        deploy: Deploy<'_>,
        place: InvolvedObject<'_>,
        sight: Option<&Sight>,
        rivals: &[Rival],
    ) {
        let user = deploy.user.unwrap_or(naming::PLACEHOLDER);
        let mut apply = sight.map_or(place.apply(deploy.manager, None), |it| {
            it.apply(deploy.manager, deploy.tool)
        });
        (apply.tool, apply.is_refused) = (deploy.tool, true);
        let exemption = (self.exemption(place, apply.object))
            .or((!naming::is_nameable_user(user)).then_some(Obstacle::OutOfReach));
        let blocked = Blocked {
            count: 1,
            disputes: apply.disputes(rivals, sight, exemption),
            tool: deploy.tool,
            release: deploy.release.map(str::to_owned),
        };
        self.add_blocked(
            Client::Deployer(user.to_owned()),
            deploy.manager,
            place,
            blocked,
        );
    }

    /// A deploy tool sends no version of its own, so its stale write has one in the manifest.
    pub(crate) fn add_stale_write(
        &mut self,
        deploy: Deploy<'_>,
        place: InvolvedObject<'_>,
        sight: Option<&Sight>,
    ) -> Result<(), LeftOut> {
        let user = deploy.user.unwrap_or(naming::PLACEHOLDER);
        if self.exemption(place, sight.map(|it| &it.object)).is_some() {
            return Err(LeftOut::Exempt);
        } else if !naming::is_nameable_user(user) {
            return Err(LeftOut::Unnameable);
        } else if !passes_webhooks(place.group) || !noise::can_help(place.group, place.resource) {
            return Err(LeftOut::OutOfReach);
        }
        let evidence = self.evidence_of(Client::Deployer(user.to_owned()));
        match deploy.tool {
            Tool::Unknown => evidence.add_stale_write(place),
            _ => drop(evidence.versioned.insert(place.to_object())),
        }
        Ok(())
    }
}
