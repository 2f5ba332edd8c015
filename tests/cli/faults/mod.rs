//! What goes wrong between a loop and real servers, kind by kind, and what must come of each.

mod envelopes;
mod refusals;
mod reports;
mod sections;
mod sources;
mod streams;
mod vendors;
mod verdicts;

const ONE_ROUND: [&str; 2] = ["stop.max_rounds=1", "stop.streak=1"];
