//! Tests of `wcet host`, `libwcet` and `wcet doctor`.

mod constructed_records;
mod doctor;
mod files;
mod graphs;
mod markers;
mod native;
mod perf_script;
mod samples;

use serde_json::Value;

/// The segment of a JSON report between the markers with these names.
#[track_caller]
fn segment<'a>(report: &'a Value, from: &str, to: &str) -> &'a Value {
    let mut all = report["segments"].as_array().unwrap().iter();
    all.find(|own| own["from"]["name"] == from && own["to"]["name"] == to).unwrap_or_else(|| panic!("{report:#}"))
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no whole number"))
}
