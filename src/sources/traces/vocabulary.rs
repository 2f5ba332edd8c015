//! The names under which each instrumentation says what a span is, takes and gives.

use serde_json::Value;

use super::span::{Span, number, parsed};
use crate::run::CallKind;

pub struct Vocabulary {
    pub name: &'static str,
    /// How the name of an attribute begins that shows a span to be in this vocabulary.
    mark: &'static str,
    /// The attribute that says what kind of span it is.
    pub kind: &'static str,
    /// The attribute with LangChain's metadata or, if it ends in a dot, how those with it begin.
    pub metadata: &'static str,
    pub input: &'static str,
    pub output: &'static str,
    /// What to do so that prompts, replies and states are captured.
    pub capture: &'static str,
}

pub const LANGFUSE: Vocabulary = Vocabulary {
    name: "Langfuse",
    mark: "langfuse.observation.type",
    kind: "langfuse.observation.type",
    metadata: "langfuse.observation.metadata.",
    input: "langfuse.observation.input",
    output: "langfuse.observation.output",
    capture: "leave capture_input and capture_output on, and ask Langfuse's API for \
              fields=core,basic,io,metadata,model,usage",
};

pub const LANGSMITH: Vocabulary = Vocabulary {
    name: "LangSmith",
    mark: "langsmith.span.kind",
    kind: "langsmith.span.kind",
    metadata: "langsmith.metadata.",
    input: "gen_ai.prompt",
    output: "gen_ai.completion",
    capture: "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS, and select inputs and \
              outputs when you export",
};

/// The first whose mark a span has is its vocabulary. Most also use some of the last one's names.
const VOCABULARIES: [Vocabulary; 5] = [
    LANGFUSE,
    LANGSMITH,
    Vocabulary {
        name: "OpenInference",
        mark: "openinference.span.kind",
        kind: "openinference.span.kind",
        metadata: "metadata",
        input: "input.value",
        output: "output.value",
        capture: "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other \
                  OPENINFERENCE_HIDE_ variables",
    },
    Vocabulary {
        name: "OpenLLMetry",
        mark: "traceloop.",
        kind: "traceloop.span.kind",
        metadata: "traceloop.association.properties.",
        input: "traceloop.entity.input",
        output: "traceloop.entity.output",
        capture: "set TRACELOOP_TRACE_CONTENT=true",
    },
    Vocabulary {
        name: "GenAI",
        mark: "gen_ai.",
        kind: "gen_ai.operation.name",
        metadata: "metadata",
        input: "gen_ai.tool.call.arguments",
        output: "gen_ai.tool.call.result",
        capture: "set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and \
                  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or with \
                  OpenLLMetry TRACELOOP_TRACE_CONTENT=true",
    },
];

/// The words for each kind of call, in any vocabulary.
const CALLS: [(CallKind, &str); 4] = [
    (
        CallKind::Model,
        "llm generation chat completion text_completion generate_content",
    ),
    (CallKind::Embedding, "embedding embeddings"),
    (CallKind::Search, "retriever retrieval"),
    (CallKind::Command, "tool execute_tool"),
];

/// One run of a LangGraph node.
#[derive(Debug, PartialEq)]
pub struct Task {
    pub node: String,
    /// The nodes of one step run side by side.
    pub step: i64,
    /// The task's place and id, such as `outer:ID|inner:ID`; empty where that is not known.
    pub namespace: String,
    /// Whether it was sent an input of its own, in place of the state.
    pub is_sent: bool,
}

impl Span {
    pub fn vocabulary(&self) -> Option<&'static Vocabulary> {
        let has = |mark| self.attributes.keys().any(|name| name.starts_with(mark));
        VOCABULARIES.iter().find(|vocabulary| has(vocabulary.mark))
    }

    /// What kind of call it is, if it is one.
    pub fn call_kind(&self) -> Option<CallKind> {
        let names = [
            self.vocabulary()?.kind,
            "gen_ai.operation.name",
            "llm.request.type",
        ];
        let Some(word) = self.text(&names) else {
            return self.get("gen_ai.request.model").map(|_| CallKind::Model);
        };
        let is_among = |words: &str| words.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        Some(CALLS.iter().find(|(_, words)| is_among(words))?.0)
    }

    /// The task that it is, or is a part of.
    pub fn task(&self) -> Option<Task> {
        let place = self.vocabulary()?.metadata;
        let whole = self.json(place);
        let metadata = |name: &str| match &whole {
            Some(whole) => whole.get(name).cloned(),
            None => self.get(&format!("{place}{name}")).map(parsed),
        };
        let text = |name| Some(metadata(name)?.as_str()?.to_owned());
        Some(Task {
            node: text("langgraph_node")?,
            step: number(&metadata("langgraph_step")?)? as i64,
            namespace: text("langgraph_checkpoint_ns").unwrap_or_default(),
            is_sent: metadata("langgraph_path").is_some_and(|path| path[0] == "__pregel_push"),
        })
    }

    /// The conversation or the thread that it belongs to.
    pub fn session(&self) -> Option<&str> {
        self.text(&[
            "session.id",
            "gen_ai.conversation.id",
            "langsmith.metadata.thread_id",
            "langfuse.observation.metadata.thread_id",
            "traceloop.association.properties.thread_id",
        ])
    }

    pub fn input(&self) -> Option<Value> {
        self.content(self.vocabulary()?.input, "inputs")
    }

    pub fn output(&self) -> Option<Value> {
        self.content(self.vocabulary()?.output, "outputs")
    }

    /// OpenLLMetry has the content under `wrapper`, beside the arguments of its callback.
    fn content(&self, attribute: &str, wrapper: &str) -> Option<Value> {
        let mut content = self.json(attribute)?;
        if content.get("kwargs").is_some() && content.get(wrapper).is_some() {
            content = content[wrapper].take();
        }
        let is_empty = content.is_null() || content.as_object().is_some_and(|it| it.is_empty());
        (!is_empty).then_some(content)
    }
}
