//! Staging folders that nobody will delete: those of killed submits, and of jobs killed unwatched.

use std::time::Duration;

use anyhow::Result;
use hadoop::records::ApplicationId;
use hadoop::{Error, Location};
use tokio::time::sleep;

use super::connection::Connection;
use super::staging::Staging;
use crate::output;

/// Well within the age at which a folder counts as abandoned.
const TOUCH_EVERY: Duration = Duration::from_mins(5);

/// Stock's folders and those of other clusters on this HDFS look the same but for this.
pub fn mark(connection: &Connection, folder: &Location) -> Location {
    folder.join(&format!(".ferro-v1-{}", connection.cluster_name()))
}

/// Until YARN knows the application, only its folder's time shows that the submit is alive.
pub async fn keeping_fresh<T>(staging: &Staging<'_>, work: impl Future<Output = T>) -> T {
    let touching = async {
        loop {
            sleep(TOUCH_EVERY).await;
            let _ = staging.files.touch(staging.folder).await;
        }
    };
    tokio::select! {
        result = work => result,
        never = touching => never,
    }
}

/// Deletes the marked folders under `base` that are `age` old and have no live application.
pub async fn prune(connection: &Connection, base: &Location, age: Duration) -> Result<()> {
    let (files, now_ms) = (&connection.storage.files, jiff::Timestamp::now().as_millisecond());
    let folders = match files.list(&base.join(".sparkStaging")).await {
        Err(Error::NotFound(_)) => Vec::new(),
        folders => folders?,
    };
    for status in folders {
        let folder = &status.location;
        let idle = Duration::from_millis((now_ms as u64).saturating_sub(status.modified_ms));
        let id = folder.name().parse::<ApplicationId>().ok();
        let Some(id) = id.filter(|_| status.is_folder && idle >= age) else { continue };
        match files.status(&mark(connection, folder)).await {
            Err(Error::NotFound(_) | Error::Denied(_)) => continue,
            marked => marked?,
        };
        if connection.manager.report(id).await?.is_none_or(|report| report.state().is_final()) {
            files.delete(folder).await?;
            output::note(format_args!("removed {folder}, which has no live application"));
        }
    }
    Ok(())
}
