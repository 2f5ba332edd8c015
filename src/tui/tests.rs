//! Whole screens, driven by keys, over runs that the real loop has just made.

use std::path::Path;
use std::sync::{Arc, mpsc};

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use insta::assert_snapshot;
use itertools::Itertools;
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Rect;
use tokio::sync::mpsc::UnboundedReceiver;

use super::app::{App, Message, Update};
use super::jobs::{Context, JobEffect, Runner};
use super::live::{self, LOOP};
use super::screens::replay::Replay;
use super::screens::{doctor, runs};
use super::ui::{Effect, Ui};
use super::watcher::{Purpose, Request};
use super::{Options, Start, Theme, chrome, keymap};
use crate::config::Layers;
use crate::doctor::diagnose;
use crate::engine::Live;
use crate::render::width_of;
use crate::run::{Run, Status, SuspendReason, Suspension, Usage};
use crate::sources::{self, Catalogue, Listing, Reading};
use crate::testing;
use crate::text::{self, Language};

const EXAMPLES: &str = "snapshots/examples";

/// The demo, with fixed values for what differs from one run to the next.
async fn demo(language: Language) -> Run {
    let mut run = testing::demo(language).await;
    (run.path, run.name) = ("snapshots/demo".into(), "demo".into());
    for step in run
        .rounds
        .iter_mut()
        .flat_map(|round| &mut Arc::make_mut(round).steps)
    {
        step.ms = Some(1200);
        step.calls
            .iter_mut()
            .for_each(|call| Arc::make_mut(call).ms = 300);
    }
    run
}

fn example(name: &str) -> Run {
    let path = Path::new(EXAMPLES).join(name);
    sources::open_run(&path, &Reading::default())
        .unwrap()
        .0
        .run()
        .clone()
}

fn listings() -> Vec<Arc<Listing>> {
    let mut catalogue = Catalogue::new(vec![EXAMPLES.into()]);
    catalogue.refresh(&Reading::default());
    catalogue.listings()
}

fn app(width: u16, height: u16) -> App {
    let area = Rect::new(0, 0, width, height);
    let mut ui = Ui::new(Theme::default(), area, Ok(Layers::default()));
    ui.time_zone = Some(jiff::tz::TimeZone::UTC);
    App::new(ui)
}

fn show(app: &mut App, run: Run, round: Option<u32>) {
    app.apply(Update::ui(move |ui| ui.open_run(run, round)));
}

fn open(run: &Run, round: u32, width: u16, height: u16) -> App {
    let mut app = app(width, height);
    show(&mut app, run.clone(), Some(round));
    app.apply(doctor::job::diagnosed(diagnose(run, Default::default())));
    app
}

/// Arrows, `⏎`, `⇥` and `⎋` stand for those keys.
fn key(key: char) -> Event {
    let code = match key {
        '←' => KeyCode::Left,
        '→' => KeyCode::Right,
        '↑' => KeyCode::Up,
        '↓' => KeyCode::Down,
        '⏎' => KeyCode::Enter,
        '⇥' => KeyCode::Tab,
        '⎋' => KeyCode::Esc,
        other => KeyCode::Char(other),
    };
    Event::Key(code.into())
}

/// Returns the last effect that the keys have asked for.
fn press(app: &mut App, keys: &str) -> Option<Effect> {
    app.take_effects();
    keys.chars()
        .for_each(|pressed| app.update(Message::Input(key(pressed))));
    app.take_effects().pop()
}

fn opens(effect: Option<Effect>, expected: &Path) -> bool {
    matches!(effect, Some(Effect::Job(JobEffect::Watch(Request::Open(path, Purpose::Show)))) if path == expected)
}

fn click_at(app: &mut App, column: u16, row: u16) {
    let kind = MouseEventKind::Down(MouseButton::Left);
    app.update(Message::Input(Event::Mouse(MouseEvent {
        kind,
        column,
        row,
        modifiers: KeyModifiers::NONE,
    })));
}

fn click(app: &mut App, shown: &str) {
    let screen = screen(app);
    let found = screen
        .lines()
        .zip(0..)
        .find_map(|(line, row)| Some((line.split_once(shown)?.0, row)));
    let (before, row) = found.unwrap();
    click_at(app, text::width(before) as u16, row);
}

