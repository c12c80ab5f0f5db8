//! Picks the first cause among all that was seen, and words it.

use super::advice::Clue;
use super::quote::{clean, clip};
use super::rules::{Advice, Kind, RULES};
use super::scan::{Line, Role, Seen, Sighting, Trace};
use super::{Case, Diagnosis, Quote};
use crate::app::{AppStatus, State};
use crate::{Redactor, pattern};

#[derive(Clone, Copy)]
enum Cause<'a> {
    Known(&'a Sighting),
    /// An exception that no rule knows.
    Thrown(&'a Trace),
}

struct Judge<'a> {
    seen: &'a Seen,
    case: &'a Case<'a>,
    redactor: Redactor,
}

pub fn judge(seen: &Seen, case: &Case) -> Diagnosis {
    let redactor = case.conf.map(Redactor::new).unwrap_or_default();
    Judge { seen, case, redactor }.diagnosis()
}

fn kind(sighting: &Sighting) -> Kind {
    RULES[sighting.rule].kind
}

impl<'a> Judge<'a> {
    fn diagnosis(&self) -> Diagnosis {
        let Seen { succeeded, facts, .. } = self.seen;
        if !self.state().map_or(*succeeded, |state| state == State::Succeeded) {
            return self.failure();
        }
        // A saved log may hold the driver's output beside YARN's.
        let has_ending = self.case.status.is_none() && self.fatal().is_some();
        match facts.is_yarn_client || self.case.status.is_some_and(AppStatus::hides_result) {
            true if has_ending => self.failure(),
            true => self.without_driver(),
            false => Diagnosis::new("succeeded", "the application succeeded"),
        }
    }

    fn state(&self) -> Option<State> {
        self.case.status.map(|status| status.state)
    }

    /// The job may have outlived whatever its executors' logs show.
    fn without_driver(&self) -> Diagnosis {
        let mut diagnosis = Diagnosis {
            is_certain: false,
            fix: Some("save the driver's output, and give it to `ferro why FILE`".into()),
            ..Diagnosis::new(
                "client-mode",
                "only the driver knows how this job ended: the cluster counts it as a success \
                 whenever the driver leaves",
            )
        };
        if let Some(found) = self.without_fatal().and_then(|cause| self.word(cause, None)) {
            let fix = found.fix.map(|fix| format!("; if that ended it, {fix}")).unwrap_or_default();
            diagnosis.notes.push(format!("the cluster's logs show that {}{fix}", found.cause));
            diagnosis.evidence = found.evidence;
        }
        diagnosis
    }

    fn failure(&self) -> Diagnosis {
        let state = self.state();
        let fatal = self.fatal();
        let driver_kill = self.best(|it| kind(it) == Kind::Kill && it.role == Role::Driver);
        let found = driver_kill.map(Cause::Known).or_else(|| match fatal {
            Some(fatal) => Some(fatal.best().map_or(Cause::Thrown(fatal), |it| self.behind(it))),
            None => self.without_fatal(),
        });
        // What a driver logs after it was told to stop is no cause.
        let found = found.filter(|_| state != Some(State::Killed) || driver_kill.is_some());
        let worded = found.and_then(|cause| Some((cause, self.word(cause, fatal)?)));
        let Some((cause, mut diagnosis)) = worded else { return self.unknown() };
        let is_running = state == Some(State::Running);
        diagnosis.is_certain = match cause {
            Cause::Known(it) if fatal.is_none() || driver_kill.is_some() => match kind(it) {
                Kind::Obstacle => true,
                Kind::Wait => self.seen.facts.shows_tasks,
                Kind::Error => false,
                _ => !is_running,
            },
            Cause::Thrown(trace) if !fatal.is_some_and(|it| std::ptr::eq(it, trace)) => false,
            _ => !is_running && fatal.is_some_and(|it| !self.was_outlived(it)),
        };
        diagnosis.notes = self.notes(diagnosis.rule);
        diagnosis
    }

