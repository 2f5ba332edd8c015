//! Which field of an external run's state holds its score, its report and so on.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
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
        self.into()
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
    /// Guessed from the field's name.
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
    /// The choice as `--map` would spell it.
    pub choice: String,
    /// What serves where no field does, such as "the file's name".
    pub stand_in: Option<&'static str>,
    pub by: ChosenBy,
    /// Whether the user named a field that no state has.
    pub is_unfound: bool,
    /// How its values are read.
    pub note: String,
}

impl Field {
    pub fn source(&self) -> Option<&str> {
        let path = self.path.as_deref().filter(|_| !self.is_unfound);
        path.or(self.stand_in)
    }

    /// Most sources hold one run, and need no field to say which.
    pub fn is_missed(&self) -> bool {
        self.source().is_none() && self.role != FieldRole::Run
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source().unwrap_or("nothing");
        write!(f, "{} ← {source}", self.role.name())
    }
}
