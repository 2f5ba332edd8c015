//! Drives the real executable, each test in a home and a working folder of its own.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod budgets;
mod commands;
mod compare;
mod crashes;
#[cfg(unix)]
mod cursor;
mod diff;
mod doctor;
mod examples;
mod export;
mod extractive;
mod faults;
#[cfg(unix)]
mod formats;
#[cfg(unix)]
mod held_calls;
#[cfg(unix)]
mod hooks;
mod hostile;
#[cfg(unix)]
mod kinds;
mod langgraph;
mod layouts;
#[cfg(unix)]
mod limits;
mod mock;
mod model;
#[cfg(unix)]
mod postgres;
#[cfg(unix)]
mod privacy;
mod properties;
#[cfg(unix)]
mod python;
mod real_servers;
#[cfg(unix)]
mod record;
mod replay;
mod sandbox;
#[cfg(unix)]
mod saved_states;
mod states;
mod suspension;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod traces;
#[cfg(unix)]
mod trial;
mod trust;
mod tune;
mod verify;
mod web;
mod wire;
