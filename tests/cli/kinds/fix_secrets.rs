//! What of a project the model never sees.

use std::process::Command;

use super::fix::edit;
use super::{chats, sandbox, scripted};
use crate::sandbox::Output;

#[tokio::test]
async fn ignored_files_credentials_and_keys_reach_neither_the_model_nor_the_run() {
    let key = "made-up-model-key-HUSH0";
    let model = scripted(vec![
        edit("data/dump.sql", "", "x"),
        edit("lib.sh", "level=0", "level=1"),
    ])
    .await;
    let test =
        "cat .env config/secrets.yaml; env; . ./lib.sh; [ $level = 1 ] && [ -f data/dump.sql ]";
    let mut sandbox = sandbox(&model, &format!("kind = 'fix'\nfix.test = '{test}'"));
    sandbox.env.extend([
        ("OPENAI_API_KEY", key.to_owned()),
        ("ALIAS", format!("Bearer {key}")),
    ]);
    let git = |args: &[&str]| {
        Output::of(Command::new("git").args(args).current_dir(sandbox.path(""))).exits(0)
    };
    git(&["init", "-q"]);
    for (file, text) in [
        (".gitignore", "*.log\nhome"),
        ("data/.gitignore", "dump.*"),
        (".git/info/exclude", "notes.txt"),
        ("data/dump.sql", "HUSH1"),
        ("notes.txt", "HUSH2"),
        (".env", "GAUGE=made-up-0-HUSH3"),
        ("config/secrets.yaml", "gauge: made-up-0-HUSH4"),
        ("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\nHUSH5"),
        ("settings.py", "API_KEY = 'made-up-000000-HUSH6'"),
        ("app.ini", "password = HUSH7x"),
        ("db.py", "URL = 'postgres://app:HUSH8-0000@db/app'"),
        ("credentials.py", "def load(password='hunter2'): SHOWN1"),
        ("forced.log", "SHOWN2"),
        ("lib.sh", "level=0"),
    ] {
        sandbox.write(file, &format!("{text}\n"));
    }
    git(&["add", "-f", "forced.log"]);
    sandbox
        .with(&["run"], &[])
        .exits(0)
        .says("for the credentials in them");
    let sent = String::from_iter(
        chats(&model)
            .await
            .iter()
            .map(|asked| asked.body.to_string()),
    );
    assert!(sent.contains("SHOWN1") && sent.contains("SHOWN2") && sent.contains("GAUGE="));
    let journal = sandbox.read(format!("{}/journal.jsonl", sandbox.only_run()));
    for text in [sent, journal] {
        assert!(!text.contains("HUSH") && !text.contains("ALIAS"), "{text}");
    }
}
