//! One step of the user's code, behind the proxy.

use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::command::{Answer, PROTOCOL, Question};
use super::fork::{EDIT, Fork, Notes};
use super::{Moment, Playback, Stepper};
use crate::engine::Controls;
use crate::record::proxy::Proxy;
use crate::record::{Answers, Halt, Relay, differing_fields};
use crate::replay::{Divergence, Source, Stop};
use crate::run::{Call, CallKind, FieldRole, Place, Run, Step};
use crate::sources::{Location, Reading, Source as Saved};
use crate::store::{RunFolder, SeenCall};
use crate::text::format::some_of;
use crate::text::secrets::HIDDEN;

const OUTPUT_LINES: usize = 20;

impl Playback {
    /// Unless it continues, the cursor and the state are as they were.
    pub(super) async fn step(
        &mut self,
        stepper: &Stepper,
        is_live: bool,
        keep: bool,
        controls: &Controls,
    ) -> Result<ControlFlow<Stop>> {
        let (state, position) = (self.state(0), self.position());
        ensure!(
            state.as_object().is_some_and(|fields| !fields.is_empty()),
            "no state was saved before round {}; start from a later snapshot",
            position.round
        );
        let (node, after, next) = (
            self.named_node(stepper),
            self.last_node(),
            self.likely_nodes(),
        );
        let question = Question {
            protocol: PROTOCOL,
            round: position.round,
            node,
            after: after.as_deref(),
            next: &next,
            state: &state,
        };

        let answers = Answers::new(
            self.recorded_calls(stepper)?.into_iter(),
            &stepper.servers.ignore,
            is_live,
        );
        let own = || {
            self.followed
                .run()
                .calls()
                .filter(|call| self.fork.is_some() && !call.inherited)
        };
        let spent = (
            own().map(|call| call.usage).sum(),
            Duration::from_millis(own().map(|call| call.ms).sum()),
        );
        let relay = Relay::new(&stepper.servers, answers, is_live, spent, controls)?;
        let (mut proxy, mut process) = (Proxy::listen().await?, stepper.command.process());
        relay.redirect(&mut process, &proxy);
        let step = node
            .map(String::from)
            .or(self.next_name())
            .unwrap_or(Step::WHOLE_ROUND.to_owned());
        let notes = Notes {
            playback: self,
            step: &step,
            controls,
            calls: RefCell::default(),
            fork: RefCell::default(),
        };
        let answer = relay
            .serve(
                &mut proxy,
                &notes,
                stepper.command.ask(process, &question, &self.opened),
            )
            .await;
        let (calls, fork) = (notes.calls.into_inner(), notes.fork.into_inner());

        let hide = |text: &str| relay.secrets.borrow().hide(text);
        let stop = match answer {
            Ok(Answer {
                error: Some(error),
                output,
                ..
            }) => Ok(Stop::Raised(hide(format!("{output}\n{error}").trim()))),
            Ok(answer) if answer.state.is_none() && answer.update.is_none() => Ok(Stop::Finished),
            Ok(answer) => {
                let place = Place {
                    round: position.round,
                    step: answer.node.clone().unwrap_or(step),
                    ..Place::default()
                };
                let mut moment = self.moment(
                    answer,
                    calls.iter().map(|call| call.at(place.clone())).collect(),
                    node.is_some(),
                );
                moment.note = hide(&moment.note);
                moment.warnings.extend(relay.answers.borrow().notes());
                return self.advance(moment, calls, fork, keep).map(Continue);
            }
            Err(Halt::Diverged(found)) => {
                let step = if step == Step::WHOLE_ROUND && !found.step.is_empty() {
                    found.step.clone()
                } else {
                    step
                };
                Ok(Stop::Diverged(Box::new(Divergence {
                    round: position.round,
                    step,
                    ..*found
                })))
            }
            Err(Halt::Suspended(why)) => Ok(Stop::Suspended(why)),
            Err(Halt::Error(error)) => Err(anyhow::anyhow!(hide(&format!("{error:#}")))),
        };
        // What was paid for is in the fork, and the next try finds it there.
        if let Some(fork) = fork {
            self.move_to(fork)?;
        }
        stop.map(Break)
    }

