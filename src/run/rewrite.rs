//! A change to a program's prompts, made as they go out.

use std::fmt;

use crate::text::{one_line, truncate};

const SHOWN_CELLS: usize = 70;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    pub old: String,
    pub new: String,
    /// Text by which the judge's prompt is known. The latest reply to it is put after `new`.
    pub adds_reply_to: Option<String>,
}

impl Rewrite {
    pub fn new(old: impl Into<String>, new: impl Into<String>) -> Self {
        Self {
            old: old.into(),
            new: new.into(),
            adds_reply_to: None,
        }
    }
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |text: &str| truncate(&one_line(text), SHOWN_CELLS).into_owned();
        match self.new.strip_prefix(&self.old) {
            Some(added) => write!(f, "after “{}”, add “{}”", short(&self.old), short(added))?,
            None => write!(f, "“{}” → “{}”", short(&self.old), short(&self.new))?,
        }
        self.adds_reply_to
            .iter()
            .try_for_each(|_| f.write_str(" and the judge's last reply"))
    }
}
