//! What is wrong with the text itself: what it lost, what it cannot back, and where it has strayed.

use super::{Case, Finding, Spot, examples, quote};
use crate::compare::diff::by_heading;
use crate::run::{FieldRole, Round};
use crate::text::figures::{self, Figures};
use crate::text::format::plural;
use crate::text::{Language, Terms, citations, references, sentences};

/// A text that has less of a passage's terms than this no longer says it.
const KEPT: f64 = 0.5;

pub(super) fn regression(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Report)?;
    let of_pair = |[(before, old), (round, new)]: &[(&Round, String); 2]| {
        let (terms, headings) = (Terms::of(new), by_heading(new));
        let is_gone = |text: &str| Terms::of(&citations::strip(text)).share_in(&terms) < KEPT;
        let old_sections = by_heading(old);
        // A rewrite that renames its sections has as many as before.
        let sections = old_sections.iter().filter(|(title, text)| {
            !headings.contains_key(*title) && headings.len() < old_sections.len() && is_gone(text)
        });
        let sections =
            Vec::from_iter(sections.map(|(title, _)| format!("the section {}", quote(title))));

        let criticised =
            Vec::from_iter(before.gaps.iter().flatten().map(|gap| gap.problem.as_str())).join("\n");
        let (held, disputed) = (
            Figures::of(&citations::strip(new)),
            Figures::of(&criticised),
        );
        let is_lost = |fact: &&str| match &figures::claimed(&citations::strip(fact))[..] {
            [] => is_gone(fact),
            own => {
                !own.iter().any(|figure| disputed.contain(figure))
                    && own
                        .iter()
                        .any(|figure| !figure.is_label() && !held.support(figure))
            }
        };
        let (had, has) = (facts(old), facts(new));
        let lost = Vec::from_iter(had.iter().copied().filter(is_lost));
        let counted = format!("{} of its {}", lost.len(), plural(had.len(), "cited fact"));
        let all = Vec::from_iter(
            sections
                .iter()
                .cloned()
                .chain((!lost.is_empty()).then_some(counted)),
        );
        let such_as = lost
            .first()
            .map_or(String::new(), |fact| format!(", such as {}", quote(fact)));
        // Swapping a fact for a better one is what a rewrite is for.
        let is_poorer = !sections.is_empty() || has.len() < had.len();
        let scores = before.score().zip(round.score());
        let has_gained = scores.is_some_and(|(old, new)| new > old);
        let has_cost = scores.is_some() && !has_gained;
        let is_large = lost.len() * 3 >= had.len();
        (!all.is_empty() && (is_poorer || (is_large && !has_gained))).then(|| {
            let evidence = format!("Round {} lost {}{such_as}", round.number, all.join(" and "));
            let advice = case.advice(
                "Keep report.incremental on, so that only sections with gaps are rewritten, and \
                 raise models.worker.max_output_tokens.",
                "Give the writer the last draft to edit, rewrite only the sections with gaps, and \
                 keep the earlier docs in its prompt.",
            );
            let is_warning = !case.is_accepted() && (!sections.is_empty() || is_large || has_cost);
            Finding::new(is_warning, [before.number, round.number], evidence, advice).at(Spot::Diff)
        })
    };
    Ok(case.reports().array_windows().filter_map(of_pair).collect())
}

fn facts(body: &str) -> Vec<&str> {
    let is_fact = |sentence: &&str| {
        !citations::cited(sentence).is_empty()
            && Terms::of(&citations::strip(sentence)).iter().count() >= 3
    };
    sentences(body).into_iter().filter(is_fact).collect()
}

