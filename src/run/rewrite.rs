//! A change to a program's prompts, made as they go out.

use std::fmt;

use serde_json::Value;

use crate::text::secrets::each_string;
use crate::text::{one_line, truncate};

const SHOWN_CELLS: usize = 70;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    pub old: String,
    pub new: String,
    /// Text by which the judge's or the writer's prompt is known. The latest reply to it is put after `new`.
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

    /// Makes the change in each text of `value`, and says whether any had the old words.
    pub fn apply(&self, value: &mut Value, reply: Option<&str>) -> bool {
        let (new, mut is_found) = (
            reply.map_or(self.new.clone(), |reply| format!("{}{reply}\n", self.new)),
            false,
        );
        // In a conversation, the latest reply belongs with the last turn alone.
        let mut earlier = 0_usize;
        each_string(value, &mut |text| {
            earlier += usize::from(reply.is_some() && text.contains(&self.old))
        });
        each_string(value, &mut |text| {
            if text.contains(&self.old) && earlier > 1 {
                earlier -= 1;
            } else if text.contains(&self.old) {
                (*text, is_found) = (text.replace(&self.old, &new), true);
            }
        });
        is_found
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
            .try_for_each(|_| f.write_str(" and the reply itself"))
    }
}
