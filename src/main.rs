//! A terminal workbench for debugging LLM loops. ARCHITECTURE.md is the map of the code.

mod cli;
mod compare;
mod config;
mod doctor;
mod engine;
mod export;
mod file;
mod infer;
mod isolate;
mod launch;
mod listen;
mod loops;
mod record;
mod render;
mod replay;
mod run;
mod services;
mod signal;
mod sources;
mod store;
#[cfg(test)]
mod testing;
mod text;
mod trial;
mod tui;
mod wire;

/// Reading a run is mostly making small values, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    cli::main()
}
