//! A model server on loopback whose replies a test chooses.

use std::sync::Mutex;

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::sandbox::{Sandbox, repository};

/// A request, and the step that it comes from.
pub struct Asked {
    pub step: &'static str,
    pub prompt: String,
    pub body: Value,
}

impl Asked {
    pub fn of(body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let prompt = body["messages"][0]["content"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let signs = [
            ("plan", "search queries"),
            ("read", "Take notes"),
            ("write", "Evidence for"),
            ("judge", "strict reviewer"),
        ];
        let step = signs
            .into_iter()
            .find(|(_, sign)| prompt.contains(sign))
            .map_or("", |(step, _)| step);
        Self { step, prompt, body }
    }

    /// What a competent model would say.
    pub fn sound_reply(&self) -> String {
        match self.step {
            "plan" => {
                json!({ "queries": [{ "section": "Costs", "query": "barrage cost" }] }).to_string()
            }
            "read" => json!({
                "points": [
                    { "text": "The barrage cost $94 million.", "section": "Costs" },
                    { "text": "Silt fills the basin slowly.", "section": "Risks" },
                ],
                "conclusion": "It was dear.",
                "relevance": 90,
            })
            .to_string(),
            "write" if self.prompt.contains("section \"Costs\"") => {
                "The barrage cost $94 million [1].".to_owned()
            }
            "write" => "Silt fills the basin slowly [1].".to_owned(),
            _ => verdict(90, json!([])),
        }
    }
}

pub fn verdict(score: u32, gaps: Value) -> String {
    json!({ "dimensions": { "quality": { "reason": "So it is.", "score": score } }, "gaps": gaps })
        .to_string()
}

/// `content` in two chunks, with 100 tokens in and 10 out.
pub fn stream(content: &str, finish_reason: Option<&str>) -> ResponseTemplate {
    let (head, tail) = content.split_at(content.floor_char_boundary(content.len() / 2));
    let chunks = [
        json!({ "choices": [{ "delta": { "content": head } }] }),
        json!({ "choices": [{ "delta": { "content": tail }, "finish_reason": finish_reason }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } }),
    ];
    let events: String = chunks
        .iter()
        .map(|chunk| format!("data: {chunk}\n\n"))
        .collect();
    ResponseTemplate::new(200).set_body_raw(events + "data: [DONE]\n\n", "text/event-stream")
}

pub fn say(content: &str) -> Option<ResponseTemplate> {
    Some(stream(content, Some("stop")))
}

pub fn refuse(status: u16, body: &str) -> Option<ResponseTemplate> {
    Some(
        ResponseTemplate::new(status)
            .insert_header("retry-after", "0")
            .set_body_string(body),
    )
}

pub struct Model(pub MockServer);

impl Model {
    /// Answers as `script` says, and soundly where it says nothing.
    pub async fn start(
        script: impl Fn(&Asked) -> Option<ResponseTemplate> + Send + Sync + 'static,
    ) -> Self {
        let server = MockServer::builder().start().await;
        let models = ResponseTemplate::new(200)
            .set_body_json(json!({ "data": [{ "id": "writer" }, { "id": "critic" }] }));
        Mock::given(path("/v1/models"))
            .respond_with(models)
            .mount(&server)
            .await;
        let answer = move |request: &Request| {
            let asked = Asked::of(&request.body);
            script(&asked).unwrap_or_else(|| stream(&asked.sound_reply(), Some("stop")))
        };
        Mock::given(path("/v1/chat/completions"))
            .respond_with(answer)
            .mount(&server)
            .await;
        Self(server)
    }

    /// Gives `replies` to the first requests of `step`, and then sound ones.
    pub async fn replying(step: &'static str, replies: Vec<Option<ResponseTemplate>>) -> Self {
        let replies = Mutex::new(replies.into_iter());
        Self::start(move |asked| (asked.step == step).then(|| replies.lock().unwrap().next()?)?)
            .await
    }

    pub fn sandbox(&self) -> Sandbox {
        sandbox_for(&self.0.uri())
    }

    pub async fn asked(&self, step: &str) -> Vec<Asked> {
        let requests = self.0.received_requests().await.unwrap();
        requests
            .iter()
            .map(|request| Asked::of(&request.body))
            .filter(|asked| asked.step == step)
            .collect()
    }
}

/// With a loop.toml for the model server at `server`, and one source.
pub fn sandbox_for(server: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sources/barrage.md",
        "# Tidal barrage\n\nThe barrage cost $94 million. Silt fills the basin slowly.",
    );
    let settings = format!(
        "goal = 'Tidal power'
            search.folder = 'sources'
            models.worker = {{ model = 'writer', base_url = '{}/v1', max_output_tokens = 200 }}
            models.judge.model = 'critic'
            report = {{ sections = ['Costs', 'Risks'], facts_per_section = 1 }}
            rubric.quality = {{ weight = 1, criterion = 'Is it good?', anchors = ['90: it names \
         the cost.'] }}",
        server
    );
    sandbox.write("loop.toml", &settings);
    sandbox
}

/// A reply with status 200 that is not streamed.
pub fn whole(body: Value) -> Option<ResponseTemplate> {
    Some(ResponseTemplate::new(200).set_body_json(body))
}

/// One of the replies of real servers in `tests/fixtures/replies`.
pub fn real(status: u16, name: &str) -> Option<ResponseTemplate> {
    let body = std::fs::read(repository(&format!("tests/fixtures/replies/{name}"))).unwrap();
    let kind = match name.rsplit('.').next() {
        Some("sse") => "text/event-stream",
        Some("html") => "text/html",
        _ => "application/json",
    };
    Some(
        ResponseTemplate::new(status)
            .set_body_raw(body, kind)
            .insert_header("retry-after", "0"),
    )
}

/// A stream of one chunk for each of `deltas`, and then one with `finish_reason`.
pub fn deltas(deltas: &[Value], finish_reason: &str) -> Option<ResponseTemplate> {
    let choices = deltas.iter().map(|delta| json!({ "delta": delta }));
    let choices = choices.chain([json!({ "delta": {}, "finish_reason": finish_reason })]);
    let events = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] })));
    Some(ResponseTemplate::new(200).set_body_raw(String::from_iter(events), "text/event-stream"))
}
