//! State files as Python saves them.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, each, files, repository};

pub const SCORES: [f64; 6] = [55.0, 71.0, 82.0, 79.0, 86.0, 88.0];
const ROUND_3: &str = "tests/fixtures/states/rounds/report_round3_score82.json";

fn show(name: &str) -> Output {
    Sandbox::new().loopscope(&[
        "show",
        "--json",
        &repository(&format!("tests/fixtures/states/{name}")),
    ])
}

/// That `run` is the whole of the fixtures' loop.
#[track_caller]
pub fn assert_whole(run: &Value) {
    let rounds = &run["rounds"];
    let count = |name| {
        Vec::from_iter(
            each(rounds, name)
                .iter()
                .map(|list| list.as_array().unwrap().len()),
        )
    };
    assert_eq!(each(rounds, "round"), [1, 2, 3, 4, 5, 6], "{}", run["path"]);
    assert_eq!(each(rounds, "score"), SCORES);
    assert_eq!(
        (count("docs"), count("gaps")),
        (vec![1, 2, 3, 4, 5, 6], vec![3, 2, 1, 1, 1, 1])
    );
    assert_eq!(count("queries"), [1; 6]);
    assert_eq!(rounds[2]["queries"], json!(["缺少章节：技术趋势"]));
    assert_eq!(
        (&run["best_round"], &run["accepted"], &rounds[0]["tokens"]),
        (&json!(6), &Value::Null, &Value::Null)
    );
}

#[test]
fn every_way_of_saving_gives_the_right_rounds_or_the_right_refusal() {
    let mut paths = files("tests/fixtures/states");
    paths.retain(|path| path.parent().unwrap().ends_with("states"));
    assert_eq!(paths.len(), 36);
    for name in paths
        .iter()
        .map(|path| path.file_name().unwrap().to_str().unwrap())
    {
        let shown = show(name);
        let refusal = match name[..2].parse().unwrap() {
            22..=25 | 37 => "printed with repr",
            30 | 31 => "is cut off",
            40 => "is a pickle",
            41 => "YAML with Python object tags",
            12..=21 | 32 | 33 => {
                assert_whole(&shown.run());
                continue;
            }
            number => {
                assert_round_3(&shown.run(), number);
                continue;
            }
        };
        shown
            .exits(2)
            .says(name)
            .says(refusal)
            .says("json.dump(state");
    }
}

#[track_caller]
fn assert_round_3(run: &Value, fixture: u32) {
    let round = &run["rounds"][0];
    assert_eq!(each(&run["rounds"], "round"), [3], "{fixture}");
    assert_eq!(
        round["score"],
        json!((![6, 35].contains(&fixture)).then_some(82.0)),
        "{fixture}"
    );
    assert!(
        run["goal"]
            .as_str()
            .unwrap()
            .starts_with("固态电池行业分析")
    );
    assert_eq!(
        round["docs"][0]["url"], "https://example.invalid/1",
        "{fixture}"
    );
    if fixture == 38 {
        assert_eq!(round["queries"], json!(["q3"]));
        assert_eq!(each(&round["gaps"], "section"), ["技术趋势", "市场概况"]);
        assert_eq!(
            each(&round["gaps"], "query"),
            ["磷酸铁锂 能量密度 2024", "市场规模"]
        );
    } else {
        let text = "第3轮资料：能量密度 330 Wh/kg, it's \"ok\"\n第二行";
        assert_eq!(round["docs"][2]["text"], text, "{fixture}");
        assert_eq!(each(&round["gaps"], "problem"), ["缺少章节：风险与挑战"]);
    }
}

