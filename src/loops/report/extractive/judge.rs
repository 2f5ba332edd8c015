//! Scores from measurements of the text. They say how much is there, not whether it is right.

use serde_json::{Map, Value, json};

use super::rank::{is_specific, says_the_same};
use crate::config::Criterion;
use crate::loops::report::document::Document;
use crate::loops::report::judge::Judging;
use crate::loops::report::topic::{Goal, Section};
use crate::loops::report::{queries, rules};
use crate::text::{Language, Terms, citations};

const SOURCES_PER_SECTION: usize = 3;

/// What is counted in each section, and the dimension that it scores.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Coverage,
    Coherence,
    Completeness,
    Sources,
}

impl Measure {
    fn named(dimension: &str) -> Option<Self> {
        match dimension.to_lowercase().as_str() {
            "coverage" => Some(Self::Coverage),
            "coherence" => Some(Self::Coherence),
            "completeness" => Some(Self::Completeness),
            "sources" => Some(Self::Sources),
            _ => None,
        }
    }

    fn unit(self, language: Language) -> &'static str {
        match self {
            Self::Coverage => language.pick(
                "points with a figure or an exact name",
                "含数字或确切名称的要点",
            ),
            Self::Coherence => language.pick(
                "points on the subject and not repeated",
                "切题且不重复的要点",
            ),
            Self::Completeness => language.pick("cited points", "有引用的要点"),
            Self::Sources => language.pick("different sources", "不同的来源"),
        }
    }

    /// The gap that a shortfall is, where more evidence can mend it.
    fn problem(self, language: Language) -> Option<&'static str> {
        match self {
            Self::Coverage => Some(language.pick("too few specific figures", "具体数据太少")),
            Self::Coherence => None,
            Self::Completeness => Some(language.pick("too little detail", "内容不够充实")),
            Self::Sources => Some(language.pick("too few independent sources", "独立来源太少")),
        }
    }
}

#[derive(Clone, Copy)]
struct Count {
    have: usize,
    want: usize,
}

impl Count {
    fn share(self) -> f64 {
        (self.have as f64 / self.want.max(1) as f64).min(1.0)
    }
}

struct Counted<'a> {
    title: &'a str,
    counts: [(Measure, Count); 4],
}

impl Counted<'_> {
    fn get(&self, measure: Measure) -> Count {
        self.counts[measure as usize].1
    }
}

pub fn judge(judging: &Judging) -> Value {
    let (brief, language) = (judging.brief, judging.brief.language);
    let document = Document::parse(judging.state.report.as_deref(), brief.sections);
    let sections = count(&document, judging);
    let mark = |(name, criterion): (&String, &Criterion)| {
        let (share, reason) = match Measure::named(name) {
            Some(measure) => measured(measure, &sections, language),
            None => by_wording(name, criterion, &document.body(), language),
        };
        (
            name.clone(),
            json!({ "reason": reason, "score": (share * 100.0).round() as u8 }),
        )
    };
    let dimensions: Map<String, Value> = judging.rubric.iter().map(mark).collect();
    json!({ "dimensions": dimensions, "gaps": gaps(&sections, judging) })
}

fn count<'a>(document: &Document<'a>, judging: &Judging) -> Vec<Counted<'a>> {
    let (goal, facts) = (Goal::new(judging.brief.goal), judging.brief.facts.max(1));
    let mut said: Vec<Terms> = Vec::new();
    let count_section = |(title, body): (&'a str, &str)| {
        let section = Section::new(title, &goal);
        let points = rules::facts(body, &judging.state.docs);
        let mut is_apt = |point: &str| {
            let terms = Terms::of(&citations::strip(point));
            let is_new = !said.iter().any(|earlier| says_the_same(earlier, &terms));
            let is_on_subject = section.affinity(&terms) > 0.0 || goal.is_named_in(&terms);
            said.push(terms);
            is_new && is_on_subject
        };
        let counts = [
            (
                Measure::Coverage,
                points.iter().filter(|point| is_specific(point)).count(),
                2 * facts,
            ),
            (
                Measure::Coherence,
                points.iter().filter(|point| is_apt(point)).count(),
                points.len(),
            ),
            (Measure::Completeness, points.len(), 3 * facts),
            (
                Measure::Sources,
                citations::cited(&points.join("\n")).len(),
                SOURCES_PER_SECTION,
            ),
        ];
        Counted {
            title,
            counts: counts.map(|(measure, have, want)| (measure, Count { have, want })),
        }
    };
    document.sections().map(count_section).collect()
}

fn measured(measure: Measure, sections: &[Counted], language: Language) -> (f64, String) {
    let share = sections
        .iter()
        .map(|section| section.get(measure).share())
        .sum::<f64>()
        / sections.len() as f64;
    let counts = sections.iter().map(|section| {
        let Count { have, want } = section.get(measure);
        format!("{} {have}/{want}", section.title)
    });
    let counts = counts.collect::<Vec<_>>().join(language.pick(", ", "，"));
    let unit = measure.unit(language);
    (
        share,
        language.pick(
            format!("Counted {unit}: {counts}."),
            format!("{unit}：{counts}。"),
        ),
    )
}

/// All that can be measured of a dimension of the user's own.
fn by_wording(
    name: &str,
    criterion: &Criterion,
    report: &str,
    language: Language,
) -> (f64, String) {
    let terms = Terms::of(&format!(
        "{name} {} {}",
        criterion.criterion,
        criterion.anchors.join(" ")
    ));
    let (have, want) = (terms.shared(&Terms::of(report)), terms.iter().count());
    let reason = language.pick(
        format!(
            "The report has {have} of the {want} terms of this criterion. Judging its sense takes \
             a model."
        ),
        format!("该标准的 {want} 个词中，报告出现了 {have} 个。判断其含义需要模型。"),
    );
    (Count { have, want }.share(), reason)
}

/// The worst shortfall of each section, the worst section first.
fn gaps(sections: &[Counted], judging: &Judging) -> Vec<Value> {
    let language = judging.brief.language;
    let is_scored = |measure| {
        judging
            .rubric
            .iter()
            .any(|(name, c)| c.weight > 0.0 && Measure::named(name) == Some(measure))
    };
    let worst = |section: &Counted| {
        let short = section
            .counts
            .into_iter()
            .filter(|(measure, count)| is_scored(*measure) && count.share() < 1.0);
        let short = short.filter_map(|(measure, count)| Some((measure.problem(language)?, count)));
        short.min_by(|a, b| a.1.share().total_cmp(&b.1.share()))
    };
    let mut shortfalls: Vec<_> = sections
        .iter()
        .filter_map(|section| Some((section.title, worst(section)?)))
        .collect();
    shortfalls.sort_by(|(_, (_, a)), (_, (_, b))| a.share().total_cmp(&b.share()));
    let gap = |(title, (problem, Count { have, want })): (&str, (&str, Count))| {
        if !judging.actionable {
            return json!({ "problem": problem });
        }
        let query = queries::fresh(judging.state, judging.brief.goal, title)
            .into_iter()
            .next();
        let problem = language.pick(
            format!("{problem} ({have} of {want})"),
            format!("{problem}（{have}/{want}）"),
        );
        json!({ "section": title, "problem": problem, "query": query })
    };
    shortfalls.into_iter().map(gap).collect()
}
