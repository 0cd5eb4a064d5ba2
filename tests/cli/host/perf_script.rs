//! Decoded samples against `perf script`, field by field.

use super::native::{App, has, perf_can_record, perf_obstacle};
use crate::support::{self, has_program};
use itertools::Itertools;
use std::process::Command;
use wcet::doctor::Capability;
use wcet::host::perf::{self, Body, Record, Registers, Sample, Weight};

const STEPS: &str = "mark a touch 200 spin 20 sleep 1 mark b";

fn perf(app: &App, arguments: &str) -> String {
    support::run(Command::new("perf").current_dir(app.scratch.path("")).args(arguments.split(' ')), b"").exits(0).stdout
}

fn records(app: &App, file: &str) -> Vec<Record> {
    let mut all = Vec::new();
    perf::decode(&std::fs::read(app.scratch.path(file)).unwrap()[..], |record| all.push(record)).unwrap();
    all
}

/// As C's `%#x`.
fn hex(number: u64) -> String {
    if number == 0 { "0".into() } else { format!("{number:#x}") }
}

/// The lines that `perf script -D` prints for a sample, as `dumped` normalises them.
fn lines(own: &Sample, period: u64) -> Vec<String> {
    let (thread, cpu) = (own.thread.unwrap(), own.cpu.map_or(String::new(), |cpu| format!("{cpu} ")));
    let (mode, ip, address) = (if own.is_in_kernel { 1 } else { 2 }, own.ip.unwrap(), own.address.unwrap_or(0));
    let (time, period) = (own.time.unwrap(), own.period.unwrap_or(period));
    let (pid, tid, ip, address) = (thread.pid, thread.tid, hex(ip), hex(address));
    let mut lines = vec![format!("{cpu}{time} mode {mode}: {pid}/{tid}: {ip} period: {period} addr: {address}")];
    if let Some(chain) = &own.call_chain {
        lines.push(format!("FP chain: nr:{}", chain.len()));
        lines.extend(chain.iter().enumerate().map(|(index, address)| format!("{index}: {address:016x}")));
    }
    let registers = |own: &Registers| own.values.iter().map(|value| format!("register 0x{value:016x}")).collect_vec();
    lines.extend([&own.user_registers, &own.interrupt_registers].into_iter().flatten().flat_map(registers));
    lines.extend(own.user_stack.as_ref().map(|stack| format!("ustack: size {}", stack.len())));
    lines.extend(own.weight.map(|weight| match weight {
        Weight::Whole(whole) => format!("weight: {whole}"),
        Weight::Parts(first, second, third) => format!("weight: {first},0x{second:x},0x{third:x}"),
    }));
    lines.extend(own.data_source.map(|source| format!("data_src: 0x{source:x}")));
    lines.extend(own.physical_address.map(|address| format!("phys_addr: 0x{address:x}")));
    for (name, size) in [("data", own.data_page_size), ("code", own.code_page_size)] {
        let unit = |size: u64| [(30, 'G'), (20, 'M'), (10, 'K')].into_iter().find(|(shift, _)| size >> shift > 0);
        let words =
            size.map(|size| unit(size).map_or("N/A".into(), |(shift, unit)| format!("{}{unit}", size >> shift)));
        lines.extend(words.map(|words| format!("{name} page size: {words}")));
    }
    lines.extend(own.transaction.map(|transaction| format!("transaction: {transaction:x}")));
    for value in own.read.iter().flat_map(|read| &read.values) {
        let lost = value.lost.map_or(String::new(), |lost| format!(", lost {lost}"));
        lines.push(format!("id {:016x}, value {:016x}{lost}", value.id.unwrap(), value.value));
    }
    lines
}

/// Each sample of a dump, without the lines that hold no field of it.
fn dumped(dump: &str) -> Vec<Vec<String>> {
    let head = regex::Regex::new(r"^(.*) 0x\w+ \[0x\w+\]: PERF_RECORD_SAMPLE\(IP, 0x\w*(\w)\)(.*)").unwrap();
    let register = regex::Regex::new(r"^\.{4} \w+ +(0x\w{16})$").unwrap();
    let field =
        r"^ ?\.+ +((?:FP chain|\d+|weight|data_src|phys_addr|\w+ page size|transaction): .*|ustack: size \d+|id .*)";
    let (field, mut samples) = (regex::Regex::new(field).unwrap(), Vec::<Vec<String>>::new());
    for line in dump.lines().filter(|line| !line.starts_with(".  ")) {
        if let Some(parts) = head.captures(line) {
            samples.push(vec![format!("{} mode {}{}", &parts[1], &parts[2], &parts[3])]);
        } else if let Some(sample) = samples.last_mut() {
            sample.extend(register.captures(line).map(|parts| format!("register {}", &parts[1])));
            sample.extend(field.captures(line).map(|parts| parts[1].trim().to_owned()));
        }
    }
    samples
}

