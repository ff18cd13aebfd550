//! Handles one event, with no knowledge of what delivered it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};

use super::announce::{announce, publish_outbox};
use super::answer::{Answer, NOT_STARTED, Retry};
use super::event::{self, Message, Notice};
use super::folder::Folder;
use super::route::{Route, Router};
use super::steps::{Direction, LoadAddress, NextStep, Step};
use super::sweep::sweep;
use super::waiting::{note_waiting, sweep_waiting};
use crate::aws::Clients;
use crate::error::{Error, FailureCode, Result};
use crate::load::{Announcer, AttemptResult, Caller, Input, Ledger, Load, Name, Next};
use crate::read::{S3Object, Source};
use crate::report::{Report, Status};
use crate::settings::{Rule, Rules, Settings};

/// A step stops by this time, as Step Functions is only known to wait for invocations of up to 15 minutes.
const LONGEST_STEP: Duration = Duration::from_secs(14 * 60);

/// The event handler that the Lambda function and `riffle local` share.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let mut local = riffle::local::Local::start(([127, 0, 0, 1], 0).into()).await?;
/// # local.create_table("messages", "pk:S,sk:S").await?;
/// # let config = riffle::local::sdk_config(&local.endpoint()).await;
/// # let s3 = aws_sdk_s3::Client::new(&config);
/// # s3.put_object().bucket("uploads").key("a.csv").body(b"pk,sk\na,1".to_vec().into()).send().await?;
/// # let event = local.next_upload().await.ok_or("no event")?;
/// use riffle::{Clients, Settings, lambda::Function};
///
/// let function = Function::new(Clients::new(&config), Settings::for_table("messages"), None);
/// let answer = function.handle(event, None).await?;
/// assert!(answer.loads[0].records.written == 1 && !answer.needs_retry());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Function {
    clients: Clients,
    defaults: Settings,
    rules: Option<Source>,
    state_machine: Option<String>,
    event_bus: Option<String>,
    prefix: String,
}

impl Function {
    /// A rule that matches an object's key overrides `defaults`. The rules are read for each event.
    pub fn new(clients: Clients, defaults: Settings, rules: Option<Source>) -> Self {
        Self { clients, defaults, rules, state_machine: None, event_bus: None, prefix: String::new() }
    }

    /// Hands to the state machine with this ARN the loads that outlast their first invocation.
    #[must_use]
    pub fn state_machine(self, arn: Option<String>) -> Self {
        Self { state_machine: arn, ..self }
    }

    /// Publishes each load's end to the EventBridge bus of this name.
    #[must_use]
    pub fn event_bus(self, name: Option<String>) -> Self {
        Self { event_bus: name, ..self }
    }

    /// Ignores the objects whose keys lack this prefix, as a queue or a topic may carry the events of a whole
    /// bucket.
    #[must_use]
    pub fn prefix(self, prefix: Option<String>) -> Self {
        Self { prefix: prefix.unwrap_or_default(), ..self }
    }

    /// Takes an S3 event, by any route, or one from the state machine. An error means that no load was touched.
    pub async fn handle(&self, event: Value, deadline: Option<Instant>) -> Result<Answer, Error> {
        let event = event::without_failure_record(event);
        Ok(match event::messages(&event) {
            Some(messages) => self.take_messages(messages, deadline).await,
            None if event.get("riffle").is_some() => self.take_step(event, deadline).await?,
            None => self.load_objects(event::notices(&event)?, deadline).await?,
        })
    }

    /// Announces the ends of loads with this work bucket.
    async fn announce(&self, ended: &[Report], work_bucket: Option<&str>) {
        let own = work_bucket.and_then(|bucket| Ledger::new(&self.clients, bucket).ok());
        let swept = self.ledger().ok().flatten();
        let announcer = self.announcer();
        // A report with no id is of an event that started no load.
        let ended = ended.iter().filter(|report| !report.id.is_empty());
        join_all(ended.map(|report| announce(&announcer, own.as_ref(), swept.as_ref(), report))).await;
    }

    fn announcer(&self) -> Announcer {
        Announcer { clients: self.clients.clone(), bus: self.event_bus.clone() }
    }

    fn ledger(&self) -> Result<Option<Ledger>> {
        Ledger::of(&self.clients, &self.defaults)
    }

