//! `plan`: queries from the outline at first, and from the gaps after that.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::gaps::applies_to;
use super::prompts::Brief;
use super::queries::{fresh, rewords, used_in};
use super::state::State;
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::loops::{answer, schema};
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
        let is_spent = |query| used_in(state, brief.goal, query, gap.section.as_deref()).is_some();
        if gap.query.as_deref().is_none_or(is_spent) {
            unserved.push(gap);
        }
    }
    let from_outline = state.gaps.is_empty() && state.report.is_none();
    let mut failure = None;
    if from_outline || !unserved.is_empty() {
        let count = if from_outline { limit } else { unserved.len() };
        let used = state.used_queries.iter().map(|used| used.text.as_str());
        let task = QueriesTask {
            brief,
            count,
            gaps: &unserved,
            used: used.chain(plan.texts()).tail(SHOWN_QUERIES).collect(),
            state,
        };
        let without_model = task.by_code();
        let answer = task::ask(cx.lane(), "queries", task).await?;
        if let Err(error) = &answer {
            cx.warn(format!("the queries were made by code, as {error}"));
            failure = Some(Done::failed(error));
        }
        let most = plan.sent() + count;
        for ProposedQuery { section, query } in answer.unwrap_or(without_model) {
            let is_served = |gap: &&&Gap| gap.section == section || gap.section.is_none();
            let gap = unserved.iter().find(is_served).map(|gap| gap.id);
            if plan.sent() < most {
                plan.add(&query, section, gap);
            }
        }
    }

    let sent = plural(plan.sent(), "query");
    let done = match plan.queries.len() - plan.sent() {
        _ if plan.queries.is_empty() => Done::skipped("nothing new to search for"),
        0 => Done::ok(format!("{sent}: {}", plan.texts().join("; "))),
        repeats => Done::ok(format!("{sent}, {} dropped", plural(repeats, "repeat"))),
    };
    state.queries = plan.queries;
    Ok(failure.unwrap_or(done))
}

/// The queries of a round, while they are being chosen.
struct Plan<'a> {
    state: &'a State,
    goal: &'a str,
    round: u32,
    queries: Vec<Query>,
}

impl Plan<'_> {
    /// The texts of the queries that will be sent.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let sent = self.queries.iter().filter(|query| query.is_sent());
        sent.map(|query| query.text.as_str())
    }

    fn sent(&self) -> usize {
        self.texts().count()
    }

    /// Adds a query. A repeat is listed once, and not sent.
    fn add(&mut self, text: &str, section: Option<String>, gap: Option<u32>) {
        let is_planned = self.texts().any(|other| rewords(self.goal, other, text));
        let used = used_in(self.state, self.goal, text, section.as_deref());
        let result = match used.or(is_planned.then_some(self.round)) {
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
struct QueriesTask<'a> {
    #[serde(flatten)]
    brief: Brief<'a>,
    count: usize,
    gaps: &'a [&'a Gap],
    used: Vec<&'a str>,
    #[serde(skip)]
    state: &'a State,
}

#[derive(Serialize)]
struct ProposedQuery {
    section: Option<String>,
    query: String,
}

impl QueriesTask<'_> {
    /// A fresh query for each section that needs one, those with the least evidence first.
    fn by_code(&self) -> Vec<ProposedQuery> {
        let has_gap = |title: &&String| {
            self.gaps.is_empty() || self.gaps.iter().any(|gap| applies_to(gap, title))
        };
        let titles = self.brief.sections.iter().filter(has_gap);
        let titles = titles.sorted_by_key(|title| self.state.points_for(title));
        let propose = |title: &String| {
            let query = fresh(self.state, self.brief.goal, title)?;
            let section = Some(title.clone());
            Some(ProposedQuery { section, query })
        };
        titles.filter_map(propose).take(self.count).collect()
    }
}

impl Task for QueriesTask<'_> {
    type Output = Vec<ProposedQuery>;
    const NAME: &'static str = "plan";

    fn schema(&self) -> Option<Value> {
        let section = self.brief.section_schema();
        let query = schema::object(json!({ "section": section, "query": schema::text() }));
        let queries =
            json!({ "type": "array", "items": query, "minItems": 1, "maxItems": self.count });
        Some(schema::object(json!({ "queries": queries })))
    }

    fn parse(&self, reply: &Reply) -> Result<Vec<ProposedQuery>, String> {
        let items = reply.list("queries")?;
        let proposal = |item: &Value| {
            let query = answer::words(&item["query"]).or(answer::words(item))?;
            let section = self.brief.section_in(&item["section"]);
            Some(ProposedQuery { section, query })
        };
        let proposals = items.iter().filter_map(proposal).collect_vec();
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
