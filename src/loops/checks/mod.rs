//! Holds an agent's answer or an item's output to the user's rules and rubric.

pub mod rubric;
pub mod rules;

use serde::Serialize;
use serde_json::Value;

use super::retrieve::Extract;
use crate::services::Fields;

/// An output to be checked. The fields are the variables of the templates that check it.
#[derive(Serialize)]
pub struct Submission<'a> {
    pub goal: &'a str,
    pub item: Option<&'a Fields>,
    /// The sources that the output was to be made from.
    pub context: &'a [Extract],
    /// A text, or an object of texts.
    pub output: &'a Value,
}
