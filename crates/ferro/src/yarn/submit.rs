//! One submit: check, stage, send, and follow if asked to.

use std::cell::Cell;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use hadoop::records::{
    Access, Acl, ApplicationId, Launch, Link, NewApplication, Priority, Report, Resource,
    ResourceAmount, ResourceRequest, RolledLogs, Submission as Context, Variable,
};
use hadoop::{Location, Tokens};
use spark::checks::Finding;
use spark::yarn::queues::Scheduler;
use spark::yarn::{Container, Limits};
use spark::{Env, Problem};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::inputs::{self, Prepared};
use super::shared_jars::{SHARE_KEY, Store};
use super::staging::{Content, Staging};
use super::wait::{CLEAN_UP_PATIENCE, UNANSWERED, Watcher};
use super::{leftovers, manage, report, scheduler};
use crate::cluster::{self, Goal};
use crate::launcher;
use crate::output::when_slow;
use crate::signals::{GRACE, Signals};
use crate::storage::advise;
use crate::storage::configuration::system_user;
use crate::submission::Submission;

pub fn run(submission: Submission) -> Result<ExitCode> {
    submit(submission).map_err(advise).map(|()| ExitCode::SUCCESS)
}

/// What the cluster has to say of a plan, before anything is written.
pub fn check(
    prepared: &Prepared,
    new: &NewApplication,
    scheduler: &Scheduler,
    user: &str,
) -> Vec<Finding> {
    let mut findings = prepared.plan.sizes.check(&limits(new));
    findings.extend(scheduler.check(&prepared.plan.options.queue, user));
    findings
}

pub fn limits(NewApplication { maximum, .. }: &NewApplication) -> Limits {
    Limits { max_mib: maximum.memory_mib as u64, max_cores: maximum.cores as u32 }
}

fn submit(mut submission: Submission) -> Result<()> {
    let prepared = inputs::prepare(&mut submission)?;
    submission.report_findings()?;
    let Prepared { plan, conf, connection } = &prepared;
    let (new, scheduler, (user, tokens)) = connection.block_on(async {
        let new = async { Ok(connection.manager.new_application().await?) };
        let all =
            async { tokio::try_join!(new, scheduler::read(connection), connection.sign_in(conf)) };
        when_slow("the cluster's first answers", all).await
    })?;
    submission.add_findings(check(&prepared, &new, &scheduler, &user));
    submission.report_findings()?;

    let env = &submission.site.env;
    let base = connection.storage.staging_base(conf, env, &user)?;
    let folder = base.join(".sparkStaging").join(&new.id.to_string());
    let (contents, downloads) = inputs::contents(&prepared, &submission, &folder)?;
    let shares = conf.boolean(SHARE_KEY, true)? && !folder.is_local();
    let disposable = (!plan.options.preserve_staging).then_some(&folder);
    let staging = Staging {
        files: &connection.storage.files,
        folder: &folder,
        mark: disposable.map(|folder| leftovers::mark(connection, folder)),
        plan,
        store: shares.then(|| Store::new(connection, &base, &user)),
        open_folders: Default::default(),
    };
    let watcher = Watcher::new(connection, &plan.options, disposable);
    let request = Request { prepared: &prepared, env, id: new.id, user: &user, tokens, watcher };
    connection.block_on(async {
        let mut signals = Signals::catch()?;
        let first = request.send(&staging, &contents, &mut signals).await?;
        drop(downloads);
        cluster::remember(
            env,
            conf,
            manage::app_ref(&submission.job, &prepared, new.id, disposable),
        );
        // Stock too stays for a launcher, whatever the setting.
        let waits = plan.options.wait || launcher::is_connected();
        let goal = Goal::of_submit(waits, plan.options.start_timeout);
        let status = report::status(&request.watcher.follow(first, goal, &mut signals).await?);
        if status.state.is_final() {
            cluster::conclude(&status)?;
        }
        Ok(())
    })
}

struct Request<'a> {
    prepared: &'a Prepared,
    env: &'a Env,
    id: ApplicationId,
    user: &'a str,
    tokens: Tokens,
    watcher: Watcher<'a>,
}

