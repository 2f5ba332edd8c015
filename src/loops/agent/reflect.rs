//! `reflect`: ends the last attempt, and under reflexion draws a lesson from it.

use serde::Serialize;
use serde_json::Value;

use super::state::{State, Turn};
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::text::one_line;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let last = std::mem::take(&mut state.attempt);
    let answer = last
        .answer
        .iter()
        .filter(|_| !state.gaps.open.is_empty())
        .map(|own| format!("“{own}”"));
    state.feedback = answer
        .chain(state.gaps.open.iter().map(ToString::to_string))
        .collect();
    if state.feedback.is_empty() {
        return Ok(Done::skipped("nothing has failed"));
    } else if !cx.settings.agent.reflexion {
        return Ok(Done::skipped("agent.reflexion is off"));
    }
    let earlier = Some(last.earlier.clone()).filter(|own| !own.is_empty());
    let reflecting = Reflecting {
        goal: &cx.settings.goal,
        lessons: &state.lessons,
        feedback: &state.feedback,
        turns: earlier
            .into_iter()
            .chain(last.kept().iter().map(Turn::transcript))
            .collect(),
    };
    Ok(match task::ask(cx.lane(), "lesson", reflecting).await? {
        Ok(lesson) => {
            state.lessons.push(lesson.clone());
            Done::ok(lesson)
        }
        Err(error) => Done::failed(error),
    })
}

#[derive(Serialize)]
struct Reflecting<'a> {
    goal: &'a str,
    lessons: &'a [String],
    feedback: &'a [String],
    turns: Vec<String>,
}

impl Task for Reflecting<'_> {
    type Output = String;
    const NAME: &'static str = "reflect";

    fn schema(&self) -> Option<Value> {
        None
    }

    fn parse(&self, reply: &Reply) -> Result<String, String> {
        reply.whole_text().map(|text| one_line(&text))
    }

    fn shrink(&mut self) -> Option<String> {
        let half = self.turns.len() / 2;
        self.turns.drain(..half);
        (half > 0).then(|| "the earlier turns".to_owned())
    }
}