pub(super) fn unsupported_citation(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Report)
        .and(case.needs(FieldRole::Docs))?;
    let given = Figures::of(&case.run.goal);
    let nowhere = match case.run.has_field(FieldRole::Docs) {
        true => "no doc of the run",
        false => "not in the report's list of sources",
    };
    let (reports, mut faults) = (case.reports(), Vec::new());
    for (round, body) in &reports {
        let labels = Vec::from_iter(round.docs.iter().filter_map(|doc| doc.label.as_deref()));
        for sentence in sentences(body) {
            let (known, dangling): (Vec<_>, Vec<_>) = citations::cited(sentence)
                .into_iter()
                .partition(|id| round.doc(*id).is_some());
            let dangling = dangling
                .iter()
                .map(ToString::to_string)
                .chain(references::labels_like(sentence, &labels));
            let mut own = Vec::from_iter(dangling.map(|label| format!("[{label}] is {nowhere}")));
            let sources = Vec::from_iter(known.iter().filter_map(|id| round.doc(*id)));
            if own.is_empty()
                && !sources.is_empty()
                && sources.iter().all(|doc| !doc.text.is_empty())
            {
                let held = Figures::of(
                    &sources
                        .iter()
                        .flat_map(|doc| [&*doc.title, "\n", &doc.text, "\n"])
                        .collect::<String>(),
                );
                let marks: String = known.iter().map(|id| format!("[{id}]")).collect();
                let claimed = figures::claimed(&citations::strip(sentence));
                let absent = claimed
                    .into_iter()
                    .filter(|figure| !held.support(figure) && !given.contain(figure));
                own.extend(absent.map(|figure| format!("{} is not in {marks}", figure.text)));
            }
            faults.extend(own.into_iter().map(|fault| (round.number, sentence, fault)));
        }
    }
    let Some((last, sentence, _)) = faults.last() else {
        return Ok(Vec::new());
    };
    let counts = |number: u32| {
        case.run.best_round == Some(number)
            || reports
                .last()
                .is_some_and(|(round, _)| round.number == number)
    };
    let in_last = faults
        .iter()
        .filter(|(round, ..)| round == last)
        .map(|(.., fault)| fault.clone());
    let evidence = format!(
        "In round {last}, {}: {}",
        examples(in_last),
        quote(sentence)
    );
    let advice = case.advice(
        "Keep rules.citations and rules.figures blocking, and have prompts.write use only the \
         notes that it is given.",
        "Check in code that each citation is a retrieved doc and holds its figures, and fail the \
         round whatever the judge says.",
    );
    // A share may have been worked out from the figures of two docs.
    let is_derived =
        |sentence: &str, fault: &str| fault.contains('%') && citations::cited(sentence).len() > 1;
    let is_warning = faults
        .iter()
        .any(|(round, sentence, fault)| counts(*round) && !is_derived(sentence, fault));
    Ok(vec![
        Finding::new(
            is_warning,
            faults.iter().map(|(round, ..)| *round),
            evidence,
            advice,
        )
        .at(Spot::Sentence(sentence.to_string())),
    ])
}

pub(super) fn goal_drift(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Report)
        .and(case.needs(FieldRole::Goal))?;
    let (goal, reports) = (Terms::of(&case.run.goal), case.reports());
    let ([(first, old), .., (last, new)], false) = (&reports[..], goal.is_empty()) else {
        return Ok(Vec::new());
    };
    if Language::of(new) != Language::of(&case.run.goal) {
        return Err("report in the language of its goal");
    }
    // A title goes on naming the goal long after the text has left it.
    let focus = |body: &str| {
        let prose = Vec::from_iter(
            sentences(body)
                .into_iter()
                .filter(|own| !own.starts_with('#')),
        );
        let on_goal = prose
            .iter()
            .filter(|sentence| goal.shared(&Terms::of(sentence)) > 0)
            .count();
        (on_goal, prose.len())
    };
    let share = |(on_goal, all): (usize, usize)| on_goal as f64 / all.max(1) as f64;
    let (then, now) = (focus(old), focus(new));
    let (outline, headings) = (by_heading(old), by_heading(new));
    let is_kept = |title: &&&str| {
        headings
            .keys()
            .any(|own| Terms::of(title).shared(&Terms::of(own)) > 0)
    };
    let has_left_outline =
        outline.len() >= 3 && outline.keys().filter(is_kept).count() * 3 <= outline.len();
    let evidence = if share(then) >= 0.3 && share(now) <= share(then) / 3.0 {
        format!(
            "{} of {} sentences touch the goal in round {}, and {} of {} in round {}",
            then.0, then.1, first.number, now.0, now.1, last.number
        )
    } else if has_left_outline {
        format!(
            "Round {} has left the outline of round {}: {}",
            last.number,
            first.number,
            examples(
                outline
                    .keys()
                    .filter(|title| !is_kept(title))
                    .map(|title| quote(title))
            )
        )
    } else {
        return Ok(Vec::new());
    };
    let advice = case.advice(
        "Have prompts.write and prompts.plan start from the goal, and add a dimension for \
         relevance to the rubric.",
        "Put the goal and the outline at the top of every prompt, not just the last feedback, and \
         have the judge score relevance.",
    );
    Ok(vec![
        Finding::new(true, [first.number, last.number], evidence, advice).at(Spot::Diff),
    ])
}