impl Request<'_> {
    /// After an error or a signal nothing is left, or the error says what may be.
    async fn send(
        &self,
        staging: &Staging<'_>,
        contents: &[Content],
        signals: &mut Signals,
    ) -> Result<Report> {
        let (manager, id) = (&self.prepared.connection.manager, self.id);
        let (cancel, is_sent) = (CancellationToken::new(), Cell::new(false));
        let sending = async {
            when_slow("HDFS", staging.make_folder()).await?;
            let filling = when_slow("HDFS to take the files", staging.fill(contents, self.env));
            let links = cancel.run_until_cancelled(filling).await.context("interrupted")??;
            let context = self.context(links, staging.folder)?;
            self.watcher.display.submitting(id);
            is_sent.set(true);
            anyhow::Ok(when_slow("YARN to accept the job", manager.submit(&context)).await?)
        };
        let mut sending = Box::pin(leftovers::keeping_fresh(staging, sending));
        let outcome = signals.race(&mut sending).await;
        if let Ok(Ok(first)) = outcome {
            self.watcher.display.submitted(&first);
            return Ok(first);
        }
        cancel.cancel();
        let undo = async {
            // Servers take calls side by side, so an undoing could overtake what it is to undo.
            let is_answered = outcome.is_ok() || timeout(GRACE, sending).await.is_ok();
            let withdrawn = match &outcome {
                _ if !is_sent.get() => true,
                Ok(Err(error)) if is_lost(error) => false,
                // An error may be that of a later call, with the application already in the queue.
                _ => {
                    let killed = timeout(CLEAN_UP_PATIENCE, manager.withdraw(id)).await;
                    matches!(killed, Ok(Ok(was_known)) if was_known || is_answered)
                }
            };
            // Without its files, an application that got through unseen cannot start.
            self.watcher.clean_up().await;
            if !is_answered && !is_sent.get() {
                self.watcher.warn_of_folder(UNANSWERED);
            }
            withdrawn
        };
        let is_withdrawn = signals.race(undo).await.unwrap_or_else(|_| {
            self.watcher.warn_of_folder("interrupted again");
            !is_sent.get()
        });
        let problem = match outcome {
            Ok(result) if is_withdrawn => return result,
            Ok(result) => {
                Problem::new(result.err().map(|it| format!("{it:#}")).unwrap_or_default())
            }
            Err(code) if is_withdrawn => {
                bail!(Problem::new("the submit was interrupted and withdrawn").exit_code(code))
            }
            Err(code) => Problem::new("the submit was interrupted").exit_code(code),
        };
        bail!(problem.hint(format!(
            "YARN may have the job: see `ferro status {id}` before you submit again"
        )))
    }

    fn context(&self, resources: Vec<Link>, staging: &Location) -> Result<Context> {
        let Prepared { plan, connection, .. } = self.prepared;
        let options = &plan.options;
        let variables = plan.environment(&staging.to_string(), self.user).into_iter();
        let owners = [&system_user(self.env), self.env.get("SPARK_USER").unwrap_or(self.user)];
        let acls = [Access::View, Access::Modify].into_iter().zip(options.acls(&owners));
        let tokens_conf = options.token_conf_regex.as_ref().map(|setting| {
            let invalid = |cause| setting.must_be("a regular expression").evidence(cause);
            connection.site().to_writable(&setting.value).map_err(invalid)
        });
        let launch = Launch {
            resources,
            tokens: self.tokens.to_bytes(),
            environment: variables.map(|(name, value)| Variable { name, value }).collect(),
            command: plan.command(&self.id.to_string()),
            acls: acls
                .map(|(access, users_and_groups)| Acl { access: access.into(), users_and_groups })
                .collect(),
            tokens_conf: tokens_conf.transpose()?,
        };
        let driver = resource(&plan.sizes.driver);
        let labelled = options.node_label.clone().map(|label| ResourceRequest {
            priority: Priority { value: 0 },
            place: "*".into(),
            resource: driver.clone(),
            count: 1,
            label,
        });
        Ok(Context {
            id: self.id,
            name: options.name.clone(),
            queue: options.queue.value.trim().to_owned(),
            priority: options.priority.map(|value| Priority { value }),
            launch,
            max_attempts: options.max_attempts,
            resource: labelled.is_none().then_some(driver),
            application_type: options.application_type.clone(),
            tags: options.tags.iter().cloned().collect(),
            failure_validity_ms: options.failure_validity.map(|it| it.as_millis() as i64),
            rolled_logs: options
                .rolled_logs
                .clone()
                .map(|(include, exclude)| RolledLogs { include, exclude }),
            requests: labelled.into_iter().collect(),
        })
    }
}

/// Whether the ResourceManager can no longer be asked what became of the request.
fn is_lost(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(hadoop::Error::Unreachable(_) | hadoop::Error::SignIn(_)))
}

fn resource(container: &Container) -> Resource {
    let amount = |(name, (value, units)): (&String, &(i64, String))| ResourceAmount {
        name: name.clone(),
        value: *value,
        units: Some(units.clone()),
    };
    Resource {
        memory_mib: container.total_mib() as i64,
        cores: container.cores as i32,
        others: container.others.iter().map(amount).collect(),
    }
}
