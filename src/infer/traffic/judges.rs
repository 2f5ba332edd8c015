//! Which calls are judges, and which drafts each of them read.

use itertools::Itertools;
use rayon::prelude::*;

use super::calls::{Quote, ReadCall};
use super::verdict::Verdict;
use crate::infer::fields::FieldPath;
use crate::text;

/// Most words of a search query or a question, which a prompt may quote without judging it.
const QUERY_WORDS: usize = 25;
/// Least share of a section that a judge must be shown for it to be part of the report.
const WHOLE: f64 = 0.9;
/// How many of the calls that quote a reply are asked what became of it.
const FOLLOWED: usize = 8;
/// How many judges' templates are kept in mind.
const TEMPLATES: usize = 32;

pub struct Judge {
    pub verdict: Verdict,
    /// The draft that it read, or the sections of one. Empty where no call wrote it.
    pub drafts: Vec<Quote>,
}

impl Judge {
    /// The call that wrote the last of what it read.
    pub fn writer(&self) -> Option<usize> {
        self.drafts.iter().map(|draft| draft.call).max()
    }
}

/// For each call, the judge that it is. `score` is the field of a reply that the user has mapped.
pub fn find(calls: &[ReadCall], score: Option<&FieldPath>) -> Vec<Option<Judge>> {
    let mut finder = Finder {
        calls,
        verdicts: (calls.par_iter().map(|call| Verdict::of(call, score))).collect(),
        drafts: Vec::new(),
        first_judge: vec![None; calls.len()],
        is_section: vec![false; calls.len()],
        templates: Vec::new(),
    };
    (0..calls.len()).for_each(|at| finder.take(at));
    finder.add_judge_of_given_draft();
    let judge = |(verdict, drafts): (_, Option<_>)| {
        Some(Judge {
            verdict,
            drafts: drafts?,
        })
    };
    (finder.verdicts.into_iter().zip(finder.drafts))
        .map(judge)
        .collect()
}

struct Finder<'a> {
    calls: &'a [ReadCall<'a>],
    verdicts: Vec<Verdict>,
    /// For each call that has been taken, what it read if it is a judge.
    drafts: Vec<Option<Vec<Quote>>>,
    /// For each draft, the first call that judged it.
    first_judge: Vec<Option<usize>>,
    is_section: Vec<bool>,
    /// One judge for each template.
    templates: Vec<usize>,
}

