//! Builds the parts of the round that screens and commands show, for any kind of loop.

use crate::run::{Doc, Fate, Find, Query, QueryResult};
use crate::text::{one_line, truncate};

/// A query that is for no gap.
pub fn query(text: String, section: Option<String>, result: QueryResult) -> Query {
    Query {
        text,
        section,
        gap: None,
        result,
    }
}

pub fn doc(id: usize, url: &str, title: &str, text: &str) -> Doc {
    Doc {
        id: id as u32,
        url: url.to_owned(),
        title: title.to_owned(),
        text: text.into(),
        ..Doc::default()
    }
}

pub fn find(url: &str, title: &str, queries: &[usize], fate: Fate) -> Find {
    Find {
        url: url.to_owned(),
        title: title.to_owned(),
        queries: queries.to_vec(),
        fate,
    }
}

/// `text` on one line of at most `cells`.
pub fn short_line(text: &str, cells: usize) -> String {
    truncate(&one_line(text), cells).into_owned()
}