    /// `fork` is open if a call of the step went out, and has its calls then.
    fn advance(
        &mut self,
        moment: Moment,
        calls: Vec<SeenCall>,
        mut fork: Option<Fork>,
        keep: bool,
    ) -> Result<()> {
        let is_edited = self.own.iter().any(|moment| !moment.edits.is_empty());
        if fork.is_none() && ((keep && is_edited) || self.is_at_end_of_fork()) {
            let opened = fork.insert(self.open_fork(&moment.name, None)?);
            calls.into_iter().try_for_each(|call| opened.call(call))?;
        }
        if let Some(fork) = &mut fork {
            fork.state(&moment)?;
        }
        self.own.push(moment);
        fork.map_or(Ok(()), |fork| self.move_to(fork))
    }

    /// `--node` holds until a step has run from a saved state.
    fn named_node<'a>(&self, stepper: &'a Stepper) -> Option<&'a str> {
        let last = self.past().rfind(|moment| moment.edits.is_empty());
        stepper
            .node
            .as_deref()
            .filter(|_| last.is_none_or(|last| last.source.is_none()))
    }

    /// The node that the state comes from.
    fn last_node(&self) -> Option<String> {
        let is_node = |moment: &&Moment| {
            ![EDIT, "update_state", Step::UNFILED].contains(&moment.name.as_str())
        };
        match self.past().rfind(is_node) {
            Some(last) => Some(last.name.clone()).filter(|name| name != Step::WHOLE_ROUND),
            None => Some("__start__".to_owned()),
        }
    }

    /// What the last step, or else the recording, says comes next.
    fn likely_nodes(&self) -> Vec<String> {
        let told = self
            .past()
            .rfind(|moment| moment.edits.is_empty())
            .and_then(|last| last.next.clone());
        let recorded = self.recorded.get(self.taken).filter(|next| {
            next.name != Step::WHOLE_ROUND && self.own.iter().all(|own| own.source.is_none())
        });
        told.or(recorded.map(|next| next.name.split(" + ").map(String::from).collect()))
            .unwrap_or_default()
    }

    /// The recorded calls that the next step may use. A model's reply is good for one asking, so
    /// those behind the cursor are left out, unless the user has named a node to run again.
    fn recorded_calls(&self, stepper: &Stepper) -> Result<Vec<Arc<Call>>> {
        let (round, repeats) = (self.position().round, self.named_node(stepper).is_some());
        let this_round = self.past().filter(|moment| moment.position.round == round);
        let used = Vec::from_iter(this_round.flat_map(|moment| &moment.calls));
        let mut calls = Vec::new();
        for run in self.recordings(stepper)? {
            let mut used = used.clone();
            let is_left = |call: &&Arc<Call>| {
                let is_it =
                    |own: &&Arc<Call>| own.request == call.request && own.reply == call.reply;
                let is_ahead = call.place.round >= round
                    && used
                        .iter()
                        .position(is_it)
                        .map(|at| used.remove(at))
                        .is_none();
                is_ahead || repeats || call.kind != CallKind::Model
            };
            calls.extend(run.calls().filter(is_left).cloned());
        }
        calls.sort_by_key(|call| call.place.round.abs_diff(round));
        Ok(calls)
    }

    /// This run, and each recording that has the state at the cursor or the one it was edited from.
    fn recordings(&self, stepper: &Stepper) -> Result<Vec<Run>> {
        let run = self.followed.run();
        let beside = self
            .followed
            .source()
            .map(|source| source.origin().place().0.to_owned());
        let named = stepper.recording.as_ref().map(|path| {
            let folder = RunFolder::at(path).filter(RunFolder::is_of_program);
            folder.ok_or_else(|| {
                anyhow::anyhow!(
                    "--recording {}: give the folder that `loopscope record` made",
                    path.display()
                )
            })
        });
        let named = named.transpose()?;
        let found = [&self.out]
            .into_iter()
            .chain(&beside)
            .flat_map(|root| RunFolder::all_in(root));
        let mut folders = Vec::from_iter(found.filter(RunFolder::is_of_program));
        folders.sort_by_cached_key(|folder| {
            std::cmp::Reverse(
                folder
                    .journal_path()
                    .metadata()
                    .and_then(|own| own.modified())
                    .ok(),
            )
        });

        let read = |folder: &RunFolder| {
            Saved::read(Location::at(folder.path()), &Reading::default())
                .runs()
                .to_vec()
        };
        let past = &self.recorded[..self.taken];
        let unedited = &past[..past
            .iter()
            .position(|own| own.name == EDIT)
            .unwrap_or(past.len())];
        let marks = [past, unedited].map(|own| {
            own.last()
                .map_or_else(|| self.start(), |last| last.state.clone())
        });
        let is_kin = |other: &Run| {
            let saved = other
                .rounds
                .iter()
                .flat_map(|round| &round.steps)
                .filter_map(|step| step.state.as_ref());
            other.start.iter().chain(saved).any(|state| {
                let state = state.value();
                marks
                    .iter()
                    .any(|mark| differing_fields(&state, mark).is_empty())
            })
        };
        let others = named
            .iter()
            .flat_map(read)
            .chain(folders.iter().flat_map(read).filter(is_kin));
        let runs = indexmap::IndexMap::<_, _>::from_iter(
            [run.clone()]
                .into_iter()
                .chain(others)
                .map(|run| (run.id.clone(), run)),
        );
        Ok(runs.into_values().collect())
    }

    fn moment(&self, answer: Answer, calls: Vec<Arc<Call>>, is_named: bool) -> Moment {
        let before = self.state(0);
        let written = Vec::from_iter(
            answer
                .update
                .iter()
                .flat_map(|update| update.keys())
                .cloned(),
        );
        let state = answer.applied_to(&before);
        let changed = differing_fields(&before, &state);
        let source = Source::of(&calls);
        let mut moment = Moment {
            position: self.position(),
            name: answer.node.unwrap_or("step".to_owned()),
            state: Arc::new(state),
            next: answer.next,
            source: Some(source),
            calls,
            ..Moment::default()
        };
        let wrote_all = before
            .as_object()
            .is_some_and(|all| all.len() <= written.len());
        moment.closes_round = self.closes_round(
            &moment,
            if wrote_all || written.is_empty() {
                &changed
            } else {
                &written
            },
        );

        let mut remarks = vec![format!(
            "changed {}",
            if changed.is_empty() {
                "nothing".to_owned()
            } else {
                changed.join(", ")
            }
        )];
        remarks.extend(answer.note.into_iter().chain(answer.set_aside));
        // A node that was named may be this round's again, and then there is nothing
        // to compare with.
        match self
            .counterpart(&moment)
            .filter(|own| !is_named || own.name == moment.name)
            .map(|recorded| differing_fields(&recorded.state, &moment.state))
        {
            Some(fields) if fields.is_empty() => {
                remarks.push("the state is as recorded".to_owned())
            }
            Some(fields) => moment.warnings.push(format!(
                "the state differs from the recorded one in {}",
                some_of(fields.iter())
            )),
            None => {}
        }
        if before.to_string().contains(HIDDEN) {
            moment.warnings.push(format!(
                "the state has {HIDDEN} values; step from your own file, or put them back with \
                 --restore"
            ));
        }
        let printed = Vec::from_iter(answer.output.lines());
        let printed = printed[printed.len().saturating_sub(OUTPUT_LINES)..]
            .iter()
            .map(|line| format!("\n│ {line}"));
        Moment {
            note: remarks.join("; ") + &printed.collect::<String>(),
            ..moment
        }
    }

    /// A round closes where the recording's did, else at a verdict, else where the
    /// graph comes round.
    fn closes_round(&self, moment: &Moment, written: &[String]) -> bool {
        let run = self.followed.run();
        let verdict = [FieldRole::Score, FieldRole::Dimensions, FieldRole::Gaps]
            .into_iter()
            .find_map(|role| {
                let field = run.fields.iter().find(|field| field.role == role)?;
                field
                    .path
                    .as_ref()?
                    .split(['.', ','])
                    .next()
                    .filter(|key| moment.state.get(key).is_some())
            });
        let this_round = || {
            self.past()
                .filter(|own| own.position.round == moment.position.round)
                .chain([moment])
        };
        let comes_round = |next: &Vec<String>| {
            next.is_empty() || this_round().any(|own| next.contains(&own.name))
        };
        let is_known_to = self
            .recorded
            .iter()
            .find(|own| own.name == moment.name && own.position == moment.position)
            .map(|own| own.closes_round);
        is_known_to.unwrap_or_else(|| match verdict {
            Some(key) => written.iter().any(|own| own == key),
            None => moment.next.as_ref().is_some_and(comes_round),
        })
    }

    /// The recorded step that `moment` should agree with, if nothing has been edited.
    fn counterpart(&self, moment: &Moment) -> Option<&Moment> {
        let is_same_place = |own: &&Moment| match own.name == Step::WHOLE_ROUND {
            true => own.position.round == moment.position.round && moment.closes_round,
            false => own.position == moment.position && own.name == moment.name,
        };
        self.recorded[self.taken..]
            .iter()
            .find(is_same_place)
            .filter(|_| self.own.iter().all(|own| own.edits.is_empty()))
    }
}