impl Finder<'_> {
    fn take(&mut self, at: usize) {
        let (draft, is_known) = (self.draft_in(at), self.has_judges_template(at));
        let drafts = match draft {
            _ if !self.calls[at].is_to_model() => None,
            Some(draft) => {
                (self.judges(at, draft.call, is_known)).then(|| self.with_sections(at, draft))
            }
            None => self.drafts_behind_review(at).or(is_known.then(Vec::new)),
        };
        if let Some(drafts) = &drafts {
            for draft in drafts {
                self.first_judge[draft.call].get_or_insert(at);
                self.is_section[draft.call] |= drafts.len() > 1;
            }
            if !is_known && self.calls[at].is_answered() {
                self.templates.push(at);
            }
        }
        self.drafts.push(drafts);
    }

    fn is_judge(&self, at: usize) -> bool {
        self.drafts.get(at).is_some_and(Option::is_some)
    }

    fn has_judges_template(&self, at: usize) -> bool {
        let mut known = self.templates.iter().rev().take(TEMPLATES);
        known.any(|judge| self.calls[*judge].shares_template(&self.calls[at]))
    }

    /// The drafts that a review is about, where the call `at` only turns that review into a score.
    fn drafts_behind_review(&self, at: usize) -> Option<Vec<Quote>> {
        let review = self.sources(at).next()?.call;
        let adds_score = self.verdicts[at].names_score && self.verdicts[review].score.is_none();
        self.drafts[review].clone().filter(|_| adds_score)
    }

    /// The replies of models in the prompt, the newest first, without queries.
    fn sources(&self, at: usize) -> impl Iterator<Item = Quote> {
        let quotes = self.calls[at].quotes.iter().copied().rev();
        quotes.filter(|quote| {
            let writer = &self.calls[quote.call];
            let asks = writer.gives_query || writer.answer().trim_end().ends_with(['?', '？']);
            let is_query = (asks || writer.calls_tool()) && quote.size <= QUERY_WORDS;
            writer.is_to_model() && !is_query
        })
    }

    /// The replies in the prompt that could be drafts, the newest first.
    fn candidates(&self, at: usize) -> impl Iterator<Item = Quote> {
        self.sources(at).filter(|quote| !self.is_judge(quote.call))
    }

    /// The newest draft in the prompt. Of several that were written side by side and are much
    /// alike, the one that is there most fully.
    fn draft_in(&self, at: usize) -> Option<Quote> {
        let newest = self.candidates(at).next()?;
        let is_rival = |other: &Quote| {
            self.first_judge[other.call].is_none_or(|judge| judge > newest.call)
                && self.calls[other.call].resembles(&self.calls[newest.call])
        };
        let rivals = self.candidates(at).take(FOLLOWED).filter(is_rival);
        Some(
            rivals.fold(newest, |best, other| match other.share > best.share {
                true => other,
                false => best,
            }),
        )
    }

    /// `newest`, with the other sections of a report that was written in parts.
    fn with_sections(&self, at: usize, newest: Quote) -> Vec<Quote> {
        let mut sections = vec![newest];
        for other in self.candidates(at).filter(|other| other.share >= WHOLE) {
            let call = &self.calls[other.call];
            let is_sibling = self.first_judge[other.call].is_none()
                && call.shares_template(&self.calls[newest.call]);
            let is_replaced = |section: &Quote| self.calls[section.call].is_rival_of(call);
            if (is_sibling || self.is_section[other.call]) && !sections.iter().any(is_replaced) {
                sections.push(other);
            }
        }
        sections.sort_by_key(|section| section.place);
        sections
    }

    /// Whether the call `at`, which quotes `draft`, passes a verdict on it.
    fn judges(&self, at: usize, draft: usize, is_known: bool) -> bool {
        let (call, verdict) = (&self.calls[at], &self.verdicts[at]);
        let writer = &self.calls[draft];
        let is_asked = call.instructions.asks_for_review(&writer.instructions);
        let mut quoted = call.quotes.iter().map(|quote| quote.call);
        let has_read_verdict = quoted.any(|quoted| quoted > draft && self.is_judge(quoted));
        if !call.is_answered() {
            return is_known || (is_asked && !has_read_verdict && !call.shares_template(writer));
        }
        let (is_rewrite, sounds) = (call.resembles(writer), self.sounds_like_verdict(at));
        let is_draft = self.is_judged_in_turn(at, draft);
        if verdict.names_score && call.fields.is_some() {
            return !(is_draft && (is_rewrite || has_read_verdict));
        } else if is_known {
            return !(is_draft && is_rewrite) && (sounds || !call.calls_tool());
        } else if call.shares_template(writer) {
            return false;
        } else if has_read_verdict {
            // A reviser has read the verdict too, and is told of a review.
            let is_used = !call.quoted_by.is_empty() || verdict.names_score;
            return sounds && is_asked && is_used && !is_rewrite && !is_draft;
        }
        let mut readers = self.readers(at).map(|reader| &self.calls[reader]);
        let leads_to_rewrite =
            readers.any(|reader| reader.resembles(writer) || reader.shares_template(writer));
        let mut next_but_one = self.readers(at).flat_map(|reader| self.readers(reader));
        let comes_round = next_but_one.any(|later| self.calls[later].shares_template(call));
        // Any one sign can mislead. A judge may also append its own rewrite to its verdict.
        let signs = [
            sounds,
            is_asked,
            leads_to_rewrite || (sounds && comes_round),
        ];
        match signs.into_iter().filter(|sign| *sign).count() {
            _ if is_rewrite => verdict.names_score && is_asked && !is_draft,
            _ if is_draft => sounds && is_asked && leads_to_rewrite,
            count => count >= 2,
        }
    }

    fn sounds_like_verdict(&self, at: usize) -> bool {
        let (call, verdict) = (&self.calls[at], &self.verdicts[at]);
        let has_scale = verdict
            .score
            .iter()
            .any(|score| score.value.out_of().is_some());
        verdict.names_score
            || has_scale
            || match call.fields.is_some() {
                true => verdict.names_gaps,
                false => text::is_review(call.answer()) && !call.answer().contains("\nAction:"),
            }
    }

    fn readers(&self, at: usize) -> impl Iterator<Item = usize> {
        self.calls[at].quoted_by.iter().copied().take(FOLLOWED)
    }

    /// Whether the reply of `at` goes before a judge in place of `draft`, and so is a draft itself.
    fn is_judged_in_turn(&self, at: usize, draft: usize) -> bool {
        let call = &self.calls[at];
        self.readers(at).any(|later| {
            let reader = &self.calls[later];
            let gives_score = self.verdicts[later].names_score
                && (reader.fields.is_some()
                    || reader.instructions.asks_for_review(&call.instructions));
            let has_judged_draft = self.first_judge[draft]
                .is_some_and(|judge| self.calls[judge].shares_template(reader));
            let quoted = self.sources(later).map(|quote| quote.call).collect_vec();
            let is_in_place =
                has_judged_draft || !quoted.contains(&draft) || call.resembles(&self.calls[draft]);
            (gives_score || self.has_judges_template(later))
                && quoted.first() == Some(&at)
                && is_in_place
        })
    }

    /// A loop may begin by judging a draft that the user gave it.
    fn add_judge_of_given_draft(&mut self) {
        let Some(&first) = self.templates.first() else {
            return;
        };
        let field = |at: usize| Some(&self.verdicts[at].score.as_ref()?.field);
        let is_like_it = |at: &usize| {
            field(*at).is_some() && field(*at) == field(first) && self.first_judge[*at].is_none()
        };
        let mut earlier = (0..first).filter(|at| self.calls[*at].is_to_model());
        if let Some(at) = earlier.next().filter(is_like_it) {
            self.drafts[at] = Some(Vec::new());
        }
    }
}
