//! Docs, and the numbers by which the report cites them.

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::{counter, field, is_blank, text_field};
use crate::infer::decode::entries;
use crate::infer::fields::vocabulary::is_one_of;
use crate::run::Doc;
use crate::text::references::Reference;
use crate::text::{self, citations, preview};

const ADDRESS: &str = "url link href source uri sourceurl filepath filename 来源url 链接 网址 来源";
const TEXT: &str = "pagecontent rawcontent content text body snippet excerpt 内容 正文 数据点";
const TITLE: &str = "title name label 标题";
const TITLE_CELLS: usize = 80;

/// Whether `value` is a search hit or a Document, whose `score` is not the round's.
pub fn is_doc(value: &Value) -> bool {
    entries(value).any(|(key, _)| is_one_of(key, "url link href pagecontent snippet"))
}

/// A doc that comes without a number has the id 0.
pub fn docs(value: &Value) -> Vec<Doc> {
    let has = |names| field(value, names).is_some();
    match value {
        _ if is_blank(value) => Vec::new(),
        // A hit with its distance, as a vector store returns it.
        Value::Array(pair) if pair.len() == 2 && pair[1].is_number() => docs(&pair[0]),
        Value::Array(items) => items.iter().flat_map(docs).collect(),
        Value::String(text) => {
            let addresses = citations::addresses(text);
            let url = addresses.first().map_or("", |url| url);
            vec![new_doc(url, "", if text.trim() == url { "" } else { text })]
        }
        _ if has(ADDRESS) || has(TEXT) || has(TITLE) => vec![from_object(value)],
        _ => match field(value, "results") {
            Some(results) => docs(results),
            None => entries(value).flat_map(from_entry).collect(),
        },
    }
}

fn from_object(object: &Value) -> Doc {
    let metadata = &object["metadata"];
    let text = |names| {
        let found = text_field(object, names).or_else(|| text_field(metadata, names));
        found.unwrap_or_default()
    };
    let id = field(object, "id sourceid docid 编号").or(field(metadata, "id sourceid"));
    Doc {
        id: id.and_then(counter).unwrap_or(0),
        label: id.map(preview),
        summary: text("summary description 摘要").to_owned(),
        ..new_doc(text(ADDRESS), text(TITLE), text(TEXT))
    }
}

/// The key in a map of docs is their address, or the label of one.
fn from_entry((key, value): (&String, &Value)) -> Vec<Doc> {
    let mut found = docs(value);
    if key.contains("://") {
        found.iter_mut().for_each(|doc| doc.url = key.clone());
    } else if let [only] = &mut found[..] {
        only.id = key.parse().unwrap_or(0);
        only.label = Some(key.clone());
    }
    found
}

/// The first line of the text, or else the address, stands in for an empty title.
fn new_doc(url: &str, title: &str, text: &str) -> Doc {
    let stand_in = if text.is_empty() { url } else { text };
    let first_line = stand_in.trim().lines().next().unwrap_or_default();
    Doc {
        url: url.to_owned(),
        title: match title {
            "" => text::truncate(first_line, TITLE_CELLS).into_owned(),
            title => title.to_owned(),
        },
        text: text.into(),
        ..Doc::default()
    }
}

/// Gives each doc the number that the reference list has for its address, else the one that it
/// came with, else the next free one.
///
/// `held` is absent where the state has no docs, and then the report's references stand in.
pub fn numbered_docs(held: Option<Vec<Doc>>, references: &[Reference]) -> Vec<Doc> {
    let are_references = held.is_none();
    let as_doc = |listed: &Reference| new_doc(&listed.url, &listed.title, "");
    let mut docs = held.unwrap_or_else(|| references.iter().map(as_doc).collect());
    let is_listed = |doc: &Doc, listed: &Reference| !doc.url.is_empty() && listed.url == doc.url;
    let has_numbers = references
        .iter()
        .any(|listed| listed.number().is_some() && docs.iter().any(|doc| is_listed(doc, listed)));
    let mut taken = FxHashSet::from_iter([0]);
    for (at, doc) in docs.iter_mut().enumerate() {
        let listed = match are_references {
            true => references.get(at),
            false => references.iter().find(|listed| is_listed(doc, listed)),
        };
        let unlisted_id = if has_numbers { 0 } else { doc.id };
        let id = listed.and_then(Reference::number).unwrap_or(unlisted_id);
        doc.id = if taken.insert(id) { id } else { 0 };
        doc.label = (listed.and_then(|listed| listed.label.clone())).or(doc.label.take());
    }
    if has_numbers {
        taken.extend(references.iter().filter_map(Reference::number));
    }
    let free = (1..).filter(|id| !taken.contains(id));
    for (doc, id) in docs.iter_mut().filter(|doc| doc.id == 0).zip(free) {
        doc.id = id;
    }
    docs
}
