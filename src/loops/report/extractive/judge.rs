//! Scores from measurements of the text. They say how much is there, not whether it is right.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::rank::{is_specific, says_the_same};
use crate::config::Criterion;
use crate::loops::report::document::Document;
use crate::loops::report::judge::JudgeTask;
use crate::loops::report::topic::{Goal, Topic};
use crate::loops::report::{built_in_rules, queries};
use crate::text::{Language, Terms, citations};

const SOURCES_PER_SECTION: usize = 3;

/// What is counted in each section, and the dimension that it scores.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
enum Measure {
    Coverage,
    Coherence,
    Completeness,
    Sources,
}

impl Measure {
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

/// How much of a measure one section has, and how much earns a full score.
struct Count<'a> {
    title: &'a str,
    measure: Measure,
    have: usize,
    want: usize,
}

impl Count<'_> {
    fn share(&self) -> f64 {
        share(self.have, self.want)
    }
}

fn share(have: usize, want: usize) -> f64 {
    (have as f64 / want.max(1) as f64).min(1.0)
}

pub fn judge(task: &JudgeTask) -> Value {
    let language = task.brief.language;
    let document = task.state.document(task.brief.sections);
    let counts = count(&document, task);
    let mut dimensions = Map::new();
    for (name, criterion) in task.rubric {
        let (share, reason) = match name.parse() {
            Ok(measure) => by_counts(measure, &counts, language),
            Err(_) => by_wording(name, criterion, &document.body(), language),
        };
        let mark = json!({ "reason": reason, "score": (share * 100.0).round() as u8 });
        dimensions.insert(name.clone(), mark);
    }
    json!({ "dimensions": dimensions, "gaps": gaps(&counts, task) })
}

/// Every measure of every section, section by section.
fn count<'a>(document: &Document<'a>, task: &JudgeTask) -> Vec<Count<'a>> {
    let (goal, facts) = (Goal::new(task.brief.goal), task.brief.facts.max(1));
    let (mut counts, mut said) = (Vec::new(), Vec::new());
    for (title, body) in document.sections() {
        let topic = Topic::new(title, &goal);
        let points = built_in_rules::facts(body, &task.state.docs);
        let mut apt = 0;
        for point in &points {
            let terms = Terms::of(&citations::strip(point));
            let is_new = !said.iter().any(|earlier| says_the_same(earlier, &terms));
            let is_on_subject = topic.affinity(&terms) > 0.0 || goal.is_named_in(&terms);
            apt += usize::from(is_new && is_on_subject);
            said.push(terms);
        }
        let specific = points.iter().filter(|point| is_specific(point)).count();
        let sources = citations::cited(&points.join("\n")).len();
        let measured = [
            (Measure::Coverage, specific, 2 * facts),
            (Measure::Coherence, apt, points.len()),
            (Measure::Completeness, points.len(), 3 * facts),
            (Measure::Sources, sources, SOURCES_PER_SECTION),
        ];
        counts.extend(measured.map(|(measure, have, want)| Count {
            title,
            measure,
            have,
            want,
        }));
    }
    counts
}

/// The share of a full score that `measure` earns, and the reason.
fn by_counts(measure: Measure, counts: &[Count], language: Language) -> (f64, String) {
    let counts = counts.iter().filter(|count| count.measure == measure);
    let share = counts.clone().map(Count::share).sum::<f64>() / counts.clone().count() as f64;
    let mut counts = counts.map(|count| format!("{} {}/{}", count.title, count.have, count.want));
    let unit = measure.unit(language);
    let reason = match language {
        Language::English => format!("Counted {unit}: {}.", counts.join(", ")),
        Language::Chinese => format!("{unit}：{}。", counts.join("，")),
    };
    (share, reason)
}

/// Scores a dimension that the user has added by the terms of its criterion, for want of more.
fn by_wording(name: &str, asked: &Criterion, report: &str, language: Language) -> (f64, String) {
    let anchors = asked.anchors.join(" ");
    let terms = Terms::of(&format!("{name} {} {anchors}", asked.criterion));
    let (have, want) = (terms.shared(&Terms::of(report)), terms.iter().count());
    let reason = language.pick(
        format!(
            "The report has {have} of the {want} terms of this criterion. Judging its sense takes \
             a model."
        ),
        format!("该标准的 {want} 个词中，报告出现了 {have} 个。判断其含义需要模型。"),
    );
    (share(have, want), reason)
}

/// The worst shortfall of each section, the worst section first.
fn gaps(counts: &[Count], task: &JudgeTask) -> Vec<Value> {
    let language = task.brief.language;
    let is_scored = |measure| {
        let mut rubric = task.rubric.iter();
        rubric.any(|(name, criterion)| criterion.weight > 0.0 && name.parse() == Ok(measure))
    };
    let shortfalls = counts
        .iter()
        .filter(|count| is_scored(count.measure) && count.share() < 1.0)
        .filter_map(|count| Some((count, count.measure.problem(language)?)))
        .sorted_by(|(a, _), (b, _)| a.share().total_cmp(&b.share()))
        .unique_by(|(count, _)| count.title);
    let gap = |(count, problem): (&Count, &str)| {
        if !task.actionable {
            return json!({ "problem": problem });
        }
        let (title, have, want) = (count.title, count.have, count.want);
        let problem = match language {
            Language::English => format!("{problem} ({have} of {want})"),
            Language::Chinese => format!("{problem}（{have}/{want}）"),
        };
        let query = queries::fresh(task.state, task.brief.goal, title);
        json!({ "section": title, "problem": problem, "query": query })
    };
    shortfalls.map(gap).collect()
}
