//! `plan`: queries from the outline at first, and from the gaps after that.

use serde::Serialize;
use serde_json::{Value, json};

use super::prompts::Brief;
use super::queries::{fresh, rewords, used_in};
use super::state::State;
use crate::engine::{Context, Done, Halt};
use crate::loops::answer;
use crate::loops::task::{self, Reply, Task, object_schema};
use crate::run::{Gap, Query, QueryResult};
use crate::text::format::plural;

/// The planner sees only the latest queries, so that its prompt does not grow for ever.
const SHOWN_QUERIES: usize = 30;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let (brief, limit) = (Brief::of(cx.settings), cx.settings.report.queries_per_round);
    let mut plan = Plan {
        state,
        goal: brief.goal,
        round: cx.round,
        queries: Vec::new(),
    };

    // A gap brings its own query; the planner is paid only for gaps whose query is spent.
    let mut unserved = Vec::new();
    for gap in &state.gaps {
        if plan.sent() + unserved.len() >= limit {
            break;
        }
        if let Some(query) = &gap.query {
            plan.add(query, gap.section.clone(), Some(gap.id));
        }
        if gap
            .query
            .as_ref()
            .is_none_or(|query| used_in(state, brief.goal, query, gap.section.as_deref()).is_some())
        {
            unserved.push(gap);
        }
    }
    let from_outline = state.gaps.is_empty() && state.report.is_none();
    let mut failure = None;
    if from_outline || !unserved.is_empty() {
        let count = if from_outline { limit } else { unserved.len() };
        let used = state
            .used_queries
            .iter()
            .map(|used| used.text.clone())
            .chain(plan.texts());
        let used: Vec<String> = used.collect();
        let used = used[used.len().saturating_sub(SHOWN_QUERIES)..].to_vec();
        let task = Planning {
            brief,
            count,
            gaps: unserved.clone(),
            used,
            state,
        };
        let without_model = task.by_code();
        let proposals = task::ask(cx.lane(), "queries", task)
            .await?
            .unwrap_or_else(|error| {
                cx.warn(format!("the queries were made by code, as {error}"));
                failure = Some(error);
                without_model
            });
        let most = plan.sent() + count;
        for Proposal { section, query } in proposals {
            let gap = unserved
                .iter()
                .find(|gap| gap.section == section || gap.section.is_none());
            if plan.sent() < most {
                plan.add(&query, section, gap.map(|gap| gap.id));
            }
        }
    }

    let (sent, repeats) = (plan.sent(), plan.queries.len() - plan.sent());
    let texts: Vec<String> = plan.texts().collect();
    state.queries = plan.queries;
    Ok(match failure {
        Some(error) => Done::failed(error),
        None if state.queries.is_empty() => Done::skipped("nothing new to search for"),
        None if repeats == 0 => {
            Done::ok(format!("{}: {}", plural(sent, "query"), texts.join("; ")))
        }
        None => Done::ok(format!(
            "{}, {} dropped",
            plural(sent, "query"),
            plural(repeats, "repeat")
        )),
    })
}

struct Plan<'a> {
    state: &'a State,
    goal: &'a str,
    round: u32,
    queries: Vec<Query>,
}

impl Plan<'_> {
    fn texts(&self) -> impl Iterator<Item = String> {
        self.queries
            .iter()
            .filter(|query| query.is_sent())
            .map(|query| query.text.clone())
    }

    fn sent(&self) -> usize {
        self.texts().count()
    }

    /// A repeat is listed once, and not sent.
    fn add(&mut self, text: &str, section: Option<String>, gap: Option<u32>) {
        let is_planned = self
            .texts()
            .any(|planned| rewords(self.goal, &planned, text));
        let result = match used_in(self.state, self.goal, text, section.as_deref())
            .or(is_planned.then_some(self.round))
        {
            Some(round) => QueryResult::Repeats { round },
            None => QueryResult::Planned,
        };
        if self.queries.iter().all(|query| query.text != text) {
            self.queries.push(Query {
                text: text.to_owned(),
                section,
                gap,
                result,
            });
        }
    }
}

#[derive(Serialize)]
struct Planning<'a> {
    #[serde(flatten)]
    brief: Brief<'a>,
    count: usize,
    gaps: Vec<&'a Gap>,
    used: Vec<String>,
    #[serde(skip)]
    state: &'a State,
}

#[derive(Serialize)]
struct Proposal {
    section: Option<String>,
    query: String,
}

impl Planning<'_> {
    /// A fresh query for each section that needs one, those with the least evidence first.
    fn by_code(&self) -> Vec<Proposal> {
        let has_gap = |title: &&String| {
            self.gaps.is_empty()
                || self
                    .gaps
                    .iter()
                    .any(|gap| gap.section.as_ref().is_none_or(|s| s == *title))
        };
        let mut titles: Vec<&String> = self.brief.sections.iter().filter(has_gap).collect();
        titles.sort_by_key(|title| self.state.points_for(title).count());
        let propose = |title: &String| {
            let query = fresh(self.state, self.brief.goal, title)
                .into_iter()
                .next()?;
            Some(Proposal {
                section: Some(title.clone()),
                query,
            })
        };
        titles
            .into_iter()
            .filter_map(propose)
            .take(self.count)
            .collect()
    }
}

impl Task for Planning<'_> {
    type Output = Vec<Proposal>;
    const NAME: &'static str = "plan";

    fn schema(&self) -> Option<Value> {
        let query = object_schema(
            json!({ "section": self.brief.section_schema(), "query": { "type": "string" } }),
        );
        let queries =
            json!({ "type": "array", "items": query, "minItems": 1, "maxItems": self.count });
        Some(object_schema(json!({ "queries": queries })))
    }

    fn parse(&self, reply: &Reply) -> Result<Vec<Proposal>, String> {
        let items = reply.json["queries"]
            .as_array()
            .ok_or("it has no `queries` list")?;
        let proposals: Vec<Proposal> = (items.iter())
            .filter_map(|item| {
                let query = answer::words(&item["query"]).or(answer::words(item))?;
                Some(Proposal {
                    section: self.brief.section_in(&item["section"]),
                    query,
                })
            })
            .collect();
        if proposals.is_empty() && (!items.is_empty() || self.gaps.is_empty()) {
            return Err("it has no query made of real keywords".to_owned());
        }
        Ok(proposals)
    }

    fn unprompted(&self) -> Value {
        json!(self.by_code())
    }

    fn extract(&self) -> String {
        json!({ "queries": self.by_code() }).to_string()
    }
}
