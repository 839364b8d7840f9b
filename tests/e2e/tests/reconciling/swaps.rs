//! A swap cannot hurt: shadow, hold, probation and saved versions, on a real API server.

mod chunks;
mod endurance;
mod fixture;
mod lost_records;
mod probation;
mod registry;
mod shadow;
