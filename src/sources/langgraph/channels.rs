//! The user's channels, from one checkpoint after another.
//!
//! Each checkpoint holds the whole state, though a step changes little of it. No msgpack value is
//! the start of another, so where the bytes go on as they did before, the value is the same one
//! and need not be decoded, cleaned or held again.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use rmp::decode::{read_array_len, read_map_len};
use serde_json::{Map, Value};

use super::checkpoint::{is_user_channel, must_be_read_whole};
use super::msgpack::{self, Unreadable, take};
use crate::infer::decode::{as_key, clean};
use crate::run::{SharedField, State};

/// How deep the value of a channel lies in a checkpoint.
const DEPTH: usize = 2;

#[derive(Default)]
pub struct Channels {
    /// The value that each channel had last.
    latest: HashMap<String, Channel>,
    /// The same, for values that did not come as msgpack.
    latest_unpacked: HashMap<String, Arc<SharedField>>,
}

#[derive(Default)]
struct Channel {
    packed: Vec<u8>,
    field: Option<Arc<SharedField>>,
    /// The place of each item of a list in `packed`.
    places: Vec<Range<usize>>,
}

impl Channels {
    /// Splits the user's channels from the rest of a checkpoint. Absent if it must be read whole.
    pub fn split(&mut self, mut blob: &[u8]) -> Option<(Value, State)> {
        let (blob, mut rest, mut state) = (&mut blob, Map::new(), IndexMap::new());
        for _ in 0..read_map_len(blob).ok()? {
            let key = as_key(&take(blob, 1)?);
            let value = match &*key {
                "channel_values" => self.channels(blob, &mut state)?,
                _ => take(blob, 1)?,
            };
            rest.insert(key, value);
        }
        Some((rest.into(), State::Shared(Arc::new(state))))
    }

    /// Reads a channel that has a blob of its own, whose type is `kind`. Absent if it is unset.
    pub fn decode(
        &mut self,
        name: &str,
        kind: &str,
        blob: &[u8],
    ) -> Result<Option<Arc<SharedField>>, Unreadable> {
        if kind == "empty" {
            return Ok(None);
        } else if kind == "msgpack"
            && let Some(field) = self.channel(name, &mut &*blob)
        {
            return Ok(Some(field));
        }
        let mut value = msgpack::value(kind, blob)?;
        // These are JavaScript's.
        match value["type"].as_str().filter(|_| value["lc"] == 2) {
            Some("undefined") => return Ok(None),
            Some("delta_snapshot") => value = value["value"].take(),
            _ => {}
        }
        Ok(Some(self.share(name.to_owned(), value)))
    }

    /// Cleans `value`, and holds it only once for as long as its channel keeps it.
    pub fn share(&mut self, name: String, value: Value) -> Arc<SharedField> {
        let new = Arc::new(SharedField::Plain(clean(value)));
        let latest = self.latest_unpacked.entry(name).or_insert(new.clone());
        if *latest != new {
            *latest = new;
        }
        latest.clone()
    }

    /// Puts the user's channels in `state`, and returns LangGraph's.
    fn channels(
        &mut self,
        blob: &mut &[u8],
        state: &mut IndexMap<String, Arc<SharedField>>,
    ) -> Option<Value> {
        let mut others = Map::new();
        for _ in 0..read_map_len(blob).ok()? {
            let name = as_key(&take(blob, DEPTH)?);
            if !is_user_channel(&name) {
                others.insert(name, take(blob, DEPTH)?);
                continue;
            }
            // Older versions keep a channel for each node, which holds that node's name.
            let mut packed_name = Vec::new();
            rmp::encode::write_str(&mut packed_name, &name).ok()?;
            if !skip(blob, &packed_name) {
                let value = self.channel(&name, blob)?;
                state.insert(name, value);
            }
        }
        let has = |name: &str| state.contains_key(name) || others.contains_key(name);
        (!must_be_read_whole(has)).then(|| others.into())
    }

    fn channel(&mut self, name: &str, blob: &mut &[u8]) -> Option<Arc<SharedField>> {
        let latest = self.latest.entry(name.to_owned()).or_default();
        if latest.field.is_none() || !skip(blob, &latest.packed) {
            latest.replace(blob)?;
        }
        latest.field.clone()
    }
}

