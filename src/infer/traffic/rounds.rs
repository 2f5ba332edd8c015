//! Cuts the calls of one run into rounds, and names the part that each call plays.

use itertools::Itertools;

use super::Traffic;
use crate::infer::values::RawScore;
use crate::run::CallKind;

/// Fewest versions of a text that show a loop where no call judges them. Two may be a pipeline.
const LEAST_VERSIONS: usize = 3;
/// How many calls back one from the same place in the program is looked for.
const LOOK_BACK: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Gives queries, or something else that the draft is written from.
    Plan,
    Search,
    Fetch,
    Tool,
    Write,
    Judge,
    Other,
}

impl Traffic<'_> {
    pub fn roles(&self) -> Vec<Role> {
        let mut is_draft = vec![false; self.calls.len()];
        for draft in self.judges.iter().flatten().flat_map(|judge| &judge.drafts) {
            is_draft[draft.call] = true;
        }
        let mut roles = Vec::new();
        for (at, call) in self.calls.iter().enumerate() {
            let mut earlier = (0..at).rev().take(LOOK_BACK);
            let twin = earlier.find(|earlier| self.calls[*earlier].shares_template(call));
            let twins_role = twin
                .map(|twin| roles[twin])
                .filter(|role| *role != Role::Judge);
            let feeds_draft = call.quoted_by.iter().any(|later| is_draft[*later]);
            let quoted = || call.quotes.iter().map(|quote| quote.call);
            let has_draft = quoted().any(|quoted| is_draft[quoted]);
            let only_uses_draft = has_draft && !quoted().any(|quoted| self.is_judge(quoted));
            roles.push(match call.call.kind {
                CallKind::Search => Role::Search,
                CallKind::Page => Role::Fetch,
                _ if !call.is_to_model() => Role::Other,
                _ if self.is_judge(at) => Role::Judge,
                _ if is_draft[at] => Role::Write,
                _ if call.gives_query => Role::Plan,
                _ if call.calls_tool() => Role::Tool,
                _ if feeds_draft && !has_draft => Role::Plan,
                _ if call.fields.is_some() => twins_role.unwrap_or(Role::Other),
                _ if call.is_answered() && only_uses_draft => twins_role.unwrap_or(Role::Other),
                _ if call.is_answered() => Role::Write,
                _ => twins_role.unwrap_or(Role::Write),
            });
        }
        roles
    }

    /// The calls of each round; none where the run is no loop. `has_ended` is whether no more
    /// calls will come, so that those after the last verdict may only wind the run up.
    pub fn rounds<'r>(&self, run: &'r [usize], has_ended: bool) -> Vec<&'r [usize]> {
        let has_verdict = |at: &usize| self.is_judge(*at) && self.calls[*at].is_answered();
        let mut ends = match run.iter().any(has_verdict) {
            true => self.after_judges(run),
            false => self.after_rewrites(run),
        };
        let Some(&end) = ends.last() else {
            return Vec::new();
        };
        if end == run.len() || (has_ended && !self.goes_on(&run[..end], &run[end..])) {
            ends.pop();
        }
        let bounds = itertools::chain!([0], ends, [run.len()]).tuple_windows();
        bounds.map(|(start, end)| &run[start..end]).collect()
    }

    /// A round ends with the last judge before one that reads a newer draft.
    fn after_judges(&self, run: &[usize]) -> Vec<usize> {
        let mut ends: Vec<usize> = Vec::new();
        let (mut first_judge, mut is_revised) = (None, false);
        for (nth, &at) in run.iter().enumerate() {
            let call = &self.calls[at];
            let Some(judge) = &self.judges[at] else {
                // A reviser may give only edits, so that no judge quotes it.
                let has_read_verdict = (call.quotes.iter())
                    .any(|quote| Some(quote.call) >= first_judge && self.is_judge(quote.call));
                let writes = call.is_to_model() && call.is_answered() && !call.calls_tool();
                is_revised |= writes && has_read_verdict;
                continue;
            };
            if first_judge.is_none() || is_revised || judge.writer() > first_judge {
                first_judge = Some(at);
            } else {
                ends.pop();
            }
            is_revised = false;
            ends.push(nth + 1);
        }
        ends
    }

    /// Where code judges, the calls show only a text that is rewritten again and again.
    fn after_rewrites(&self, run: &[usize]) -> Vec<usize> {
        let mut versions: Vec<usize> = Vec::new();
        for (nth, &at) in run
            .iter()
            .enumerate()
            .filter(|(_, at)| self.roles[**at] == Role::Write)
        {
            let call = &self.calls[at];
            let rewrites = |earlier: &usize| call.resembles(&self.calls[*earlier]);
            let quoted = call.quotes.iter().rev().map(|quote| quote.call);
            let original = quoted
                .filter(|at| self.roles[*at] == Role::Write)
                .find(rewrites);
            match original.and_then(|original| run.binary_search(&original).ok()) {
                Some(first) if versions.is_empty() => versions.extend([first + 1, nth + 1]),
                Some(latest) if versions.last() == Some(&(latest + 1)) => versions.push(nth + 1),
                _ => {}
            }
        }
        match versions.len() >= LEAST_VERSIONS {
            true => versions,
            false => Vec::new(),
        }
    }

    /// Whether the calls in `rest` act on the last verdict, which asked for more.
    fn goes_on(&self, judged: &[usize], rest: &[usize]) -> bool {
        let Some(judge) = judged.last().and_then(|last| self.judges[*last].as_ref()) else {
            return false;
        };
        let has_passed = match judge.verdict.score.as_ref().map(|score| score.value) {
            Some(RawScore::Passes(passes)) => passes,
            _ => judge.verdict.gaps().is_empty(),
        };
        let acts = |at: &usize| {
            let call = &self.calls[*at];
            let is_like_writer = |writer: usize| self.calls[writer].shares_template(call);
            call.quotes.iter().any(|quote| self.is_judge(quote.call))
                || judge.writer().is_some_and(is_like_writer)
        };
        !has_passed && rest.iter().any(acts)
    }
}