fn screen(app: &App) -> String {
    let mut terminal =
        Terminal::new(TestBackend::new(app.ui.area.width, app.ui.area.height)).unwrap();
    let buffer = terminal
        .draw(|frame| chrome::draw(app, frame))
        .unwrap()
        .buffer
        .clone();
    let row = |y| {
        let mut line = String::new();
        while text::width(&line) < app.ui.area.width.into() {
            line += buffer[(text::width(&line) as u16, y)].symbol();
        }
        line.trim_end().to_owned()
    };
    (0..app.ui.area.height)
        .map(row)
        .collect::<Vec<_>>()
        .join("\n")
}

#[tokio::test]
async fn screens_look_as_they_did() {
    let (english, chinese) = (demo(Language::English).await, demo(Language::Chinese).await);
    for (name, run, (width, height), keys) in [
        ("rounds", &english, (120, 36), ""),
        ("rounds_small", &english, (80, 24), "←←"),
        ("rounds_zh", &chinese, (121, 36), "←"),
        ("rounds_zh_small", &chinese, (81, 24), ""),
        ("compare", &english, (120, 36), "c"),
        ("compare_zh_small", &chinese, (79, 24), "c⇥⇥"),
        ("report", &english, (120, 36), "2↓"),
        ("report_zh_small", &chinese, (83, 24), "2↓↓"),
        ("diff", &english, (120, 44), "d"),
        ("diff_zh_small", &chinese, (81, 24), "d]]]"),
        ("tune", &english, (120, 36), "5←←↓←"),
        ("tune_zh_small", &chinese, (81, 24), "5↓↓↓↓↓→→"),
        ("breakpoints", &english, (80, 24), "B↓⏎B"),
        ("doc_zh", &chinese, (77, 24), "⇥⏎"),
        ("gap", &english, (80, 24), "←⇥⇥⇥⏎"),
        ("call", &english, (100, 30), "⇥⇥⇥⇥↓↓↓⏎⏎"),
        ("palette_zh", &chinese, (81, 24), ":round"),
        ("new_run", &english, (80, 24), "7s潮汐发电⇥docs"),
    ] {
        let mut app = open(run, 3, width, height);
        press(&mut app, keys);
        assert_snapshot!(name, screen(&app));
    }
}

#[test]
fn a_small_screen_unfolds_the_selected_row_and_scrolls_to_show_it() {
    let run = example("stalled");
    let mut app = open(&run, 6, 80, 24);
    let last = run.rounds[5].gaps.as_ref().unwrap().last().unwrap();
    let ending = last.problem.split(' ').tail(3).join(" ");
    assert!(!screen(&app).contains(&format!("{ending} 6×")));
    press(&mut app, "⇥⇥⇥↓↓↓");
    assert!(
        screen(&app).contains(&format!("{ending} 6×")),
        "{}",
        screen(&app)
    );
}

#[test]
fn find_visits_every_match_on_a_small_screen() {
    let mut app = open(&example("stalled"), 6, 80, 24);
    press(&mut app, "/solid⏎nnnnn");
    assert!(screen(&app).contains("6 of 6"), "{}", screen(&app));
}

#[test]
fn a_finding_shows_its_trail_and_leads_to_its_evidence() {
    let mut app = open(&example("stalled"), 1, 120, 36);
    press(&mut app, "6↓");
    assert_snapshot!("doctor", screen(&app));
    press(&mut app, "⏎");
    assert!(screen(&app).contains("Players"));
    assert!(!screen(&app).contains("Gap ledger"));
    press(&mut app, "⎋");
    assert!(screen(&app).contains("Gap ledger"));
}

#[test]
fn the_list_of_runs_shows_status_scores_and_cost() {
    let mut app = app(80, 24);
    app.apply(runs::listed(listings(), false));
    assert_snapshot!("runs", screen(&app));
    assert!(opens(press(&mut app, "↓⏎"), &listings()[1].path));
}

#[tokio::test]
async fn list_that_arrives_late_selects_the_open_run() {
    let mut run = demo(Language::English).await;
    run.path = listings()[2].path.clone();
    let mut app = open(&run, 1, 80, 24);
    let asked = press(&mut app, "7");
    assert!(matches!(
        asked,
        Some(Effect::Job(JobEffect::Watch(Request::List(true))))
    ));
    app.apply(runs::listed(listings(), false));
    assert!(opens(press(&mut app, "⏎"), &run.path));
}

#[tokio::test]
async fn figures_for_all_runs_say_so_until_they_have_caught_up() {
    let mut workbench = Workbench::of("demo", 120, 36);
    workbench.press("5").await;
    workbench.wait_for("Show all").await;
    workbench.press("/Show all⏎⏎g").await;
    workbench.wait_for("all runs; 5 reads").await;
    assert!(workbench.press("←").await.contains("all runs; updating…"));
    workbench.wait_for("all runs; 5 reads").await;
}

