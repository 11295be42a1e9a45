//! Evidence in an audit log: who got a 409, on what, and of which sort.

mod envelope;
mod event;
mod gke;
mod lines;
mod log;
mod status;
mod text;

pub(super) use self::text::open;
pub(crate) use self::{
    event::Event,
    log::{Reading, read},
};
use super::{
    LeftOut, Survey,
    message::STALE,
    noise,
    record::{Blocked, Client},
};
use crate::{
    diagnose::{advice::names, builder::naming},
    engine::registration::{OWN_NAME, passes_webhooks},
};

impl Survey {
    /// `default_manager` is the field manager of an apply whose event does not show it.
    pub(crate) fn add_event(&mut self, event: &Event, default_manager: Option<&str>) {
        let code = event.response_status.code;
        let query = event.query();
        if matches!(code, 200 | 201 | 409)
            && query.dry_run.is_none()
            && (event.is_update() || event.verb == "create")
        {
            // The API server takes the manager from the User-Agent if the client names none.
            let program = event.user_agent.split('/').next().unwrap_or_default();
            let manager = Some(query.field_manager.as_str()).filter(|name| !name.is_empty());
            self.writers.add(
                event.user(),
                manager.unwrap_or(program),
                event.time(),
                code != 409,
            );
        }
        if code == 409
            && let Err(cause) = self.add_conflict(event, default_manager)
        {
            *self.left_out.entry(cause).or_default() += 1;
        }
    }

    fn add_conflict(
        &mut self,
        event: &Event,
        default_manager: Option<&str>,
    ) -> Result<(), LeftOut> {
        let (user, place, query) = (event.user(), event.place(), event.query());
        let is_own = query.field_manager == OWN_NAME
            || naming::service_account(user)
                .is_some_and(|(namespace, _)| namespace == self.own_namespace);
        let is_update = event.is_update() && !place.resource.is_empty() && !place.name.is_empty();
        let message = event.response_status.message();
        let rivals = event.response_status.rivals();

        if is_own || noise::is_control_plane_user(user, &event.user_agent) {
            Err(LeftOut::ControlPlane)
        } else if self.exemption(place, None).is_some()
            || event.user_agent.ends_with("/leader-election")
        {
            Err(LeftOut::Exempt)
        } else if event.is_covered() {
            Err(LeftOut::Registered)
        } else if query.dry_run.is_some() {
            Err(LeftOut::DryRun)
        } else if !is_update || !noise::can_help(place.group, place.resource) {
            Err(LeftOut::OutOfReach)
        } else if !naming::is_nameable_user(user) {
            Err(LeftOut::Unnameable)
        } else if !rivals.is_empty() && !place.subresource.is_empty() {
            // A takeover acts on the whole object, and an applier of a subresource wants only a part.
            Err(LeftOut::RealOwner)
        } else if !rivals.is_empty() {
            let manager = match query.field_manager.as_str() {
                "" => default_manager.unwrap_or(naming::PLACEHOLDER),
                manager => manager,
            };
            let owners = rivals.iter().map(|rival| rival.manager.as_str());
            if !owners.chain([manager]).all(names::is_nameable) {
                return Err(LeftOut::Unnameable);
            }
            let apply = place.apply(manager, None);
            let blocked = Blocked {
                count: 1,
                disputes: apply.disputes(&rivals, None, None),
                tool: apply.tool,
                release: None,
            };
            self.add_blocked(Client::User(user.to_owned()), manager, place, blocked);
            Ok(())
        } else if !passes_webhooks(place.group) {
            // The sweep can take such an object over, but only a webhook can merge a stale write.
            Err(LeftOut::OutOfReach)
        } else if message.contains(STALE) || message.is_empty() {
            // Nearly every 409 on an update is a stale version, so one with no message counts as such.
            let evidence = self.evidence_of(Client::User(user.to_owned()));
            evidence.add_stale_write(place);
            evidence.unexplained += u64::from(message.is_empty() && event.may_be_refused_apply());
            Ok(())
        } else {
            Err(LeftOut::OutOfReach)
        }
    }
}