#[test]
fn a_folder_is_one_run_and_a_file_of_it_is_one_round_with_its_own_queries() {
    assert_whole(&show("rounds").run());
    let alone = show("rounds/report_round3_score82.json").run();
    assert_eq!(
        each(&alone["rounds"], "queries"),
        [json!(["缺少章节：技术趋势"])]
    );
    assert_eq!(
        (&alone["fields"]["queries"], &alone["fields"]["tokens"]),
        (&json!("history"), &Value::Null)
    );
    assert_whole(
        &Sandbox::new()
            .loopscope(&["show", "--json", alone["path"].as_str().unwrap()])
            .run(),
    );

    assert_eq!(each(&show("names").run()["rounds"], "round"), [3, 10]);
    for (name, score) in [
        ("3_score82.0", json!(82.0)),
        ("10_score-5.5", json!(-5.5)),
        ("3_scorenan", Value::Null),
    ] {
        assert_eq!(
            each(
                &show(&format!("names/report_round{name}.json")).run()["rounds"],
                "score"
            ),
            [score]
        );
    }
}

#[test]
fn a_cut_off_file_is_named_and_the_other_rounds_open() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures/states/rounds", "out");
    sandbox.write("out/report_round4_score79.json", "{\n \"topic\": \"固态");
    let run = sandbox.loopscope(&["show", "out", "--json"]).exits(0).run();
    assert_eq!(each(&run["rounds"], "round"), [1, 2, 3, 5, 6]);
    assert!(
        run["warnings"][0]
            .as_str()
            .unwrap()
            .starts_with("out/report_round4_score79.json is cut off at line 2")
    );
    sandbox
        .loopscope(&["show", "out@4"])
        .exits(2)
        .says("it has 1, 2, 3, 5, 6");
}

#[test]
fn two_files_are_compared_with_the_fields_that_have_no_role() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures/states/rounds", "out");
    let (from, to) = (
        "out/report_round1_score55.json",
        "out/report_round2_score71.json",
    );
    sandbox.write(
        to,
        &sandbox.read(to).replacen('{', r#"{"temperature": 0.7,"#, 1),
    );
    let diff = sandbox
        .loopscope(&["diff", from, to, "--json"])
        .exits(1)
        .json();
    assert_eq!(
        (&diff["score"]["from"], &diff["score"]["to"]),
        (&json!(55.0), &json!(71.0))
    );
    assert_eq!(
        each(&diff["gaps"]["closed"], "problem"),
        ["缺少章节：主要玩家"]
    );
    assert_eq!(
        each(&diff["docs"]["added"], "url"),
        ["https://example.invalid/2"]
    );
    assert_eq!(each(&diff["state"], "key"), ["temperature"]);
    sandbox
        .loopscope(&["diff", &repository(ROUND_3), "out@3"])
        .exits(0);
}

#[test]
fn a_mapping_is_checked_and_can_be_saved_beside_the_files() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "out/log.json",
        r#"[{"n": 1, "x": {"after": 3}}, {"n": 2, "x": {"after": 4}}]"#,
    );
    let show = |flags: &[&str]| sandbox.loopscope(&[&["show", "out/log.json"], flags].concat());
    show(&[])
        .exits(2)
        .says("it has n, x, x.after")
        .says("--map");
    show(&["--map", "scor=x"])
        .exits(2)
        .says("`scor` is not a role");
    show(&["--map", "score=x.aftr", "--save-map"])
        .exits(2)
        .says("no such field; it has n, x, x.after");
    assert!(!sandbox.path("out/loopscope-map.toml").exists());

    sandbox.write("out/loopscope-map.toml", "# Mine.\nround = \"n\"\n");
    show(&["--map", "score=x.after/5", "--save-map"]).exits(0);
    assert!(
        sandbox
            .read("out/loopscope-map.toml")
            .starts_with("# Mine.")
    );
    let run = show(&["--json"]).run();
    assert_eq!(
        (each(&run["rounds"], "score"), &run["scale"]),
        (vec![json!(3.0), json!(4.0)], &json!(5.0))
    );
    assert!(
        show(&[])
            .stdout
            .contains("score      ← x.after (out of 5; saved)")
    );
}

#[test]
fn a_report_alone_gives_its_references() {
    let sandbox = Sandbox::new();
    sandbox.write("r.md", "# 潮汐\n\n成本下降。[1][3]\n\n参考文献：\n[1] https://a.example - 甲\n[2] https://b.example - 乙\n");
    let shown = sandbox.loopscope(&["show", "r.md"]).exits(0).stdout;
    assert!(
        shown.contains("1 of 2 docs cited; 1 never cited; 1 citation to nothing"),
        "{shown}"
    );
}

