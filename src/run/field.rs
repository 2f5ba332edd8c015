//! Which field of someone else's state was taken for what.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FieldRole {
    Run,
    Round,
    Goal,
    Score,
    Dimensions,
    Queries,
    Docs,
    Report,
    Gaps,
    Tokens,
}

impl FieldRole {
    pub const ALL: [Self; 10] = [
        Self::Run,
        Self::Round,
        Self::Goal,
        Self::Score,
        Self::Dimensions,
        Self::Queries,
        Self::Docs,
        Self::Report,
        Self::Gaps,
        Self::Tokens,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Round => "round",
            Self::Goal => "goal",
            Self::Score => "score",
            Self::Dimensions => "dimensions",
            Self::Queries => "queries",
            Self::Docs => "docs",
            Self::Report => "report",
            Self::Gaps => "gaps",
            Self::Tokens => "tokens",
        }
    }

    /// A field that would be recognised.
    pub fn example(self) -> &'static str {
        match self {
            Self::Run => r#""run_id": "a""#,
            Self::Round => r#""round": 3"#,
            Self::Goal => r#""topic": "…""#,
            Self::Score => r#""score": 82"#,
            Self::Dimensions => r#""dimensions": {"coverage": "25/30", …}"#,
            Self::Queries => r#""queries": ["…"]"#,
            Self::Docs => r#""docs": [{"url": …, "text": …}]"#,
            Self::Report => r#""report": "…""#,
            Self::Gaps => r#""gaps": ["…"]"#,
            Self::Tokens => r#""tokens": 4100"#,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChosenBy {
    /// A guess of ours.
    #[default]
    Name,
    Flag,
    File,
    Screen,
}

impl ChosenBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Name => "guessed",
            Self::Flag => "--map",
            Self::File => "saved",
            Self::Screen => "picked",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub role: FieldRole,
    pub path: Option<String>,
    /// As `--map` would say it.
    pub choice: String,
    /// What serves where no field does, such as "the file's name".
    pub stand_in: Option<&'static str>,
    pub by: ChosenBy,
    /// The user named it, and no state has it.
    pub is_unfound: bool,
    /// How its values are read.
    pub note: String,
}

impl Field {
    pub fn source(&self) -> Option<&str> {
        self.path
            .as_deref()
            .filter(|_| !self.is_unfound)
            .or(self.stand_in)
    }

    /// Most sources hold one run, and need no field to say which.
    pub fn is_missed(&self) -> bool {
        self.source().is_none() && self.role != FieldRole::Run
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ← {}",
            self.role.name(),
            self.source().unwrap_or("nothing")
        )
    }
}
