//! What is kept of a declared value. Users' objects store these digests: never change how one is made.

use std::{fmt, sync::Arc};

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit as _, Mac as _};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::engine::{object::Object as _, path::Element};

/// Stands in for a digest where every value counts as the last one.
pub(super) const ANY: &str = "any";
/// The same where no value does. A preserved path needs no last value.
pub(super) const UNKNOWN: &str = "unknown";
const DIGEST_BYTES: usize = 15;

/// Many tools hide a Secret's values and show its `managedFields`. So its digests are keyed, and cannot
/// be used to test a guess. Other digests are not, which lets `inspect` check them.
#[derive(Clone)]
pub(crate) enum DigestKey {
    Known(Arc<[u8]>),
    Missing,
    /// A prediction has no key, and takes a Secret's manifest to be unchanged.
    Assumed,
}

impl fmt::Debug for DigestKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("DigestKey")
    }
}

impl DigestKey {
    /// Of the `values` that `object` has at `place`. `None` if that takes a key which is not at hand.
    pub(super) fn digest(
        &self,
        object: &Value,
        place: &[Element],
        values: &[&Value],
    ) -> Option<String> {
        // A Secret's empty value reads as "" or as null, and is no secret.
        let values = Vec::from_iter(values.iter().filter(|value| **value != ""));
        let key: &[u8] = match self {
            _ if values.is_empty() || !object.is_kind("v1", "Secret") => &[],
            Self::Known(key) => key,
            Self::Missing | Self::Assumed => return None,
        };
        // The names keep equal values of two Secrets or keys from showing as equal digests.
        let field = place.last().map(Element::to_string);
        let mut input = json!([object.namespace(), object.name(), field, values]);
        input.sort_all_objects();
        let hasher = Hmac::<Sha256>::new_from_slice(key).ok()?;
        let digest = hasher
            .chain_update(input.to_string())
            .finalize()
            .into_bytes();
        Some(URL_SAFE_NO_PAD.encode(digest.get(..DIGEST_BYTES)?))
    }
}