/// The same text, as editors and shells on various systems would save it.
fn encodings(text: &str) -> [(&'static str, Vec<u8>); 4] {
    let crlf = text.replace('\n', "\r\n");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [
        ("bom", format!("\u{feff}{crlf}").into_bytes()),
        ("gb18030", encoding_rs::GB18030.encode(&crlf).0.into_owned()),
        (
            "utf-16",
            utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        ),
        (
            "utf-16-be",
            utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        ),
    ]
}

#[test]
fn state_and_our_own_snapshots_read_the_same_in_any_encoding() {
    let ours = files("snapshots/examples/demo-zh")
        .into_iter()
        .find(|file| file.to_string_lossy().contains("round2"));
    for original in [ours.unwrap(), repository(ROUND_3).into()] {
        let (sandbox, text) = (Sandbox::new(), fs::read_to_string(original).unwrap());
        sandbox.write("我的 文件/clean.json", &text);
        let rounds = |name: &str| {
            sandbox.loopscope(&["show", "--json", name]).exits(0).run()["rounds"].take()
        };
        let clean = rounds("我的 文件/clean.json");
        for (name, bytes) in encodings(&text) {
            let path = format!("我的 文件/{name} 副本.json");
            fs::write(sandbox.path(&path), bytes).unwrap();
            assert_eq!(rounds(&path), clean, "{name}");
        }
    }
}

#[test]
fn a_loop_toml_runs_the_same_in_any_encoding() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "我的 项目/资料 夹/a.md",
        "# 固态电池\n\n固态电池的市场规模在2024年达到120亿元。\n",
    );
    let text = "goal = \"固态电池\"\n[search]\nfolder = \"资料 夹\"\n[report]\nsections = [\"市场\"]\n[stop]\nmax_rounds = 1\n";
    let rounds = |bytes: &[u8]| {
        fs::write(sandbox.path("我的 项目/loop.toml"), bytes).unwrap();
        sandbox
            .loopscope(&["run", "-c", "我的 项目/loop.toml", "--json"])
            .run()["rounds"]
            .take()
    };
    let clean = rounds(text.as_bytes());
    assert!(clean[0]["report"].as_str().unwrap().contains("120亿元"));
    for (name, bytes) in encodings(text) {
        assert_eq!(rounds(&bytes), clean, "{name}");
    }
}

#[test]
fn a_number_in_a_folder_s_name_is_a_round_only_if_its_files_are_single_rounds() {
    let sandbox = Sandbox::new();
    for (folder, round) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        sandbox.write(
            &format!("runs/trial{folder}/state_{round}.json"),
            r#"{"score": 50}"#,
        );
        sandbox.write(
            &format!("rounds/iter_{round}/state.json"),
            r#"{"score": 50}"#,
        );
        sandbox.write(&format!("runs/config_{round}.json"), r#"{"rate": 1}"#);
    }
    for (path, count) in [("runs/trial2", 1), ("runs", 2), ("rounds", 1)] {
        let runs = sandbox.with(&["show", path], &[]).exits(0).json()["runs"].take();
        let rounds = Vec::from_iter(each(&runs, "rounds").iter().map(|own| each(own, "round")));
        assert_eq!(rounds, vec![[1, 2]; count], "{path}");
    }
}

#[test]
fn a_saved_message_gives_its_text_blocks_and_nothing_else() {
    let sandbox = Sandbox::new();
    let draft = json!([{ "type": "reasoning", "reasoning": "Hm." }, { "type": "text", "text": "Tides turn." }]);
    let call = json!([{ "type": "tool_use", "id": "a", "name": "search", "input": {} }]);
    let messages = [draft, call].map(|content| json!({ "role": "assistant", "content": content }));
    sandbox.write(
        "round1.json",
        &json!({ "score": 70, "messages": messages }).to_string(),
    );
    let run = sandbox.with(&["show", "round1.json"], &[]).exits(0).run();
    assert_eq!(run["rounds"][0]["report"], "Tides turn.");
}
