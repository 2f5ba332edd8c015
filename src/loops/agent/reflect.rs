//! `reflect`: ends the last attempt, and under reflexion draws a lesson from it.

use serde::Serialize;

use super::state::{State, Turn};
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::text::one_line;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let last = std::mem::take(&mut state.attempt);
    state.feedback = state.gaps.open.iter().map(ToString::to_string).collect();
    if state.feedback.is_empty() {
        return Ok(Done::skipped("nothing has failed"));
    }
    if let Some(answer) = &last.answer {
        state.feedback.insert(0, format!("“{answer}”"));
    }
    if !cx.settings.agent.reflexion {
        return Ok(Done::skipped("agent.reflexion is off"));
    }
    let earlier = Some(last.earlier.clone()).filter(|earlier| !earlier.is_empty());
    let kept = last.kept().iter().map(Turn::transcript);
    let task = ReflectTask {
        goal: &cx.settings.goal,
        lessons: &state.lessons,
        feedback: &state.feedback,
        turns: earlier.into_iter().chain(kept).collect(),
    };
    Ok(match task::ask(cx.lane(), "lesson", task).await? {
        Ok(lesson) => {
            state.lessons.push(lesson.clone());
            Done::ok(lesson)
        }
        Err(error) => Done::failed(error),
    })
}

#[derive(Serialize)]
struct ReflectTask<'a> {
    goal: &'a str,
    lessons: &'a [String],
    feedback: &'a [String],
    turns: Vec<String>,
}

impl Task for ReflectTask<'_> {
    type Output = String;
    const NAME: &'static str = "reflect";

    fn parse(&self, reply: &Reply) -> Result<String, String> {
        reply.whole_text().map(|text| one_line(&text))
    }

    fn shrink(&mut self) -> Option<String> {
        let half = self.turns.len() / 2;
        self.turns.drain(..half);
        (half > 0).then(|| "the earlier turns".to_owned())
    }
}
