//! What to do about a refused apply. `suggest` and `doctor` both ask here.
//!
//! The advice is right, or it asks: a wrong guess would let a deploy pass without its change, or
//! overwrite what another program looks after.
//!
//! | Module | Answers |
//! |---|---|
//! | [`fields`], [`names`] | What do a field and a manager's name tell? |
//! | [`rival`] | Who owns the fields in dispute? |
//! | [`standing`] | What is that owner to the client? |
//! | [`cure`] | What ends the conflict, and what stands in the way of that? |
//! | [`dispute`] | Both for one object, with each fix tried through the engine. |
//! | [`tool`], [`wording`] | How is that said to the user of this tool? |

mod cure;
mod dispute;
pub(crate) mod fields;
pub(crate) mod names;
mod rival;
mod standing;
#[cfg(test)]
mod tests;
mod tool;
pub(crate) mod wording;

pub(crate) use self::{
    cure::{Cure, Keep, Obstacle},
    dispute::{Dispute, Sight, ownership, prescribe, withhold_force},
    rival::Rival,
    standing::{Apply, Manifests, Standing},
    tool::Tool,
};