    async fn take_messages(&self, messages: Vec<Message>, deadline: Option<Instant>) -> Answer {
        let mut answers = Vec::new();
        for Message { message_id, body } in messages {
            let loaded = async { self.load_objects(event::notices_in(&body)?, deadline).await };
            let answer = loaded.await.unwrap_or_else(|error| {
                let mut answer = Answer::default();
                let report = Report { source: format!("message {message_id}"), ..Report::default() }.failed(&error);
                answer.retry = Some(Retry { error_type: NOT_STARTED, message: error.to_string() });
                answer.add(AttemptResult::announcing(report));
                answer
            });
            answers.push((message_id, answer));
        }
        Answer::of_batch(answers)
    }

    async fn take_step(&self, event: Value, deadline: Option<Instant>) -> Result<Answer> {
        let step = serde_json::from_value(event);
        let deadline = deadline.map(|deadline| deadline.min(self.clients.clock.instant() + LONGEST_STEP));
        match step
            .map_err(|error| FailureCode::InvalidEvent.because(format!("the event is no step of Riffle's: {error}")))?
        {
            Step::Continue { load } => {
                Ok(self.step(&load, Caller::Step { execution: load.execution.clone() }, deadline).await)
            }
            Step::GiveUp { load, error } => {
                let failure = FailureCode::Abandoned
                    .because(format!("the state machine gave up after {error}; the function's log may say more"));
                Ok(self
                    .step(&load, Caller::Reaper { execution: Some(load.execution.clone()), failure }, deadline)
                    .await)
            }
            Step::Sweep => {
                let Some(ledger) = self.ledger()? else { return Ok(Answer::default()) };
                if let Err(error) = publish_outbox(&self.announcer(), &ledger).await {
                    tracing::error!(%error, "the ends of some loads are still not published");
                }
                if let Err(error) = ledger.release_holds(None).await {
                    tracing::error!(%error, "undo data that has expired is still not deleted");
                }
                let mut answer = sweep(&self.clients, &ledger, deadline).await?;
                if let Err(error) = sweep_waiting(&self.clients, &ledger, deadline, &mut answer).await {
                    let message = format!("the files that wait for a marker could not be checked: {error}");
                    answer.retry = Some(Retry { error_type: NOT_STARTED, message });
                }
                self.announce(&answer.ended, Some(&ledger.bucket.name)).await;
                Ok(answer)
            }
        }
    }

    async fn load_objects(&self, mut notices: Vec<Notice>, deadline: Option<Instant>) -> Result<Answer> {
        for notice in notices.iter_mut().filter(|notice| !notice.object.key.starts_with(&self.prefix)) {
            notice.ignored = Some("the object's key is outside the prefix");
        }
        let rules = self.read_rules(&notices).await?;
        let mut answer = Answer::default();
        for notice in notices {
            let (result, work_bucket) = self.load_object(notice, &rules, deadline).await;
            answer.retry_if_curable(&result.report);
            if let Next::Attempt { execution } = &result.next
                && let Err(why) = self.start_execution(work_bucket.clone(), &result.report.id, execution.clone()).await
            {
                answer.ask_for_retry("Riffle.Unfinished", &result.report, &why.to_string());
            }
            // Announce now, as the invocation may be killed during the next load.
            let announced = answer.ended.len();
            let is_published = result.is_published;
            answer.add(result);
            // If the attempt has published the load's own end, skip it. It is the last in the list.
            let unannounced = announced..answer.ended.len() - usize::from(is_published);
            self.announce(&answer.ended[unannounced], work_bucket.as_deref()).await;
        }
        Ok(answer)
    }