    fn attempts(&self) -> u64 {
        let told = self.case.status.and_then(|it| it.details.get("attempt")?.parse().ok());
        self.seen.facts.attempts.max(told.unwrap_or(0))
    }

    fn fatal(&self) -> Option<&'a Trace> {
        let Seen { fatal, repeat, sequel, .. } = self.seen;
        let is_last = |it: &&Trace| fatal.as_ref().is_none_or(|other| it.number() > other.number());
        let own_fault = repeat.as_ref().filter(|it| self.attempts() < 2 && is_last(it));
        // A traceback that the job outlived yields to any other ending.
        let ending = fatal.as_ref().filter(|it| !self.was_outlived(it));
        own_fault.or(ending).or(repeat.as_ref()).or(sequel.as_ref()).or(fatal.as_ref())
    }

    fn was_outlived(&self, trace: &Trace) -> bool {
        trace.may_be_caught && self.seen.progress > trace.number() && self.attempts() < 2
    }

    fn best(&self, fits: impl Fn(&Sighting) -> bool) -> Option<&'a Sighting> {
        self.seen.sightings.iter().filter(|it| fits(it)).min_by_key(|it| it.rule)
    }

    /// What an echo is the echo of.
    fn behind(&self, sighting: &'a Sighting) -> Cause<'a> {
        let death = || self.best(|it| matches!(kind(it), Kind::Kill | Kind::Crash));
        let found = match kind(sighting) {
            Kind::Echo => death().map(Cause::Known),
            Kind::Sequel => {
                let recent =
                    |it: &Sighting| it.last > self.seen.progress && it.rule < sighting.rule;
                let known = death().or_else(|| self.best(recent));
                known.map(Cause::Known).or_else(|| self.recently_logged())
            }
            _ => None,
        };
        found.unwrap_or(Cause::Known(sighting))
    }

    /// With no ending on record, only what came after the last finished work counts.
    fn without_fatal(&self) -> Option<Cause<'a>> {
        let recent = self.best(|it| it.last > self.seen.progress && !self.may_be_over(it));
        recent.map(|it| self.behind(it)).or_else(|| self.recently_logged())
    }

    /// Where the log shows no tasks, a wait counts only while it is the driver's last word.
    fn may_be_over(&self, sighting: &Sighting) -> bool {
        let Seen { facts, latest, .. } = self.seen;
        let has_ended = self.state().is_some_and(State::is_final);
        kind(sighting) == Kind::Wait
            && !facts.shows_tasks
            && (facts.ran_task || has_ended || *latest > sighting.last)
    }

    fn recently_logged(&self) -> Option<Cause<'a>> {
        let trace = self.seen.logged.as_ref().filter(|it| it.number() > self.seen.progress);
        trace.filter(|it| !it.is_warning).map(Cause::Thrown)
    }

    /// `None` for a sign that tells only that the job ended.
    fn word(&self, cause: Cause, fatal: Option<&Trace>) -> Option<Diagnosis> {
        match cause {
            Cause::Known(sighting) => {
                let (cause, fix) = self.advise(sighting);
                let own = fatal.filter(|it| it.best().is_some_and(|it| it.rule == sighting.rule));
                let root = own.and_then(Trace::root).filter(|_| kind(sighting).is_echo());
                let frame = own.and_then(|trace| trace.frame.as_ref());
                let evidence =
                    self.quotes([Some(&sighting.line), root, frame].into_iter().flatten());
                let diagnosis = Diagnosis::new(RULES[sighting.rule].name, &cause);
                let fix = Some(fix).filter(|fix| !fix.is_empty());
                (!cause.is_empty()).then_some(Diagnosis { evidence, fix, ..diagnosis })
            }
            Cause::Thrown(trace) => {
                let root = clean(&trace.root()?.text, &self.redactor);
                let named = pattern(r"\b([A-Z]\w*(?:Exception|Error))\b|^([\w.]+)(?::|$)");
                let name = named.captures(&root).and_then(|it| it.get(1).or(it.get(2)));
                let name = name
                    .and_then(|name| name.as_str().rsplit('.').next())
                    .unwrap_or("an exception");
                let lines = [trace.root(), trace.frame.as_ref(), trace.outer.as_ref()];
                let evidence = self.quotes(lines.into_iter().flatten());
                let cause = format!("the job threw {}", clip(name, 0));
                Some(Diagnosis { evidence, ..Diagnosis::new("exception", &cause) })
            }
        }
    }

    fn advise(&self, sighting: &Sighting) -> (String, String) {
        let facts = &self.seen.facts;
        let role = if facts.is_local { Role::Driver } else { sighting.role };
        let text = &clean(&sighting.line.text, &self.redactor);
        let clue = Clue { text, role, facts, case: self.case };
        let (cause, fix) = match RULES[sighting.rule].advice {
            Advice::Text(cause, fix) => (cause.into(), fix.into()),
            Advice::WorkedOut(work_out) => work_out(&clue),
        };
        let fill = |text: String| text.replace("{who}", clue.who()).replace("{side}", clue.side());
        (fill(cause), fill(fix))
    }

    fn notes(&self, chosen: &str) -> Vec<String> {
        let deaths = self.seen.sightings.iter().filter(|it| {
            matches!(kind(it), Kind::Kill | Kind::Crash) && RULES[it.rule].name != chosen
        });
        let mut notes =
            Vec::from_iter(deaths.take(2).map(|it| format!("also, {}", self.advise(it).0)));
        if let count @ 2.. = self.attempts() {
            notes.push(format!(
                "YARN started the job {count} times. If it is not safe to repeat, set \
                 spark.yarn.maxAppAttempts=1"
            ));
        }
        notes
    }

    fn unknown(&self) -> Diagnosis {
        let (state, reason) = self.case.status.map(|it| (it.state, it.reason.as_ref())).unzip();
        let told = reason.flatten().map(|reason| Quote {
            source: Some("cluster".into()),
            line: None,
            text: clip(&clean(reason.as_bytes(), &self.redactor), 0),
        });
        let (rule, cause) = match state {
            Some(State::Pending) => ("pending", "the driver has not started yet"),
            Some(State::Killed) => ("stopped", "someone stopped the application"),
            Some(State::Running) => {
                ("running", "the application is running, and shows no known fault")
            }
            Some(_) => ("unknown", "ferro cannot tell why; these lines are the likeliest"),
            None => ("unknown", "ferro sees no cause of a failure; these lines are the likeliest"),
        };
        let Seen { errors, logged, tail, .. } = self.seen;
        let mut lines = Vec::from_iter(errors.iter().chain(logged.iter().filter_map(Trace::root)));
        lines.extend(tail.iter().filter(|line| line.number > 0));
        lines.retain(|line| line.source != b"cluster" && !matches!(rule, "pending" | "stopped"));
        lines.sort_by_key(|line| line.number);
        let evidence = Vec::from_iter(told.into_iter().chain(self.quotes(lines)));
        let cause = if rule == "unknown" && evidence.is_empty() {
            "there is nothing in the log"
        } else {
            cause
        };
        Diagnosis {
            evidence,
            notes: self.notes(rule),
            is_certain: rule != "unknown",
            ..Diagnosis::new(rule, cause)
        }
    }

    fn quotes<'l>(&self, lines: impl IntoIterator<Item = &'l Line>) -> Vec<Quote> {
        let quote = |line: &Line| Quote {
            source: Some(clean(&line.source, &self.redactor)).filter(|it| !it.is_empty()),
            // A cluster's logs are several, run together.
            line: self.case.status.is_none().then_some(line.number),
            text: clip(&clean(&line.text, &self.redactor), line.at),
        };
        let mut lines = Vec::from_iter(lines);
        lines.dedup_by_key(|line| line.number);
        lines.into_iter().map(quote).collect()
    }
}
