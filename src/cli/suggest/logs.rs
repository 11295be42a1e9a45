//! Reads the files of `--audit-log`, and says what in them could not be read.

use std::path::Path;

use anyhow::{Context as _, bail, ensure};

use super::Args;
use crate::{
    cli::{
        manifest,
        output::{self, counted},
    },
    diagnose::suggest::{
        Survey,
        audit::{self, Event, Reading},
    },
};

pub(super) fn read(args: &Args, survey: &mut Survey, gaps: &mut Vec<String>) -> anyhow::Result<()> {
    let namespace = args.only_namespace();
    let (mut in_scope, mut writes, mut answers) = (0_u64, 0_u64, 0_u64);
    let mut visit = |event: &Event| {
        if namespace.is_none() || namespace == event.namespace() {
            in_scope += 1;
            writes += u64::from(event.is_update());
            answers += u64::from(event.has_answer());
            survey.add_event(event, args.field_manager.as_deref());
        }
    };
    let mut are_all_blank = true;
    for path in &args.audit_log {
        let reading = audit::read(manifest::open(path)?, &mut visit);
        are_all_blank &= reading.is_blank;
        report(path, reading, gaps)?;
    }
    if are_all_blank {
        bail!("the log is empty, as a failed export leaves it");
    }
    if let Some(namespace) = namespace.filter(|_| in_scope == 0) {
        bail!("the log has no event in the namespace {namespace}");
    }
    if writes > 0 && answers == 0 {
        bail!(
            "no event has a responseStatus; log the stage ResponseComplete, and export whole events"
        );
    }
    Ok(())
}

fn report(path: &Path, reading: Reading, gaps: &mut Vec<String>) -> anyhow::Result<()> {
    let file = manifest::name_of(path);
    if reading.events == 0 {
        // An audit event quotes the same message as a client's log does.
        if let Some(line) = reading
            .first_conflict_line
            .filter(|_| !reading.mentions_events)
        {
            bail!(
                "{file}:{line}: this is a client's own log, not the API server's audit log; give it to --error"
            );
        }
        if let Some(error) = reading.interruption {
            return Err(error).context(format!("cannot read {file}"));
        }
        let others = [
            reading.first_unreadable_line,
            reading.first_remark_line,
            reading.unfinished_line,
        ];
        if let Some(line) = others.into_iter().flatten().min() {
            ensure!(
                !reading.mentions_events,
                "{file}:{line}: this has audit events, but they are cut, changed or wrapped in an unknown way; give each as the API server wrote it, as `jq -c .MEMBER` or `logcli -o raw` does"
            );
            bail!(
                "{file}:{line}: this is no audit event; the log must be the API server's JSON or an export from EKS, GKE, AKS, Loki or Elasticsearch, as UTF-8 or as UTF-16 with a byte order mark"
            );
        }
        output::warning(format_args!("{file} holds no events"));
    }
    if let Some(error) = reading.interruption {
        gaps.push(format!("{file} breaks off: {error}"));
    }
    if let Some(line) = reading.first_unreadable_line {
        let skipped = counted(reading.unreadable, "record");
        gaps.push(format!(
            "{file}:{line}: this is no audit event; skipped {skipped} in all"
        ));
    }
    if reading.has_more_pages {
        gaps.push(format!(
            "{file} has a nextToken or fewer hits than its total, so it is only part of an export"
        ));
    }
    if let Some(line) = reading.first_remark_line {
        output::warning(format_args!(
            "{file}:{line}: passed over text that is no JSON"
        ));
    }
    if let Some(line) = reading.unfinished_line {
        output::warning(format_args!(
            "{file}:{line}: the last line is unfinished, as in a log that is being written"
        ));
    }
    let events = counted(reading.events, "event");
    output::progress(format_args!("Read {events} from {file}."));
    Ok(())
}