    /// Also gives the work bucket of the object's load.
    async fn load_object(
        &self,
        notice: Notice,
        rules: &Rules,
        deadline: Option<Instant>,
    ) -> (AttemptResult, Option<String>) {
        let Notice { object, upload, ignored } = notice;
        let own_rule = rules.matching(&[&object.key]);
        let route = match ignored {
            Some(why) => Ok(Route::Ignored(why)),
            None => Router { clients: &self.clients, rules, prefix: &self.prefix }.route(&object, own_rule).await,
        };
        let rule = match &route {
            Ok(Route::Folder(_, Folder { rule, .. }) | Route::Rejects(rule)) => Some(*rule),
            _ => own_rule,
        };
        let settings = rule.map(Rule::to_settings).unwrap_or_default().or(self.defaults.clone());
        let work_bucket = settings.work_bucket.clone();
        let source = Source::S3(object.clone());
        let table = settings.table.clone().unwrap_or_default();
        let untouched = Report { source: source.to_string(), table, ..Report::default() };
        let passed_over = |why: String| {
            AttemptResult::of(Report { status: Status::Ignored, warnings: vec![why], ..untouched.clone() })
        };
        let attempt = async |load: Load, warning: Option<String>| {
            let of_rules = rules.warning_for(rule).filter(|_| self.rules.is_some()).map(str::to_owned);
            let caller = Caller::Event { upload: upload.clone(), has_state_machine: self.state_machine.is_some() };
            let load = load.warnings(of_rules.into_iter().chain(warning).collect());
            load.caller(caller).announcer(self.announcer()).deadline(deadline).attempt(&self.clients).await
        };
        let result = match route {
            Ok(Route::Ignored(why)) => Ok(passed_over(why.to_owned())),
            // Loading Riffle's own reports would make more of them, without end.
            _ if work_bucket.as_ref() == Some(&object.bucket) => {
                Err(FailureCode::InvalidSettings.because("the work bucket must not be the upload bucket"))
            }
            Ok(Route::Waits(marker)) => self.leave_for_marker(&object, marker, &settings).await.map(passed_over),
            Ok(Route::File(warning)) => Ok(attempt(Load::new(source, settings), warning).await),
            Ok(Route::Rejects(_)) => Ok(attempt(Load::new(source, settings.for_rejects()), None).await),
            Ok(Route::Refused(failure)) => Ok(attempt(Load::of(Input::Refused(source, failure), settings), None).await),
            Ok(Route::Folder(marker, Folder { list, warning, .. })) => {
                let input = Input::Marked { marker, list: list.map(Arc::new) };
                Ok(attempt(Load::of(input, settings), warning).await)
            }
            Err(failure) => Err(failure),
        };
        (result.unwrap_or_else(|failure| AttemptResult::announcing(untouched.failed(&failure))), work_bucket)
    }

    /// Gives the reason why the object starts no load.
    async fn leave_for_marker(&self, object: &S3Object, marker: &str, settings: &Settings) -> Result<String> {
        let why = format!("the object waits for {marker}, which loads its folder");
        let Some(swept) = self.ledger()? else {
            return Ok(format!("{why}; with no work bucket, nothing will notice if that never comes"));
        };
        note_waiting(&self.clients, &swept, object, marker, settings).await?;
        Ok(why)
    }

    async fn start_execution(&self, work_bucket: Option<String>, id: &str, execution: Option<String>) -> Result<()> {
        let (Some(machine), Some(work_bucket), Some(execution)) = (&self.state_machine, work_bucket, execution) else {
            return Err(FailureCode::Deadline.because("it is not finished, and the same event will resume it"));
        };
        let load = LoadAddress { work_bucket, id: id.to_owned(), share: None, execution: execution.clone() };
        let input = json!(Step::Continue { load }).to_string();
        Ok(self.clients.retry(|| self.clients.notifier.start_execution(machine, &execution, &input)).await?)
    }

    async fn step(&self, load: &LoadAddress, caller: Caller, deadline: Option<Instant>) -> Answer {
        let gives_up = matches!(caller, Caller::Reaper { .. });
        let attempt = Load::stored(&load.work_bucket, load.name()).caller(caller).deadline(deadline);
        let result = attempt.attempt(&self.clients).await;
        let mut answer = Answer::default();
        let (next, shares) = match &result.next {
            Next::Attempt { .. } => (NextStep::Continue, &[][..]),
            Next::Workers(shares) => (NextStep::FanOut, &shares[..]),
            Next::Nothing if result.report.status == Status::Failed => (NextStep::Fail, &[][..]),
            Next::Nothing => (NextStep::End, &[][..]),
        };
        let for_worker =
            |name: &Name| Step::Continue { load: LoadAddress { share: name.share.clone(), ..load.clone() } };
        answer.direction = Some(Direction { next, shares: shares.iter().map(for_worker).collect() });
        if !gives_up {
            answer.retry_if_curable(&result.report);
        }
        answer.add(result);
        self.announce(&answer.ended, Some(&load.work_bucket)).await;
        answer
    }

    async fn read_rules(&self, notices: &[Notice]) -> Result<Rules> {
        let loaded = || notices.iter().filter(|notice| notice.ignored.is_none());
        match &self.rules {
            Some(Source::S3(rules)) if loaded().any(|notice| notice.object.bucket == rules.bucket) => {
                Err(FailureCode::InvalidSettings
                    .because("the rules must not be in the upload bucket, where an uploader could change them"))
            }
            Some(source) if loaded().next().is_some() => Rules::fetch(&self.clients, source).await,
            _ => Ok(Rules::default()),
        }
    }
}