#[test]
fn the_other_loops_have_the_same_screens_under_their_own_titles() {
    for (name, keys) in [("fix", "←←2"), ("agent", ""), ("batch", "←←")] {
        let mut app = open(&example(name), 3, 120, 30);
        press(&mut app, keys);
        assert_snapshot!(name, screen(&app));
    }
}

#[tokio::test]
async fn a_live_run_streams_and_pauses_only_after_its_step() {
    let mut run = demo(Language::English).await;
    run.rounds.truncate(2);
    (run.status, run.best_round) = (Status::Running, Some(2));
    let mut app = app(120, 36);
    app.apply(live::began(&run.path));
    show(&mut app, run, None);
    for news in [
        Live::Step {
            round: 3,
            step: "plan".to_owned(),
            spent: Usage {
                input: 9000,
                cost: Some(0.19),
                ..Usage::default()
            },
        },
        Live::Dispatched {
            lane: 0,
            label: "queries".into(),
        },
        Live::Text {
            lane: 0,
            text: "{\"queries\": [\x1b[2J".into(),
        },
    ] {
        app.update(Message::Live(LOOP, news));
    }
    assert_snapshot!("live", screen(&app));

    assert!(matches!(
        press(&mut app, " "),
        Some(Effect::Job(JobEffect::Pause(true)))
    ));
    assert!(screen(&app).contains("pausing"));
    app.update(Message::Live(LOOP, Live::Paused));
    assert!(screen(&app).contains("Paused. Space goes on."));
    assert!(matches!(
        press(&mut app, " "),
        Some(Effect::Job(JobEffect::Pause(false)))
    ));
}

#[tokio::test]
async fn a_wait_for_a_person_is_shown_only_once_its_key_works() {
    let mut run = demo(Language::English).await;
    run.status = Status::Suspended(Suspension {
        awaits: Some("hash".to_owned()),
        ..Suspension::new(SuspendReason::Signal, "order() waits for a signal")
    });
    let mut app = app(120, 36);
    app.apply(live::began(&run.path));
    show(&mut app, run, None);
    assert!(!screen(&app).contains("a signal"));
    app.apply(Update::ui(|ui| ui.live_run = None));
    assert!(screen(&app).contains("waits for a signal"));
    press(&mut app, "a");
    assert!(screen(&app).contains("Enter gives"));
}

#[tokio::test]
async fn keys_lead_where_they_say() {
    let run = demo(Language::English).await;
    for (keys, expected) in [
        ("h", "Steps of round 2"),
        ("←←←←", "Steps of round 1"),
        ("b", "Steps of round 5"),
        ("⇥⇥⏎→", "coherence · round 3"),
        ("⇥⇥⏎⏎", "Call of judge"),
        ("⇥⇥⏎⏎⎋⎋", "Steps of round 3"),
        ("：best⏎", "Steps of round 5"),
        ("？G", "Hold shift"),
        ("←←m→→→d", "- round 1 of"),
        ("/zebra⏎", "No match for “zebra”"),
        ("2/PROTOTYPE⏎⏎", "energy-density.md"),
        ("i", "No model is used."),
    ] {
        let mut app = open(&run, 3, 120, 50);
        press(&mut app, keys);
        assert!(screen(&app).contains(expected), "{keys}\n{}", screen(&app));
    }
    let report = run.round(3).unwrap().report.as_deref().unwrap().trim_end();
    let copied = press(&mut open(&run, 3, 80, 24), "2y");
    assert!(matches!(copied, Some(Effect::Copy(text)) if text == report));
}

#[tokio::test]
async fn the_mouse_selects_and_opens() {
    let mut app = open(&demo(Language::English).await, 5, 120, 36);
    click(&mut app, "82");
    assert!(screen(&app).contains("Steps of round 3"));
    click(&mut app, "coherence");
    click(&mut app, "coherence");
    assert!(screen(&app).contains("Round by round"));
    click(&mut app, "2 Report");
    assert!(screen(&app).contains("Report of round 3"));
}

