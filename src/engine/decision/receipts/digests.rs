//! What a receipt keeps of the values in its client's old copy. Users' objects store these digests.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::engine::{children, ownership::FieldSet, path::Element, schema::Shape};

/// Two values that share a digest cost only a needless 409.
const DIGEST_BYTES: usize = 4;

/// One for each leaf of `places` that `shape` lets a client write: `None` where `object` has no value.
pub(super) fn at(places: &FieldSet, object: &Value, shape: Shape<'_>) -> Vec<Option<Element>> {
    let mut digests = Vec::new();
    collect(places, Some(object), shape, Sha256::new(), &mut digests);
    digests
}

fn collect(
    places: &FieldSet,
    value: Option<&Value>,
    shape: Shape<'_>,
    path: Sha256,
    digests: &mut Vec<Option<Element>>,
) {
    if places.is_leaf() {
        return digests.push(value.map(|value| {
            let digest = path.chain_update(value.to_string()).finalize();
            Element::Field(URL_SAFE_NO_PAD.encode(digest.get(..DIGEST_BYTES).unwrap_or_default()))
        }));
    }
    let items = children::identify(value, shape.list_layout()).unwrap_or_default();
    for (element, inner) in places.children() {
        let (value, shape) = match element {
            Element::Field(name) if shape.is_fixed(name) => continue,
            Element::Field(name) => (value.and_then(|it| it.get(name)), shape.field(name)),
            item => (items.get(item).copied(), shape.item()),
        };
        let path = path.clone().chain_update(element.to_string());
        collect(inner, value, shape, path, digests);
    }
}