/// Compares every sample of a file, and returns one of them.
#[track_caller]
fn compare(app: &App, file: &str, period: u64) -> Sample {
    let sample = |record: Record| if let Body::Sample(sample) = record.body { Some(*sample) } else { None };
    let mut samples = records(app, file).into_iter().filter_map(sample).collect_vec();
    let theirs = dumped(&perf(app, &format!("script -D -G -i {file}")));
    assert_eq!(samples.len(), theirs.len());
    let ours = samples.iter().map(|sample| lines(sample, period));
    ours.sorted().zip(theirs.into_iter().sorted()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    println!("{file}: {} samples are equal", samples.len());
    samples.pop().expect("the file has no sample")
}

/// The application, once perf has recorded it with these options.
fn recorded(options: &str) -> Option<App> {
    let options = format!("-k mono -c 500000 {options}");
    let app = App::new().filter(|_| perf_can_record(&options))?;
    perf(&app, &format!("record -q -N --no-bpf-event {options} ./app {STEPS}"));
    Some(app)
}

#[test]
fn what_the_hardware_cannot_record_is_told_from_a_mistake() {
    if !perf_can_record("-e cpu-clock") {
        return;
    }
    // No software event has a branch stack.
    assert!(perf_obstacle("-e cpu-clock -b").is_some());
    assert!(std::panic::catch_unwind(|| perf_obstacle("--no-such-option")).is_err());
}

#[test]
fn counters_with_call_chains_weights_and_raw_data() {
    let Some(app) = recorded("-o group -e {cpu-clock,page-faults}:S -g -W -R -d") else { return };
    let last = compare(&app, "group", 500_000);
    assert!(last.read.unwrap().values.len() == 2 && last.call_chain.is_some());
    assert!(last.raw.is_some() && last.weight.is_some());
}

#[test]
fn registers_stacks_and_addresses_of_two_events() {
    let physical = if rustix::process::geteuid().is_root() { " --phys-data" } else { "" };
    let options = "-o two -e cpu-clock -e page-faults -P --sample-cpu -d --data-page-size --code-page-size";
    let Some(app) = recorded(&format!("{options} --call-graph dwarf,256 --intr-regs=sp{physical}")) else { return };
    let last = compare(&app, "two", 0);
    assert!(last.user_stack.is_some() && last.interrupt_registers.is_some() && last.code_page_size.is_some());
    assert_eq!(last.physical_address.is_some(), !physical.is_empty());
}

#[test]
fn the_samples_and_switches_of_wcets_own_file() {
    let Some(app) = App::new().filter(|_| has(Capability::Sampling) && has_program("perf")) else { return };
    let report = app.host("--json --sample --out kept", STEPS).exits(0).json();
    compare(&app, "kept/run1.perf.data", super::number(&report["explanation"]["period_ns"]));
    let line = |record: Record| {
        let state = match record.body {
            Body::SwitchIn => "IN",
            Body::SwitchOut { preempted } => ["OUT", "OUT preempt"][usize::from(preempted)],
            _ => return None,
        };
        let (tid, time) = (record.thread?.tid, record.time?);
        Some(format!("{tid} {}.{:09}: PERF_RECORD_SWITCH {state}", time / 1_000_000_000, time % 1_000_000_000))
    };
    let ours = records(&app, "kept/run1.perf.data").into_iter().filter_map(line).sorted().collect_vec();
    let script = perf(&app, "script --ns --show-switch-events -F tid,time -i kept/run1.perf.data");
    let theirs = script.lines().filter(|line| line.contains("SWITCH")).map(|line| line.split_whitespace().join(" "));
    assert!(!ours.is_empty());
    assert_eq!(ours, theirs.sorted().collect_vec());
}

#[test]
fn perfs_pipe_format() {
    let Some(app) = App::new().filter(|_| perf_can_record("-k mono -e cpu-clock -g")) else { return };
    let line = format!("perf record -q -N --no-bpf-event -k mono -c 500000 -e cpu-clock -g -o - ./app {STEPS} >pipe");
    support::run(Command::new("sh").current_dir(app.scratch.path("")).args(["-c", &line]), b"").exits(0);
    assert!(compare(&app, "pipe", 500_000).call_chain.is_some());
}
