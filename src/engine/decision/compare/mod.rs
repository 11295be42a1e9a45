//! What changed at each place in the three copies of an object, and who changed it.

mod authors;
mod finder;
mod history;
pub(crate) mod leaves;
mod place;

pub(crate) use self::{
    authors::{Author, Authors},
    finder::Finder,
    history::History,
    place::{Part, Place},
};