/// Moves past `packed` if `blob` begins with it, and says whether it did.
fn skip(blob: &mut &[u8], packed: &[u8]) -> bool {
    blob.strip_prefix(packed).map(|rest| *blob = rest).is_some()
}

impl Channel {
    fn items(&self) -> impl Iterator<Item = (&[u8], &Arc<Value>)> {
        let packed = self.places.iter().map(|at| &self.packed[at.clone()]);
        let items = self.field.as_ref().and_then(|field| field.items());
        packed.zip(items.unwrap_or_default())
    }

    /// Takes the first value of `blob`. A list keeps the items that it had for as long as they come
    /// in their order.
    fn replace(&mut self, blob: &mut &[u8]) -> Option<()> {
        let (whole, mut places) = (*blob, Vec::new());
        // A pair may be one thing, such as a header and its secret.
        let field = if let Ok(count @ 3..) = read_array_len(blob) {
            let (mut old, mut items) = (self.items(), Vec::new());
            for _ in 0..count {
                let start = whole.len() - blob.len();
                items.push(match old.find(|(packed, _)| skip(blob, packed)) {
                    Some((_, item)) => item.clone(),
                    None => {
                        let mut alone = clean(vec![take(blob, DEPTH + 1)?].into());
                        Arc::new(alone.get_mut(0)?.take())
                    }
                });
                places.push(start..whole.len() - blob.len());
            }
            SharedField::list(items)
        } else {
            *blob = whole;
            SharedField::Plain(clean(take(blob, DEPTH)?))
        };
        whole[..whole.len() - blob.len()].clone_into(&mut self.packed);
        (self.field, self.places) = (Some(Arc::new(field)), places);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rmpv::Value as Packed;

    use super::*;
    use crate::sources::langgraph::checkpoint::Checkpoint;
    use crate::sources::langgraph::msgpack;

    fn blob(channels: Vec<(&str, Packed)>) -> Vec<u8> {
        let named = |(name, value): (&str, _)| (name.into(), value);
        let channels = Packed::Map(channels.into_iter().map(named).collect());
        msgpack::tests::packed(&Packed::Map(vec![("channel_values".into(), channels)]))
    }

    fn any_word(words: &'static str) -> impl Strategy<Value = &'static str> {
        prop::sample::select(Vec::from_iter(words.split(' ')))
    }

    fn any_blob() -> impl Strategy<Value = Vec<u8>> {
        let text = any_word("潮 潮汐 docs api_key sk-0123456789abcdefghij A(b='c')");
        let list = |inner| prop::collection::vec(inner, 0..6).prop_map(Packed::Array);
        let value = text.prop_map(Packed::from).prop_recursive(2, 12, 6, list);
        let name = any_word("docs gaps api_key name value branch:to:judge");
        let channels = prop::collection::btree_map(name, value, 0..4);
        channels.prop_map(Vec::from_iter).prop_map(blob)
    }

    #[test]
    fn unchanged_channels_and_items_are_held_once() {
        let mut channels = Channels::default();
        let [first, second] = [[1, 2, 3], [2, 3, 4]].map(|docs| {
            let docs = Packed::Array(docs.map(Packed::from).into());
            let blob = blob(vec![("docs", docs), ("report", "潮汐".into())]);
            channels.split(&blob).unwrap().1
        });
        assert_eq!(second["docs"], serde_json::json!([2, 3, 4]));
        assert!(std::ptr::eq(&first["report"], &second["report"]));
        let [old, new] = [&first, &second].map(|state| state.shared_items("docs").unwrap());
        assert!(Arc::ptr_eq(&old[2], &new[1]));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_shared_states_are_those_decoded_alone(
            series in prop::collection::vec((any_blob(), any::<prop::sample::Index>()), 1..8),
        ) {
            let mut channels = Channels::default();
            for (blob, cut) in series {
                prop_assert!(channels.split(&blob[..cut.index(blob.len())]).is_none());
                let mut alone = Checkpoint::default();
                alone.read_blob(msgpack::value("msgpack", &blob));
                let is_pair = alone.state.get("name").and(alone.state.get("value")).is_some();
                let shared = channels.split(&blob).map(|(_, state)| state);
                prop_assert_eq!(shared, (!is_pair).then_some(alone.state));
            }
        }
    }
}
