//! Runs the library and both binaries through the real SDK clients, against servers on loopback.
//! The files form one binary, as each would take long to link.

#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail the test that called them")]

mod aws_errors;
mod bulk_put;
mod changes;
mod chaos;
mod chaos_changes;
mod chaos_mirrors;
mod chaos_modes;
mod clocks;
mod codes;
mod command;
mod comparing;
mod damaged_files;
mod diffing;
mod erasing;
mod events;
mod exports;
mod faults;
mod function;
mod large_values;
mod late_writes;
mod layers;
mod ledger_commands;
mod ledger_format;
mod loading;
mod local_command;
mod local_s3;
mod long_keys;
mod manners;
mod markers;
mod mending;
mod mirror_order;
mod mirroring;
mod modes;
mod orphans;
mod planning;
mod public_api;
mod replacing;
mod resuming;
mod routes;
mod shaping;
mod signing;
mod sizes;
mod sources;
mod stretches;
mod summaries;
mod support;
mod table_arns;
mod together;
mod undoing;
mod uploads;
mod workers;
mod writing_back;
