//! Tests of the real binary, with real processes and a real store. One crate, since each costs a link.

#![cfg(feature = "engine")]

mod bad_input;
mod chaos;
mod commands;
mod configuration;
mod controls;
mod faults;
mod guards;
mod limits;
mod manual;
mod ordering;
mod plans;
mod recovery;
mod statuses;
mod support;
mod upkeep;
mod weather;
mod web;
