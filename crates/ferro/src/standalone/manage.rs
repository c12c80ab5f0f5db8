//! `ferro list`, `status`, `logs`, `wait` and `kill`, and stock's `--status` and `--kill`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use spark::app::AppStatus;
use spark::args::Flag;
use spark::standalone::{self, Patience, Protocol, REST_KEY, Reply, UI_PORT_KEY};
use spark::{Conf, Env, Installation, Master, Origin, Problem, Release};

use super::logs::Logs;
use super::masters::{Dialer, Masters};
use super::{driver, wait};
use crate::cluster::{Cluster, Context, LogOptions};
use crate::signals::Lookout;
use crate::{cache, output};

const DEFAULT_RPC_PORT: &str = ":7077";

pub struct Standalone {
    pub(super) masters: RefCell<Masters>,
    pub(super) dialer: Arc<Dialer>,
    pub(super) patience: Patience,
    pub(super) is_mesos: bool,
    /// As the settings have it. Over RPC the master is asked instead.
    pub(super) ui_port: Option<u16>,
}

impl Standalone {
    pub(super) fn new(
        master: &Master,
        protocols: &[Protocol],
        conf: &Conf,
        env: &Env,
        spark: Option<&Installation>,
    ) -> spark::Result<Self> {
        let patience = Patience::new(conf)?;
        let dialer = Dialer::new(conf, spark, cache::open(env))?;
        let masters =
            Masters::new(standalone::addresses(master), protocols, dialer, patience.for_leader);
        let variable = env.setting("SPARK_MASTER_WEBUI_PORT", UI_PORT_KEY);
        let ui_port = conf.setting(UI_PORT_KEY).or(variable.as_ref()).map(|port| port.number());
        Ok(Self {
            dialer: masters.dialer.clone(),
            masters: masters.into(),
            patience,
            is_mesos: matches!(master, Master::Mesos(_)),
            ui_port: ui_port.transpose()?,
        })
    }

    pub fn connect(Context { conf, env, spark }: &Context) -> Result<Self> {
        let setting = conf.setting(Flag::Master.key()).ok_or_else(|| {
            Problem::new("no master is set").hint("add --master spark://HOST:PORT")
        })?;
        // A dispatcher needs nothing of the installed Spark, whichever that is.
        let master = Master::parse(setting, Release::WITH_MESOS)?;
        // Either order works. The right one spares the master's log a warning.
        let recorded = conf.setting(REST_KEY).filter(|at| matches!(at.origin, Origin::Derived(_)));
        let is_rpc = recorded
            .map_or(setting.value.trim().ends_with(DEFAULT_RPC_PORT), |at| at.value == "false");
        let protocols: &[_] = match master {
            Master::Mesos(_) => &[Protocol::Rest],
            _ if is_rpc => &[Protocol::Rpc, Protocol::Rest],
            _ => &[Protocol::Rest, Protocol::Rpc],
        };
        Ok(Self::new(&master, protocols, conf, env, spark.as_ref())?)
    }

    pub(super) fn application(&self, id: &str) -> spark::Result<AppStatus> {
        // This moves on to a new leader, whose UI is another.
        self.masters.borrow_mut().status(id)?;
        self.overview()?
            .statuses()
            .find(|status| status.id == id)
            .ok_or_else(|| driver::unknown(id))
    }

    pub(super) fn stop(&self, id: &str) -> spark::Result<()> {
        accepted(id, &self.masters.borrow_mut().kill(id)?)
    }

    /// The UI knows a driver by its main class alone.
    fn with_names(&self, mut statuses: Vec<AppStatus>) -> Vec<AppStatus> {
        let drivers = self.drivers().unwrap_or_default().into_iter();
        let mut names: HashMap<_, _> = drivers.filter_map(|at| Some((at.id, at.name?))).collect();
        for status in &mut statuses {
            status.name = names.remove(&status.id).unwrap_or(std::mem::take(&mut status.name));
        }
        statuses
    }
}

/// Whether the id is a `SparkContext`'s rather than a driver's. One in client mode has no other.
pub fn is_application(id: &str) -> bool {
    id.starts_with("app-")
}

fn accepted(id: &str, reply: &Reply) -> spark::Result<()> {
    let refusal = || Problem::new(format!("cannot kill {id}")).all_evidence(reply.cause());
    if reply.success { Ok(()) } else { Err(refusal()) }
}

impl Cluster for Standalone {
    fn list(&self, _everywhere: bool) -> Result<Vec<AppStatus>> {
        Ok(self.with_names(self.overview()?.statuses().collect()))
    }

    fn status(&self, id: &str) -> Result<AppStatus> {
        let (mut status, application) = if is_application(id) {
            (self.application(id)?, Some(id.to_owned()))
        } else {
            let mut id = id.to_owned();
            let reply = self.current(&mut id)?;
            let mut status = self.with_names(vec![self.describe(&id, &reply)]).remove(0);
            let application = self.application_of(&reply).unwrap_or_default();
            status.details.extend(application.clone().map(|id| ("application id".to_owned(), id)));
            (status, application)
        };
        if let Ok(mut page) = self.master_ui() {
            // The master's page for an application links to its driver's UI.
            if let Some(id) = application {
                page.set_path("/app/");
                page.query_pairs_mut().append_pair("appId", &id);
            }
            status.details.insert("ui url".to_owned(), page.into());
        }
        Ok(status)
    }

    fn logs(&self, id: &str, options: &LogOptions, out: &mut dyn Write) -> Result<()> {
        if self.is_mesos {
            self.master_ui()?;
        }
        Logs::new(self, options).print(id, out)
    }

    fn wait(&self, id: &str) -> Result<AppStatus> {
        let _lookout = Lookout::detaching(id)?;
        if !is_application(id) {
            return Ok(self.follow(id, true, None)?);
        }
        let began = Instant::now();
        loop {
            let status = self.application(id)?;
            if status.state.is_final() {
                return Ok(status);
            }
            wait::pause(began);
        }
    }

    fn kill(&self, id: &str) -> Result<()> {
        if !is_application(id) {
            let mut id = id.to_owned();
            self.current(&mut id)?;
            return Ok(self.stop(&id)?);
        }
        if self.application(id)?.state.is_final() {
            bail!("{id} has ended already");
        }
        let pressed = self.press_kill(id);
        if !self.application(id)?.state.is_final() {
            bail!(
                Problem::new(format!("the master's UI did not kill {id}"))
                    .all_evidence(pressed.err().map(|problem| problem.message))
                    .hint("check spark.ui.killEnabled and the ACLs, or stop the driver's process")
            );
        }
        Ok(())
    }

    fn stock_status(&self, id: &str) -> Result<()> {
        let reply = self.answer(&mut id.to_owned())?;
        output::line(reply.to_stock_text());
        Ok(reply.state_name().map(drop).ok_or_else(|| driver::unknown(id))?)
    }

    fn stock_kill(&self, id: &str) -> Result<()> {
        let mut id = id.to_owned();
        self.answer(&mut id)?;
        let reply = self.masters.borrow_mut().kill(&id)?;
        output::line(reply.to_stock_text());
        Ok(accepted(&id, &reply)?)
    }
}
