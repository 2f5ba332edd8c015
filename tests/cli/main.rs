//! Drives the real executable, each test in a home and a working folder of its own.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commands;
mod examples;
mod extractive;
mod mock;
mod model;
mod real_servers;
mod sandbox;
mod suspension;
#[cfg(unix)]
mod terminal;
mod web;