/// Any bound key, a resize, or the mouse.
fn any_event() -> impl Strategy<Value = Event> {
    let bound = keymap::bindings().flat_map(|binding| binding.keys.split(' '));
    let keys = bound
        .filter_map(|name| name.parse().ok())
        .chain("⇥⇥⇥⎋⎋ ".chars());
    let keys = Vec::from_iter(keys.map(key));
    let side = |most: u16| prop_oneof![1..4u16, 1..most];
    let kinds = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
    ];
    let mouse = (prop::sample::select(kinds.to_vec()), 0..130u16, 0..45u16);
    prop_oneof![
        6 => prop::sample::select(keys),
        1 => Just(Event::Key(KeyCode::Enter.into())),
        1 => Just(Event::Paste("电 x".to_owned())),
        2 => (side(200), side(60)).prop_map(|(width, height)| Event::Resize(width, height)),
        2 => mouse.prop_map(|(kind, column, row)| {
            Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
        }),
    ]
}

#[test]
fn fuzz_no_keys_clicks_or_resizes_break_a_frame() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config = ProptestConfig {
        cases: 24,
        ..testing::seeded()
    };
    proptest!(config, |(first in "[1-7]", events in prop::collection::vec(any_event(), 0..25))| {
        let mut workbench = Workbench::of("demo-zh", 120, 36);
        for event in first.chars().map(key).chain(events) {
            runtime.block_on(workbench.send(event));
            for line in screen(&workbench.app).lines() {
                prop_assert!(text::width(line) <= workbench.app.ui.area.width.into());
            }
        }
        for panel in workbench.app.ui.panes.visible() {
            let is_drawn = panel.sheet.width >= 20;
            let widest = panel.sheet.rows.iter().map(|row| width_of(row)).max();
            prop_assert!(!is_drawn || widest.unwrap_or(0) <= panel.sheet.width);
        }
    });
}

/// The workbench with its real jobs, but for the watcher.
struct Workbench {
    app: App,
    runner: Runner,
    inbox: UnboundedReceiver<Message>,
    _requests: mpsc::Receiver<Request>,
    out: tempfile::TempDir,
}

impl Workbench {
    fn of(name: &str, width: u16, height: u16) -> Self {
        let out = tempfile::tempdir().unwrap();
        let (context, inbox, _requests) = Context::new(&Options {
            theme: Theme::default(),
            roots: vec![EXAMPLES.into()],
            reading: Reading::default(),
            stepper: None,
            out: out.path().to_owned(),
            layers: Ok(Layers::default()),
            breakpoints: Vec::new(),
            start: Start::List,
        });
        let (app, runner) = (open(&example(name), 3, width, height), Runner::new(context));
        Self {
            app,
            runner,
            inbox,
            _requests,
            out,
        }
    }

    async fn press(&mut self, keys: &str) -> String {
        for pressed in keys.chars() {
            self.send(key(pressed)).await;
        }
        screen(&self.app)
    }

    /// Sends an event, and waits until the replay has answered it.
    async fn send(&mut self, event: Event) {
        self.app.update(Message::Input(event));
        self.run_until(|app| replay(app).pending == 0).await;
        self.app.apply(Update::screen(|replay: &mut Replay, _| {
            let (_, step, _) = replay.view.as_mut()?.last_step.as_mut()?;
            step.calls
                .iter_mut()
                .for_each(|call| Arc::make_mut(call).ms = 300);
            Some(())
        }));
    }

    async fn wait_for(&mut self, shown: &str) {
        self.run_until(|app| screen(app).contains(shown)).await;
    }

    async fn run_until(&mut self, is_done: impl Fn(&App) -> bool) {
        while !is_done(&self.app) {
            for effect in self.app.take_effects() {
                if let Effect::Job(effect) = effect {
                    self.runner.perform(effect);
                }
            }
            self.app.update(self.inbox.recv().await.unwrap());
        }
    }
}

fn replay(app: &App) -> &Replay {
    let mut screens = app.screens.iter();
    screens
        .find_map(|screen| (&**screen as &dyn std::any::Any).downcast_ref())
        .unwrap()
}

#[tokio::test]
async fn the_replay_screen_marks_what_a_step_changed() {
    assert_snapshot!("replay", Workbench::of("demo", 120, 36).press("r→→→").await);
    assert_snapshot!(
        "replay_zh_small",
        Workbench::of("demo-zh", 81, 24).press("4←").await
    );
    let changed = "r→→→→→Srubric.sources.criterion=Cites filings.⏎→";
    assert_snapshot!(
        "divergence",
        Workbench::of("demo", 100, 30).press(changed).await
    );
}

