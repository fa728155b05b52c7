//! Tests of the real binary, with real processes and a real store. One crate, since each costs a link.
//!
//! With INFILL_TEST_STORE=postgres, each project gets a PostgreSQL server in place of SQLite, which
//! makes these the conformance suite of both stores.

#![cfg(feature = "engine")]

mod access;
mod airflow;
mod api;
mod bad_input;
mod chaos;
mod commands;
mod compatibility;
mod configuration;
mod controls;
mod dbt;
mod faults;
mod fleet;
mod guards;
mod http;
mod input_limits;
mod kubernetes;
mod limits;
mod manual;
mod ordering;
mod params;
mod pipes;
mod plans;
mod postgres;
mod proxy;
mod recovery;
mod scans;
mod secrets;
mod servers;
mod sql;
mod statuses;
mod support;
mod terminal;
mod upkeep;
mod weather;
mod web;
mod webhooks;
