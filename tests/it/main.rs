//! Tests of the real binary, with real processes and a real store. They are modules of one crate,
//! because each further test crate would have to be linked on its own.
//!
//! `support` has what the tests are written with, and `servers` starts the other programs that some
//! of them need. Every other module tests one subject.
//!
//! With `INFILL_TEST_STORE=postgres`, each project gets a PostgreSQL server in place of SQLite, so
//! the same tests show that both stores behave alike.
//!
//! The tests must pass on a busy machine. They keep a run going with a `hold` file and never with a
//! sleep, they wait for what happens in the background with `until`, and they give a short timeout
//! only to work that is meant to overrun it.

#![cfg(feature = "engine")]

mod access;
mod airflow;
mod api;
mod attention;
mod bad_input;
mod calendars;
mod chaos;
mod commands;
mod compatibility;
mod configuration;
mod controls;
mod dbt;
mod doctor;
mod edits;
mod expiry;
mod extremes;
mod faults;
mod fleet;
mod guards;
mod hours;
mod http;
mod init;
mod input_limits;
mod key_axes;
mod kubernetes;
mod lifecycle;
mod limits;
mod manual;
mod mappings;
mod object_stores;
mod ordering;
mod outside;
mod params;
mod periods;
mod pipes;
mod plans;
mod postgres;
mod proxy;
mod recovery;
mod scan_rules;
mod scans;
mod secrets;
mod selecting;
mod servers;
mod snapshots;
mod sql;
mod staging;
mod statuses;
mod support;
mod terminal;
mod upkeep;
mod weather;
mod web;
mod webhooks;
