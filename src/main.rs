//! A terminal workbench for debugging LLM loops. ARCHITECTURE.md is the map of the code.

mod analysis;
mod cli;
mod config;
mod engine;
mod file;
mod import;
mod isolate;
mod loops;
mod ops;
mod run;
mod services;
mod store;
#[cfg(test)]
mod testing;
mod text;
mod tui;
mod wire;

fn main() {
    cli::main()
}
