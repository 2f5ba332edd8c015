//! Docs, and the numbers by which the report cites them.

use std::collections::HashSet;

use serde_json::Value;

use super::{counter, field, is_blank, text_field};
use crate::infer::fields::spelling;
use crate::run::Doc;
use crate::text::references::Reference;
use crate::text::{self, citations, preview};

const ADDRESS: &str = "url link href source uri sourceurl filepath filename 来源url 链接 网址 来源";
const TEXT: &str = "pagecontent rawcontent content text body snippet excerpt 内容 正文 数据点";
const TITLE: &str = "title name label 标题";
const TITLE_CELLS: usize = 80;

/// Whether `value` is a search hit or a Document, whose `score` is its own.
pub fn is_doc(value: &Value) -> bool {
    let mut keys = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| spelling(key));
    keys.any(|key| ["url", "link", "href", "pagecontent", "snippet"].contains(&&*key))
}

/// A doc that has no number of its own has 0.
pub fn docs(value: &Value) -> Vec<Doc> {
    match value {
        _ if is_blank(value) => Vec::new(),
        // A hit with its distance, as a vector store returns it.
        Value::Array(pair) if pair.len() == 2 && pair[1].is_number() => docs(&pair[0]),
        Value::Array(items) => items.iter().flat_map(docs).collect(),
        Value::String(text) => {
            let url = citations::addresses(text)
                .first()
                .map_or("", |url| url)
                .to_owned();
            let text = if text.trim() == url { "" } else { text }.into();
            vec![titled(Doc {
                url,
                text,
                ..Doc::default()
            })]
        }
        Value::Object(_)
            if [ADDRESS, TEXT, TITLE]
                .iter()
                .any(|names| field(value, names).is_some()) =>
        {
            vec![doc(value)]
        }
        Value::Object(_) if field(value, "results").is_some() => {
            field(value, "results").map(docs).unwrap_or_default()
        }
        Value::Object(by_key) => {
            let keyed = |(key, own): (&String, &Value)| {
                let found = docs(own);
                let is_one = found.len() == 1;
                Vec::from_iter(found.into_iter().map(|doc| match key.contains("://") {
                    true => Doc {
                        url: key.clone(),
                        ..doc
                    },
                    false if is_one => Doc {
                        id: key.parse().unwrap_or(0),
                        label: Some(key.clone()),
                        ..doc
                    },
                    false => doc,
                }))
            };
            by_key.iter().flat_map(keyed).collect()
        }
        _ => Vec::new(),
    }
}

fn doc(value: &Value) -> Doc {
    let text = |names| text_field(value, names).or_else(|| text_field(&value["metadata"], names));
    let id = field(value, "id sourceid docid 编号").or(field(&value["metadata"], "id sourceid"));
    titled(Doc {
        id: id.and_then(counter).unwrap_or(0),
        label: id.map(preview),
        url: text(ADDRESS).unwrap_or_default(),
        title: text(TITLE).unwrap_or_default(),
        text: text(TEXT).unwrap_or_default().into(),
        summary: text("summary description 摘要").unwrap_or_default(),
        ..Doc::default()
    })
}

fn titled(doc: Doc) -> Doc {
    let first = [&*doc.title, &doc.text, &doc.url]
        .into_iter()
        .find(|text| !text.is_empty());
    let line = first
        .and_then(|text| text.trim().lines().next())
        .unwrap_or_default();
    let title = if doc.title.is_empty() {
        text::truncate(line, TITLE_CELLS).into_owned()
    } else {
        doc.title
    };
    Doc { title, ..doc }
}

/// `held` is absent where the state has no docs, and then the report's references stand in.
///
/// A doc's number is the one that the reference list gives its address, else its own,
/// else its place.
pub fn numbered(held: Option<Vec<Doc>>, references: &[Reference]) -> Vec<Doc> {
    let of_reference = |reference: &Reference| {
        titled(Doc {
            url: reference.url.clone(),
            title: reference.title.clone(),
            ..Doc::default()
        })
    };
    let is_list = held.is_none();
    let mut docs = held.unwrap_or_else(|| references.iter().map(of_reference).collect());
    let is_listed = |doc: &Doc, listed: &Reference| !doc.url.is_empty() && listed.url == doc.url;
    let has_numbers = references
        .iter()
        .any(|listed| listed.number().is_some() && docs.iter().any(|doc| is_listed(doc, listed)));
    let mut taken = HashSet::from([0]);
    for (at, doc) in docs.iter_mut().enumerate() {
        let listed = match is_list {
            true => references.get(at),
            false => references.iter().find(|listed| is_listed(doc, listed)),
        };
        let own = listed
            .and_then(Reference::number)
            .unwrap_or(if has_numbers { 0 } else { doc.id });
        doc.id = if taken.insert(own) { own } else { 0 };
        doc.label = listed
            .and_then(|listed| listed.label.clone())
            .or(doc.label.take());
    }
    taken.extend(
        references
            .iter()
            .filter(|_| has_numbers)
            .filter_map(Reference::number),
    );
    let free = (1..).filter(|id| !taken.contains(id));
    for (doc, id) in docs.iter_mut().filter(|doc| doc.id == 0).zip(free) {
        doc.id = id;
    }
    docs
}
