//! The one integration-test binary. Each test has a private Postgres of its own and talks to a real server.

mod accounts;
mod adjudication;
mod assignment;
mod backup;
mod blindness;
mod conformance;
mod exports;
mod imports;
mod labelling;
mod leaks;
mod lifecycle;
mod mail;
mod openreview_client;
mod openreview_import;
mod openreview_server;
mod releases;
mod resegment;
mod runs;
mod samples;
mod site;
mod study;
