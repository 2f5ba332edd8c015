//! Has the user's own model review a diagnosis. Only what it can quote from the run is kept.

use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::{Layer, Layers, Model, Role};
use crate::doctor::Diagnosis;
use crate::infer::json_within;
use crate::launch;
use crate::loops::template;
use crate::run::{Message, Round, Run, Speaker, Usage};
use crate::services::{Chat, ModelClient, Next};
use crate::store::notes::{Note, Notes, Opinion};
use crate::text::secrets::Known;
use crate::text::{digest, one_line, truncate};

/// How many of the last rounds are shown, and how much of each.
const ROUNDS: usize = 6;
const WARNINGS: usize = 6;
const DRAFT_CELLS: usize = 2400;
const GAPS: usize = 6;
const GAP_CELLS: usize = 300;
const REPLY_TOKENS: u64 = 800;
/// Fewest bytes of a quotation that is evidence of anything.
const LEAST_QUOTE: usize = 12;

/// A claim of the model's, whose quotation is in that round.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub text: String,
    pub quote: String,
    pub round: u32,
}

pub struct SecondOpinion<'a> {
    run: &'a Run,
    pub model: Model,
    chat: Chat,
}

impl<'a> SecondOpinion<'a> {
    /// The model is the judge that `layers` name. A server that only the run names is never used.
    pub fn new(run: &'a Run, diagnosis: &Diagnosis, layers: &Layers) -> Result<Self> {
        let mut layers = layers.clone();
        let needed = [
            ("kind", "report"),
            ("goal", "a second opinion"),
            ("search.folder", "sample:en"),
        ];
        layers
            .flags
            .extend(needed.map(|(key, value)| Layer::new("--ask", key, value)));
        let settings = launch::resolve(&layers)?;
        let model = settings
            .models
            .get(Role::Judge)
            .context("--ask needs a model; name one with --model or in loop.toml")?;
        let round = |round: &std::sync::Arc<Round>| {
            let gaps = round.gaps.iter().flatten().take(GAPS);
            json!({
                "number": round.number,
                "score": round.score().map_or("none".to_owned(), |score| run.scale().label(score)),
                "draft": truncate(round.report.as_deref().unwrap_or_default(), DRAFT_CELLS),
                "gaps": gaps.map(|gap| truncate(&gap.problem, GAP_CELLS).into_owned()).collect_vec(),
            })
        };
        let warnings = diagnosis
            .findings
            .iter()
            .filter(|it| it.is_warning)
            .take(WARNINGS);
        let values = json!({
            "goal": run.goal,
            "summary": diagnosis.answer.summary,
            "findings": warnings.map(|it| &it.evidence).collect_vec(),
            "rounds": run.rounds.iter().tail(ROUNDS).map(round).collect_vec(),
        });
        let prompt = template::render(
            "the question",
            include_str!("second_opinion.jinja"),
            &values,
        )?;
        let claim = json!({ "type": "object", "additionalProperties": false, "required": ["claim", "quote"],
            "properties": { "claim": { "type": "string" }, "quote": { "type": "string" } } });
        let schema = json!({ "type": "object", "additionalProperties": false, "required": ["claims"],
            "properties": { "claims": { "type": "array", "items": claim, "maxItems": 5 } } });
        let chat = Chat {
            messages: vec![Message::new(Speaker::User, prompt)],
            schema: Some(schema),
            max_output_tokens: model.max_output_tokens.max(REPLY_TOKENS),
            tools: Vec::new(),
        };
        Ok(Self {
            run,
            model: model.clone(),
            chat,
        })
    }

    pub fn price(&self) -> Usage {
        self.model.priced(Usage::estimate(
            self.chat.estimated_input(),
            self.chat.max_output_tokens,
        ))
    }

    fn question(&self) -> String {
        digest(&json!([self.model.model, self.chat]).to_string())
    }

    /// The claims of an earlier answer to this very question.
    pub fn remembered(&self, notes: &Notes) -> Option<Vec<Claim>> {
        self.claims(&notes.opinion_on(&self.question())?.reply)
    }

    /// Keeps the reply in `out`. One that cannot be read is an error, and is not kept.
    pub async fn ask(&self, out: &Path) -> Result<Vec<Claim>> {
        let client = ModelClient::new(Role::Judge, &self.model)?;
        let mut keys = Known::default();
        keys.add(client.credentials());
        let (reply, usage) = loop {
            match client.chat(&self.chat, &|_| {}).await {
                Ok((completion, usage)) => break (keys.hide_values(&completion.content), usage),
                // The client gives up one feature of its request each time, so this ends.
                Err(failed) if matches!(failed.next, Next::Adjusted(_)) => {}
                Err(failed) => bail!("{}", keys.hide_values(&failed.error)),
            }
        };
        let claims = self
            .claims(&reply)
            .context("the model's reply has no list of claims; ask again, or name another model")?;
        Notes::add(
            out,
            &Note::Opinion(Opinion {
                question: self.question(),
                reply,
                usage,
            }),
        )?;
        Ok(claims)
    }

    fn claims(&self, reply: &str) -> Option<Vec<Claim>> {
        let claim = |claim: &Value| {
            let quote = one_line(claim["quote"].as_str()?)
                .trim_matches(['"', '“', '”', '…', ' '])
                .to_owned();
            let has_it = |round: &&std::sync::Arc<Round>| {
                let gaps = round.gaps.iter().flatten().map(|gap| &gap.problem);
                round
                    .report
                    .iter()
                    .chain(gaps)
                    .any(|text| one_line(text).contains(&quote))
            };
            let round = self
                .run
                .rounds
                .iter()
                .rfind(has_it)
                .filter(|_| quote.len() >= LEAST_QUOTE)?;
            Some(Claim {
                text: one_line(claim["claim"].as_str()?),
                round: round.number,
                quote,
            })
        };
        Some(
            json_within(reply)?["claims"]
                .as_array()?
                .iter()
                .filter_map(claim)
                .collect(),
        )
    }
}