#[tokio::test]
async fn replay_keys_lead_where_they_say() {
    for (keys, expected) in [
        ("ro", "Next: plan of round 4"),
        ("rc", "The run ends here."),
        ("rc←", "Next: decide of round 5"),
        (
            "Bstep=write⏎rc",
            "At the breakpoint step=write, before `write` of round 3",
        ),
        ("⇥⇥⇥⇥↓↓r", "Next: read of round 3"),
        ("4↓↓⏎↓x", "in a fork with gaps.0 removed"),
        ("4↓↓⏎↓x←", "Next: plan of round 4, from the recording"),
        ("4↓↓x", "missing field `gaps`"),
        ("4Sstop.treshold=1⏎", "did you mean `stop.threshold`?"),
        ("4Sstop.treshold=1⏎⎋S", "> stop.treshold=1"),
        ("4Sstop.threshold=70⏎1r", "The replay has edits."),
        ("r→→→⇥⏎", "Prompt (user)"),
    ] {
        let mut workbench = Workbench::of("demo", 120, 36);
        let screen = workbench.press(keys).await;
        assert!(screen.contains(expected), "{keys}\n{screen}");
        assert_eq!(std::fs::read_dir(workbench.out.path()).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn a_key_has_one_meaning_on_each_screen() {
    let mut workbench = Workbench::of("demo", 120, 36);
    for screen in "1234567".chars() {
        workbench.press(&screen.to_string()).await;
        let mut seen = std::collections::HashSet::new();
        for binding in keymap::bindings().filter(|binding| workbench.app.can(binding.action)) {
            assert!(
                binding.keys.split_whitespace().all(|key| seen.insert(key)),
                "{}",
                binding.keys
            );
        }
    }
}

#[test]
fn the_chart_has_every_round_at_any_width() {
    let rounds =
        (1..=6).map(|round| serde_json::json!({ "round": round, "score": 40 + round * 7 }));
    let run = testing::import(&Vec::from_iter(rounds), &[]).remove(0);
    for width in [60, 80, 120] {
        let screen = screen(&open(&run, 1, width, 24));
        let points = screen
            .lines()
            .skip(4)
            .flat_map(|line| line.matches(['●', '◆']));
        assert_eq!(points.count(), 6, "{screen}");
        assert!(!screen.contains("No field"), "{screen}");
    }
}

#[test]
fn a_bar_of_points_fills_by_its_own_maximum() {
    let state = |round, depth: u32| {
        let parts = serde_json::json!({ "depth": depth, "facts": 20, "style": 20, "sources": 20 });
        serde_json::json!({ "round": round, "score": depth + 60, "dimensions": parts })
    };
    let run = testing::import(&[state(1, 15), state(2, 22)], &[]).remove(0);
    let screen = screen(&open(&run, 2, 80, 24));
    let row = screen
        .lines()
        .find(|line| line.contains("depth") && line.contains('━'))
        .unwrap();
    let (filled, track) = (row.matches('━').count(), row.matches('─').count());
    assert!(
        (filled as f64 / (filled + track) as f64 - 22.0 / 25.0).abs() < 0.03,
        "{row}"
    );
}

#[test]
fn runs_are_filtered_and_sorted_by_their_health() {
    let mut app = app(120, 24);
    app.apply(runs::listed(listings(), false));
    let answer = |it: Arc<Listing>| {
        let answer = diagnose(&example(&it.name), Default::default()).answer;
        (it, Some(answer))
    };
    app.apply(runs::diagnosed(
        listings().into_iter().map(answer).collect(),
    ));
    press(&mut app, "oo");
    let sorted = screen(&app);
    assert!(
        sorted.find("not-converging") < sorted.find("converged"),
        "{sorted}"
    );
    press(&mut app, "fSOLID not-converging⏎");
    let filtered = screen(&app);
    assert!(
        filtered.contains("1 of 7") && filtered.contains("small-model"),
        "{filtered}"
    );
    press(&mut app, "⎋faccepted⏎");
    assert!(screen(&app).contains("3 of 7"));
    press(&mut app, "⎋");
    assert_eq!(screen(&app), sorted);
}

#[test]
fn a_pasted_value_keeps_its_white_space() {
    let mut app = app(80, 24);
    let then = Box::new(|text: String| Update::ui(move |ui| ui.remarks = vec![text]));
    app.ui
        .open_dialog(super::dialogs::Prompt::new("Edit", "", " a  ", then));
    app.update(Message::Input(Event::Paste("b\r\tc  d".to_owned())));
    press(&mut app, "⏎");
    assert_eq!(app.ui.remarks, [" a  b\n\tc  d"]);
}
